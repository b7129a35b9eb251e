"""How the client commands reach a running server."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPException
from typing import Annotated, Any
from urllib.parse import quote, urlencode
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, Request, UnknownHandler

from cyclopts import Parameter

from tidings.cli import Failure, defaults
from tidings.cli.key_file import API_KEY, read_keys
from tidings.cli.output import plain
from tidings.store import sqlite_path

TIMEOUT = 120
_LOCAL = re.compile(r"https?://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?(/.*)?")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Connection:
    url: Annotated[str, Parameter(env_var="TIDINGS_URL", help="Where the server is.")] = defaults.URL
    json: Annotated[bool, Parameter(negative="", show_default=False, help="Print JSON, for scripts.")] = False

    def call(self, method: str, path: str, body: Any = None, query: Mapping[str, Any] | None = None) -> Any:
        if not re.fullmatch(r"https?://[^\s@]+", self.url):
            raise Failure(f"--url and TIDINGS_URL take the server's address, such as {defaults.URL}")
        given = {name: value for name, value in (query or {}).items() if value is not None}
        url = f"{self.url.rstrip('/')}{path}?{urlencode(given, doseq=True)}"
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        for key in self._keys():
            status, reply = self._exchange(method, url, data, key)
            if status != 401:
                break
        if status >= 300:
            hint = f"; check {API_KEY}" if status == 401 else ""
            raise Failure(plain(f"{reply.get('detail', 'the server refused')} (HTTP {status}){hint}"))
        return reply

    def _exchange(self, method: str, url: str, data: bytes | None, key: str) -> tuple[int, Any]:
        # With only these handlers, the key follows no redirect and passes no proxy.
        opener = OpenerDirector()
        for handler in (HTTPHandler(), HTTPSHandler(), UnknownHandler()):
            opener.add_handler(handler)
        try:
            headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
            with opener.open(Request(url, data, headers, method=method), timeout=TIMEOUT) as response:
                status, body = response.status, response.read()
        except (OSError, HTTPException, ValueError) as error:
            reason = getattr(error, "reason", error)
            raise Failure(f"cannot reach Tidings at {self.url}: {reason}. Start it, or set TIDINGS_URL.") from error
        with suppress(ValueError):
            if isinstance(reply := {} if status == 204 else json.loads(body), dict):
                return status, reply
        raise Failure(f"what answers at {self.url} is not Tidings (HTTP {status})")

    def _keys(self) -> list[str]:
        """The key in the environment, or for a local server those that it made for itself in this folder."""
        if key := os.environ.get(API_KEY, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise Failure(f"{API_KEY} holds a character that no key has")
            return [key]
        keys = []
        if _LOCAL.fullmatch(self.url):
            for db in (os.environ.get("TIDINGS_DB", defaults.DB), defaults.DEV_DB):
                with suppress(OSError, UnicodeDecodeError):
                    if (path := sqlite_path(db)) and (key := read_keys(path).get(API_KEY, "")):
                        keys.append(key)
        if not keys:
            raise Failure(
                f"set {API_KEY}. On SQLite, the server keeps its admin key beside the database, in a .keys file."
            )
        return keys


DEFAULT_CONNECTION = Connection()


def segment(text: str) -> str:
    return quote(text, safe="")

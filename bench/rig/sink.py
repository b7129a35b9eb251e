"""A local nginx that takes webhooks, and whose log says what arrived."""

import base64
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import BinaryIO

from bench.rig.load import Json
from bench.rig.processes import LOOPBACK, Failure, Process, program, reach, scratch
from tests.support.postgres import free_port

CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events { worker_connections 4096; }
http {
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    keepalive_requests 100000000;
    log_format arrivals '$uri $http_webhook_id';
    access_log arrivals.log arrivals buffer=64k flush=20ms;
    server {
        listen %s:%d backlog=4096;
        if ($http_webhook_signature !~ "^v1,") { return 401; }
        return 204;
    }
}
"""


def profile(url: str) -> Json:
    """A recipient with one endpoint, which has its own secret."""
    return {"webhooks": [{"url": url, "secret": f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"}]}


class Sink:
    def __init__(self, port: int, log: BinaryIO) -> None:
        self._port = port
        self._log = log
        self._unchecked = bytearray()
        self._lines = 0

    def profiles(self, recipient_ids: Iterable[str]) -> dict[str, Json]:
        return {name: profile(f"http://{LOOPBACK}:{self._port}/{name}") for name in recipient_ids}

    async def arrival_of(self, count: int) -> None:
        await reach(self._read, count)

    async def check(self, sent: Sequence[Json]) -> None:
        """Since the last check, each recipient's path must have had one distinct webhook for each notification."""
        await self.arrival_of(len(sent))
        lines = self._unchecked.decode().splitlines()
        self._unchecked, self._lines = bytearray(), 0
        arrived = Counter(line.split()[0].removeprefix("/") for line in set(lines))
        missing = (Counter(each["recipient_id"] for each in sent) - arrived).total()
        if missing or len(lines) != len(sent):
            raise Failure(f"of {len(sent):,} accepted, {missing:,} never arrived; the sink had {len(lines):,} requests")

    def _read(self) -> int:
        news = self._log.read()
        self._unchecked += news
        self._lines += news.count(b"\n")
        return self._lines


@asynccontextmanager
async def open_sink() -> AsyncIterator[Sink]:
    with scratch() as folder:
        port = free_port()
        (folder / "nginx.conf").write_text(CONFIG % (LOOPBACK, port))
        with Process("nginx", [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"], folder) as nginx:
            await nginx.listening(port)
            (folder / "arrivals.log").touch()
            with (folder / "arrivals.log").open("rb") as log:
                yield Sink(port, log)

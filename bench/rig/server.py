"""A real `tidings serve` process, with default settings."""

import signal
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp
import yaml

from bench.rig.load import API_KEY, EVENT, Json, Load, request
from bench.rig.processes import LOOPBACK, PATIENCE, Failure, Process, scratch
from tests.support.postgres import free_port

WEBHOOKS = {
    "providers": {"hooks": {"type": "webhook", "allow_networks": [f"{LOOPBACK}/32"]}},
    "workflows": {EVENT: {"channels": ["webhook"]}},
}
KEYS = {"TIDINGS_API_KEY": API_KEY, "TIDINGS_SECRET_KEY": "bench-secret-key"}


class Server:
    def __init__(self, db_url: str, port: int, folder: Path, http: aiohttp.ClientSession, stack: ExitStack) -> None:
        self.port = port
        self.http = http
        self._db_url = db_url
        self._folder = folder
        self._stack = stack

    @property
    def pid(self) -> int:
        return self._process.pid

    async def start(self) -> None:
        command = [sys.executable, "-m", "tidings", "serve", "--db", self._db_url, "--port", self.port]
        self._process = self._stack.enter_context(Process("tidings", command, self._folder, KEYS))
        await self._process.listening(self.port)
        await self.get("/readyz")

    async def restart(self, how: signal.Signals) -> None:
        status = await self._process.stop(how)
        if status != (-how if how == signal.SIGKILL else 0):
            raise Failure(f"after {how.name}, the server's exit status was {status}")
        self._stack.close()
        await self.start()

    async def get(self, path: str, **query: str | int) -> Any:
        return await self._call("GET", path, params=query)

    async def post(self, path: str, document: Json) -> Any:
        return await self._call("POST", path, json=document)

    async def add_recipients(self, profiles: Mapping[str, Json]) -> None:
        await Load(request("PUT", f"/v1/recipients/{name}", each) for name, each in profiles.items()).send(self.port)

    async def recorded(self) -> int:
        """How many calls are on record as having succeeded."""
        return sum(line["accepted"] for line in (await self.get("/v1/costs"))["lines"])

    async def provider(self, name: str) -> Json:
        return next(each for each in (await self.get("/v1/providers"))["items"] if each["name"] == name)

    async def _call(self, method: str, path: str, **options: Any) -> Any:
        async with self.http.request(method, path, **options) as response:
            if not response.ok:
                raise Failure(f"{method} {path} was answered with {response.status}: {await response.text()}")
            return await response.json()


@asynccontextmanager
async def open_server(db_url: str, config: Json = WEBHOOKS) -> AsyncIterator[Server]:
    port = free_port()
    async with aiohttp.ClientSession(
        f"http://{LOOPBACK}:{port}",
        headers={"Authorization": f"Bearer {API_KEY}"},
        timeout=aiohttp.ClientTimeout(total=PATIENCE),
    ) as http:
        with scratch() as folder, ExitStack() as stack:
            (folder / "tidings.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
            server = Server(db_url, port, folder, http, stack)
            await server.start()
            yield server

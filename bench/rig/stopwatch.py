"""Times one notification from its POST to its arrival. nginx's log has only whole milliseconds."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from aiohttp import web

from bench.rig.load import API_KEY, envelope
from bench.rig.processes import LOOPBACK, PATIENCE, Failure
from bench.rig.sink import profile

RECIPIENT = "stopwatch"


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]


class Stopwatch:
    """`profiles` holds the recipient that the system under test must know."""

    def __init__(self, http: aiohttp.ClientSession) -> None:
        self.profiles: dict[str, Any] = {}
        self._http = http
        self._laps = 0
        self._awaited: dict[str, asyncio.Future[float]] = {}

    async def lap(self, port: int, **fields: Any) -> float:
        """In milliseconds."""
        self._laps += 1
        sent = envelope(f"lap-{self._laps}", RECIPIENT, **fields)
        arrival = self._awaited[sent["notification_id"]] = asyncio.get_running_loop().create_future()
        start = time.perf_counter()
        async with self._http.post(f"http://{LOOPBACK}:{port}/v1/notifications", json=sent) as response:
            await response.read()
        if response.status != 202:
            raise Failure(f"a timed notification was answered with {response.status}")
        try:
            return 1000 * (await asyncio.wait_for(arrival, PATIENCE) - start)
        except TimeoutError:
            raise Failure("a timed notification never arrived") from None

    async def receive(self, request: web.BaseRequest) -> web.Response:
        now = time.perf_counter()
        if arrival := self._awaited.pop((await request.json())["notification_id"], None):
            arrival.set_result(now)
        return web.Response(status=204)


@asynccontextmanager
async def open_stopwatch() -> AsyncIterator[Stopwatch]:
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {API_KEY}"}) as http:
        stopwatch = Stopwatch(http)
        runner = web.ServerRunner(web.Server(stopwatch.receive, access_log=None), shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, LOOPBACK, 0).start()
            stopwatch.profiles[RECIPIENT] = profile(f"http://{LOOPBACK}:{runner.addresses[0][1]}/{RECIPIENT}")
            yield stopwatch
        finally:
            await runner.cleanup()

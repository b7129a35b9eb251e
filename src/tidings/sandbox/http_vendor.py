"""The part of a sandbox vendor that serves HTTP/1.1."""

import asyncio
from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

from aiohttp import web

from tidings.sandbox.vendor import LOOPBACK, Trouble, Vendor


class HttpVendor(Vendor):
    tls: ClassVar[bool] = True
    url: str

    @abstractmethod
    def routes(self) -> list[web.RouteDef]: ...

    @abstractmethod
    def refusal(self, trouble: Trouble) -> web.Response:
        """The vendor's own error reply for a `fail` or `throttle` trouble."""

    async def start(self) -> None:
        app = web.Application()
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        tls = self.surroundings.server_tls() if self.tls else None
        await web.TCPSite(self._runner, LOOPBACK, 0, ssl_context=tls, backlog=2048).start()
        self.url = f"{'https' if tls else 'http'}://{LOOPBACK}:{self._runner.addresses[0][1]}"

    async def stop(self) -> None:
        await self._runner.cleanup()

    async def answer(self, request: web.Request, to: str, accept: Callable[[], web.Response]) -> web.Response:
        """Reply to a valid send request: `accept` keeps the message, unless a trouble comes first."""
        trouble = self.next_trouble(to)
        if trouble is None:
            return accept()
        if trouble.mode == "hang":
            await asyncio.Future()
        if trouble.mode == "lose_reply":
            response = accept()
            if request.transport:
                request.transport.abort()
            return response
        response = self.refusal(trouble)
        if trouble.retry_after is not None:
            response.headers["Retry-After"] = str(trouble.retry_after)
        return response

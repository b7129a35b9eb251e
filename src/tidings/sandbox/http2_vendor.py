"""The part of a sandbox vendor that serves HTTP/2."""

import asyncio
from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

from tidings.sandbox.http2_server import Answer, Connection, Request, Response
from tidings.sandbox.vendor import LOOPBACK, Surroundings, Trouble, Vendor


class Http2Vendor(Vendor):
    """`max_streams` and `goaway_after` may be set at any time, and apply to new connections."""

    goaway_reason: ClassVar[bytes] = b""
    max_streams = 100
    goaway_after: int | None = None  # Requests on one connection.
    url: str

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.connections: list[Connection] = []

    @abstractmethod
    def handle(self, connection: Connection, request: Request) -> Answer: ...

    @abstractmethod
    def refusal(self, trouble: Trouble) -> Response:
        """The vendor's own error reply for a `fail` or `throttle` trouble."""

    def opening_streams(self) -> int:
        """How many streams a connection may have at first."""
        return self.max_streams

    async def start(self) -> None:
        tls = self.surroundings.server_tls()
        tls.set_alpn_protocols(["h2"])
        self._server = await asyncio.get_running_loop().create_server(self._connect, LOOPBACK, 0, ssl=tls)
        self.url = f"https://{LOOPBACK}:{self._server.sockets[0].getsockname()[1]}"

    async def stop(self) -> None:
        self._server.close()
        for connection in self.connections:
            connection.abort()

    def answer(self, to: str, accept: Callable[[], Response]) -> Answer:
        """Reply to a valid send request: `accept` keeps the message, unless a trouble comes first."""
        trouble = self.next_trouble(to)
        if trouble is None:
            return accept()
        if trouble.mode == "hang":
            return "hang"
        if trouble.mode == "lose_reply":
            accept()
            return "disconnect"
        response = self.refusal(trouble)
        if trouble.retry_after is not None:
            response.headers["retry-after"] = str(trouble.retry_after)
        return response

    def _connect(self) -> Connection:
        connection = Connection(
            self.handle,
            max_streams=self.opening_streams(),
            goaway_after=self.goaway_after,
            goaway_reason=self.goaway_reason,
        )
        self.connections.append(connection)
        return connection

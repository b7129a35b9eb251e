"""The load generator. Requests are built beforehand and written to bare sockets, so it costs little CPU."""

import asyncio
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import httptools

from bench.rig.processes import LOOPBACK, Failure, reach

API_KEY = "bench-admin-key"
EVENT = "payment.cleared"
CONNECTIONS = 64
BATCH_SIZE, BATCH_CONNECTIONS = 500, 4

Json = dict[str, Any]


def envelope(notification_id: str, recipient_id: str, **fields: Any) -> Json:
    data = {"order_id": notification_id, "amount": 4200, "currency": "EUR"}
    return {
        "notification_id": notification_id,
        "recipient_id": recipient_id,
        "event_type": EVENT,
        "data": data,
    } | fields


def envelopes(prefix: str, count: int, recipient_ids: Sequence[str], **fields: Any) -> list[Json]:
    """With distinct ids, to each recipient in turn."""
    return [envelope(f"{prefix}-{n}", recipient_ids[n % len(recipient_ids)], **fields) for n in range(count)]


def request(method: str, path: str, document: Json) -> bytes:
    body = json.dumps(document)
    return (
        f"{method} {path} HTTP/1.1\r\nHost: {LOOPBACK}\r\nAuthorization: Bearer {API_KEY}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()


class Load:
    """Requests for a number of connections, each of which sends its next when it has a reply."""

    def __init__(self, requests: Iterable[bytes], connections: int = CONNECTIONS) -> None:
        self._requests = list(requests)
        self._connections = min(connections, len(self._requests))

    @classmethod
    def singles(cls, notifications: Sequence[Json]) -> "Load":
        return cls(request("POST", "/v1/notifications", each) for each in notifications)

    @classmethod
    def batches(cls, notifications: Sequence[Json]) -> "Load":
        chunks = (notifications[start : start + BATCH_SIZE] for start in range(0, len(notifications), BATCH_SIZE))
        requests = (request("POST", "/v1/notifications/batch", {"notifications": chunk}) for chunk in chunks)
        return cls(requests, BATCH_CONNECTIONS)

    async def send(self, port: int) -> None:
        """Returns when every request has had a 2xx reply."""
        loop, unsent = asyncio.get_running_loop(), iter(self._requests)
        clients = [_Client(unsent, loop.create_future()) for _ in range(self._connections)]
        for client in clients:
            await loop.create_connection(lambda client=client: client, LOOPBACK, port)
        watch = asyncio.create_task(reach(lambda: sum(each.replies for each in clients), len(self._requests), every=1))
        finished = asyncio.gather(*(client.finished for client in clients))
        try:
            await asyncio.wait((watch, finished), return_when=asyncio.FIRST_COMPLETED)
            if not finished.done() and not watch.result():
                raise Failure("the server stopped answering")
            if problem := next(filter(None, await finished), None):
                raise Failure(problem)
        finally:
            watch.cancel()
            for client in clients:
                client.finish()


class _Client(asyncio.Protocol):
    def __init__(self, unsent: Iterator[bytes], finished: "asyncio.Future[str | None]") -> None:
        self._unsent = unsent
        self._parser = httptools.HttpResponseParser(self)
        self.finished = finished
        self.replies = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._send_next()

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 300:
            self.finish(f"a request was answered with {status}")
        else:
            self.replies += 1
            self._send_next()

    def connection_lost(self, error: Exception | None) -> None:
        self.finish("the server closed a connection")

    def finish(self, problem: str | None = None) -> None:
        if not self.finished.done():
            self.finished.set_result(problem)
        self._transport.close()

    def _send_next(self) -> None:
        if following := next(self._unsent, None):
            self._transport.write(following)
        else:
            self.finish()

"""An HTTP/2 server that limits streams and ends connections as the push services do."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, cast

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError, StreamClosedError
from h2.settings import SettingCodes, Settings
from hyperframe.frame import GoAwayFrame

BODY_LIMIT = 64 * 1024


@dataclass
class Request:
    headers: dict[str, str]  # With `:method` and `:path`.
    body: bytes = b""  # Cut a little past BODY_LIMIT.


@dataclass
class Response:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


Answer = Response | Literal["hang", "disconnect"]


class UnenforcedSettings(Settings):
    """h2 would end the connection over one stream too many. RFC 9113 lets us refuse just that stream."""

    max_concurrent_streams = 2**31


class Connection(asyncio.Protocol):
    def __init__(
        self,
        handle: Callable[["Connection", Request], Answer],
        *,
        max_streams: int,
        goaway_after: int | None,
        goaway_reason: bytes,
    ) -> None:
        self.closed = False
        self._handle = handle
        self._max_streams = max_streams
        self._goaway_after = goaway_after
        self._goaway_reason = goaway_reason
        self._admitted = 0
        self._last_admitted = 0
        self._going_away = False
        self._open: dict[int, Request] = {}
        self._transport: asyncio.Transport | None = None
        self._h2 = H2Connection(H2Configuration(client_side=False, header_encoding="latin-1"))
        self._h2.local_settings = UnenforcedSettings(
            client=False, initial_values={SettingCodes.MAX_CONCURRENT_STREAMS: max_streams}
        )

    def allow_streams(self, count: int) -> None:
        if count != self._max_streams:
            self._max_streams = count
            self._h2.update_settings({SettingCodes.MAX_CONCURRENT_STREAMS: count})

    def abort(self) -> None:
        self.closed = True
        if self._transport:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if self.closed or transport.get_extra_info("ssl_object").selected_alpn_protocol() != "h2":
            self.abort()
        else:
            self._h2.initiate_connection()
            self._flush()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed = True
        self._transport = None

    def data_received(self, data: bytes) -> None:
        try:
            # Everything is read before anything is answered, so streams that came together count together.
            ended = [stream for event in self._h2.receive_data(data) if (stream := self._read(event))]
            for stream in ended:
                if stream in self._open and not self.closed:
                    self._answer(stream)
        except ProtocolError:
            self._flush()
            self.abort()
        self._flush()
        if self._admitted == self._goaway_after and not self._going_away:
            self._going_away = True
            # h2's own GOAWAY would forbid the replies that are still owed. The client closes after them.
            frame = GoAwayFrame(last_stream_id=self._last_admitted, additional_data=self._goaway_reason)
            self._flush(frame.serialize())

    def _read(self, event: events.Event) -> int | None:
        """Take in one event, and give the stream whose request it completes."""
        match event:
            case events.RequestReceived():
                self._admit(event.stream_id, cast(list[tuple[str, str]], event.headers))
            case events.DataReceived():
                self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                if (request := self._open.get(event.stream_id)) and len(request.body) <= BODY_LIMIT:
                    request.body += event.data
            case events.StreamReset():
                self._open.pop(event.stream_id, None)
            case events.StreamEnded():
                return event.stream_id
        return None

    def _admit(self, stream: int, headers: list[tuple[str, str]]) -> None:
        if self._admitted == self._goaway_after:
            return
        if len(self._open) >= self._max_streams:
            with suppress(StreamClosedError):
                self._h2.reset_stream(stream, ErrorCodes.REFUSED_STREAM)
            return
        self._open[stream] = Request(dict(headers))
        self._admitted += 1
        self._last_admitted = stream

    def _answer(self, stream: int) -> None:
        answer = self._handle(self, self._open[stream])
        if isinstance(answer, Response):
            del self._open[stream]
            headers = [(":status", str(answer.status)), *answer.headers.items()]
            self._h2.send_headers(stream, headers, end_stream=not answer.body)
            if answer.body:
                self._h2.send_data(stream, answer.body, end_stream=True)
        elif answer == "disconnect":
            self._flush()
            self.abort()

    def _flush(self, extra: bytes = b"") -> None:
        if self._transport and not self.closed:
            self._transport.write(self._h2.data_to_send() + extra)

"""HTTP as adapters see it, whichever client carries it."""

from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any, Literal, Protocol

import msgspec
from msgspec import Struct

from tidings.model.outcome import MESSAGE_LIMIT, Outcome

REPLY_LIMIT = 64 * 1024
USER_AGENT = "Tidings"
ANY_NETWORK = ("0.0.0.0/0", "::/0")  # For the guarded client, where the operator chose the host.

Http2 = Literal["never", "offered", "only"]  # It is offered by ALPN, so plain HTTP stays with HTTP/1.1.


class Reply(Struct):
    status: int
    headers: Mapping[str, str]  # Looked up by lower-case name.
    body: bytes  # At most REPLY_LIMIT bytes of it.

    def json(self) -> dict[str, Any]:
        """The body's fields; none when it is empty, cut off or not a JSON object."""
        try:
            return msgspec.json.decode(self.body, type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return {}

    def text(self) -> str:
        return self.body[:MESSAGE_LIMIT].decode(errors="replace")

    def retry_after(self, now: float) -> float | None:
        """The seconds that `Retry-After` asks for, as a number or a date. Anything else is ignored."""
        value = self.headers.get("retry-after", "")
        try:
            seconds = float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - now
        except (ValueError, OverflowError):
            return None
        return max(seconds, 0) if seconds < float("inf") else None


class NoReply(Exception):
    """A request that got no reply. Its outcome is `transient` if it never left, and otherwise `unknown`."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.message)
        self.outcome = outcome


class HttpClient(Protocol):
    async def request(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> Reply:
        """Send once, following no redirect. Raises `NoReply`."""

    async def close(self) -> None: ...

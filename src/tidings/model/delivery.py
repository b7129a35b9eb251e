"""What an adapter is handed."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from msgspec import Struct

from tidings.model.words import Channel, Priority

C = TypeVar("C")


class Delivery(Struct, Generic[C], kw_only=True):
    """One call: a rendered message for one destination."""

    channel: Channel
    address: str  # A device token, an E.164 number, an email address or a URL.
    content: C
    priority: Priority
    notification_id: str
    attempt_id: str  # 32 hex digits, the same on every retry and replay of the attempt.
    token: str  # Names this one call in receipts: at most 40 of [A-Za-z0-9_-], and not guessable.
    created_at: float
    expires_at: float  # Past this, the vendor should stop trying.
    expiry_is_set: bool = False  # The producer or the workflow chose it, so it may be shown to the person.
    overrides: Mapping[str, Any] = {}  # The producer's vendor fields for this provider type.
    callback_url: str | None = None  # Where this call's receipts go; it ends in the token.
    secrets: tuple[str, ...] = ()  # A webhook endpoint's signing secrets.
    headers: Mapping[str, str] = {}  # A webhook endpoint's own headers.


class Callback(Struct, kw_only=True):
    """A request that claims to come from a vendor."""

    method: str
    url: str  # The public URL with the raw path and query, as the vendor signed it.
    headers: Mapping[str, str]  # Names in lower case.
    body: bytes

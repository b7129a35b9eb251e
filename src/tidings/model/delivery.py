"""What an adapter is handed."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from msgspec import Struct

from tidings.model.content import Attachment
from tidings.model.outcome import Receipt
from tidings.model.recipient import PushKeys
from tidings.model.words import Channel, Priority

C = TypeVar("C")


class Delivery(Struct, Generic[C], kw_only=True):
    """One call: a rendered message for one destination."""

    channel: Channel
    address: str  # A device token, an E.164 number, an email address, a URL, or an id in a chat service.
    content: C
    priority: Priority
    notification_id: str
    attempt_id: str  # 32 hex digits, the same on every retry and replay of the attempt.
    token: str  # Names this one call in receipts: at most 40 of [A-Za-z0-9_-], and not guessable.
    created_at: float
    expires_at: float  # Past this, the vendor should stop trying.
    expiry_is_set: bool = False  # The producer or the workflow chose it, so it may be shown to the person.
    locale: str | None = None  # The language that the content is written in, where that is known.
    attachments: tuple[Attachment, ...] = ()
    keys: PushKeys | None = None  # A browser's keys, for Web Push.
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


class Choice(Struct, kw_only=True):
    """A person told the vendor to stop or to start again, such as by texting STOP."""

    channel: Channel
    address: str
    stop: bool
    id: str | None = None  # The vendor's id for their message, so that a repeat cannot undo a later one.
    at: float | None = None  # When they said it, by the vendor's clock, where the vendor tells.
    category: str | None = None


class Heard(Struct, kw_only=True):
    """What a verified callback says, and what to answer it with."""

    receipts: list[Receipt] = []
    choices: list[Choice] = []
    nonce: str | None = None  # For a signature that does not cover the body: it is good for one body only.
    reply: bytes = b""
    reply_type: str = "text/plain"

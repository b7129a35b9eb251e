"""Email through Mailgun's Messages API. It is given whole MIME, so that it changes no header or file name."""

import hmac
import re
import secrets
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta

from tidings.model.clock import Clock
from tidings.model.content import EmailContent
from tidings.model.delivery import Callback, Delivery, Heard
from tidings.model.errors import Refusal
from tidings.model.outcome import Fault, Outcome, Receipt, ReceiptKind
from tidings.providers.kit import email_api
from tidings.providers.kit import email_events as events
from tidings.providers.kit.api_provider import acceptance
from tidings.providers.kit.credentials import basic_auth, require_text
from tidings.providers.kit.email_events import text_at
from tidings.providers.kit.http import Reply
from tidings.providers.kit.mime import build_message
from tidings.providers.kit.transport import Transport

BASE_URLS = {"us": "https://api.mailgun.net", "eu": "https://api.eu.mailgun.net"}
WINDOW_MINUTES = (5, 24 * 60)  # What `o:deliver-within` takes.
_DOMAIN = re.compile(r"([A-Za-z0-9-]+\.)+[A-Za-z0-9-]+")
_BAD_RECIPIENT = re.compile(r"'?to'? parameter is not a valid address")
_WAIT = re.compile(r"try again after ([0-9]{1,6}) seconds")

KINDS: dict[str, ReceiptKind] = {
    "accepted": "accepted",
    "delivered": "delivered",
    "opened": "opened",
    "clicked": "clicked",
    "complained": "complaint",
    "unsubscribed": "unsubscribed",
}
# The reasons for a permanent failure. One that is not listed is `unreachable`.
FAILURES: dict[str, Fault] = {
    "bounce": "destination",
    "suppress-bounce": "destination",
    "suppress-complaint": "opted_out",
    "suppress-unsubscribe": "opted_out",
    "espblock": "vendor",
}

YesOrNo = Literal["yes", "no"]


class Settings(email_api.EmailSettings, tag="mailgun", kw_only=True, frozen=True):
    overridable = {
        "o:require-tls": YesOrNo,
        "o:tag": Annotated[str, Meta(pattern=r"\A[ -~]{1,128}\Z")],
        "o:tracking-clicks": Literal["yes", "no", "htmlonly"],
        "o:tracking-opens": YesOrNo,
    }

    api_key: str
    domain: str
    region: Literal["us", "eu"] = "us"
    signing_key: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_text({"api_key": self.api_key, "signing_key": self.signing_key})
        if not _DOMAIN.fullmatch(self.domain):
            raise Refusal("domain", "expected a sending domain such as mg.example.com")

    @property
    def can_report(self) -> bool:
        return self.signing_key is not None


class Adapter(email_api.EmailProvider[Settings]):
    settings_class = Settings
    size_limit = 25_000_000

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        base = (settings.base_url or BASE_URLS[settings.region]).rstrip("/")
        self._url = f"{base}/v3/{settings.domain}/messages.mime"
        self._boundary = secrets.token_hex(16)  # Nobody who writes a message can know it.
        self._headers = {
            "authorization": basic_auth("api", settings.api_key),
            "content-type": f"multipart/form-data; boundary={self._boundary}",
        }

    def write_request(self, delivery: Delivery[EmailContent]) -> bytes:
        shortest, longest = WINDOW_MINUTES
        hours, minutes = divmod(int(min(max((delivery.expires_at - self.clock.now()) / 60, shortest), longest)), 60)
        fields = {
            **delivery.overrides,
            "to": delivery.address,
            "o:deliver-within": f"{hours}h{minutes}m",
            **{f"v:{name}": value for name, value in email_api.token_tags(delivery).items()},
        }
        return form_data(self._boundary, fields, build_message(delivery, self._sender))

    async def submit(self, body: bytes, delivery: Delivery[EmailContent]) -> Outcome:
        return await self.post(self._url, self._headers, body)

    def read_reply(self, reply: Reply) -> Outcome:
        fields = reply.json()
        if 200 <= reply.status < 300:
            vendor_id = fields.get("id")
            return acceptance(reply, isinstance(vendor_id, str) and vendor_id.strip("<>"))  # As events give it.
        text = text_at(fields, "message")
        is_dead = reply.status == 400 and _BAD_RECIPIENT.match(text)
        fault = "destination" if is_dead else email_api.unlisted_fault(reply.status)
        outcome = self.failure(reply, text or None, fault=fault)
        if outcome.retry_after is None and (wait := _WAIT.search(text)):
            outcome.retry_after = int(wait[1])
        return outcome

    async def read_callback(self, callback: Callback) -> Heard:
        fields, key = events.parsed(callback.body), self.settings.signing_key
        timestamp, nonce, given = (text_at(fields, "signature", name) for name in ("timestamp", "token", "signature"))
        expected = key and hmac.digest(key.encode(), (timestamp + nonce).encode(), "sha256").hex()
        if not (expected and nonce and hmac.compare_digest(expected.encode(), given.encode())):
            raise events.bad_signature("signing_key")
        events.require_fresh(events.epoch_seconds(timestamp), self.clock.now())
        event = events.at(fields, "event-data")
        receipts = events.about(
            read_event(event),
            text_at(event, "recipient"),
            text_at(event, "user-variables", email_api.TOKEN_TAG),
            text_at(event, "message", "headers", "message-id").strip("<>"),
        )
        return Heard(receipts=receipts, nonce=nonce)  # The signature does not cover the event.


def form_data(boundary: str, fields: Mapping[str, str], message: bytes) -> bytes:
    start = f"--{boundary}\r\nContent-Disposition: form-data; name="
    head = "".join(f'{start}"{name}"\r\n\r\n{value}\r\n' for name, value in fields.items())
    head += f'{start}"message"; filename="message.eml"\r\nContent-Type: application/octet-stream\r\n\r\n'
    return b"".join((head.encode(), message, f"\r\n--{boundary}--\r\n".encode()))


def read_event(event: Any) -> Receipt | None:
    name = text_at(event, "event")
    if name == "failed" and text_at(event, "severity") == "permanent":
        reason = text_at(event, "reason")
        if (fault := FAILURES.get(reason, "unreachable")) == "opted_out":
            return events.withheld(reason)
        words = (text_at(event, "delivery-status", part) for part in ("enhanced-code", "message", "description"))
        return events.bounce(" ".join(filter(None, words)) or reason, permanent=fault == "destination", otherwise=fault)
    if name == "rejected":
        return events.failed("vendor", name, text_at(event, "reject", "reason"))
    by_machine = name in ("opened", "clicked") and bool(events.at(event, "client-info", "bot"))
    return Receipt(KINDS[name], automatic=by_machine) if name in KINDS else None

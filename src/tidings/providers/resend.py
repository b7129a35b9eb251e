"""Email through Resend's API, which drops a repeat by its idempotency key."""

import hashlib
from base64 import b64decode
from contextlib import suppress
from typing import Any

import msgspec

from tidings.model.clock import Clock
from tidings.model.content import EmailContent
from tidings.model.delivery import Callback, Delivery, Heard
from tidings.model.errors import Refusal
from tidings.model.outcome import Fault, Outcome, Receipt, ReceiptKind
from tidings.providers.kit import email_api
from tidings.providers.kit import email_events as events
from tidings.providers.kit.api_provider import acceptance, code_text
from tidings.providers.kit.email_events import text_at
from tidings.providers.kit.http import Reply
from tidings.providers.kit.mime import media_type, one_line
from tidings.providers.kit.signed_forms import signs
from tidings.providers.kit.transport import Transport

BASE_URL = "https://api.resend.com"
SIGNATURE_LIFETIME = 300  # As in Resend's SDK. Each retry is signed anew.

# The errors that their status would class wrongly. `validation_error` is a 422 or a 403, and its status is right.
FAULTS: dict[str | None, Fault] = {
    "concurrent_idempotent_requests": "transient",
    "resource_locked": "transient",
    "invalid_idempotent_request": "unknown",  # An earlier request had this key, and probably went out.
    "daily_quota_exceeded": "vendor",
    "monthly_quota_exceeded": "vendor",
}

KINDS: dict[str, ReceiptKind] = {
    "email.sent": "accepted",
    "email.delivered": "delivered",
    "email.opened": "opened",
    "email.clicked": "clicked",
    "email.complained": "complaint",
}


class Settings(email_api.BearerSettings, tag="resend", kw_only=True, frozen=True):
    drops_repeats = True

    signing_secret: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.signing_key()

    @property
    def can_report(self) -> bool:
        return self.signing_secret is not None

    def signing_key(self) -> bytes | None:
        if self.signing_secret is None:
            return None
        with suppress(ValueError):
            if key := b64decode(self.signing_secret.removeprefix("whsec_"), validate=True):
                return key
        raise Refusal("signing_secret", "expected the webhook's secret, which starts with whsec_")


class Adapter(email_api.BearerProvider[Settings]):
    settings_class = Settings
    default_base_url, path = BASE_URL, "/emails"
    size_limit = 40_000_000

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        self._signing_key = settings.signing_key()

    def write_request(self, delivery: Delivery[EmailContent]) -> bytes:
        content, reply_to = delivery.content, email_api.reply_mailbox(delivery.content)
        fields = {
            "from": email_api.mailbox_field(self._sender),
            "to": [delivery.address],
            "reply_to": reply_to and email_api.mailbox_field(reply_to),
            "subject": one_line(content.subject),
            "text": content.text,
            "html": content.html,
            # A repeat must be identical, and the expiry of a call can move.
            "headers": email_api.header_fields(msgspec.structs.replace(delivery, expiry_is_set=False)),
            "attachments": [
                {"filename": each.filename, "content_type": media_type(each), "content": each.content}
                for each in delivery.attachments
            ],
            "tags": [{"name": name, "value": value} for name, value in email_api.token_tags(delivery).items()],
        }
        return msgspec.json.encode(email_api.filled(fields))

    async def submit(self, body: bytes, delivery: Delivery[EmailContent]) -> Outcome:
        # The attempt's id outlives a replay, which must be sent. The token does not, but repeats share one
        # only where receipts can come. Elsewhere the body tells a replay that was mended from a repeat.
        run = delivery.token if delivery.callback_url else hashlib.sha256(body).hexdigest()
        return await self.post(self._url, self._headers | {"idempotency-key": f"{delivery.attempt_id}-{run}"}, body)

    def read_reply(self, reply: Reply) -> Outcome:
        fields = reply.json()
        if 200 <= reply.status < 300:
            return acceptance(reply, fields.get("id"))
        name = code_text(fields.get("name"))
        fault = FAULTS.get(name) or email_api.unlisted_fault(reply.status)
        # A conflict is over one key, and says nothing of Resend's health.
        return self.failure(reply, fields.get("message"), name, fault, route_only=reply.status == 409)

    async def read_callback(self, callback: Callback) -> Heard:
        headers, key = callback.headers, self._signing_key
        event_id, timestamp = headers.get("svix-id", ""), headers.get("svix-timestamp", "")
        signatures = [each[3:] for each in headers.get("svix-signature", "").split() if each.startswith("v1,")]
        try:
            signed = key and signs(signatures, f"{event_id}.{timestamp}.{callback.body.decode()}", key, "sha256")
        except UnicodeError:
            signed = False
        if not signed:
            raise events.bad_signature("signing_secret")
        events.require_fresh(events.epoch_seconds(timestamp), self.clock.now(), SIGNATURE_LIFETIME)
        event = events.parsed(callback.body)
        data = events.at(event, "data")
        # Another sender's email may have several recipients, and an event does not say which it is about.
        is_alone = len(events.list_at(data, "to")) == 1 and not (events.at(data, "cc") or events.at(data, "bcc"))
        receipts = events.about(
            read_event(text_at(event, "type"), data),
            text_at(data, "to", 0) if is_alone else "",
            text_at(data, "tags", email_api.TOKEN_TAG),
            text_at(data, "email_id"),
        )
        return Heard(receipts=receipts)


def read_event(name: str, data: Any) -> Receipt | None:
    """No failure is `transient`: the retry would have the same key, and Resend would drop it."""
    if name == "email.bounced":
        diagnostic = text_at(data, "bounce", "diagnosticCode", 0) or text_at(data, "bounce", "message")
        return events.bounce(diagnostic, permanent=text_at(data, "bounce", "type") == "Permanent")
    if name == "email.suppressed":
        reason = text_at(data, "suppressed", "reason")
        return events.bounce(reason, permanent=True) if reason == "previous_bounce" else events.withheld(reason)
    if name == "email.failed":
        return events.failed("vendor", text_at(data, "failed", "reason"))
    return Receipt(KINDS[name]) if name in KINDS else None

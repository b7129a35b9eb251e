"""Email through SendGrid's v3 Mail Send API."""

from base64 import b64decode
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_der_public_key
from msgspec import Meta

from tidings.model.clock import Clock
from tidings.model.content import EmailContent
from tidings.model.delivery import Callback, Delivery, Heard
from tidings.model.errors import Refusal
from tidings.model.outcome import Outcome, Receipt, ReceiptKind
from tidings.providers.kit import email_api
from tidings.providers.kit import email_events as events
from tidings.providers.kit.api_provider import acceptance
from tidings.providers.kit.email_api import filled
from tidings.providers.kit.email_events import text_at
from tidings.providers.kit.http import Reply
from tidings.providers.kit.mime import Mailbox, media_type, one_line
from tidings.providers.kit.transport import Transport

BASE_URL = "https://api.sendgrid.com"

KINDS: dict[str, ReceiptKind] = {
    "processed": "accepted",
    "delivered": "delivered",
    "open": "opened",
    "click": "clicked",
    "spamreport": "complaint",
    "unsubscribe": "unsubscribed",
    "group_unsubscribe": "unsubscribed",
}
# The reasons for a `dropped` event.
DEAD_ADDRESS = ("Bounced Address", "Invalid")
OPTED_OUT = ("Spam Reporting Address", "Unsubscribed Address")


class Settings(email_api.BearerSettings, tag="sendgrid", kw_only=True, frozen=True):
    overridable = {
        "categories": Annotated[list[Annotated[str, Meta(max_length=255)]], Meta(max_length=10)],
        "ip_pool_name": Annotated[str, Meta(min_length=2, max_length=64)],
        "tracking_settings": {
            "click_tracking": {"enable": bool, "enable_text": bool},
            "open_tracking": {"enable": bool},
        },
    }

    verification_key: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.public_key()

    @property
    def can_report(self) -> bool:
        return self.verification_key is not None

    def public_key(self) -> ec.EllipticCurvePublicKey | None:
        if self.verification_key is None:
            return None
        with suppress(ValueError, UnsupportedAlgorithm):
            if isinstance(key := load_der_public_key(b64decode(self.verification_key)), ec.EllipticCurvePublicKey):
                return key
        raise Refusal("verification_key", "expected the Signed Event Webhook's key, in base64 as SendGrid shows it")


class Adapter(email_api.BearerProvider[Settings]):
    settings_class = Settings
    default_base_url, path = BASE_URL, "/v3/mail/send"
    size_limit = 30_000_000

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        self._public_key = settings.public_key()

    def write_request(self, delivery: Delivery[EmailContent]) -> bytes:
        content, reply_to = delivery.content, email_api.reply_mailbox(delivery.content)
        bodies = filled({"text/plain": content.text, "text/html": content.html})
        recipient = filled({"to": [{"email": delivery.address}], "custom_args": email_api.token_tags(delivery)})
        fields = {
            **delivery.overrides,
            "personalizations": [recipient],
            "from": named(self._sender),
            "reply_to": reply_to and named(reply_to),
            "subject": one_line(content.subject),
            "content": [{"type": kind, "value": value} for kind, value in bodies.items()],
            "headers": email_api.header_fields(delivery),
            "attachments": [
                # SendGrid refuses the whole email for a type that has parameters.
                {"filename": each.filename, "type": media_type(each).partition(";")[0], "content": each.content}
                for each in delivery.attachments
            ],
        }
        return msgspec.json.encode(filled(fields))

    def read_reply(self, reply: Reply) -> Outcome:
        if 200 <= reply.status < 300:
            return acceptance(reply, reply.headers.get("x-message-id"), sure_status=202)
        error = events.at(reply.json(), "errors", 0)
        field, fault = text_at(error, "field") or None, email_api.unlisted_fault(reply.status)
        outcome = self.failure(reply, events.at(error, "message"), field, fault)
        reset_at = events.epoch_seconds(reply.headers.get("x-ratelimit-reset", ""))
        if fault == "throttled" and outcome.retry_after is None and reset_at:
            outcome.retry_after = max(reset_at - self.clock.now(), 0)
        return outcome

    async def read_callback(self, callback: Callback) -> Heard:
        timestamp = callback.headers.get("x-twilio-email-event-webhook-timestamp", "")
        signature = callback.headers.get("x-twilio-email-event-webhook-signature", "")
        if self._public_key is None:
            raise events.bad_signature("verification_key")
        try:
            self._public_key.verify(b64decode(signature), timestamp.encode() + callback.body, ec.ECDSA(SHA256()))
        except (InvalidSignature, ValueError) as error:
            raise events.bad_signature("verification_key") from error
        events.require_fresh(events.epoch_seconds(timestamp), self.clock.now())
        # No id is given, since `sg_message_id` is not the one in the reply, and late bounces lack it.
        return Heard(
            receipts=[
                receipt
                for event in events.list_at(events.parsed(callback.body))
                for receipt in events.about(
                    read_event(event), text_at(event, "email"), text_at(event, email_api.TOKEN_TAG)
                )
            ]
        )


def named(box: Mailbox) -> dict[str, object]:
    return filled({"email": box.address, "name": box.name})


def read_event(event: Any) -> Receipt | None:
    name, reason = text_at(event, "event"), text_at(event, "reason")
    if name == "bounce":
        kind, diagnostic = text_at(event, "type"), f"{text_at(event, 'status')} {reason}".strip()
        return events.bounce(
            diagnostic, permanent=kind == "bounce", otherwise="vendor" if kind == "blocked" else "unreachable"
        )
    if name == "dropped":
        if reason in DEAD_ADDRESS:
            return events.bounce(reason, permanent=True)
        return events.withheld(reason) if reason in OPTED_OUT else events.failed("vendor", name, reason)
    return Receipt(KINDS[name], automatic=events.at(event, "sg_machine_open") is True) if name in KINDS else None

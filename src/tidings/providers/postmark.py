"""Email through Postmark's Email API."""

import hmac
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from tidings.model.clock import Clock
from tidings.model.content import EmailContent
from tidings.model.delivery import Callback, Delivery, Heard
from tidings.model.errors import Forbidden
from tidings.model.outcome import Fault, Outcome, Receipt, ReceiptKind
from tidings.providers.kit import email_api
from tidings.providers.kit import email_events as events
from tidings.providers.kit.api_provider import acceptance, code_text
from tidings.providers.kit.credentials import basic_auth, require_text, require_user_name
from tidings.providers.kit.email_events import text_at
from tidings.providers.kit.http import Reply
from tidings.providers.kit.mime import media_type, one_line
from tidings.providers.kit.transport import Transport

BASE_URL = "https://api.postmarkapp.com"
INVALID_REQUEST = "300"
BAD_RECIPIENT = ("Invalid 'To'", "Error parsing 'To'")

# An `ErrorCode` is not an HTTP status, though it looks like one.
FAULTS: dict[str | None, Fault] = {
    "10": "vendor",  # Bad token.
    "100": "transient",  # Maintenance.
    INVALID_REQUEST: "message",
    "400": "vendor",  # No such sender signature.
    "401": "vendor",  # The sender signature is not confirmed.
    "402": "message",  # Invalid JSON.
    "403": "message",  # Incompatible JSON.
    "405": "vendor",  # No credit.
    # An inactive recipient. The cause may be a complaint, so the address cannot be taken for dead.
    "406": "opted_out",
    "409": "message",  # JSON required.
    "410": "message",  # Too many messages.
    "411": "message",  # A forbidden type of attachment.
    "412": "vendor",  # The account is pending approval.
    "413": "vendor",  # The account may not send.
    "1235": "vendor",  # No such stream.
}

KINDS: dict[str, ReceiptKind] = {
    "Delivery": "delivered",
    "Open": "opened",
    "Click": "clicked",
    "SpamComplaint": "complaint",
}
# Other types of bounce, such as `Transient` and `AutoResponder`, are not failures.
BOUNCES: dict[str, Fault] = {
    "HardBounce": "destination",
    "BadEmailAddress": "destination",
    "SoftBounce": "unreachable",
    "ManuallyDeactivated": "unreachable",
    "Blocked": "vendor",
    "DMARCPolicy": "vendor",
    "SpamNotification": "vendor",
    "SMTPApiError": "vendor",
    "VirusNotification": "message",
    "TemplateRenderingFailed": "message",
}


class Settings(email_api.EmailSettings, tag="postmark", kw_only=True, frozen=True):
    overridable = {
        "Tag": Annotated[str, Meta(max_length=1000)],
        "TrackLinks": Literal["None", "HtmlAndText", "HtmlOnly", "TextOnly"],
        "TrackOpens": bool,
    }

    server_token: str
    message_stream: str = "outbound"
    callback_username: str = "tidings"
    callback_password: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_user_name(callback_username=self.callback_username)
        require_text({name: getattr(self, name) for name in ("server_token", "message_stream", "callback_password")})

    @property
    def can_report(self) -> bool:
        return self.callback_password is not None


class Adapter(email_api.EmailProvider[Settings]):
    settings_class = Settings
    size_limit = 10 * 2**20

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        self._url = f"{(settings.base_url or BASE_URL).rstrip('/')}/email"
        self._headers = {
            "x-postmark-server-token": settings.server_token,
            "accept": "application/json",
            "content-type": "application/json",
        }
        password = settings.callback_password
        self._callback_login = password and basic_auth(settings.callback_username, password).encode()

    def write_request(self, delivery: Delivery[EmailContent]) -> bytes:
        content, reply_to = delivery.content, email_api.reply_mailbox(delivery.content)
        fields = {
            "From": email_api.mailbox_field(self._sender),
            "To": delivery.address,
            "ReplyTo": reply_to and email_api.mailbox_field(reply_to),
            "Subject": one_line(content.subject),
            "TextBody": content.text,
            "HtmlBody": content.html,
            "Headers": [{"Name": name, "Value": value} for name, value in email_api.header_fields(delivery).items()],
            "Attachments": [
                {"Name": each.filename, "ContentType": media_type(each), "Content": each.content}
                for each in delivery.attachments
            ],
            "Metadata": email_api.token_tags(delivery),
            "MessageStream": self.settings.message_stream,
        }
        return msgspec.json.encode({**delivery.overrides, **email_api.filled(fields)})

    async def submit(self, body: bytes, delivery: Delivery[EmailContent]) -> Outcome:
        return await self.post(self._url, self._headers, body)

    def read_reply(self, reply: Reply) -> Outcome:
        fields = reply.json()
        code = code_text(fields.get("ErrorCode"))
        if 200 <= reply.status < 300 and code not in FAULTS:
            return acceptance(reply, fields.get("MessageID"))
        fault = FAULTS.get(code) or email_api.unlisted_fault(reply.status)
        if code == INVALID_REQUEST and text_at(fields, "Message").startswith(BAD_RECIPIENT):
            fault = "destination"
        return self.failure(reply, fields.get("Message"), code, fault)

    async def read_callback(self, callback: Callback) -> Heard:
        login = callback.headers.get("authorization", "").encode()
        if not (self._callback_login and hmac.compare_digest(login, self._callback_login)):
            raise Forbidden("authorization", "is missing or wrong; check the provider's `callback_password`")
        event = events.parsed(callback.body)
        address = text_at(event, "Email") or text_at(event, "Recipient")
        token = text_at(event, "Metadata", email_api.TOKEN_TAG)
        return Heard(receipts=events.about(read_event(event), address, token, text_at(event, "MessageID")))


def read_event(event: Any) -> Receipt | None:
    record = text_at(event, "RecordType")
    if record == "Bounce" and (fault := BOUNCES.get(kind := text_at(event, "Type"))):
        return events.bounce(text_at(event, "Details") or kind, permanent=fault == "destination", otherwise=fault)
    if record == "SubscriptionChange":
        # A suppression for a bounce or a complaint comes as an event of its own too.
        by_hand = text_at(event, "SuppressionReason") == "ManualSuppression"
        return Receipt("unsubscribed") if by_hand and events.at(event, "SuppressSending") is True else None
    return Receipt(KINDS[record]) if record in KINDS else None

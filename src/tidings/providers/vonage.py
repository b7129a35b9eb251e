"""SMS through Vonage's Messages API."""

import hashlib
import math
import uuid
from collections.abc import Mapping
from typing import Any, Literal

import jwt
import msgspec
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from msgspec import Struct, field

from tidings.model.clock import Clock
from tidings.model.content import SmsContent
from tidings.model.delivery import Callback, Delivery, Heard
from tidings.model.errors import Refusal
from tidings.model.outcome import Outcome, Receipt, ReceiptKind
from tidings.model.units import SECONDS
from tidings.providers.kit import sms
from tidings.providers.kit.api_provider import acceptance, code_text
from tidings.providers.kit.credentials import basic_auth, require_text, require_user_name
from tidings.providers.kit.http import Reply
from tidings.providers.kit.phone import START_WORDS, choices_in, classed, failure_receipt, full_number, time_in
from tidings.providers.kit.push import read_private_key
from tidings.providers.kit.signed_claims import signed_claims
from tidings.providers.kit.transport import Transport

BASE_URL = "https://api.nexmo.com"
TEXT_LIMIT = 3200
CODE_DECIDES = 422  # With any other status the code can mean something else: a 429 may carry 1010.

TOKEN_LIFETIME = 900
TOKEN_USE = 600
CLOCK_SKEW = 300
OLDEST_CALLBACK = 25 * SECONDS["h"]  # Vonage retries one for a day.
OLDEST_START = 600  # An older one could be a repeat that would undo a later STOP.

# Faults that leave the account's other routes working.
ROUTE_FAULTS = {
    **classed("throttled", 1241),  # Too many sends to one number.
    **classed("vendor", 1040, 1160, 1210, 1250),  # Unknown prefix, not allow-listed, filtered, no route.
}
FAULTS = {
    **ROUTE_FAULTS,
    **classed("opted_out", 1240),
    **classed("destination", 1170, 1190),  # Invalid, or no longer active.
    **classed("unreachable", 1050, 1180, 1200, 1220, 1260, 1270, 1280, 1290, 1300, 1310, 1360),
    **classed("throttled", 1000),
    **classed("transient", 1030, 1100, 1230, 1331),
    **classed("unknown", 1320),  # Already sent.
    **classed("vendor", 1060, 1070, 1080, 1120, 1140, 1330, 1370),  # Account, credit, sender, unexplained, token.
    **classed("message", 1010, 1020, 1021, 1022, 1090, 1130, 1150, 1340, 1380, 1381, 1382),
}

PROGRESS: dict[str, ReceiptKind] = {"submitted": "accepted", "delivered": "delivered"}
FAILED = ("rejected", "undeliverable")


class Settings(sms.SmsSettings, tag="vonage", kw_only=True, frozen=True):
    overridable = {"sms": {"content_id": str, "encoding_type": Literal["auto", "text", "unicode"], "entity_id": str}}

    application_id: str | None = None
    private_key: str | None = None
    api_key: str | None = None
    api_secret: str | None = None
    from_: str = field(name="from")
    signature_secret: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_user_name(api_key=self.api_key)
        require_text({"application_id": self.application_id, "api_secret": self.api_secret})
        require_text({"from": self.from_, "signature_secret": self.signature_secret})
        application = {"application_id": self.application_id, "private_key": self.private_key}
        account = {"api_key": self.api_key, "api_secret": self.api_secret}
        chosen, other = (account, application) if any(account.values()) else (application, account)
        for name, value in (chosen | other).items():
            if (value is None) == (name in chosen):
                raise Refusal(name, "give either `application_id` and `private_key`, or `api_key` and `api_secret`")
        self.signing_key()

    @property
    def can_report(self) -> bool:
        return self.signature_secret is not None

    def signing_key(self) -> RSAPrivateKey | None:
        if self.private_key is None:
            return None
        key = read_private_key(self.private_key)
        if not isinstance(key, RSAPrivateKey):
            raise Refusal("private_key", "expected the application's RSA key in PEM form, as in `{file: private.key}`")
        return key


class Claims(Struct):
    iss: Literal["Vonage"]
    iat: float
    payload_hash: str


class Event(Struct):
    """A message's status, or an inbound message, which has none."""

    status: str | None = None
    message_uuid: str | None = None
    client_ref: str | None = None
    error: dict[str, Any] | None = None
    channel: str | None = None
    sender: str = field(name="from", default="")
    text: str = ""
    timestamp: Any = None


class Adapter(sms.SmsProvider[Settings]):
    settings_class = Settings
    validity_range = (20, 604_800)
    length_limit = f"{TEXT_LIMIT:,} characters"

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        super().__init__(
            settings,
            transport,
            clock,
            url=f"{(settings.base_url or BASE_URL).rstrip('/')}/v1/messages",
            headers={"content-type": "application/json"},
            sender=settings.from_,
        )
        self._sender = (full_number(settings.from_) or settings.from_).removeprefix("+")
        self._key = settings.signing_key()
        self._issued_at = -math.inf
        if settings.api_key and settings.api_secret:
            self._headers["authorization"] = basic_auth(settings.api_key, settings.api_secret)

    def headers(self) -> Mapping[str, str]:
        now = int(self.clock.now())
        if self._key and not 0 <= now - self._issued_at < TOKEN_USE:
            claims = {
                "application_id": self.settings.application_id,
                "iat": now,
                "exp": now + TOKEN_LIFETIME,
                "jti": str(uuid.uuid4()),
            }
            self._headers["authorization"] = f"Bearer {jwt.encode(claims, self._key, 'RS256')}"
            self._issued_at = now
        return self._headers

    def fits(self, text: str) -> bool:
        return len(text) <= TEXT_LIMIT

    def write_request(self, delivery: Delivery[SmsContent], validity: int) -> bytes:
        fields = {
            **delivery.overrides,
            "channel": "sms",
            "message_type": "text",
            "from": self._sender,
            "to": delivery.address.removeprefix("+"),
            "text": delivery.content.body,
            "ttl": validity,
        }
        if delivery.callback_url:
            fields |= {"client_ref": delivery.token, "webhook_url": delivery.callback_url, "webhook_version": "v1"}
        return msgspec.json.encode(fields)

    def read_reply(self, reply: Reply) -> Outcome:
        fields = reply.json()
        if 200 <= reply.status < 300:
            return acceptance(reply, fields.get("message_uuid"), sure_status=202)
        code, message = code_in_type(fields), fields.get("detail") or fields.get("title")
        fault = FAULTS.get(code) if reply.status == CODE_DECIDES else None
        return self.failure(reply, message, code, fault, route_only=code in ROUTE_FAULTS)

    def is_signed(self, callback: Callback) -> bool:
        return -CLOCK_SKEW <= self._age(callback) <= OLDEST_CALLBACK

    def _age(self, callback: Callback) -> float:
        """The seconds since Vonage signed this very body; infinite if it did not."""
        token, secret = callback.headers.get("authorization", "").partition(" ")[2], self.settings.signature_secret
        claims = signed_claims(token, secret, ["HS256"], Claims) if secret else None
        if claims is None or claims.payload_hash != hashlib.sha256(callback.body).hexdigest():
            return math.inf
        return self.clock.now() - claims.iat

    def hear(self, callback: Callback) -> Heard:
        event = msgspec.json.decode(callback.body, type=Event)
        if event.channel != "sms":
            return Heard()
        if event.status is None:
            start_words = START_WORDS if self._age(callback) <= OLDEST_START else frozenset()
            at = time_in(event.timestamp)
            return Heard(choices=choices_in("sms", event.sender, event.text, event.message_uuid, start_words, at=at))
        # The URL is not signed, so only the reference in the body may say which call this is about.
        if not event.client_ref or not (receipt := receipt_of(event)):
            return Heard()
        receipt.token = event.client_ref
        return Heard(receipts=[receipt])


def receipt_of(event: Event) -> Receipt | None:
    if event.status in FAILED:
        error = event.error or {}
        code = code_in_type(error) or code_text(error.get("title"))
        # `undeliverable` says that Vonage could not reach its own supplier, and nothing of the number.
        fault = "vendor" if code is None and event.status == "undeliverable" else FAULTS.get(code)
        return failure_receipt(fault, code, str(error.get("detail") or event.status), event.message_uuid)
    return Receipt(PROGRESS[event.status], vendor_id=event.message_uuid) if event.status in PROGRESS else None


def code_in_type(error: Mapping[str, Any]) -> str | None:
    fragment = str(error.get("type")).partition("#")[2]
    return fragment if fragment.isdecimal() else None

"""SMS through Plivo's Message API."""

import re
from typing import Literal
from urllib.parse import quote

import msgspec
from msgspec import field

from tidings.model.clock import Clock
from tidings.model.content import SmsContent
from tidings.model.delivery import Callback, Delivery, Heard
from tidings.model.outcome import Fault, Outcome, Receipt
from tidings.model.sms import is_gsm, units
from tidings.providers.kit import sms
from tidings.providers.kit.api_provider import acceptance, first_of
from tidings.providers.kit.credentials import basic_auth, require_text, require_user_name
from tidings.providers.kit.http import Reply
from tidings.providers.kit.phone import START_WORDS, choices_in, failure_receipt
from tidings.providers.kit.signed_forms import form_fields, run_together, signs
from tidings.providers.kit.transport import Transport

BASE_URL = "https://api.plivo.com"
GSM_LIMIT = 1600
UNICODE_LIMIT = 737
COUNTRY_NOT_PERMITTED = 403

# Codes come only in callbacks. A reply to a send has nothing but its HTTP status.
FAULTS: dict[str | None, Fault] = {
    "10": "message",  # Invalid message.
    "20": "transient",  # Carrier network error.
    "30": "vendor",  # Spam filter.
    "40": "vendor",  # Invalid sender.
    "50": "destination",  # Invalid number, or a landline.
    "60": "message",  # Loop detected.
    "70": "destination",  # Permanently unavailable.
    "80": "unreachable",  # Temporarily unavailable.
    "90": "vendor",  # No route.
    "100": "vendor",  # Prohibited by the carrier.
    "110": "message",  # Too long.
    "200": "opted_out",
    "201": "vendor",  # Toll-free to Canada.
    "300": "vendor",  # Dispatch failed.
    "420": "vendor",  # Expired in the queue.
    "900": "vendor",  # No credit.
    "1000": "vendor",  # Unexplained.
}

ON_ITS_WAY = ("queued", "sent")
FAILED = ("failed", "undelivered", "rejected")
PLIVO_START_WORDS = START_WORDS | {"resume", "go"}

# The nonce is joined to the URL with no separator. One that held `/` or `?` could reuse another URL's signature.
NONCE = re.compile(r"[\w-]+")


class Settings(sms.SmsSettings, tag="plivo", kw_only=True, frozen=True):
    overridable = {
        "dlt_entity_id": str,
        "dlt_template_category": str,
        "dlt_template_id": str,
        "log": Literal["true", "false"],
        "trackable": bool,
    }

    auth_id: str
    auth_token: str
    from_: str = field(name="from")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_user_name(auth_id=self.auth_id)
        require_text({"auth_token": self.auth_token, "from": self.from_})


class Adapter(sms.SmsProvider[Settings]):
    settings_class = Settings
    validity_range = (5, 10_799)
    length_limit = f"{GSM_LIMIT:,} GSM or {UNICODE_LIMIT} Unicode characters"

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        base = (settings.base_url or BASE_URL).rstrip("/")
        authorization = basic_auth(settings.auth_id, settings.auth_token)
        super().__init__(
            settings,
            transport,
            clock,
            url=f"{base}/v1/Account/{quote(settings.auth_id, safe='')}/Message/",
            headers={"authorization": authorization, "content-type": "application/json"},
            sender=settings.from_,
        )
        self._signing_key = settings.auth_token.encode()

    def fits(self, text: str) -> bool:
        return units(text) <= (GSM_LIMIT if is_gsm(text) else UNICODE_LIMIT)

    def write_request(self, delivery: Delivery[SmsContent], validity: int) -> bytes:
        fields = {
            **delivery.overrides,
            "type": "sms",
            "src": self.settings.from_,
            "dst": delivery.address,
            "text": delivery.content.body,
            "message_expiry": validity,
        }
        if delivery.callback_url:
            fields |= {"url": delivery.callback_url, "method": "POST"}
        return msgspec.json.encode(fields)

    def read_reply(self, reply: Reply) -> Outcome:
        fields = reply.json()
        if 200 <= reply.status < 300:
            return acceptance(reply, first_of(fields.get("message_uuid")), sure_status=202)
        # A 403 that is not in Plivo's own shape comes from something in front of it, and stops everything.
        route_only = reply.status == COUNTRY_NOT_PERMITTED and "error" in fields
        return self.failure(reply, fields.get("error"), route_only=route_only)

    def is_signed(self, callback: Callback) -> bool:
        headers = callback.headers
        address, _, query = callback.url.partition("?")
        # V2 covers only the address and the nonce, so V3 decides whenever it is there.
        if covers_body(callback):
            version, text = "v3", v3_text(address, query, callback.body.decode())
        else:
            version, text = "v2", address
        nonce = headers.get(f"x-plivo-signature-{version}-nonce", "")
        # The first header is signed by the account that sent, and the second by its main account.
        names = (f"x-plivo-signature-{version}", f"x-plivo-signature-ma-{version}")
        signatures = [signature for name in names for signature in headers.get(name, "").split(",")]
        return bool(NONCE.fullmatch(nonce)) and signs(signatures, f"{text}{nonce}", self._signing_key, "sha256")

    def hear(self, callback: Callback) -> Heard:
        fields = dict(form_fields(callback.body.decode()))
        # Kept beside V3 too, or whoever saw this callback could drop V3 and put any body under its V2 signature.
        nonce = callback.headers.get("x-plivo-signature-v2-nonce")
        heard = Heard(nonce=nonce and callback.url.partition("?")[0] + nonce)
        if "Status" in fields:
            heard.receipts = receipts_in(fields)
        else:
            start_words = PLIVO_START_WORDS if covers_body(callback) else frozenset()
            sender, text = fields.get("From", ""), fields.get("Text", "")
            heard.choices = choices_in("sms", sender, text, fields.get("MessageUUID"), start_words)
        return heard


def receipts_in(fields: dict[str, str]) -> list[Receipt]:
    status, uuid = fields["Status"], fields.get("MessageUUID")
    if status in FAILED:
        code = fields.get("ErrorCode", "").lstrip("0") or None  # `000` stands for no error.
        return [failure_receipt(FAULTS.get(code), code, status, uuid)]
    if status == "delivered":
        return [Receipt("delivered", vendor_id=uuid)]
    return [Receipt("accepted", vendor_id=uuid)] if status in ON_ITS_WAY else []


def covers_body(callback: Callback) -> bool:
    return "x-plivo-signature-v3" in callback.headers or "x-plivo-signature-ma-v3" in callback.headers


def v3_text(address: str, query: str, form: str) -> str:
    """What a V3 signature covers, up to its nonce."""
    pairs = "&".join(f"{name}={value}" for name, value in sorted(form_fields(query)))
    signed = ".".join(filter(None, (pairs, run_together(form_fields(form)))))
    return f"{address}?{signed}." if signed else f"{address}."

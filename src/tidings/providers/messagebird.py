"""SMS through MessageBird's REST API."""

import hashlib
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from tidings.model.clock import Clock
from tidings.model.content import SmsContent
from tidings.model.delivery import Callback, Delivery, Heard
from tidings.model.errors import Refusal
from tidings.model.outcome import Fault, Outcome, Receipt
from tidings.model.sms import segments
from tidings.providers.kit import sms
from tidings.providers.kit.api_provider import acceptance, code_text, first_of
from tidings.providers.kit.credentials import require_text
from tidings.providers.kit.http import Reply
from tidings.providers.kit.phone import choices_in, failure_receipt, time_in
from tidings.providers.kit.signed_claims import signed_claims
from tidings.providers.kit.signed_forms import form_fields
from tidings.providers.kit.transport import Transport

BASE_URL = "https://rest.messagebird.com"
SEGMENT_LIMIT = 9
ALGORITHMS = ("HS256", "HS384", "HS512")
CLOCK_SKEW = 30

REPLY_FAULTS: dict[str | None, Fault] = {
    "2": "vendor",  # Key refused.
    "9": "message",  # Missing parameter.
    "10": "message",  # Invalid parameter.
    "20": "vendor",  # Not found.
    "21": "message",  # Bad request.
    "25": "vendor",  # No credit.
    "99": "unknown",  # Internal error.
}
# A trial account has good numbers refused, so a refused recipient is never taken to be dead.
ROUTE_PARAMETERS = ("recipient", "recipients")
# These come from the provider's settings, so another vendor may take the same message.
SETTING_PARAMETERS = ("originator", "reportUrl")

REPORT_FAULTS: dict[str | None, Fault] = {
    "1": "destination",
    "2": "destination",
    "3": "destination",
    "5": "destination",
    "34": "transient",
    "103": "opted_out",
}
REASON_FAULTS: dict[str, Fault] = {
    "opted out": "opted_out",
    "unknown subscriber": "destination",
    "incorrect number": "destination",
    "unavailable subscriber": "unreachable",
    "dlr not received": "unknown",  # The operator has it, and may yet deliver it.
    "received network error": "transient",
    "capacity limit reached": "throttled",
    "expired": "vendor",
    "carrier rejected": "vendor",
    "insufficient balance": "vendor",
    "generic delivery failure": "vendor",
}

ON_ITS_WAY = ("scheduled", "sent", "buffered")
FAILED = ("expired", "delivery_failed")


class Settings(sms.SmsSettings, tag="messagebird", kw_only=True, frozen=True):
    overridable = {
        "gateway": int,
        "mclass": Annotated[int, Meta(ge=0, le=3)],
        "shortenUrls": bool,
        "type": Literal["sms", "flash"],
    }

    access_key: str
    from_: str = field(name="from")
    signing_key: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_text({"access_key": self.access_key, "signing_key": self.signing_key, "from": self.from_})
        if not self.access_key.isascii():
            raise Refusal("access_key", "must be ASCII, since it is sent in a header")

    @property
    def can_report(self) -> bool:
        return self.signing_key is not None


class Claims(Struct):
    iss: Literal["MessageBird"]
    nbf: float
    exp: float
    url_hash: str
    payload_hash: str | None = None


class Adapter(sms.SmsProvider[Settings]):
    settings_class = Settings
    validity_range = (1, 63 * 7 * 86_400)  # MessageBird names no limit; SMS itself stops at 63 weeks.
    length_limit = f"{SEGMENT_LIMIT} segments"

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        super().__init__(
            settings,
            transport,
            clock,
            url=f"{(settings.base_url or BASE_URL).rstrip('/')}/messages",
            headers={"authorization": f"AccessKey {settings.access_key}", "content-type": "application/json"},
            sender=settings.from_,
        )

    def fits(self, text: str) -> bool:
        return segments(text) <= SEGMENT_LIMIT

    def write_request(self, delivery: Delivery[SmsContent], validity: int) -> bytes:
        fields = {
            **delivery.overrides,
            "originator": self.settings.from_,
            "recipients": [delivery.address.removeprefix("+")],
            "body": delivery.content.body,
            "datacoding": "auto",  # The default is GSM alone.
            "validity": validity,
        }
        if delivery.callback_url:
            # A message with no reference gets no reports.
            fields |= {"reportUrl": delivery.callback_url, "reference": delivery.token}
        return msgspec.json.encode(fields)

    def read_reply(self, reply: Reply) -> Outcome:
        fields = reply.json()
        if 200 <= reply.status < 300:
            return acceptance(reply, fields.get("id"), sure_status=201)
        error = first_of(fields.get("errors"))
        if not isinstance(error, dict):
            return self.failure(reply, None)
        code, parameter = code_text(error.get("code")), error.get("parameter")
        fault = "vendor" if parameter in ROUTE_PARAMETERS + SETTING_PARAMETERS else REPLY_FAULTS.get(code)
        if reply.status == 429:
            fault = "throttled"
        route_only = parameter in ROUTE_PARAMETERS
        return self.failure(reply, error.get("description"), code, fault, route_only=route_only)

    def is_signed(self, callback: Callback) -> bool:
        token, key = callback.headers.get("messagebird-signature-jwt", ""), self.settings.signing_key
        if key is None or (claims := signed_claims(token, key, ALGORITHMS, Claims)) is None:
            return False
        payload_hash = hashlib.sha256(callback.body).hexdigest() if callback.body else None
        return (
            claims.nbf - CLOCK_SKEW <= self.clock.now() < claims.exp + CLOCK_SKEW
            and claims.url_hash == hashlib.sha256(callback.url.encode()).hexdigest()
            and (claims.payload_hash or None) == payload_hash
        )

    def hear(self, callback: Callback) -> Heard:
        query = dict(form_fields(callback.url.partition("?")[2]))
        if "status" in query:
            return Heard(receipts=receipts_in(query))
        # An inbound text is forwarded as a query, a form or JSON, and Flow Builder calls its body `payload`.
        if callback.body.lstrip().startswith(b"{"):
            fields = query | msgspec.json.decode(callback.body, type=dict[str, Any])
        else:
            fields = query | dict(form_fields(callback.body.decode()))
        text = fields.get("body") or fields.get("payload")
        sender, at = str(fields.get("originator")), time_in(fields.get("createdDatetime"))
        return Heard(choices=choices_in("sms", sender, str(text), code_text(fields.get("id")), at=at))


def receipts_in(fields: dict[str, str]) -> list[Receipt]:
    status, message_id = fields["status"], fields.get("id")
    if status in FAILED:
        code = fields.get("statusErrorCode") or None
        reason = fields.get("statusReason", "")
        return [failure_receipt(report_fault(code, reason), code, reason or status, message_id)]
    if status == "delivered":
        return [Receipt("delivered", vendor_id=message_id)]
    return [Receipt("accepted", vendor_id=message_id)] if status in ON_ITS_WAY else []


def report_fault(code: str | None, reason: str) -> Fault | None:
    """The code is the more exact of the two, but an opt-out counts from either."""
    by_reason = REASON_FAULTS.get(reason.lower().replace("_", " "))
    return by_reason if by_reason == "opted_out" else REPORT_FAULTS.get(code, by_reason)

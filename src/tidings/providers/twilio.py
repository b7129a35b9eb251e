"""SMS through Twilio's Messages API."""

from typing import Literal
from urllib.parse import quote, urlencode, urlsplit

from msgspec import field

from tidings.model.clock import Clock
from tidings.model.content import SmsContent
from tidings.model.delivery import Callback, Delivery
from tidings.model.errors import Refusal
from tidings.model.outcome import Fault, Outcome, Receipt
from tidings.providers.kit import sms
from tidings.providers.kit.api_provider import acceptance, code_text
from tidings.providers.kit.credentials import basic_auth, require_text, require_user_name
from tidings.providers.kit.http import Reply
from tidings.providers.kit.signed_forms import form_fields, run_together, signs
from tidings.providers.kit.transport import Transport

BASE_URL = "https://api.twilio.com"
BODY_LIMIT = 1600

# Without this, Twilio drops a callback that is answered with a 5xx.
CALLBACK_RETRIES = "#rc=3&rp=ct,rt,5xx"


def classed(fault: Fault, *codes: int) -> dict[str | None, Fault]:
    return {str(code): fault for code in codes}


# Faults that leave the account's other routes working.
ROUTE_FAULTS = {
    **classed("vendor", 21215, 21408, 21612, 21703),  # Region not enabled, or no route or sender for it.
    **classed("vendor", 21219, 21608),  # A trial account, and a number that it has not verified.
    **classed("vendor", 21266),  # The recipient is the sender.
    **classed("vendor", 30007),  # Filtered.
    **classed("vendor", 30018, 30024, 30032, 30033, 30034, 30035),  # Sender not registered in that country.
    **classed("vendor", 30023, 30027),  # A US carrier's daily cap.
    **classed("transient", 30017),  # One carrier is congested.
}
# One table for replies and callbacks, since a code such as 21610 comes in either.
FAULTS = {
    **ROUTE_FAULTS,
    **classed("opted_out", 21610),
    **classed("destination", 21211, 21217, 21614, 30006),  # Invalid, or not a mobile.
    **classed("unreachable", 21214, 30003, 30005),  # An unknown handset can be one that is switched off.
    **classed("unreachable", 21216, 30004, 30450),  # Blocked: another vendor would defeat the block.
    **classed("throttled", 20429, 21611, 30001, 30022),
    **classed("transient", 20503),
    **classed("unknown", 20500),
    **classed("vendor", 10001, 20003, 20005, 20404, 30002),  # Credentials or account.
    **classed("vendor", 21210, 21212, 21603, 21606, 21609, 21701, 21704),  # Sender, service or callback URL.
    **classed("vendor", 30008, 30036, 63038),  # Unexplained, expired in the queue, the account's daily cap.
    **classed("message", 21602, 21604, 21617, 21620, 21624, 30019),
}

ON_ITS_WAY = ("accepted", "scheduled", "queued", "sending", "sent")
FAILED = ("failed", "undelivered", "canceled")


class Settings(sms.SmsSettings, tag="twilio", kw_only=True, frozen=True):
    overridable = {
        "AddressRetention": Literal["retain", "obfuscate"],
        "ContentRetention": Literal["retain", "discard"],
        "ProvideFeedback": bool,
        "ShortenUrls": bool,
        "SmartEncoded": bool,
    }

    account_sid: str
    auth_token: str  # Needed beside an API key too: only this signs callbacks.
    from_: str | None = field(name="from", default=None)
    messaging_service_sid: str | None = None
    api_key_sid: str | None = None
    api_key_secret: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_user_name(account_sid=self.account_sid, api_key_sid=self.api_key_sid)
        require_text(
            {
                "auth_token": self.auth_token,
                "from": self.from_,
                "messaging_service_sid": self.messaging_service_sid,
                "api_key_secret": self.api_key_secret,
            }
        )
        if not self.from_ and not self.messaging_service_sid:
            raise Refusal("from", "give `from`, `messaging_service_sid` or both")
        if bool(self.api_key_sid) != bool(self.api_key_secret):
            missing = "api_key_secret" if self.api_key_sid else "api_key_sid"
            raise Refusal(missing, "give both `api_key_sid` and `api_key_secret`, or neither")


class Adapter(sms.SmsProvider[Settings]):
    settings_class = Settings
    validity_range = (1, 36_000)
    length_limit = f"{BODY_LIMIT:,} characters"

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        base = (settings.base_url or BASE_URL).rstrip("/")
        authorization = basic_auth(
            settings.api_key_sid or settings.account_sid, settings.api_key_secret or settings.auth_token
        )
        super().__init__(
            settings,
            transport,
            clock,
            url=f"{base}/2010-04-01/Accounts/{quote(settings.account_sid, safe='')}/Messages.json",
            headers={"authorization": authorization, "content-type": "application/x-www-form-urlencoded"},
            sender=settings.from_,
        )
        senders = {"From": settings.from_, "MessagingServiceSid": settings.messaging_service_sid}
        self._sender = urlencode({name: value for name, value in senders.items() if value})
        self._signing_key = settings.auth_token.encode()

    def fits(self, text: str) -> bool:
        return len(text) <= BODY_LIMIT

    def write_request(self, delivery: Delivery[SmsContent], validity: int) -> bytes:
        fields = {
            name: str(value).lower() if isinstance(value, bool) else value for name, value in delivery.overrides.items()
        }
        fields |= {"To": delivery.address, "Body": delivery.content.body, "ValidityPeriod": validity}
        if delivery.callback_url:
            fields["StatusCallback"] = delivery.callback_url + CALLBACK_RETRIES
        return f"{self._sender}&{urlencode(fields)}".encode()

    def read_reply(self, reply: Reply) -> Outcome:
        fields = reply.json()
        if not 200 <= reply.status < 300:
            code, message = code_text(fields.get("code")), fields.get("message")
            # A Messaging Service picks the sender, so only Twilio can tell that it is the recipient.
            if code == "21211" and "same" in str(message):
                return self.failure(reply, message, code, "vendor", route_only=True)
            return self.failure(reply, message, code, FAULTS.get(code), route_only=code in ROUTE_FAULTS)
        if fields.get("status") in FAILED:
            code, message = code_text(fields.get("error_code")), fields.get("error_message")
            fault = FAULTS.get(code, "unreachable")
            return self.failure(reply, str(message or ""), code, fault, route_only=code in ROUTE_FAULTS)
        return acceptance(reply, fields.get("sid"))

    def is_signed(self, callback: Callback) -> bool:
        signature = [callback.headers.get("x-twilio-signature", "")]
        fields = run_together(set(form_fields(callback.body.decode())))
        return any(signs(signature, url + fields, self._signing_key, "sha1") for url in spellings(callback.url))

    def read_receipt(self, callback: Callback) -> Receipt | None:
        fields = dict(form_fields(callback.body.decode()))
        status, sid = fields.get("MessageStatus", ""), fields.get("MessageSid")
        if status in FAILED:
            code = fields.get("ErrorCode") or None
            return sms.failure_receipt(FAULTS.get(code), code, fields.get("ErrorMessage") or status, sid)
        if status == "delivered":
            return Receipt("delivered", vendor_id=sid)
        return Receipt("accepted", vendor_id=sid) if status in ON_ITS_WAY else None


def spellings(url: str) -> list[str]:
    """The URL without and with its port: Twilio may sign either, and never signs credentials."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].removesuffix(f":{parts.port}")
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return [url.replace(parts.netloc, netloc, 1) for netloc in (host, f"{host}:{port}")]

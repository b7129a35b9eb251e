"""SMS, WhatsApp and voice calls through Twilio."""

import json
import re
from typing import Annotated, Any, Literal
from urllib.parse import quote, urlencode, urlsplit

from msgspec import Meta, field

from tidings.model.clock import Clock
from tidings.model.content import SmsContent, VoiceContent, WhatsAppContent
from tidings.model.delivery import Callback, Delivery, Heard
from tidings.model.errors import Refusal
from tidings.model.outcome import Outcome, refused
from tidings.model.words import PHONE_CHANNELS, Channel
from tidings.providers.kit import sms, twiml, whatsapp
from tidings.providers.kit.api_provider import ApiSettings, acceptance, code_text
from tidings.providers.kit.credentials import basic_auth, require_text, require_user_name
from tidings.providers.kit.http import Reply
from tidings.providers.kit.languages import Languages
from tidings.providers.kit.phone import broken_text, full_number, own_number
from tidings.providers.kit.signed_forms import form_fields, run_together, signs
from tidings.providers.kit.transport import Transport
from tidings.providers.kit.twilio_news import (
    ACCOUNT_FAULTS,
    CATEGORIES,
    FAULTS,
    MESSAGE_FAILED,
    ROUTE_FAULTS,
    WHATSAPP,
    news_of_call,
    news_of_message,
)

BASE_URL = "https://api.twilio.com"
BODY_LIMIT = 1600
TWIML_LIMIT = 4000
RING_SECONDS = 30
CONTENT_SID = re.compile("HX[0-9a-fA-F]{32}")

# Without this, Twilio drops a callback that is answered with a 5xx.
CALLBACK_RETRIES = "#rc=3&rp=ct,rt,5xx"


class Settings(ApiSettings, tag="twilio", kw_only=True, frozen=True):
    channels = PHONE_CHANNELS
    gives_receipts = True
    overridable = {
        "AddressRetention": Literal["retain", "obfuscate"],
        "ContentRetention": Literal["retain", "discard"],
        "ProvideFeedback": bool,
        "ShortenUrls": bool,
        "SmartEncoded": bool,
        "ValidityPeriod": Annotated[int, Meta(ge=1)],
    }

    account_sid: str
    auth_token: str  # Needed beside an API key too: only this signs callbacks.
    from_: str | None = field(name="from", default=None)
    messaging_service_sid: str | None = None
    api_key_sid: str | None = None
    api_key_secret: str | None = None
    whatsapp_from: str | None = None
    whatsapp_templates: dict[str, str | dict[str, str]] = {}  # A name's ContentSid, or one for each language.
    whatsapp_language: str = "en"
    voice_from: str | None = None
    voice_language: str = "en-US"
    machine_detection: bool = True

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
        for name, given in (("whatsapp", self.whatsapp_from), ("voice", self.voice_from)):
            if given is not None and not number_of(given):
                raise Refusal(f"{name}_from", "must be a phone number with its country code")
        if not any(map(self.serves, self.channels)):
            raise Refusal("from", "give `from`, `messaging_service_sid` or both")
        if bool(self.api_key_sid) != bool(self.api_key_secret):
            missing = "api_key_secret" if self.api_key_sid else "api_key_sid"
            raise Refusal(missing, "give both `api_key_sid` and `api_key_secret`, or neither")
        self.default_voice()
        for name, sids in self.content_sids.items():
            if not sids or not all(map(CONTENT_SID.fullmatch, sids.values())):
                raise Refusal(f"whatsapp_templates.{name}", "expected a ContentSid: HX and 32 hex digits")

    @property
    def content_sids(self) -> dict[str, dict[str, str]]:
        """By template name, and then by language."""
        return {
            name: {self.whatsapp_language: sids} if isinstance(sids, str) else sids
            for name, sids in self.whatsapp_templates.items()
        }

    def default_voice(self) -> twiml.Voice:
        if voice := twiml.VOICES.nearest(self.voice_language):
            return voice
        raise Refusal("voice_language", "is not a language that Twilio speaks, such as en-US or de")

    def number_for(self, channel: Channel) -> str | None:
        """The sender of WhatsApp or voice, which a short code or a name cannot be."""
        return number_of((self.voice_from if channel == "voice" else self.whatsapp_from) or self.from_ or "")

    def serves(self, channel: Channel) -> bool:
        if channel == "sms":
            return bool(self.from_ or self.messaging_service_sid)
        return channel in self.channels and self.number_for(channel) is not None


class Adapter(sms.SmsProvider[Settings]):
    settings_class = Settings
    validity_range = (1, 36_000)
    length_limit = f"{BODY_LIMIT:,} characters"

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        base = (settings.base_url or BASE_URL).rstrip("/")
        account = f"{base}/2010-04-01/Accounts/{quote(settings.account_sid, safe='')}"
        authorization = basic_auth(
            settings.api_key_sid or settings.account_sid, settings.api_key_secret or settings.auth_token
        )
        super().__init__(
            settings,
            transport,
            clock,
            url=f"{account}/Messages.json",
            headers={"authorization": authorization, "content-type": "application/x-www-form-urlencoded"},
            sender=settings.from_,
        )
        senders = {"From": settings.from_, "MessagingServiceSid": settings.messaging_service_sid}
        self._sender = urlencode({name: value for name, value in senders.items() if value})
        self._signing_key = settings.auth_token.encode()
        self._calls_url = f"{account}/Calls.json"
        self._whatsapp_number, self._voice_number = settings.number_for("whatsapp"), settings.number_for("voice")
        self._voice = settings.default_voice()
        self._templates = {name: Languages(sids) for name, sids in settings.content_sids.items()}

    async def send(self, delivery: Delivery[Any]) -> Outcome:
        if delivery.channel == "sms":
            return await super().send(delivery)
        if delivery.channel == "voice":
            url, number, fields = self._calls_url, self._voice_number, self._call_fields(delivery)
        else:
            url, number, fields = self._url, self._whatsapp_number, self._whatsapp_fields(delivery)
        if isinstance(fields, Outcome):
            return fields
        if delivery.address == number:
            return own_number()
        try:
            request = urlencode(fields).encode()
        except UnicodeEncodeError:
            return broken_text()
        outcome = await self.post(url, self._headers, request)
        if outcome.code and outcome.code not in ACCOUNT_FAULTS:
            outcome.scope = "destination"  # The channels share one breaker, and this one's trouble must not stop SMS.
        return outcome

    def fits(self, text: str) -> bool:
        return len(text) <= BODY_LIMIT

    def write_request(self, delivery: Delivery[SmsContent], validity: int) -> bytes:
        fields = message_fields(delivery, validity) | {"To": delivery.address, "Body": delivery.content.body}
        return f"{self._sender}&{urlencode(fields)}".encode()

    def _whatsapp_fields(self, delivery: Delivery[WhatsAppContent]) -> dict[str, Any] | Outcome:
        content = delivery.content
        if refusal := whatsapp.refusal_of(content, BODY_LIMIT):
            return refusal
        fields = message_fields(delivery, self.validity(delivery))
        fields |= {"To": WHATSAPP + delivery.address, "From": f"{WHATSAPP}{self._whatsapp_number}"}
        if content.template is None:
            return fields | {"Body": content.body}
        if not (sid := self._content_sid(content.template, content.language or delivery.locale)):
            return refused(f"`whatsapp_templates` has no ContentSid for `{content.template}` in its language", "vendor")
        fields["ContentSid"] = sid
        if values := whatsapp.values_of(content):
            variables = {number: whatsapp.folded(value) for number, value in enumerate(values, 1)}
            fields["ContentVariables"] = json.dumps(variables, ensure_ascii=False)
        return fields

    def _content_sid(self, template: str, language: str | None) -> str | None:
        if sids := self._templates.get(template):
            return sids.nearest(language) or sids.nearest(self.settings.whatsapp_language)
        return template if CONTENT_SID.fullmatch(template) else None

    def _call_fields(self, delivery: Delivery[VoiceContent]) -> dict[str, Any] | Outcome:
        content, url = delivery.content, delivery.callback_url and delivery.callback_url + CALLBACK_RETRIES
        if not content.say.strip():
            return refused("the call has nothing to say")
        voice = twiml.VOICES.nearest(content.language or delivery.locale) or self._voice
        # The text alone is measured first, so that a huge one is not searched for codes.
        if len(content.say) > TWIML_LIMIT or len(script := twiml.script(content, voice, url)) > TWIML_LIMIT:
            return refused(f"said twice, the text is over Twilio's limit of {TWIML_LIMIT:,} characters of TwiML")
        fields = {"To": delivery.address, "From": self._voice_number, "Twiml": script, "Timeout": RING_SECONDS}
        if url:
            fields["StatusCallback"] = url
            if self.settings.machine_detection:
                # Asynchronous, so that a person hears no silence while Twilio makes up its mind.
                fields |= {"MachineDetection": "Enable", "AsyncAmd": "true", "AsyncAmdStatusCallback": url}
        return fields

    def read_reply(self, reply: Reply) -> Outcome:
        fields = reply.json()
        if not 200 <= reply.status < 300:
            code, message = code_text(fields.get("code")), fields.get("message")
            # A Messaging Service picks the sender, so only Twilio can tell that it is the recipient.
            if code == "21211" and "same" in str(message):
                return self.failure(reply, message, code, "vendor", route_only=True)
            fault = FAULTS.get(code)
        elif fields.get("status") in MESSAGE_FAILED:
            code, message = code_text(fields.get("error_code")), str(fields.get("error_message") or "")
            fault = FAULTS.get(code, "unreachable")
        else:
            return acceptance(reply, fields.get("sid"))
        outcome = self.failure(reply, message, code, fault, route_only=code in ROUTE_FAULTS)
        outcome.category = CATEGORIES.get(code)
        return outcome

    def is_signed(self, callback: Callback) -> bool:
        signature = [callback.headers.get("x-twilio-signature", "")]
        fields = run_together(set(form_fields(callback.body.decode())))
        return any(signs(signature, url + fields, self._signing_key, "sha1") for url in spellings(callback.url))

    def hear(self, callback: Callback) -> Heard:
        form = callback.url.partition("?")[2] if callback.method == "GET" else callback.body.decode()
        fields = dict(form_fields(form))
        if "CallSid" in fields:
            return news_of_call(fields, verdict_follows=self.settings.machine_detection)
        return news_of_message(fields)


def number_of(sender: str) -> str | None:
    return full_number(sender.removeprefix(WHATSAPP))


def message_fields(delivery: Delivery[Any], validity: int) -> dict[str, Any]:
    """What an SMS and a WhatsApp message both carry."""
    fields = {
        name: str(value).lower() if isinstance(value, bool) else value for name, value in delivery.overrides.items()
    }
    fields["ValidityPeriod"] = min(validity, fields.get("ValidityPeriod", validity))
    if delivery.callback_url:
        fields["StatusCallback"] = delivery.callback_url + CALLBACK_RETRIES
    return fields


def spellings(url: str) -> list[str]:
    """The URL without and with its port, and our fragment. Twilio never signs credentials."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].removesuffix(f":{parts.port}")
    port = parts.port or (443 if parts.scheme == "https" else 80)
    urls = [url.replace(parts.netloc, netloc, 1) for netloc in (host, f"{host}:{port}")]
    return urls + [each + CALLBACK_RETRIES for each in urls]

"""WhatsApp through Meta's Cloud API."""

import hmac
import re
from collections.abc import Iterator
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec
from msgspec import Struct, field

from tidings.model.clock import Clock
from tidings.model.content import WhatsAppContent
from tidings.model.delivery import Callback, Choice, Delivery, Heard
from tidings.model.errors import Forbidden, Refusal
from tidings.model.outcome import Outcome, Receipt, ReceiptKind
from tidings.providers.kit import whatsapp
from tidings.providers.kit.api_provider import ApiSettings, acceptance, code_text, first_of
from tidings.providers.kit.credentials import require_text
from tidings.providers.kit.http import Reply
from tidings.providers.kit.languages import Languages
from tidings.providers.kit.phone import PhoneProvider, broken_text, choices_in, classed, failure_receipt
from tidings.providers.kit.transport import Transport

BASE_URL = "https://graph.facebook.com"
BODY_LIMIT = 4096
NO_SUCH_NUMBER = ("100", 33)  # A code and subcode: the Graph API's answer to a wrong `phone_number_id`.

# The languages that a template can be approved in.
TEMPLATE_LANGUAGES = tuple(
    """af ar ar_AE ar_EG ar_LB ar_MA ar_QA az bg bn ca cs da de el en en_AU en_CA en_GB en_IN en_US es es_AR es_CL
    es_CO es_ES es_MX es_PE et fa fi fil fr fr_BE fr_CA ga gu ha he hi hr hu id it ja ka kk kn ko ky_KG lo lt lv mk ml
    mr ms nb nl pa pl pt_BR pt_PT ro ru rw_RW sk sl sq sr sv sw ta te th tr uk ur uz vi zh_CN zh_HK zh_TW zu""".split()  # noqa: SIM905
)

# Faults that leave the number's other messages going.
ROUTE_FAULTS = {
    **classed("throttled", 131056),  # Too fast to one recipient.
    **classed("vendor", 130497, 131030),  # A barred country; not on a test number's list.
    **classed("vendor", 131063),  # Marketing is switched off.
    **classed("vendor", 132001, 132015, 132016),  # One template is absent in that language, paused or disabled.
}
# None is `destination`, since no code proves a number dead.
FAULTS = {
    **ROUTE_FAULTS,
    **classed("opted_out", 131050),
    **classed("unreachable", 130403, 130472, 131026, 131049),  # Not on WhatsApp, or held back by Meta.
    **classed("throttled", 4, 80007, 130429),
    **classed("transient", 2, 131000, 131016, 131057, 133004),
    **classed("unknown", 1),
    **classed("vendor", 0, 3, 10, 190, *range(200, 300), 131005),  # Token or permission.
    **classed("vendor", 33, 368, 131031, 131037, 131042, 131045, 133010),  # Our number, account or payment.
    **classed("vendor", 131048, 131064),  # A limit on a sender that is taken for a spammer.
    **classed("message", 131047),  # Free text outside the 24 hours.
    **classed("message", 100, 131008, 131009, 131021, 131051, 131053, 135000, 132000, 132005, 132007, 132012),
}
CATEGORIES: dict[str | None, str] = {"131050": whatsapp.MARKETING}

PROGRESS: dict[str, ReceiptKind] = {"sent": "accepted", "delivered": "delivered", "read": "opened", "played": "opened"}


class Settings(ApiSettings, tag="whatsapp_cloud", kw_only=True, frozen=True):
    channels = ("whatsapp",)
    gives_receipts = True
    overridable = {"preview_url": bool}

    phone_number_id: str
    access_token: str
    app_secret: str | None = None
    verify_token: str | None = None
    language: str = "en"
    languages: tuple[str, ...] = TEMPLATE_LANGUAGES
    api_version: str = "v25.0"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_text({name: getattr(self, name) for name in ("access_token", "app_secret", "verify_token", "language")})
        if not re.fullmatch("[0-9]+", self.phone_number_id):
            raise Refusal("phone_number_id", "expected the digits of the number's id at Meta, not the number itself")
        if not self.access_token.isascii():
            raise Refusal("access_token", "must be ASCII, since it is sent in a header")
        if not re.fullmatch(r"v[0-9]+\.[0-9]+", self.api_version):
            raise Refusal("api_version", "expected a Graph API version such as v25.0")
        if self.verify_token and not self.app_secret:
            raise Refusal("app_secret", "is needed beside `verify_token`, since it signs the callbacks")

    @property
    def can_report(self) -> bool:
        return self.app_secret is not None


class Status(Struct):
    id: str
    status: str
    biz_opaque_callback_data: str | None = None
    errors: list[dict[str, Any]] = []


class Text(Struct):
    body: str


class Typed(Struct):
    sender: str = field(name="from")
    text: Text
    id: str | None = None
    timestamp: int = 0


class Preference(Struct):
    wa_id: str
    category: str
    value: str
    timestamp: int = 0


class Metadata(Struct):
    phone_number_id: str


class Value(Struct):
    metadata: Metadata
    statuses: list[Any] = []
    messages: list[Any] = []
    user_preferences: list[Any] = []


class Change(Struct):
    value: Value


class Entry(Struct):
    changes: list[Any]


class Batch(Struct):
    entry: list[Any] = []


class Adapter(PhoneProvider[Settings]):
    settings_class = Settings

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        base = (settings.base_url or BASE_URL).rstrip("/")
        self._url = f"{base}/{settings.api_version}/{settings.phone_number_id}/messages"
        self._headers = {"authorization": f"Bearer {settings.access_token}", "content-type": "application/json"}
        self._languages = Languages({tag: tag for tag in settings.languages})

    async def send(self, delivery: Delivery[WhatsAppContent]) -> Outcome:
        content = delivery.content
        if refusal := whatsapp.refusal_of(content, BODY_LIMIT):
            return refusal
        # Without its `+`, Meta may put the business's own country code before the number.
        fields: dict[str, Any] = {
            "messaging_product": "whatsapp",
            "recipient_type": "individual",
            "to": delivery.address,
        }
        if content.template is None:
            fields |= {"type": "text", "text": {"preview_url": False, **delivery.overrides, "body": content.body}}
        else:
            fields |= {"type": "template", "template": self._template(content, delivery.locale)}
        if delivery.callback_url:
            fields["biz_opaque_callback_data"] = delivery.token
        try:
            request = msgspec.json.encode(fields)
        except UnicodeEncodeError:
            return broken_text()
        return await self.post(self._url, self._headers, request)

    def _template(self, content: WhatsAppContent, locale: str | None) -> dict[str, Any]:
        language, *region = re.split(
            "[-_]", content.language or self._languages.nearest(locale) or self.settings.language
        )
        components: list[dict[str, Any]] = []
        if content.parameters:
            components.append({"type": "body", "parameters": text_parameters(content.parameters)})
        if content.button is not None:
            # A code template's copy button is a `url` button too.
            button = {"type": "button", "sub_type": "url", "index": 0}
            components.append(button | {"parameters": text_parameters([content.button])})
        code = "_".join([language.lower(), *map(str.upper, region)])
        return {"name": content.template, "language": {"code": code}, "components": components}

    def read_reply(self, reply: Reply) -> Outcome:
        fields = reply.json()
        if 200 <= reply.status < 300:
            message = first_of(fields.get("messages"))
            return acceptance(reply, message.get("id") if isinstance(message, dict) else None)
        if not isinstance(error := fields.get("error"), dict):
            return self.failure(reply, None)
        code, message = described(error)
        fault = "vendor" if (code, error.get("error_subcode")) == NO_SUCH_NUMBER else FAULTS.get(code)
        outcome = self.failure(reply, message, code, fault, route_only=code in ROUTE_FAULTS)
        outcome.category = CATEGORIES.get(code)
        return outcome

    async def read_callback(self, callback: Callback) -> Heard:
        if callback.method != "GET":
            return await super().read_callback(callback)
        query, token = dict(parse_qsl(callback.url.partition("?")[2])), self.settings.verify_token
        offered = query.get("hub.verify_token", "").encode(errors="replace")
        if not token or query.get("hub.mode") != "subscribe" or not hmac.compare_digest(offered, token.encode()):
            raise Forbidden("hub.verify_token", "is not this provider's `verify_token`")
        return Heard(reply=query.get("hub.challenge", "").encode(errors="replace"))

    def is_signed(self, callback: Callback) -> bool:
        if self.settings.app_secret is None:
            return False
        expected = "sha256=" + hmac.digest(self.settings.app_secret.encode(), callback.body, "sha256").hex()
        return hmac.compare_digest(expected.encode(), callback.headers.get("x-hub-signature-256", "").encode())

    def hear(self, callback: Callback) -> Heard:
        values = [
            change.value
            for entry in readable(msgspec.json.decode(callback.body, type=Batch).entry, Entry)
            for change in readable(entry.changes, Change)
            if change.value.metadata.phone_number_id == self.settings.phone_number_id
        ]
        receipts = [receipt_of(status) for value in values for status in readable(value.statuses, Status)]
        # A batch is in no order, and a person's last word is the one that holds.
        choices = sorted((choice for value in values for choice in choices_of(value)), key=lambda each: each.at or 0)
        return Heard(receipts=list(filter(None, receipts)), choices=choices)


T = TypeVar("T")


def readable(items: list[Any], kind: type[T]) -> Iterator[T]:
    """The items of this shape. A batch holds many others, such as images and news of templates."""
    for item in items:
        try:
            yield msgspec.convert(item, kind, strict=False)
        except msgspec.ValidationError:
            continue


def text_parameters(values: list[str]) -> list[dict[str, str]]:
    return [{"type": "text", "text": whatsapp.folded(value)} for value in values]


def described(error: dict[str, Any]) -> tuple[str | None, str]:
    """An error's code, and the most exact of its texts."""
    code, data = error.get("code"), error.get("error_data")
    details = data.get("details") if isinstance(data, dict) else None
    return "0" if code == 0 else code_text(code), str(details or error.get("message") or error.get("title") or "")


def receipt_of(status: Status) -> Receipt | None:
    if status.status == "failed":
        code, message = described(first_of(status.errors) or {})
        receipt = failure_receipt(FAULTS.get(code), code, message, status.id)
        receipt.category = CATEGORIES.get(code)
    elif status.status in PROGRESS:
        receipt = Receipt(PROGRESS[status.status], vendor_id=status.id)
    else:
        return None
    # The URL is not signed, so only the token in the body may say which call this is about.
    receipt.token = status.biz_opaque_callback_data
    return receipt if receipt.token else None


def choices_of(value: Value) -> Iterator[Choice]:
    for typed in readable(value.messages, Typed):
        yield from choices_in("whatsapp", typed.sender, typed.text.body, typed.id, at=typed.timestamp or None)
    for preference in readable(value.user_preferences, Preference):
        if preference.category == "marketing_messages" and preference.value in ("stop", "resume"):
            stop = preference.value == "stop"
            choice = Choice(channel="whatsapp", address=f"+{preference.wa_id}", stop=stop, category=whatsapp.MARKETING)
            # It has no id of its own. A made-up one could clash, which must never cost a stop.
            choice.id = None if stop else f"resume:{preference.wa_id}:{preference.timestamp}"
            choice.at = preference.timestamp or None
            yield choice

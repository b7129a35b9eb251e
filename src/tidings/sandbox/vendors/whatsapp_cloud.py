"""Meta's WhatsApp Cloud API, with its signed callbacks and the 24-hour rule."""

import hmac
import json
import re
import secrets
from typing import Annotated, Any, Literal

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from tidings.sandbox.phone_vendor import PhoneVendor
from tidings.sandbox.reporting_vendor import Report, Status, json_fields, wire_code
from tidings.sandbox.vendor import Received, Surroundings, Trouble

DISPLAY_NUMBER = "15005550306"
BAD_WHITE_SPACE = re.compile(r"[\n\t]| {5}")
OUTSIDE_WINDOW = "131047"

# Any other code is a 400.
STATUSES = {"0": 401, "190": 401, "3": 403, "10": 403, "1": 500, "131000": 500, "2": 503, "131016": 503}
TITLES = {
    "2": "Service temporarily unavailable",
    "100": "Invalid parameter",
    "190": "Invalid OAuth access token",
    "130429": "Rate limit hit",
    "131000": "Something went wrong",
    "131026": "Message undeliverable",
    "131047": "Re-engagement message",
    "131050": "User has stopped marketing messages",
    "132000": "Number of parameters does not match the expected number of params",
    "132001": "Template name does not exist in the translation",
}


class Parameter(Struct):
    type: Literal["text"]
    text: Annotated[str, Meta(min_length=1)]

    def __post_init__(self) -> None:
        if BAD_WHITE_SPACE.search(self.text):
            raise ValueError("text cannot have new-line or tab characters, or more than 4 consecutive spaces")


class Component(Struct):
    type: Annotated[str, Meta(pattern=r"(?i)^(body|button)\Z")]
    parameters: list[Parameter]
    sub_type: str = ""
    index: int | str | None = None

    def __post_init__(self) -> None:
        self.type, self.sub_type = self.type.lower(), self.sub_type.lower()
        if self.type == "button" and (self.sub_type != "url" or self.index is None):
            raise ValueError("a button with a text parameter needs the sub_type url and an index")


class Language(Struct):
    code: Annotated[str, Meta(pattern=r"^[a-z]{2,3}(_[A-Z]{2})?\Z")]


class Template(Struct):
    name: Annotated[str, Meta(pattern=r"^[a-z0-9_]{1,512}\Z")]
    language: Language
    components: list[Component] = []

    @property
    def values(self) -> list[str]:
        return [each.text for part in self.components if part.type == "body" for each in part.parameters]


class Text(Struct):
    body: Annotated[str, Meta(min_length=1, max_length=4096)]
    preview_url: bool = False


class Message(Struct, kw_only=True):
    messaging_product: Literal["whatsapp"]
    to: Annotated[str, Meta(pattern=r"^\+?[1-9][0-9]{6,14}\Z")]
    recipient_type: Literal["individual"] = "individual"
    biz_opaque_callback_data: Annotated[str, Meta(max_length=512)] | None = None


class TextMessage(Message, tag="text", kw_only=True):
    text: Text


class TemplateMessage(Message, tag="template", kw_only=True):
    template: Template


class Twin(PhoneVendor):
    channel = "whatsapp"

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.phone_number_id = str(10**14 + secrets.randbelow(10**14))
        self.access_token = f"EAA{secrets.token_hex(24)}"
        self.app_secret = secrets.token_hex(16)
        self.verify_token = secrets.token_hex(16)
        # The number of parameters, by a template's name and language. Unset, every template is approved.
        self.approved: dict[tuple[str, str], int] | None = None

    def provider_config(self) -> dict[str, Any]:
        return {
            "type": "whatsapp_cloud",
            "phone_number_id": self.phone_number_id,
            "access_token": self.access_token,
            "app_secret": self.app_secret,
            "verify_token": self.verify_token,
            "base_url": self.url,
            "ca_file": self.surroundings.ca_file,
        }

    def routes(self) -> list[web.RouteDef]:
        return [web.post(r"/{version:v\d+\.\d+}/{number}/messages", self.create_message)]

    def refusal(self, trouble: Trouble) -> web.Response:
        if trouble.code:
            return error(trouble.code, status=trouble.status)
        if trouble.status:  # A status that has no code comes from a gateway in front of the API.
            return web.Response(status=trouble.status, text=f"HTTP {trouble.status}")
        return error("130429" if trouble.mode == "throttle" else "2")

    def text_of(self, received: Received) -> str:
        """The free text, or a template's parameters."""
        message = read_message(received.message)
        return message.text.body if isinstance(message, TextMessage) else " ".join(message.template.values)

    async def create_message(self, request: web.Request) -> web.Response:
        if request.headers.get("Authorization") != f"Bearer {self.access_token}":
            return error("190")
        if request.match_info["number"] != self.phone_number_id:
            return error("100", "Unsupported post request: no object has this ID", error_subcode=33)
        fields = await json_fields(request) or {}
        try:
            message = read_message(fields)
        except msgspec.ValidationError as fault:
            return error("100", str(fault))
        if isinstance(message, TemplateMessage) and (code := self.template_fault(message.template)):
            return error(code)
        # Meta may take a number with no `+` to be in the business's own country.
        to = message.to if message.to.startswith("+") else f"+1{message.to}"
        shut = isinstance(message, TextMessage) and not self.window_is_open(to)
        if shut and not message.biz_opaque_callback_data:
            return error(OUTSIDE_WINDOW)
        received = Received(f"wamid.{secrets.token_urlsafe(36)}", self.surroundings.now(), to, fields)
        reply = {
            "messaging_product": "whatsapp",
            "contacts": [{"input": message.to, "wa_id": wa_id(to)}],
            "messages": [{"id": received.id}],
        }
        return await self.take(request, received, web.json_response(reply), OUTSIDE_WINDOW if shut else None)

    def template_fault(self, template: Template) -> str | None:
        if self.approved is None:
            return None
        if (count := self.approved.get((template.name, template.language.code))) is None:
            return "132001"
        return None if count == len(template.values) else "132000"

    def signed_report(self, received: Received, status: Status, code: str | None) -> Report | None:
        if not self.callback_url:
            return None
        fields: dict[str, Any] = {
            "id": received.id,
            "status": {"sent": "sent", "delivered": "delivered", "opened": "read", "failed": "failed"}[status],
            "timestamp": str(int(self.surroundings.now())),
            "recipient_id": wa_id(received.to),
        }
        if data := received.message.get("biz_opaque_callback_data"):
            fields["biz_opaque_callback_data"] = data
        if status == "failed":
            fields["errors"] = [error_fields(code or "131000")]
        return self.signed(self.callback_url, "messages", {"statuses": [fields]})

    def signed_text(self, url: str, sender: str, text: str) -> Report:
        message = {
            "from": wa_id(sender),
            "id": f"wamid.{secrets.token_urlsafe(36)}",
            "timestamp": str(int(self.surroundings.now())),
            "type": "text",
            "text": {"body": text},
        }
        return self.signed(url, "messages", {"contacts": [contact(sender)], "messages": [message]})

    async def switch_marketing(self, sender: str, value: Literal["stop", "resume"]) -> int | None:
        """A person uses WhatsApp's own switch for marketing messages."""
        preference = {
            "wa_id": wa_id(sender),
            "detail": f"User requested to {value} marketing messages",
            "category": "marketing_messages",
            "value": value,
            "timestamp": int(self.surroundings.now()),
        }
        fields = {"contacts": [contact(sender)], "user_preferences": [preference]}
        return await self.post(self.signed(self.callback_url or "", "user_preferences", fields))

    def signed(self, url: str, field: str, fields: dict[str, Any]) -> Report:
        metadata = {"display_phone_number": DISPLAY_NUMBER, "phone_number_id": self.phone_number_id}
        change = {"field": field, "value": {"messaging_product": "whatsapp", "metadata": metadata, **fields}}
        body = json.dumps({"object": "whatsapp_business_account", "entry": [{"id": "1", "changes": [change]}]}).encode()
        signature = hmac.digest(self.app_secret.encode(), body, "sha256").hex()
        return Report(
            "POST", url, {"Content-Type": "application/json", "X-Hub-Signature-256": f"sha256={signature}"}, body
        )


def read_message(fields: dict[str, Any]) -> TextMessage | TemplateMessage:
    message: TextMessage | TemplateMessage = msgspec.convert(fields, TextMessage | TemplateMessage)
    return message


def wa_id(number: str) -> str:
    """WhatsApp still spells Mexico's mobiles with the 1 that the country has dropped."""
    return re.sub(r"^52(?=[0-9]{10}$)", "521", number.removeprefix("+"))


def contact(number: str) -> dict[str, Any]:
    return {"profile": {"name": "Sandbox"}, "wa_id": wa_id(number)}


def error_fields(code: str, details: str | None = None) -> dict[str, Any]:
    title = TITLES.get(code, f"Error {code}")
    return {"code": wire_code(code), "title": title, "message": title, "error_data": {"details": details or title}}


def error(code: str, details: str | None = None, status: int | None = None, **more: int) -> web.Response:
    fields = error_fields(code, details) | {"type": "OAuthException", "fbtrace_id": secrets.token_urlsafe(16), **more}
    return web.json_response({"error": fields}, status=status or STATUSES.get(code, 400))

"""A vendor that is described in the config alone."""

import re
from base64 import b64encode
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal
from urllib.parse import quote, unquote, urlsplit

from msgspec.structs import asdict

from tidings.config.provider import HttpSettings
from tidings.model.clock import Clock
from tidings.model.content import (
    Attachment,
    ChatContent,
    Content,
    EmailContent,
    SmsContent,
    VoiceContent,
    WhatsAppContent,
    check_header_names,
)
from tidings.model.delivery import Callback, Delivery, Heard
from tidings.model.errors import Refusal
from tidings.model.outcome import Outcome, refused
from tidings.model.sms import is_gsm
from tidings.model.words import Channel
from tidings.providers.kit.adapter import Provider
from tidings.providers.kit.credentials import basic_auth, require_text, require_user_name
from tidings.providers.kit.http import ANY_NETWORK, NoReply
from tidings.providers.kit.mime import check_header_sizes
from tidings.providers.kit.reply_mapping import SECRET_PARAMETER, ReceiptMapping, ReplyMapping
from tidings.providers.kit.request_template import RequestTemplate
from tidings.providers.kit.transport import Transport

# What a request is tried with when the config is checked. Every field is filled, so that none is refused for a blank.
SAMPLES: dict[str, tuple[str, Content]] = {
    "sms": ("+12025550143", SmsContent("Hello")),
    "whatsapp": ("+12025550143", WhatsAppContent("greeting", ["Hello"] * 20, "Hello", "en")),
    "voice": ("+12025550143", VoiceContent("Hello", "en")),
    "email": ("ada@example.com", EmailContent("Hello", "<p>Hello</p>", "Hello", "bo@example.com", {"X-Id": "1"})),
    "chat": ("ada", ChatContent("Hello", "Hello")),
}
MESSAGE_VARIABLES = {"text", "html", "template"}

_RESERVED_HEADERS = re.compile("(?i)host|content-length|transfer-encoding|connection|accept-encoding")
_SECRET_NAME = re.compile("(?i)key|token|secret|pass|pwd|auth")


class Settings(HttpSettings, tag="http", kw_only=True, frozen=True, dict=True):
    channels = ("sms", "whatsapp", "voice", "email", "chat")

    channel: Literal["sms", "whatsapp", "voice", "email", "chat"]
    url: str
    method: Literal["POST", "GET", "PUT"] = "POST"
    username: str | None = None
    password: str | None = None
    headers: dict[str, str] = {}
    query: dict[str, str] = {}
    form: dict[str, str] | None = None
    json: dict[str, Any] | list[Any] | None = None
    reply: ReplyMapping = ReplyMapping()
    receipts: ReceiptMapping | None = None

    def __post_init__(self) -> None:
        if self.base_url is not None:
            raise Refusal("base_url", "this type takes the whole `url`; remove this")
        super().__post_init__()
        check_header_names(self.headers, _RESERVED_HEADERS)
        require_user_name(username=self.username)
        require_text({"password": self.password})
        if self.password is not None and self.username is None:
            raise Refusal("username", "is required with a `password`")
        if self.form is not None and self.json is not None:
            raise Refusal("form", "a request has one body; give `form` or `json`")
        if self.method == "GET" and (self.form, self.json) != (None, None):
            raise Refusal("method", "a GET has no body; put its fields under `query`")
        template = self.request_template
        template.render(self._sample())
        self._check_use(template.used)

    def serves(self, channel: Channel) -> bool:
        return channel == self.channel

    @property
    def gives_receipts(self) -> bool:  # type: ignore[override]
        return self.receipts is not None

    @property
    def needs_chat_id(self) -> bool:
        return self.channel == "chat" and "to" in self.request_template.used

    @cached_property
    def request_template(self) -> RequestTemplate:
        return RequestTemplate(
            self._sample(), url=self.url, query=self.query, headers=self.headers, form=self.form, json=self.json
        )

    def _sample(self) -> dict[str, Any]:
        address, content = SAMPLES[self.channel]
        sample = Delivery(
            channel=self.channel,
            address=address,
            content=content,
            priority="normal",
            notification_id="evt_1",
            attempt_id="0" * 32,
            token="token",
            created_at=0,
            expires_at=60,
            locale="en",
            attachments=(Attachment("a.txt", b"Hello"),),
        )
        return variables_of(sample, 0, "https://example.com/callbacks?secret=secret")

    def _check_use(self, used: set[str]) -> None:
        if "to" not in used and self.channel != "chat":
            raise Refusal(None, "the request never uses `{{ to }}`, so it would not reach the recipient")
        if used.isdisjoint(MESSAGE_VARIABLES):
            raise Refusal(None, "the request never uses `{{ text }}`, so it would not carry the message")
        if self.receipts is None:
            if "callback_url" in used:
                raise Refusal("receipts", "is required, since the request uses `callback_url`")
        elif (needed := "token" if self.receipts.token else "callback_url") not in used:
            raise Refusal("receipts", f"none could be matched to its message, since the request never uses `{needed}`")


class Adapter(Provider[Settings]):
    settings_class = Settings

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        self._client = transport.guarded_client(settings, ANY_NETWORK)  # No template can change the host.
        self._template = settings.request_template
        self._login = (
            {"authorization": basic_auth(settings.username, settings.password or "")} if settings.username else {}
        )
        receipts = settings.receipts
        self._callback_query = (
            f"?{SECRET_PARAMETER}={quote(receipts.secret, safe='')}" if receipts and not receipts.header else ""
        )
        self._secrets = secrets_of(settings)

    async def send(self, delivery: Delivery[Any]) -> Outcome:
        if isinstance(delivery.content, EmailContent):
            try:
                check_header_sizes(delivery.content)
            except Refusal as refusal:
                return refused(str(refusal))
        callback_url = delivery.callback_url and delivery.callback_url + self._callback_query
        variables = variables_of(delivery, self.clock.now(), callback_url)
        if lost := self._left_out(variables):
            return refused(f"this provider's request has no place for the message's `{lost}`", "vendor")
        try:
            request = self._template.render(variables)
        except Refusal as refusal:
            return refused(f"this provider's {refusal}", "vendor")
        try:
            reply = await self._client.request(
                self.settings.method, request.url, self._login | request.headers, request.body
            )
        except NoReply as no_reply:
            return no_reply.outcome
        return self.settings.reply.read(reply, self.clock.now(), self._secrets)

    async def read_callback(self, callback: Callback) -> Heard:
        if self.settings.receipts is None:
            return await super().read_callback(callback)
        return Heard(receipts=self.settings.receipts.read(callback), reply=b"OK")

    async def close(self) -> None:
        await self._client.close()

    def _left_out(self, variables: dict[str, Any]) -> str | None:
        """A part without which the message is not worth sending, and which another provider may carry."""
        used = self._template.used
        if variables.get("attachments") and "attachments" not in used:
            return "attachments"
        given = [name for name in sorted(MESSAGE_VARIABLES) if variables.get(name) is not None]
        return given[0] if used.isdisjoint(given) else None


def variables_of(delivery: Delivery[Any], now: float, callback_url: str | None) -> dict[str, Any]:
    return {
        "to": delivery.address,
        "token": delivery.token,
        "attempt_id": delivery.attempt_id,
        "notification_id": delivery.notification_id,
        "priority": delivery.priority,
        "locale": delivery.locale,
        "ttl": max(int(delivery.expires_at - now), 1),
        "expires_at": int(delivery.expires_at),
        "callback_url": callback_url,
        **content_variables(delivery),
    }


def content_variables(delivery: Delivery[Any]) -> dict[str, Any]:
    match delivery.content:
        case SmsContent(body=body):
            return {"text": body, "unicode": not is_gsm(body)}
        case VoiceContent(say=say, language=language):
            return {"text": say, "language": language or delivery.locale}
        case EmailContent() as email:
            files = [
                {
                    "filename": each.filename,
                    "content_type": each.content_type,
                    "content": b64encode(each.content).decode(),
                }
                for each in delivery.attachments
            ]
            return asdict(email) | {"attachments": files}
    fields = asdict(delivery.content)
    return {"text": fields.pop("body"), **fields}


def secrets_of(settings: Settings) -> list[str]:
    """As written and as a URL carries them. The longest come first, since one may hold another."""
    pairs = [pair.partition("=") for pair in urlsplit(settings.url).query.split("&")]
    in_url = [{name: [value, unquote(value)]} for name, _, value in pairs]
    found = [*_named_secrets([in_url, settings.headers, settings.query, settings.form, settings.json])]
    found += filter(None, (settings.password, settings.receipts.secret if settings.receipts else None))
    if settings.username:
        found.append(basic_auth(settings.username, settings.password or "").removeprefix("Basic "))
    return sorted({form for each in found if each for form in (each, quote(each, safe=""))}, key=len, reverse=True)


def _named_secrets(value: object, is_secret: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _named_secrets(child, is_secret or bool(_SECRET_NAME.search(name)))
    elif isinstance(value, list):
        for child in value:
            yield from _named_secrets(child, is_secret)
    elif is_secret and type(value) in (str, int):
        yield str(value).rpartition(" ")[2]  # What follows a scheme such as `Bearer`.

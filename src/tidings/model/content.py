"""What a message says, by channel. A template has the same shape, with Jinja in its strings."""

import re
from typing import Annotated, Any

from msgspec import Meta, Struct

from tidings.model.errors import Refusal

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,76}")
_MEDIA_TYPE = re.compile(r"(?!multipart/)[\w.+-]+/[\w.+-]+(; ?[\w-]+=[\w.+-]+)*", re.ASCII | re.I)
# Relays read these as commands, even to change the recipients. Only the operator's own templates may set them.
RELAY_HEADERS = re.compile(r"(?i)x-smtpapi|x-(ses|pm|mailgun)-.*")
_RESERVED_EMAIL_HEADERS = re.compile(
    r"(?i)to|cc|bcc|from|sender|reply-to|subject|date|message-id|mime-version|content-.*|resent-.*"
)


class PushContent(Struct, forbid_unknown_fields=True, omit_defaults=True):
    title: str | None = None
    body: str | None = None
    data: dict[str, Any] = {}
    badge: Annotated[int, Meta(ge=0)] | None = None
    sound: str | None = None
    silent: bool = False  # Wakes the app with `data`, and shows nothing.

    def __post_init__(self) -> None:
        if self.silent and (self.title, self.body, self.badge, self.sound) != (None, None, None, None):
            raise Refusal("silent", "a silent push has only `data`")
        if self.title is None and self.body is None and not (self.silent or self.data):
            raise Refusal("body", "a push needs a title, a body or data")

    @property
    def is_shown(self) -> bool:
        return self.title is not None or self.body is not None


class SmsContent(Struct, forbid_unknown_fields=True):
    body: str


class WhatsAppContent(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """An approved template, or a `body`, which WhatsApp takes only within 24 hours of the person's last message."""

    template: str | None = None
    parameters: list[str] = []
    button: str | None = None  # The value of the template's first button, such as a code to copy.
    language: str | None = None  # The one that the template was approved in.
    body: str | None = None

    def __post_init__(self) -> None:
        if (self.template is None) == (self.body is None):
            raise Refusal("template", "give either an approved `template` or a `body`")
        if self.template is None and (self.parameters or self.button is not None):
            raise Refusal("parameters", "go with a `template`, not a `body`")


class VoiceContent(Struct, forbid_unknown_fields=True, omit_defaults=True):
    say: str
    language: str | None = None  # The language that `say` is written in.
    acknowledge: str | None = None  # A prompt such as "Press any key to confirm". A key press is `interacted`.


class ChatContent(Struct, forbid_unknown_fields=True, omit_defaults=True):
    body: str
    title: str | None = None


class Attachment(Struct, forbid_unknown_fields=True):
    filename: Annotated[str, Meta(min_length=1, max_length=255)]
    content: bytes
    content_type: Annotated[str, Meta(max_length=255)] = "application/octet-stream"

    def __post_init__(self) -> None:
        if not self.filename.isprintable() or "/" in self.filename or "\\" in self.filename:
            raise Refusal("filename", "must be a printable name with no folder")
        if not _MEDIA_TYPE.fullmatch(self.content_type):
            raise Refusal("content_type", "must be a media type such as application/pdf")


class EmailContent(Struct, forbid_unknown_fields=True, omit_defaults=True):
    subject: str
    html: str | None = None
    text: str | None = None
    reply_to: str | None = None
    headers: dict[str, str] = {}

    def __post_init__(self) -> None:
        if self.html is None and self.text is None:
            raise Refusal("html", "an email needs `html`, `text` or both")
        check_header_names(self.headers, _RESERVED_EMAIL_HEADERS)


class WebhookContent(Struct, forbid_unknown_fields=True):
    """A JSON body in place of the standard one."""

    body: dict[str, Any]


class Contents(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A message for each channel."""

    push: PushContent | None = None
    sms: SmsContent | None = None
    whatsapp: WhatsAppContent | None = None
    voice: VoiceContent | None = None
    email: EmailContent | None = None
    webhook: WebhookContent | None = None
    chat: ChatContent | None = None


Content = PushContent | SmsContent | WhatsAppContent | VoiceContent | EmailContent | WebhookContent | ChatContent


def check_header_names(headers: dict[str, str], reserved: re.Pattern[str]) -> None:
    for name in headers:
        if not _HEADER_NAME.fullmatch(name):
            raise Refusal("headers", f"{name!r} is not a valid header name")
        if reserved.fullmatch(name):
            raise Refusal("headers", f"`{name}` is set by Tidings and cannot be replaced")

"""What a message says, by channel. A template has the same shape, with Jinja in its strings."""

import re
from typing import Annotated, Any

from msgspec import Meta, Struct

from tidings.model.errors import Refusal

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,76}")
_RESERVED_EMAIL_HEADERS = re.compile(
    r"(?i)to|cc|bcc|from|sender|reply-to|subject|date|message-id|mime-version|content-.*|resent-.*"
)


class PushContent(Struct, forbid_unknown_fields=True, omit_defaults=True):
    title: str | None = None
    body: str | None = None
    data: dict[str, Any] = {}
    badge: Annotated[int, Meta(ge=0)] | None = None
    sound: str | None = None

    def __post_init__(self) -> None:
        if self.title is None and self.body is None:
            raise Refusal("body", "a push needs a title or a body")


class SmsContent(Struct, forbid_unknown_fields=True):
    body: str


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
    email: EmailContent | None = None
    webhook: WebhookContent | None = None


Content = PushContent | SmsContent | EmailContent | WebhookContent


def check_header_names(headers: dict[str, str], reserved: re.Pattern[str]) -> None:
    for name in headers:
        if not _HEADER_NAME.fullmatch(name):
            raise Refusal("headers", f"{name!r} is not a valid header name")
        if reserved.fullmatch(name):
            raise Refusal("headers", f"`{name}` is set by Tidings and cannot be replaced")

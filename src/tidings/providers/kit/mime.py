"""An email as the bytes that go on the wire.

The standard library does the encoding. Its `Message` and generator are left out: they walk each
line in Python, and the modern policy turns a long `List-Unsubscribe` URL into encoded words.
"""

import re
from base64 import encodebytes
from binascii import b2a_qp
from email.header import Header
from email.utils import format_datetime, quote, unquote
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote as percent_encode

from tidings.model.addresses import normal_email
from tidings.model.clock import moment
from tidings.model.content import Attachment, EmailContent
from tidings.model.delivery import Delivery
from tidings.model.errors import Refusal
from tidings.model.words import Priority

CRLF = "\r\n"
LINE_LIMIT = 998
ENCODED_LINE_LIMIT = 76
PLAIN_NAME_LIMIT = 200
HEADER_LIMIT = 4096  # Characters. Folding is slow, and servers refuse a large head.
ALL_HEADERS_LIMIT = 16_384
FILENAME_SECTION = 60  # Characters, each of which may take twelve on the line.
PRIORITY_HEADERS: dict[Priority, dict[str, str]] = {
    "critical": {"Importance": "high", "X-Priority": "1"},
    "high": {"Importance": "high", "X-Priority": "2"},
    "normal": {},
    "low": {"Importance": "low", "X-Priority": "5"},
}
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


class Mailbox(NamedTuple):
    address: str
    name: str
    header: str  # With the display name, ready for `From` or `Reply-To`.

    @property
    def domain(self) -> str:
        return self.address.rpartition("@")[2]


@lru_cache(maxsize=256)
def mailbox(text: str, field: str) -> Mailbox:
    """Reads `hi@example.com` or `Acme, Inc. <hi@example.com>`. Raises `Refusal`."""
    name, _, address = one_line(text).removesuffix(">").rpartition("<")
    name, address = unquote(name.strip()), normal_email(address, field)
    if not name:
        return Mailbox(address, name, address)
    if _reads_as_typed(name) and len(name) <= PLAIN_NAME_LIMIT:
        return Mailbox(address, name, f'"{quote(name)}" <{address}>')
    return Mailbox(address, name, f"{_encoded_words(field, name)} <{address}>")


def message_id(delivery: Delivery[EmailContent], sender: Mailbox) -> str:
    return f"<{delivery.attempt_id}@{sender.domain}>"


def check_header_sizes(content: EmailContent) -> None:
    own = {f"headers.{name}": value for name, value in content.headers.items()}
    for field, value in {"subject": content.subject, "reply_to": content.reply_to or "", **own}.items():
        if len(value) > HEADER_LIMIT:
            raise Refusal(field, f"is longer than {HEADER_LIMIT:,} characters")
    if sum(len(name) + len(value) for name, value in content.headers.items()) > ALL_HEADERS_LIMIT:
        raise Refusal("headers", f"come to more than {ALL_HEADERS_LIMIT:,} characters")


def build_message(delivery: Delivery[EmailContent], sender: Mailbox) -> bytes:
    """The same bytes on every retry, and ASCII unless an address is not. Raises `Refusal`."""
    content = delivery.content
    subject = one_line(content.subject)
    lines = [
        f"From: {sender.header}",
        f"To: {one_line(delivery.address)}",
        f"Subject: {(_folded if _reads_as_typed(subject) else _encoded_words)('Subject', subject)}",
        f"Date: {format_datetime(moment(delivery.created_at))}",
        f"Message-ID: {message_id(delivery, sender)}",
        "MIME-Version: 1.0",
    ]
    if content.reply_to:
        lines.append(f"Reply-To: {mailbox(content.reply_to, 'reply_to').header}")
    lines += [f"{name}: {header_value(name, value)}" for name, value in extra_headers(delivery).items()]
    body = _body(content, delivery.attempt_id)
    if delivery.attachments:
        body = _multipart("mixed", f"=_m{delivery.attempt_id}", body, *map(_attached, delivery.attachments))
    return (CRLF.join(lines) + CRLF).encode() + body


def extra_headers(delivery: Delivery[EmailContent]) -> dict[str, str]:
    """The headers of priority and expiry, and the template's own, each on one line and not yet encoded."""
    defaults = dict(PRIORITY_HEADERS[delivery.priority])
    if delivery.expiry_is_set:  # The default expiry would make every receipt look out of date after a day.
        defaults["Expires"] = format_datetime(moment(delivery.expires_at))
    own = delivery.content.headers
    replaced = {name.lower() for name in own}
    kept = {name: value for name, value in defaults.items() if name.lower() not in replaced}
    return kept | {name: value for name, text in own.items() if (value := one_line(text))}


def header_value(name: str, value: str) -> str:
    return (_folded if value.isascii() else _encoded_words)(name, value)


def media_type(attachment: Attachment) -> str:
    """RFC 2046 forbids base64 for `message/*`, and nothing else keeps a file's bytes as they are."""
    is_message = attachment.content_type.lower().startswith("message/")
    return "application/octet-stream" if is_message else attachment.content_type


def _body(content: EmailContent, attempt_id: str) -> bytes:
    text = _part(b"plain", content.text or "")
    if content.html is None:
        # The last line must be ended, and a soft break does so without adding to the text.
        return text if text.endswith(b"\n") else text + b"=\r\n"
    return _multipart("alternative", f"=_{attempt_id}", text, _part(b"html", content.html))


def _multipart(subtype: str, boundary: str, *parts: bytes) -> bytes:
    """A boundary starts with `=_`, which neither quoted-printable nor base64 text can hold."""
    head = f'Content-Type: multipart/{subtype};{CRLF} boundary="{boundary}"{CRLF}'.encode()
    divider = f"{CRLF}--{boundary}".encode()
    return (divider + b"\r\n").join((head, *parts)) + divider + b"--\r\n"


def _attached(attachment: Attachment) -> bytes:
    head = (
        f"Content-Type: {media_type(attachment)}{CRLF}"
        f"Content-Disposition: attachment;{CRLF} {_filename(attachment.filename)}{CRLF}"
        f"Content-Transfer-Encoding: base64{CRLF}{CRLF}"
    )
    return head.encode() + encodebytes(attachment.content).replace(b"\n", b"\r\n")


def _filename(name: str) -> str:
    """Plain where it can be, and otherwise by RFC 2231, in sections that split no character."""
    if _reads_as_typed(name):
        return f'filename="{quote(name)}"'
    starts = range(0, len(name), FILENAME_SECTION)
    sections = [percent_encode(name[start : start + FILENAME_SECTION], safe="") for start in starts]
    sections[0] = f"utf-8''{sections[0]}"
    if len(sections) == 1:
        return f"filename*={sections[0]}"
    return f";{CRLF} ".join(f"filename*{number}*={section}" for number, section in enumerate(sections))


def _part(subtype: bytes, text: str) -> bytes:
    encoded = b2a_qp(text.encode().replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
    return b"Content-Type: text/%b; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n%b" % (
        subtype,
        encoded.replace(b"\n", b"\r\n"),
    )


def one_line(text: str) -> str:
    return _CONTROLS.sub(" ", text).strip()


def _reads_as_typed(text: str) -> bool:
    """A mail reader would decode text that merely looks like an encoded word."""
    return text.isascii() and "=?" not in text


def _folded(name: str, value: str) -> str:
    """ASCII stays plain, and on one line while it may, since a URL cannot be broken."""
    if len(name) + len(": ") + len(value) <= LINE_LIMIT:
        return value
    folded = Header(value, header_name=name).encode(maxlinelen=LINE_LIMIT, linesep=CRLF)
    fits = all(line.strip() and len(line) <= LINE_LIMIT for line in f"{name}: {folded}".split(CRLF))
    return folded if fits and not folded.startswith(CRLF) else _encoded_words(name, value)


def _encoded_words(name: str, value: str) -> str:
    return Header(value, "utf-8", header_name=name).encode(maxlinelen=ENCODED_LINE_LIMIT, linesep=CRLF)

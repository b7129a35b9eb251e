"""How the config says to read a vendor's replies and receipts."""

import hmac
import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta

from tidings.config.provider import Section
from tidings.model.delivery import Callback
from tidings.model.errors import Forbidden, Malformed, Refusal
from tidings.model.outcome import Fault, Outcome, Receipt
from tidings.providers.kit.api_provider import ABOUT_ONE_MESSAGE, acceptance, status_fault
from tidings.providers.kit.http import Reply
from tidings.providers.kit.phone import failure_receipt
from tidings.providers.kit.request_template import as_text
from tidings.providers.kit.signed_forms import form_fields

SECRET_PARAMETER = "secret"
SHORTEST_SECRET = 16
FIELD_LIMIT = 500
SEARCHED_TEXT = 4096

Class = Literal["accepted", Fault]
Progress = Literal["accepted", "delivered", "opened", "clicked", "failed", Fault]
Path = Annotated[str, Meta(min_length=1)]  # Such as `messages.0.id`.


class ReplyMapping(Section, kw_only=True, frozen=True):
    id: Path | None = None
    code: Path | None = None
    message: Path | None = None
    pattern: str | None = None  # For a reply that is not JSON. Its named groups are the fields.
    codes: dict[str, Class] = {}
    statuses: dict[Annotated[int, Meta(ge=200, le=599)], Class] = {}

    def __post_init__(self) -> None:
        if self.codes and self.code is None:
            raise Refusal("code", "name the field of the reply in which `codes` are looked up")
        if self.pattern is None:
            return
        try:
            groups = re.compile(self.pattern).groupindex
        except re.error as error:
            raise Refusal("pattern", f"is not a regular expression: {error}") from None
        for field in ("id", "code", "message"):
            if (name := getattr(self, field)) and name not in groups:
                raise Refusal(field, f"`pattern` has no group (?P<{name}>...)")

    def read(self, reply: Reply, now: float, secrets: Sequence[str] = ()) -> Outcome:
        fields = self._fields(reply)
        code, vendor_id = text_at(fields, self.code), text_at(fields, self.id)
        kind = self._class_of(reply.status, code)
        if kind == "accepted":
            return acceptance(reply, vendor_id) if self.id and reply.status < 300 else Outcome(kind, reply.status)
        return Outcome(
            kind,
            status=reply.status,
            code=text_at(fields, self.code, secrets),
            # Never the whole reply, which may quote the request.
            message=text_at(fields, self.message, secrets) or "",
            scope="destination" if kind in ABOUT_ONE_MESSAGE else "provider",
            retry_after=reply.retry_after(now),
        )

    def _fields(self, reply: Reply) -> object:
        if self.pattern is not None:
            match = re.search(self.pattern, reply.body[:SEARCHED_TEXT].decode(errors="replace"))
            return match and match.groupdict()
        try:
            return msgspec.json.decode(reply.body)
        except (ValueError, RecursionError):
            return None

    def _class_of(self, status: int, code: str | None) -> Class:
        listed = self.codes.get(code or "")
        if listed and (listed != "accepted" or status < 300):
            return listed
        if status in self.statuses:
            return self.statuses[status]
        if status >= 300:
            return status_fault(status)
        if code is not None:
            return "vendor"
        return "unknown" if "accepted" in self.codes.values() else "accepted"


class ReceiptMapping(Section, kw_only=True, frozen=True):
    secret: str
    status: Path
    statuses: Annotated[dict[str, Progress], Meta(min_length=1)]
    header: str | None = None  # Where the vendor puts the secret. Unset, it is part of the callback's URL.
    id: Path | None = None
    token: Path | None = None  # For a vendor with one URL for the account, which hands our token back.
    code: Path | None = None
    codes: dict[str, Fault] = {}

    def __post_init__(self) -> None:
        if len(self.secret) < SHORTEST_SECRET or not re.fullmatch("[ -~]+", self.secret):
            raise Refusal(
                "secret", f"must be at least {SHORTEST_SECRET} ASCII characters; `openssl rand -hex 16` makes one"
            )
        if self.codes and self.code is None:
            raise Refusal("code", "name the field of the receipt in which `codes` are looked up")

    def read(self, callback: Callback) -> list[Receipt]:
        try:
            query = dict(form_fields(urlsplit(callback.url).query))
        except ValueError:
            query = {}
        offered = callback.headers.get(self.header.lower(), "") if self.header else query.get(SECRET_PARAMETER, "")
        if not hmac.compare_digest(offered.encode(errors="replace"), self.secret.encode()):
            raise Forbidden("secret", "is missing or wrong")
        return [receipt for fields in _events(callback.body) if (receipt := self._receipt(query | fields))]

    def _receipt(self, fields: dict[str, Any]) -> Receipt | None:
        status, code, vendor_id = (
            text_at(fields, self.status) or "",
            text_at(fields, self.code),
            text_at(fields, self.id),
        )
        match self.statuses.get(status):
            case None:
                return None
            case "accepted" | "delivered" | "opened" | "clicked" as kind:
                receipt = Receipt(kind, vendor_id=vendor_id)
            case "failed":
                receipt = failure_receipt(self.codes.get(code or ""), code, status, vendor_id)
            case fault:
                receipt = failure_receipt(self.codes.get(code or "", fault), code, status, vendor_id)
        receipt.token = text_at(fields, self.token)
        return receipt


def text_at(fields: object, path: str | None, secrets: Sequence[str] = ()) -> str | None:
    """A string, number or flag as text. None where there is none, or it is blank."""
    if path is None:
        return None
    for step in path.split("."):
        if isinstance(fields, list) and step.isdecimal() and int(step) < len(fields):
            fields = fields[int(step)]
        else:
            fields = fields.get(step) if isinstance(fields, dict) else None
    text = "" if isinstance(fields, dict | list) else as_text(fields)
    for secret in secrets:  # A vendor may quote the key that it refuses, and the cut may fall within it.
        text = text.replace(secret, "...")
    return text[:FIELD_LIMIT] or None


def _events(body: bytes) -> Iterator[dict[str, Any]]:
    """A JSON object, a list of them, or a form. Small vendors are careless of the content type."""
    try:
        if body.lstrip().startswith(b"["):
            yield from msgspec.json.decode(body, type=list[dict[str, Any]])
        elif body.lstrip().startswith(b"{"):
            yield msgspec.json.decode(body, type=dict[str, Any])
        else:
            yield dict(form_fields(body.decode()))
    except (ValueError, RecursionError):
        raise Malformed("body", "is not a form of up to 64 KB, a JSON object or a list of objects") from None

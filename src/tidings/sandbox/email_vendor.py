"""The part of a sandbox vendor that is an email API."""

import email.policy
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, TypeVar

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from tidings.sandbox.mail import shown_attachment
from tidings.sandbox.reporting_vendor import Report, ReportingVendor, Status, json_fields
from tidings.sandbox.vendor import Received

SENDER = "Tidings Sandbox <sandbox@example.com>"
JSON = {"Content-Type": "application/json"}
MACHINE = "machine"  # The `code` of an open or a click that the vendor marks as a machine's.
DIAGNOSTICS = {"bounced": "550 5.1.1 No such user", "failed": "552 5.2.2 Mailbox full"}

Address = Annotated[str, Meta(pattern=r"\A[!#-'*+\-./-9=?A-Z^-~]+@[A-Za-z0-9.-]+\.[A-Za-z0-9-]+\Z")]
Line = Annotated[str, Meta(pattern=r"\A[^\r\n]*\Z")]
Text = Annotated[str, Meta(min_length=1)]
TagText = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_-]{1,256}\Z")]

T = TypeVar("T")


class Strict(Struct, forbid_unknown_fields=True):
    pass


class EmailVendor(ReportingVendor):
    """`Received.message` is as the SMTP relay's, with the `tags` that come back in events and the other `options`.

    The `code` of a `bounced` or `failed` report is the receiving server's reply. That of an open or a click
    may be `MACHINE`.
    """

    channel = "email"
    text_field = "text"
    size_limit: ClassVar[int]

    @abstractmethod
    def event(self, received: Received, status: Status, code: str) -> Any:
        """The vendor's event, or None where it has no such."""

    @abstractmethod
    def signed(self, url: str, event: Any) -> Report: ...

    def signed_report(self, received: Received, status: Status, code: str | None) -> Report | None:
        event = self.event(received, status, code or DIAGNOSTICS.get(status, ""))
        return self.signed(self.callback_url, event) if self.callback_url and event else None

    def entry(self, type_name: str, **own: str) -> dict[str, Any]:
        return {"type": type_name, "from": SENDER, **own, "base_url": self.url, "ca_file": self.surroundings.ca_file}

    def sized(self, request: web.Request) -> web.Request:
        """The request, with a body that may be as large as the vendor takes. A larger one is a 413."""
        return request.clone(client_max_size=self.size_limit)

    def timestamp(self) -> str:
        return datetime.fromtimestamp(self.surroundings.now(), UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


async def json_as(request: web.Request, kind: type[T]) -> T:
    """Raises `ValueError`."""
    if (fields := await json_fields(request)) is None:
        raise ValueError("send a JSON object as application/json")
    return msgspec.convert(fields, kind)


def composed(
    headers: Mapping[str, str | None], text: str | None, html: str | None, files: Iterable[tuple[str, str, bytes]]
) -> tuple[dict[str, Any], dict[str, str]]:
    """The message and its headers as a reader would see them, for a vendor that builds the email itself."""
    read = {name.lower(): str(email.policy.default.header_factory(name, v)) for name, v in headers.items() if v}
    attachments = [shown_attachment(name, kind.partition(";")[0], content) for name, kind, content in files]
    message = {"from": read.get("from"), "subject": read.get("subject"), "text": text, "html": html}
    return message | {"attachments": attachments}, read


def options_of(fields: Struct, *names: str) -> dict[str, Any]:
    given = msgspec.to_builtins({name: getattr(fields, name) for name in names})
    return {name: value for name, value in given.items() if value is not None}

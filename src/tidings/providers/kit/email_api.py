"""What the adapters of email APIs share: the checks before a send, and the parts of a message."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar, TypeVar

from msgspec import field
from msgspec.structs import replace

from tidings.model.clock import Clock
from tidings.model.content import RELAY_HEADERS, EmailContent
from tidings.model.delivery import Delivery
from tidings.model.errors import Refusal
from tidings.model.outcome import Fault, Outcome, refused
from tidings.providers.kit.api_provider import ApiProvider, ApiSettings, status_fault
from tidings.providers.kit.credentials import require_text
from tidings.providers.kit.mime import CRLF, Mailbox, check_header_sizes, extra_headers, header_value, mailbox
from tidings.providers.kit.transport import Transport

TOKEN_TAG = "tidings_token"  # The name under which a vendor keeps a call's token, and returns it in events.
GATEWAY_FAILURES = (502, 504)


class EmailSettings(ApiSettings, kw_only=True, frozen=True):
    channels = ("email",)
    gives_receipts = True

    from_: str = field(name="from")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not mailbox(self.from_, "from").address.isascii():
            raise Refusal("from", "must be ASCII before its @")


S = TypeVar("S", bound=EmailSettings)


class EmailProvider(ApiProvider[S]):
    size_limit: ClassVar[int]  # Bytes of the request, which holds attachments in base64 as the email does.

    def __init__(self, settings: S, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        self._sender = mailbox(settings.from_, "from")

    @abstractmethod
    def write_request(self, delivery: Delivery[EmailContent]) -> bytes:
        """May raise `Refusal`."""

    @abstractmethod
    async def submit(self, body: bytes, delivery: Delivery[EmailContent]) -> Outcome: ...

    async def send(self, delivery: Delivery[EmailContent]) -> Outcome:
        if not delivery.address.isprintable():
            return refused("the address holds a control character")
        # The two `vendor` refusals are limits of this vendor, so another provider may still send the email.
        if not delivery.address.isascii():
            return refused("this vendor takes no address that is not ASCII before its @", "vendor")
        try:
            check_header_sizes(delivery.content)
            body = self.write_request(_without_vendors_headers(delivery))
        except Refusal as refusal:
            return refused(str(refusal))
        except UnicodeEncodeError:
            return refused("the email holds half of a surrogate pair")
        if len(body) > self.size_limit:
            return refused(f"the email is {len(body):,} bytes; this vendor takes {self.size_limit:,}", "vendor")
        return await self.submit(body, delivery)


class BearerSettings(EmailSettings, kw_only=True, frozen=True):
    api_key: str

    def __post_init__(self) -> None:
        super().__post_init__()
        require_text({"api_key": self.api_key})


B = TypeVar("B", bound=BearerSettings)


class BearerProvider(EmailProvider[B]):
    """A vendor that takes JSON, with its key as a bearer token."""

    default_base_url: ClassVar[str]
    path: ClassVar[str]

    def __init__(self, settings: B, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        self._url = (settings.base_url or self.default_base_url).rstrip("/") + self.path
        self._headers = {"authorization": f"Bearer {settings.api_key}", "content-type": "application/json"}

    async def submit(self, body: bytes, delivery: Delivery[EmailContent]) -> Outcome:
        return await self.post(self._url, self._headers, body)


def _without_vendors_headers(delivery: Delivery[EmailContent]) -> Delivery[EmailContent]:
    headers = delivery.content.headers
    kept = {name: value for name, value in headers.items() if not RELAY_HEADERS.fullmatch(name)}
    return delivery if len(kept) == len(headers) else replace(delivery, content=replace(delivery.content, headers=kept))


def unlisted_fault(status: int) -> Fault:
    """These vendors say to retry a server error. Only a gateway's leaves the outcome in doubt."""
    return "transient" if status >= 500 and status not in GATEWAY_FAILURES else status_fault(status)


def token_tags(delivery: Delivery[EmailContent]) -> dict[str, str]:
    return {TOKEN_TAG: delivery.token} if delivery.callback_url else {}


def header_fields(delivery: Delivery[EmailContent]) -> dict[str, str]:
    """For a vendor that builds the email itself: ASCII, and on one line."""
    return {name: header_value(name, value).replace(CRLF, "") for name, value in extra_headers(delivery).items()}


def mailbox_field(box: Mailbox) -> str:
    return box.header.replace(CRLF, "")


def reply_mailbox(content: EmailContent) -> Mailbox | None:
    return mailbox(content.reply_to, "reply_to") if content.reply_to else None


def filled(fields: Mapping[str, object]) -> dict[str, object]:
    """Vendors refuse some fields when they are empty, and need none that is."""
    return {name: value for name, value in fields.items() if value}

"""What SMS adapters share: the checks before a send, and the classes of replies that no table lists."""

import base64
import re
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import msgspec

from tidings.config.provider import HttpSettings
from tidings.model.clock import Clock
from tidings.model.content import SmsContent
from tidings.model.delivery import Callback, Delivery, Heard
from tidings.model.errors import Forbidden, Refusal, suggestion
from tidings.model.outcome import Fault, Outcome, Receipt, refused
from tidings.providers.kit.adapter import Provider
from tidings.providers.kit.http import NoReply, Reply
from tidings.providers.kit.transport import Transport

ABOUT_ONE_MESSAGE: frozenset[Fault] = frozenset({"destination", "unreachable", "message", "opted_out"})
_PHONE_PUNCTUATION = re.compile(r"[ ()+.-]")


class SmsSettings(HttpSettings, kw_only=True, frozen=True):
    channels = ("sms",)
    gives_receipts = True
    overridable: ClassVar[Mapping[str, Any]]  # The vendor's fields that a producer may set, and their types.

    @classmethod
    def check_overrides(cls, overrides: Mapping[str, Any]) -> None:
        for name, value in overrides.items():
            if name not in cls.overridable:
                raise Refusal(name, f"cannot be overridden{suggestion(name, cls.overridable)}")
            try:
                msgspec.convert(value, cls.overridable[name])
            except msgspec.ValidationError as error:
                raise Refusal(name, str(error)) from error


S = TypeVar("S", bound=SmsSettings)


class SmsProvider(Provider[S]):
    validity_range: ClassVar[tuple[int, int]]  # The seconds that the vendor's validity field takes.
    length_limit: ClassVar[str]  # What `fits` allows, in words.

    def __init__(
        self,
        settings: S,
        transport: Transport,
        clock: Clock,
        *,
        url: str,
        headers: Mapping[str, str],
        sender: str | None,
    ) -> None:
        super().__init__(settings, transport, clock)
        self._client = transport.vendor_client(settings)
        self._url = url
        self._headers = {"accept": "application/json", **headers}
        self._own_number = sender and f"+{_PHONE_PUNCTUATION.sub('', sender)}"

    @abstractmethod
    def fits(self, text: str) -> bool: ...

    @abstractmethod
    def write_request(self, delivery: Delivery[SmsContent], validity: int) -> bytes: ...

    @abstractmethod
    def read_reply(self, reply: Reply) -> Outcome: ...

    @abstractmethod
    def is_signed(self, callback: Callback) -> bool:
        """Whether the vendor sent this. May raise `ValueError` for one that cannot be parsed."""

    @abstractmethod
    def read_receipt(self, callback: Callback) -> Receipt | None: ...

    async def send(self, delivery: Delivery[SmsContent]) -> Outcome:
        text = delivery.content.body
        if not text.strip():
            return refused("the SMS body is empty")
        if not self.fits(text):
            return refused(f"the SMS body is longer than {self.length_limit}")
        if delivery.address == self._own_number:
            # A vendor may call this an invalid number, but one with another sender can reach it.
            return refused("the recipient is this provider's own `from` number", "vendor")
        shortest, longest = self.validity_range
        validity = int(min(max(delivery.expires_at - self.clock.now(), shortest), longest))
        try:
            request = self.write_request(delivery, validity)
        except UnicodeEncodeError:
            return refused("the SMS holds half of a surrogate pair")
        try:
            reply = await self._client.post(self._url, self._headers, request)
        except NoReply as error:
            return error.outcome
        return self.read_reply(reply)

    async def read_callback(self, callback: Callback) -> Heard:
        try:
            signed = self.is_signed(callback)
            receipt = self.read_receipt(callback) if signed else None
        except ValueError as error:
            raise Forbidden("signature", "cannot be checked, since the callback is malformed") from error
        if not signed:
            raise Forbidden("signature", "is missing or wrong; check `public_url` and the signing secret")
        # With no message id, a receipt could not be checked against its call.
        return Heard(receipts=[receipt] if receipt and receipt.vendor_id else [])

    def failure(
        self,
        reply: Reply,
        message: object,
        code: str | None = None,
        fault: Fault | None = None,
        *,
        route_only: bool = False,
    ) -> Outcome:
        """The outcome of an error reply. With no `fault` from the vendor's table, the status decides."""
        fault = fault or status_fault(reply.status)
        return Outcome(
            fault,
            status=reply.status,
            code=code,
            message=message if isinstance(message, str) else reply.text(),
            scope="destination" if route_only or fault in ABOUT_ONE_MESSAGE else "provider",
            retry_after=reply.retry_after(self.clock.now()),
        )

    async def close(self) -> None:
        await self._client.close()


def acceptance(reply: Reply, vendor_id: object) -> Outcome:
    """The outcome of a 2xx reply. Its text is left out, since it repeats the message."""
    if isinstance(vendor_id, str) and vendor_id:
        return Outcome("accepted", status=reply.status, vendor_id=vendor_id)
    return Outcome("unknown", status=reply.status, message="the reply holds no message id")


def status_fault(status: int) -> Fault:
    if status == 429:
        return "throttled"
    if status == 503:
        return "transient"
    if 300 <= status < 400 or 401 <= status <= 405:
        return "vendor"
    return "message" if 400 <= status < 500 else "unknown"


def code_text(code: object) -> str | None:
    return str(code) if isinstance(code, int | str) and code else None


def first_of(items: object) -> Any:
    return items[0] if isinstance(items, list) and items else None


def failure_receipt(fault: Fault | None, code: str | None, message: str, vendor_id: str | None) -> Receipt:
    # An unlisted code may be an opt-out or a live number, so it neither fails over nor suppresses.
    return Receipt(
        "unsubscribed" if fault == "opted_out" else "failed", fault or "unreachable", code, message, vendor_id
    )


def basic_auth(user: str, password: str) -> str:
    return f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"


def require_text(values: Mapping[str, str | None]) -> None:
    """Refuse a setting that is given but blank, or that is not one line."""
    for field, value in values.items():
        if value is not None and not value.strip():
            raise Refusal(field, "must not be empty")
        if value is not None and not value.isprintable():
            raise Refusal(field, "must not hold line breaks or control characters")


def require_user_name(**names: str | None) -> None:
    require_text(names)
    for field, name in names.items():
        if name and ":" in name:
            raise Refusal(field, "must not hold a colon")

"""What SMS adapters share: the checks before a send, and the reading of a receipt."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar, TypeVar

from tidings.model.clock import Clock
from tidings.model.content import SmsContent
from tidings.model.delivery import Callback, Delivery, Heard
from tidings.model.errors import Forbidden
from tidings.model.outcome import Fault, Outcome, Receipt, refused
from tidings.providers.kit.api_provider import ApiProvider, ApiSettings
from tidings.providers.kit.transport import Transport

_PHONE_PUNCTUATION = re.compile(r"[ ()+.-]")


class SmsSettings(ApiSettings, kw_only=True, frozen=True):
    channels = ("sms",)
    gives_receipts = True


S = TypeVar("S", bound=SmsSettings)


class SmsProvider(ApiProvider[S]):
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
        self._url = url
        self._headers = {"accept": "application/json", **headers}
        self._own_number = sender and f"+{_PHONE_PUNCTUATION.sub('', sender)}"

    @abstractmethod
    def fits(self, text: str) -> bool: ...

    @abstractmethod
    def write_request(self, delivery: Delivery[SmsContent], validity: int) -> bytes: ...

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
        return await self.post(self._url, self._headers, request)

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


def failure_receipt(fault: Fault | None, code: str | None, message: str, vendor_id: str | None) -> Receipt:
    # An unlisted code may be an opt-out or a live number, so it neither fails over nor suppresses.
    return Receipt(
        "unsubscribed" if fault == "opted_out" else "failed", fault or "unreachable", code, message, vendor_id
    )

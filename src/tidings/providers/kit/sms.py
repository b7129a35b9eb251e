"""What SMS adapters share: the checks before a send."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from tidings.model.clock import Clock
from tidings.model.content import SmsContent
from tidings.model.delivery import Delivery
from tidings.model.outcome import Outcome, refused
from tidings.providers.kit.api_provider import ApiSettings
from tidings.providers.kit.phone import PhoneProvider, broken_text, full_number, own_number
from tidings.providers.kit.transport import Transport


class SmsSettings(ApiSettings, kw_only=True, frozen=True):
    channels = ("sms",)
    gives_receipts = True


S = TypeVar("S", bound=ApiSettings)


class SmsProvider(PhoneProvider[S]):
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
        self._own_number = full_number(sender)

    @abstractmethod
    def fits(self, text: str) -> bool: ...

    @abstractmethod
    def write_request(self, delivery: Delivery[SmsContent], validity: int) -> bytes: ...

    def headers(self) -> Mapping[str, str]:
        return self._headers

    def validity(self, delivery: Delivery[Any]) -> int:
        shortest, longest = self.validity_range
        return int(min(max(delivery.expires_at - self.clock.now(), shortest), longest))

    async def send(self, delivery: Delivery[SmsContent]) -> Outcome:
        text = delivery.content.body
        if not text.strip():
            return refused("the SMS body is empty")
        if not self.fits(text):
            return refused(f"the SMS body is longer than {self.length_limit}")
        if delivery.address == self._own_number:
            return own_number()
        try:
            request = self.write_request(delivery, self.validity(delivery))
        except UnicodeEncodeError:
            return broken_text()
        return await self.post(self._url, self.headers(), request)

"""The part of a sandbox vendor that forwards the texts which people send to it."""

import math
from abc import abstractmethod

from tidings.sandbox.reporting_vendor import Report, ReportingVendor
from tidings.sandbox.vendor import Surroundings

WHATSAPP_WINDOW = 24 * 3600


class PhoneVendor(ReportingVendor):
    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self._last_heard: dict[str, float] = {}

    @abstractmethod
    def signed_text(self, url: str, sender: str, text: str) -> Report:
        """The vendor's callback for an inbound text."""

    async def text_in(self, sender: str, text: str) -> int | None:
        """A person sends a text, which is forwarded to `callback_url`. Returns the HTTP status, as `report` does."""
        self._last_heard[sender] = self.surroundings.now()
        return await self.post(self.signed_text(self.callback_url, sender, text) if self.callback_url else None)

    def window_is_open(self, address: str) -> bool:
        """WhatsApp carries free text only to someone who has written in the last 24 hours."""
        return self.surroundings.now() < self._last_heard.get(address, -math.inf) + WHATSAPP_WINDOW

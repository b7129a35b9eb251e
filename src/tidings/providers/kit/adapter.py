"""The contract between the engine and a vendor."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

from tidings.config.provider import ProviderSettings
from tidings.model.clock import Clock
from tidings.model.delivery import Callback, Delivery, Heard
from tidings.model.errors import NotFound
from tidings.model.outcome import Outcome
from tidings.providers.kit.transport import Transport

S = TypeVar("S", bound=ProviderSettings)


class Provider(ABC, Generic[S]):
    """Translates a message to a request, a reply to an outcome, and a callback to receipts.

    An adapter never retries, sleeps or stores: those are the engine's.
    """

    settings_class: ClassVar[type[ProviderSettings]]

    def __init__(self, settings: S, transport: Transport, clock: Clock) -> None:
        self.settings = settings
        self.clock = clock

    @abstractmethod
    async def send(self, delivery: Delivery[Any]) -> Outcome:
        """Make one call. Whatever the vendor or the network does is an outcome, not an exception."""

    async def read_callback(self, callback: Callback) -> Heard:
        """Verify a callback and say what it reports. Raises `Forbidden` when its signature is bad."""
        raise NotFound("provider", "this provider sends no callbacks")

    @abstractmethod
    async def close(self) -> None:
        """Release connections."""

"""What every sandbox vendor has: a record of what it received, and ways to misbehave."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from ssl import SSLContext
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct

KEPT_MESSAGES = 10_000
LOOPBACK = "127.0.0.1"


class Trouble(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """How a vendor misbehaves.

    `fail` refuses as in an outage, or with the given `code` or `status`. `throttle` asks to slow down.
    `hang` never answers and keeps nothing. `lose_reply` keeps the message and drops the connection.
    """

    mode: Literal["fail", "throttle", "hang", "lose_reply"] = "fail"
    code: str | None = None
    status: Annotated[int, Meta(ge=200, le=599)] | None = None
    retry_after: Annotated[int, Meta(ge=0)] | None = None
    to: str | None = None  # Only this destination.
    times: Annotated[int, Meta(ge=1)] | None = None  # Only this many requests.


class Received(Struct):
    """A message that a vendor accepted."""

    id: str
    at: float
    to: str
    message: dict[str, Any]
    headers: dict[str, str] = {}


@dataclass(frozen=True)
class Surroundings:
    """What the sandbox gives each vendor."""

    now: Callable[[], float]
    server_tls: Callable[[], SSLContext]  # A new context with a certificate for the loopback address.
    ca_file: str


class Vendor(ABC):
    """A local stand-in that speaks a vendor's real protocol, as strictly as the vendor does."""

    channel: ClassVar[str]

    def __init__(self, surroundings: Surroundings) -> None:
        self.surroundings = surroundings
        self.received: deque[Received] = deque(maxlen=KEPT_MESSAGES)
        self.requests = 0
        self.troubles: list[Trouble] = []

    @abstractmethod
    async def start(self) -> None:
        """Listen on a free loopback port."""

    @abstractmethod
    async def stop(self) -> None:
        """Close at once, hung requests included."""

    @abstractmethod
    def provider_config(self) -> dict[str, Any]:
        """The entry under `providers` that sends to this vendor."""

    def misbehave(self, *args: Any, **fields: Any) -> None:
        """Add a `Trouble`. The earliest one that fits a request applies."""
        self.troubles.append(Trouble(*args, **fields))

    def recover(self) -> None:
        self.troubles.clear()

    def next_trouble(self, to: str) -> Trouble | None:
        """Count a send request, and use up the trouble that applies to it."""
        self.requests += 1
        trouble = next((trouble for trouble in self.troubles if trouble.to in (None, to)), None)
        if trouble and trouble.times:
            trouble.times -= 1
            if not trouble.times:
                self.troubles.remove(trouble)
        return trouble

"""What the simulated vendors, producer and operator saw for themselves. The engine has no hand in it."""

import asyncio
from dataclasses import dataclass, field
from math import inf

from tidings.model.outcome import Fault, OutcomeKind, Receipt
from tidings.model.words import Channel

BARRING: tuple[Fault, ...] = ("opted_out", "destination")


@dataclass(slots=True)
class Life:
    """One run of the server's process."""

    number: int
    began_at: float
    killed: "asyncio.Future[None]"
    ready_at: float = inf
    leaving_at: float = inf  # From here on it claims nothing.
    ended_at: float = inf

    async def vanish_if_killed(self) -> None:
        """A killed process does nothing more, not even fail."""
        if self.killed.done():
            await asyncio.get_running_loop().create_future()


@dataclass(slots=True)
class News:
    """A receipt that a vendor posted."""

    receipt: Receipt
    sent_at: float
    acked_at: float = inf


@dataclass(slots=True)
class Seen:
    """A call, as its vendor saw it."""

    provider: str
    notification_id: str
    channel: Channel
    address: str
    token: str
    wants_receipts: bool
    life: Life
    at: float
    ended_at: float = inf
    reply: OutcomeKind | None = None  # None when the caller went away first.
    cost: float = 0
    arrived_at: float = inf  # When it reached the person.
    news: list[News] = field(default_factory=list)


@dataclass(slots=True)
class Sent:
    """A notification, as its producer knows it."""

    notification_id: str
    recipient_id: str
    event_type: str
    asked_at: float
    send_at: float | None
    expires_at: float | None
    acked_at: float = inf
    row_ids: set[int] = field(default_factory=set)  # Of every 202, repeats included.
    stop_asked: bool = False
    stopped_at: float = inf  # A cancel, or its success, was acknowledged.
    stopped_by: str = ""
    reported: int = 0  # The highest milestone that the application has claimed for it.

    def stop(self, at: float, by: str) -> None:
        if at < self.stopped_at:
            self.stopped_at, self.stopped_by = at, by


@dataclass(slots=True)
class Span:
    """From when a switch was acknowledged as off, to when it was first asked to be on again."""

    since: float
    until: float = inf


@dataclass(slots=True)
class ReplayAsked:
    at: float
    unconfirmed: bool
    acked: bool = False


@dataclass
class Journal:
    sent: dict[str, Sent] = field(default_factory=dict)
    calls: list[Seen] = field(default_factory=list)
    lives: list[Life] = field(default_factory=list)
    replays: list[ReplayAsked] = field(default_factory=list)
    destinations: dict[str, list[str]] = field(default_factory=dict)  # Each stored recipient's tokens and URLs.
    switched_off: dict[tuple[str, Channel, str | None], Span] = field(default_factory=dict)  # With the category.
    paused: dict[str, Span] = field(default_factory=dict)
    store_errors: list[float] = field(default_factory=list)
    poisoned: set[str] = field(default_factory=set)  # Notifications that make an adapter raise.
    exceptions: list[str] = field(default_factory=list)

    def barred_addresses(self) -> set[str]:
        """Those that a vendor has called dead or opted out, whether or not it was heard."""
        return {
            call.address
            for call in self.calls
            if call.reply in BARRING or any(news.receipt.fault in BARRING for news in call.news)
        }

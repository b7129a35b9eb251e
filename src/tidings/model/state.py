"""Everything that is known of one notification. Facts only accumulate; the status is derived from them."""

from typing import Literal

from msgspec import Struct

from tidings.model.envelope import To
from tidings.model.outcome import Fault, Outcome, Receipt
from tidings.model.recipient import QuietHours, destination_id
from tidings.model.words import (
    ACCEPTED,
    DELIVERED,
    GENERAL_CATEGORY,
    INTERACTED,
    LEVELS,
    SEEN,
    Channel,
    Mode,
    OnUnknown,
    Platform,
    Priority,
    Status,
)

DeadReason = Literal[
    "exhausted",
    "invalid_recipient",
    "unreachable",
    "rejected",
    "opted_out",
    "expired",
    "bad_template",
    "no_destination",
    "no_provider",
    "unknown_outcome",
    "internal_error",
]

# waiting: in a lane. sending: a call is out. awaiting: a receipt may yet change the plan.
Stage = Literal["waiting", "sending", "awaiting", "closed"]


class Plan(Struct, omit_defaults=True, gc=False):
    """The workflow with the envelope's overrides, pinned at intake."""

    channels: tuple[Channel, ...]
    due_at: float
    template: str | None = None
    mode: Mode = "fallback"
    priority: Priority = "normal"
    category: str = GENERAL_CATEGORY
    opt_in: bool = False  # For when its category is no longer in the config.
    until: str = "accepted"  # A milestone, or the name of the application's own event.
    match_keys: tuple[str, ...] = ()  # The keys of `data` on which that event must agree.
    match: str = ""  # A hash of their values.
    within: float | None = None
    expires_at: float | None = None  # Only when the producer or the workflow set one.
    confirm_within: float | None = None
    on_unknown: OnUnknown = "resend"
    to: To | None = None
    tenant: str | None = None
    provider: str | None = None  # The only one that may be used.
    quiet_hours: QuietHours | None = None  # For a recipient who has none of their own.
    sensitive: bool = False


class Signal(Struct, gc=False):
    seq: int
    at: float
    receipt: Receipt


class Call(Struct, omit_defaults=True, gc=False):
    seq: int
    at: float
    provider: str
    node: int
    probe: bool = False
    confirmable: bool = False  # A receipt can come.
    outcome: Outcome | None = None
    lost: bool = False  # Its node died before it reported.
    unconfirmed: bool = False  # Accepted, but its receipt is no longer waited for.
    units: int = 1
    cost: float | None = None  # Set once the vendor is known to have taken it.
    signals: tuple[Signal, ...] = ()

    @property
    def level(self) -> int:
        """How far it came. The order in which receipts arrived makes no difference."""
        replied = LEVELS.get(self.outcome.kind, 0) if self.outcome else 0
        if not self.signals:
            return replied
        kinds = {signal.receipt.kind for signal in self.signals}
        by_person = {signal.receipt.kind for signal in self.signals if not signal.receipt.automatic}
        if "clicked" in by_person:
            return INTERACTED
        if "opened" in by_person:
            return SEEN
        if "bounced" in kinds:
            return 0
        if kinds & {"delivered", "opened", "clicked", "complaint"}:
            return DELIVERED
        return 0 if self.failure else max(replied, ACCEPTED)

    @property
    def failure(self) -> Receipt | None:
        return next((signal.receipt for signal in self.signals if signal.receipt.fault), None)

    @property
    def fault(self) -> Fault | None:
        if self.level:
            return None
        if self.failure:
            return self.failure.fault
        return self.outcome.kind if self.outcome else None  # type: ignore[return-value]


class End(Struct, omit_defaults=True, gc=False):
    """Why an attempt, a channel or a notification stopped short."""

    kind: Literal["failed", "suppressed", "cancelled", "unconfirmed"]
    reason: str
    detail: str = ""


class Attempt(Struct, omit_defaults=True, gc=False):
    channel: Channel
    address: str
    deadline: float
    platform: Platform | None = None
    stage: Stage = "closed"
    due_at: float | None = None  # The next call, or the end of the wait for a receipt.
    yield_at: float | None = None  # When throttling has gone on long enough for the next channel.
    excluded: tuple[str, ...] = ()  # With `can_move_on`, its lane.
    can_move_on: bool = False  # There is something better to do than wait for a provider that is down.
    calls: tuple[Call, ...] = ()
    first_call: int = 0  # The first since it was last replayed.
    round: int = 0
    round_start: int = 0  # The first call of this round.
    resting: tuple[str, ...] = ()  # Providers whose tries are used up for this round.
    ruled_out: tuple[str, ...] = ()
    end: End | None = None
    retired: bool = False  # History only: its destination has gone, or a replay passed it by.

    @property
    def level(self) -> int:
        return max([call.level for call in self.calls], default=0)

    @property
    def progress(self) -> int:
        """The level, without acceptances that were never confirmed."""
        best = 0
        for call in self.calls:
            level = call.level
            if level > best and not (call.unconfirmed and level == ACCEPTED):
                best = level
        return best


class Leg(Struct, omit_defaults=True, gc=False):
    """One channel's turn."""

    channel: Channel
    opened_at: float
    end: End | None = None  # Set when it was declined without an attempt.


class Note(Struct, omit_defaults=True, gc=False):
    """A decision, for the timeline."""

    seq: int
    at: float
    event: str
    detail: str
    channel: Channel | None = None


class State(Struct, omit_defaults=True, gc=False):
    version: int
    plan: Plan
    legs: tuple[Leg, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    notes: tuple[Note, ...] = ()
    seq: int = 0
    wake_at: float | None = None
    reported: int = 0  # The level that the application itself has reported.
    stop: End | None = None  # Cancelled, superseded or succeeded: nothing more may be sent.
    status: Status = "queued"
    end: End | None = None
    done_at: float | None = None
    dead_at: float | None = None
    discarded: bool = False

    @property
    def wiped(self) -> bool:
        """A sensitive notification's data and content go as soon as it ends."""
        return self.plan.sensitive and self.done_at is not None

    def next_seq(self) -> int:
        self.seq += 1
        return self.seq

    def note(self, at: float, event: str, detail: str, channel: Channel | None = None) -> None:
        self.notes += (Note(self.next_seq(), at, event, detail, channel),)

    def attempts_on(self, channel: Channel) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.channel == channel and not attempt.retired]


STATE_VERSION = 1


class Notification(Struct, gc=False):
    """One event for one recipient."""

    id: int
    notification_id: str
    recipient_id: str
    event_type: str
    created_at: float
    config_version: int
    payload: bytes | None  # The envelope without its recipients, unless it is large and stored apart.
    payload_id: int | None
    state: State

    def attempt_key(self, attempt: Attempt) -> str:
        notification, recipient = _escaped(self.notification_id), _escaped(self.recipient_id)
        return f"{notification}:{attempt.channel}:{recipient}:{destination_id(attempt.address)}"


def _escaped(part: str) -> str:
    return part.replace("%", "%25").replace(":", "%3A")

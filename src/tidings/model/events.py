"""What can happen to a notification, and what policy can ask for in return."""

from msgspec import Struct

from tidings.model.outcome import Outcome, Receipt
from tidings.model.recipient import Suppression
from tidings.model.state import Attempt, Plan


class Wake(Struct):
    """It has just been accepted, or one of its times has come."""


class Claim(Struct, gc=False):
    """A provider has room for an attempt. If policy agrees, a call is recorded."""

    slot: int
    provider: str
    node: int
    probe: bool


class Blocked(Struct):
    """Every provider in the attempt's lane is down or gone."""

    slot: int
    down: tuple[str, ...]


class Returned(Struct, gc=False):
    slot: int
    call: int
    node: int
    outcome: Outcome
    units: int = 1


class Withdrawn(Struct):
    """A call was recorded and then not made."""

    slot: int
    call: int
    node: int


class Lost(Struct):
    """A node died, with these calls perhaps made."""

    node: int


class Signalled(Struct):
    slot: int
    call: int
    provider: str
    receipt: Receipt


class Reported(Struct):
    """The application says that a milestone, or its own success event, has happened."""

    name: str


class Cancel(Struct):
    reason: str = "cancelled"
    detail: str = "cancelled on request"


class Replay(Struct):
    before: float  # Only what had ended by then.
    plan: Plan
    config_version: int
    unconfirmed: bool


class Discard(Struct):
    pass


class Broke(Struct):
    """Handling it raised an exception."""

    detail: str


Event = Wake | Claim | Blocked | Returned | Withdrawn | Lost | Signalled | Reported | Cancel | Replay | Discard | Broke


class Retire(Struct):
    """A device token or a webhook endpoint is dead."""

    recipient_id: str
    attempt: Attempt
    dead_since: float
    realm: str | None


class Usage(Struct, gc=False):
    """Counts to add to a provider's totals."""

    provider: str
    event_type: str
    channel: str
    category: str
    minute: int = 0
    calls: int = 0
    accepted: int = 0
    awaited: int = 0  # Accepted, with a receipt to come.
    confirmed: int = 0  # Final receipts.
    complaints: int = 0
    cost: float = 0


Effect = Retire | Suppression | Usage

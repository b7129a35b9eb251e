"""What a call came to, and the later news of it."""

from typing import Literal

from msgspec import Struct

Fault = Literal["transient", "throttled", "vendor", "destination", "unreachable", "message", "opted_out", "unknown"]
OutcomeKind = Literal["accepted", "delivered"] | Fault
ReceiptKind = Literal["accepted", "delivered", "failed", "bounced", "opened", "clicked", "complaint", "unsubscribed"]

# Whom a failure is about. Only `provider` and `endpoint` slow or trip anything beyond the one attempt.
Scope = Literal["destination", "endpoint", "provider"]

MESSAGE_LIMIT = 500


class Outcome(Struct, omit_defaults=True, gc=False):
    kind: OutcomeKind
    status: int | None = None  # The HTTP or SMTP status.
    code: str | None = None  # The vendor's own code.
    message: str = ""
    vendor_id: str | None = None
    scope: Scope = "provider"
    retry_after: float | None = None
    timed_out: bool = False
    local: bool = False  # Refused before any request was made, so it says nothing of the vendor.
    dead_since: float | None = None  # A destination registered again after this time is alive.
    realm: str | None = None  # The destination is dead only to providers of this realm.
    category: str | None = None  # An opt-out is from this category only.

    def __post_init__(self) -> None:
        self.message = self.message[:MESSAGE_LIMIT]


class Receipt(Struct, omit_defaults=True, gc=False):
    """A vendor's callback about one call, in our own words."""

    kind: ReceiptKind
    fault: Fault | None = None  # Why, when it failed.
    code: str | None = None
    message: str = ""
    vendor_id: str | None = None
    token: str | None = None  # The call's token, where the vendor returns it outside the callback's path.
    address: str | None = None  # So that a bounce or an opt-out counts even when its call is not ours.
    category: str | None = None  # An opt-out is from this category only.
    automatic: bool = False  # An open or a click that may be a proxy's or a scanner's.

    def __post_init__(self) -> None:
        self.message = self.message[:MESSAGE_LIMIT]


def refused(message: str, kind: Fault = "message", *, code: str | None = None) -> Outcome:
    """The outcome of a message that is known to fail, and so is not sent."""
    return Outcome(kind, code=code, message=message, scope="destination", local=True)

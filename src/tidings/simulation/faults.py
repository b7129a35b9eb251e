"""What can go wrong, and when."""

import re
from typing import Literal, get_args

from msgspec import field

from tidings.config.provider import Section, require_positive
from tidings.model.errors import Refusal
from tidings.model.units import Duration

VendorFaultKind = Literal[
    "down",
    "refusing",
    "throttling",
    "slow",
    "hanging",
    "losing_replies",
    "failing_later",
    "swallowing",
    "late_receipts",
    "messy_receipts",
]
FaultKind = VendorFaultKind | Literal["crash", "restart", "database_down"]
VENDOR_FAULTS: tuple[VendorFaultKind, ...] = get_args(VendorFaultKind)

Percent = str  # Such as `30%`.


def share_of(text: str, field: str) -> float:
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,9})? ?%", text) or float(text[:-1]) > 100:
        raise Refusal(field, f"`{text}` is not a share from 0% to 100%")
    return float(text[:-1]) / 100


class Fault(Section, kw_only=True, frozen=True):
    kind: FaultKind
    provider: str | None = None
    at: Duration = Duration(0)
    lasts: Duration = field(name="for")
    share: Percent = "100%"  # Of the calls.
    delay: Duration = Duration(10)  # The Retry-After, the added latency, or how late receipts are.

    def __post_init__(self) -> None:
        require_positive(**{"for": self.lasts})
        share_of(self.share, "share")
        if self.kind in VENDOR_FAULTS and self.provider is None:
            raise Refusal("provider", f"is required for `{self.kind}`")
        if self.kind not in VENDOR_FAULTS and self.provider is not None:
            raise Refusal("provider", f"`{self.kind}` happens to Tidings itself; remove this")
        if self.kind in ("crash", "restart") and self.share != "100%":
            raise Refusal("share", f"a {self.kind} takes the whole server; remove this")

    @property
    def ends(self) -> float:
        return self.at + self.lasts

    @property
    def label(self) -> str:
        words = " ".join(filter(None, (self.provider, self.kind.replace("_", " "))))
        return words if share_of(self.share, "share") == 1 else f"{words} {self.share} of the time"


class Pace(Section, kw_only=True, frozen=True):
    """A healthy vendor's median times."""

    latency: Duration = Duration(0.2)
    delivers_in: Duration = Duration(2)

from itertools import permutations

import pytest

from tidings.model.outcome import Outcome, Receipt
from tidings.model.state import Call, Signal
from tidings.model.words import ACCEPTED, DELIVERED, INTERACTED, SEEN

FAULTS = {"failed": "vendor", "bounced": "destination"}


def receipt(kind):
    """A question mark is for what may be a machine's doing."""
    return Receipt(kind.rstrip("?"), FAULTS.get(kind), automatic=kind.endswith("?"))


@pytest.mark.parametrize(
    ("kinds", "level"),
    [
        ("accepted", ACCEPTED),
        ("delivered accepted", DELIVERED),
        ("accepted failed", 0),
        ("failed delivered accepted", DELIVERED),
        ("delivered bounced", 0),
        ("opened", SEEN),
        ("opened? clicked?", DELIVERED),
        ("opened? bounced", 0),
        ("opened clicked delivered", INTERACTED),
    ],
)
def test_receipts_come_to_the_same_in_any_order(kinds, level):
    for order in permutations(kinds.split()):
        signals = tuple(Signal(seq, 0, receipt(kind)) for seq, kind in enumerate(order))

        assert Call(0, 0, "vendor", 1, outcome=Outcome("unknown"), signals=signals).level == level

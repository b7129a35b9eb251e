"""How a breach names times and calls."""

from tidings.simulation.journal import Seen
from tidings.simulation.virtual_time import START


def when(at: float) -> str:
    return f"{at - START:.3f}s"


def named(call: Seen) -> str:
    return f"the call of {call.notification_id} to {call.provider} at {when(call.at)}"

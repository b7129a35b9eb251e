"""When a person may next be disturbed."""

from datetime import datetime, time
from zoneinfo import ZoneInfo

from tidings.model.recipient import QuietHours
from tidings.model.state import Plan
from tidings.model.words import PHONE_CHANNELS, Channel
from tidings.policy.facts import Facts

LOUD_CHANNELS = ("push", *PHONE_CHANNELS)
QUARTER_HOUR = 900


def earliest_send(channel: Channel, at: float, plan: Plan, facts: Facts) -> float:
    hours = facts.recipient.quiet_hours or plan.quiet_hours or facts.config.quiet_hours
    if hours is None or channel not in LOUD_CHANNELS or plan.priority == "critical":
        return at
    return end_of_quiet(at, hours, ZoneInfo(facts.recipient.timezone or facts.config.default_timezone))


def end_of_quiet(at: float, hours: QuietHours, zone: ZoneInfo) -> float:
    """The first moment from `at` on when the wall clock is outside the hours."""
    start, end = _seconds_of(hours.start), _seconds_of(hours.end)
    while True:
        local = datetime.fromtimestamp(at, zone)
        left = (end - (local.hour * 3600 + local.minute * 60 + local.second)) % 86400
        if not 0 < left <= (end - start) % 86400:
            return at
        # Clocks change on the quarter hour, so stepping by those can neither skip nor repeat the end.
        at = int(at) + min(left, QUARTER_HOUR - int(at) % QUARTER_HOUR)


def _seconds_of(text: str) -> int:
    clock = time.fromisoformat(text.zfill(5))
    return clock.hour * 3600 + clock.minute * 60

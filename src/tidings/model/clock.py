"""Time, as seconds since the epoch. Everything that needs it is handed a clock."""

import time
from datetime import UTC, datetime

# Below this, a difference is the round trip to the database rather than drift.
TOLERATED_DRIFT = 0.05


class Clock:
    """The wall clock. Tests and the simulator hand in their own."""

    def __init__(self) -> None:
        self._offset = 0.0

    def now(self) -> float:
        return time.time() + self._offset

    def follow(self, reference: float, asked_at: float) -> None:
        """Keep to the database's time, which is the one that all nodes share."""
        now = self.now()
        if not asked_at - TOLERATED_DRIFT <= reference <= now + TOLERATED_DRIFT:
            self._offset += reference - (asked_at + now) / 2


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)

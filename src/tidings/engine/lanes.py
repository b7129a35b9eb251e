"""When each lane next has work. These are hints, refreshed from the store; memory does not grow with the queue."""

import heapq
import math
from collections.abc import Mapping

from tidings.model.work import Lane


class Lanes:
    def __init__(self) -> None:
        self.due: dict[Lane, float] = {}
        # Lanes of endpoints that have no room are kept out of each turn's way until something changes.
        self._resting: dict[str, dict[Lane, float]] = {}
        self._alarms: list[tuple[float, str]] = []

    def note(self, lanes: Mapping[Lane, float]) -> None:
        for lane, due_at in lanes.items():
            where = self._resting.get(lane.endpoint, {})
            if lane not in where:
                where = self.due
            where[lane] = min(due_at, where.get(lane, due_at))

    def refresh(self, lanes: Mapping[Lane, float]) -> None:
        self._resting.clear()
        self._alarms.clear()
        self.note(lanes)

    def set(self, lane: Lane, due_at: float | None) -> None:
        if due_at is None:
            self.due.pop(lane, None)
        else:
            self.due[lane] = due_at

    def rest(self, lane: Lane, until: float) -> None:
        self._resting.setdefault(lane.endpoint, {})[lane] = self.due.pop(lane)
        if until < math.inf:
            heapq.heappush(self._alarms, (until, lane.endpoint))

    def stir(self, endpoint: str) -> None:
        if resting := self._resting.pop(endpoint, None):
            self.note(resting)

    def ring(self, now: float) -> float:
        """Stir the endpoints whose time has come, and say when the next one's does."""
        while self._alarms and self._alarms[0][0] <= now:
            self.stir(heapq.heappop(self._alarms)[1])
        return self._alarms[0][0] if self._alarms else math.inf

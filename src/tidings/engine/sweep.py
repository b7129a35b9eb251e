"""Finds the work that no claim would: deadlines and timers that have come, and calls whose node has died."""

import math

from tidings.engine.ledger import Ledger
from tidings.model.events import Lost, Wake
from tidings.store import work


class Sweeper:
    def __init__(self) -> None:
        self._deadline_at = math.inf
        self._orphans = False

    @property
    def next_at(self) -> float:
        return 0 if self._orphans else self._deadline_at

    def note(self, deadline_at: float) -> None:
        self._deadline_at = min(self._deadline_at, deadline_at)

    def look_again(self) -> None:
        self._deadline_at, self._orphans = 0, True

    async def sweep(self, ledger: Ledger, limit: int) -> None:
        if self._orphans:
            rows = await work.orphaned(ledger.db, limit)
            self._orphans = len(rows) == limit
            for (notification, _), row in zip(await ledger.adopt(rows), rows, strict=True):
                ledger.apply(notification, Lost(row[1]))
        elif self._deadline_at <= ledger.now:
            self._deadline_at = math.inf
            rows = await work.overdue(ledger.db, ledger.now, limit)
            self.note(0 if len(rows) == limit else await work.next_deadline(ledger.db, ledger.now) or math.inf)
            for notification, _ in await ledger.adopt(rows):
                ledger.apply(notification, Wake())

"""Deletes finished notifications once they are old enough, in small batches. It never touches unfinished work."""

from tidings.engine.parts import Parts
from tidings.model.ids import first_id_at
from tidings.model.units import SECONDS
from tidings.services.batches import BATCH
from tidings.store import nonces, notifications, reports, usage
from tidings.store.session import Session

PASS_INTERVAL = 600
USAGE_KEPT = 400 * SECONDS["d"]  # Counts and costs name nobody, and a year of them can be compared.
NONCES_KEPT = 8 * SECONDS["d"]  # Longer than any vendor goes on repeating a callback.


class Retention:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._cursor = 0
        self.due_at = 0.0

    async def step(self) -> None:
        config, now = self._parts.config, self._parts.clock.now()
        done_before, dead_before = now - config.retention, now - config.dead_letter_retention

        async def purge(db: Session) -> int | None:
            below = first_id_at(max(done_before, dead_before))
            cursor = await notifications.purge(db, self._cursor, below, done_before, dead_before, BATCH)
            if cursor is not None:
                return cursor
            await usage.purge(db, now - USAGE_KEPT)
            more = await reports.purge(db, done_before, BATCH) or await nonces.purge(db, now - NONCES_KEPT, BATCH)
            return self._cursor if more else None

        cursor = await self._parts.store.write(purge)
        self._cursor = cursor or 0
        self.due_at = (
            now if cursor is not None else now + min(PASS_INTERVAL, config.retention, config.dead_letter_retention)
        )

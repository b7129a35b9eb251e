"""One transaction's notifications. `apply` is the only way that their state changes."""

import logging
import math
from collections.abc import Iterable, Sequence

from tidings.engine.effects import carry_out, sum_usage
from tidings.engine.parts import Parts
from tidings.engine.people import People
from tidings.model.events import Effect, Event
from tidings.model.state import Notification
from tidings.model.work import Lane, Work, lane_of, work_for
from tidings.policy.decide import bury, decide
from tidings.store import notifications, usage, work
from tidings.store.notifications import ID_FROM_END
from tidings.store.session import Row, Session

log = logging.getLogger(__name__)

Slot = tuple[Notification, int]


class Ledger:
    """Events change notifications in memory; `flush` writes each one's state and work together, once."""

    def __init__(self, db: Session, parts: Parts, node: int, now: float) -> None:
        self.db = db
        self.parts = parts
        self.node = node
        self.now = now
        self.people = People(db, parts, now)
        self.held: dict[int, Notification] = {}
        self.changed: set[int] = set()
        self.lanes_due: dict[Lane, float] = {}  # What the written rows tell the scheduler.
        self.first_deadline = math.inf
        self._stored_work: dict[int, dict[int, Work | None]] = {}
        self._request_hashes: dict[int, bytes] = {}  # Of those that are new.
        self._parked: dict[tuple[int, int], Lane] = {}
        self._effects: list[Effect] = []
        self._effects_done = 0

    async def lock(self, ids: Iterable[int]) -> list[Notification]:
        """Those of the ids that exist, read fresh and locked until the commit."""
        ids = list(dict.fromkeys(ids))
        if missing := [each for each in ids if each not in self.held]:
            await self._hold(await notifications.lock(self.db, missing))
        return [self.held[each] for each in ids if each in self.held]

    async def adopt(self, rows: Sequence[Row]) -> list[Slot]:
        """Take in the rows of a work query, which start with a slot and end with its locked notification."""
        found = {row[ID_FROM_END]: row for row in rows if row[ID_FROM_END] not in self.held}
        await self._hold([notifications.from_row(row) for row in found.values()])
        for row in rows:
            # Rewriting the row whatever happens means that a stray one cannot be fetched for ever.
            self._stored_work[row[ID_FROM_END]][row[0]] = None
        return [(self.held[row[ID_FROM_END]], row[0]) for row in rows]

    async def add(self, fresh: Sequence[tuple[Notification, bytes]]) -> None:
        """Take in new notifications, each with its request hash."""
        self._request_hashes.update((each.id, request_hash) for each, request_hash in fresh)
        await self._hold([each for each, _ in fresh])

    async def reload_people(self) -> None:
        self.people = People(self.db, self.parts, self.now)
        await self.people.load_for(self.held.values())

    def apply(self, notification: Notification, event: Event) -> None:
        self.changed.add(notification.id)
        try:
            decide(event, notification, self.people.facts(notification, self._effects))
        except Exception as error:
            log.exception("notification %s broke the code, and is now a dead letter", notification.notification_id)
            bury(notification.state, f"Tidings failed on it: {type(error).__name__}", self.now)

    def park(self, notification: Notification, slot: int, lane: Lane) -> None:
        self._parked[notification.id, slot] = lane
        self._stored_work[notification.id][slot] = None

    def due_by_lane(self) -> dict[Lane, list[Slot]]:
        """Work that became due in this transaction, and that a query therefore cannot see yet."""
        lanes: dict[Lane, list[Slot]] = {}
        for notification in self.held.values():
            for slot, attempt in enumerate(notification.state.attempts):
                if attempt.stage == "waiting" and (attempt.due_at or 0) <= self.now:
                    lanes.setdefault(lane_of(attempt, notification.state), []).append((notification, slot))
        return lanes

    async def carry_out_effects(self) -> None:
        """Record opt-outs and dead addresses now, so that claims in this same transaction see them."""
        pending, self._effects_done = self._effects[self._effects_done :], len(self._effects)
        if await carry_out(self.db, pending, self.parts.vault, self.now):
            await self.reload_people()

    async def flush(self) -> None:
        await self.carry_out_effects()
        saved, deleted = [], []
        for row_id, notification in self.held.items():
            stored = self._stored_work[row_id]
            wanted = work_for(notification.state)
            deleted += [(row_id, slot) for slot in stored if slot not in wanted]
            for slot, row in wanted.items():
                if stored.get(slot) != row:
                    saved.append(self._work_row(row_id, slot, row))
        new = self._request_hashes
        await notifications.insert(self.db, [(self.held[each], request_hash) for each, request_hash in new.items()])
        await notifications.update(self.db, [self.held[each] for each in sorted(self.changed) if each not in new])
        ended = [each for each in self.held.values() if each.state.wiped and (each.payload or each.payload_id)]
        await notifications.wipe(self.db, ended)
        await work.delete(self.db, deleted)
        await work.save(self.db, saved)
        await usage.add(self.db, sum_usage(self._effects), self.node)

    async def _hold(self, found: list[Notification]) -> None:
        for notification in found:
            self.held[notification.id] = notification
            self._stored_work[notification.id] = dict(work_for(notification.state))
        if found:
            await self.people.load_for(found)

    def _work_row(self, row_id: int, slot: int, row: Work) -> Row:
        lane, due_at, deadline_at, owner = row
        if deadline_at is not None and deadline_at < self.first_deadline:
            self.first_deadline = deadline_at
        if lane is None or due_at is None:
            return row_id, slot, None, None, deadline_at, owner
        lane = self._parked.get((row_id, slot), lane)
        self.lanes_due[lane] = min(due_at, self.lanes_due.get(lane, due_at))
        return row_id, slot, lane.name, due_at, deadline_at, owner

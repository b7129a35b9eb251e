"""This process's row in `nodes`. While its heartbeat is fresh, the calls that it has claimed are its own."""

import logging
import math

from tidings.engine.parts import Parts
from tidings.store import nodes
from tidings.store.session import Session

log = logging.getLogger(__name__)

LEASE_SECONDS = 10
MARGIN_SECONDS = 1  # For the difference between this node's clock and the one that judges it.


class Lease:
    def __init__(self, parts: Parts) -> None:
        self._store = parts.store
        self._clock = parts.clock
        self.node = 0
        self._until = 0.0
        self._steady_since: float | None = -math.inf

    def holds(self, node: int, now: float) -> bool:
        return node == self.node and now < self._until

    def note_trouble(self) -> None:
        self._steady_since = None

    async def renew(self) -> None:
        if self.node and not self._store.shared and self._steady_since is not None:
            return  # A sole process needs no heartbeat, other than to learn that writes work again.
        asked_at = self._clock.now()
        if (reference := await self._store.time()) is not None:
            self._clock.follow(reference, asked_at)
        now = self._clock.now()
        steady_since = now if self._steady_since is None else self._steady_since
        # After an outage of the database, the others get a whole lease to show that they are alive.
        judge = now - steady_since >= LEASE_SECONDS
        self.node = await self._store.write(lambda db: self._beat(db, now, judge=judge))
        self._steady_since = steady_since
        self._until = now + LEASE_SECONDS - MARGIN_SECONDS if self._store.shared else math.inf

    async def give_up(self) -> None:
        await self._store.write(lambda db: nodes.remove(db, self.node))

    async def _beat(self, db: Session, now: float, *, judge: bool) -> int:
        if not self.node and not self._store.shared:
            await nodes.remove_silent(db, math.inf)  # This process holds the file, so every other is dead.
        node = self.node
        if not (node and await nodes.beat(db, node, now)):
            if node:
                log.warning("this node was silent past its lease, and its calls were taken over")
            node = await nodes.register(db, now)
        if judge:
            await nodes.remove_silent(db, now - LEASE_SECONDS)
        return node

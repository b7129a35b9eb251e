"""Long work that is done a step at a time, beside the turns, so that a slow step holds up no send."""

import asyncio
import logging
import math
from collections.abc import Callable
from typing import Protocol

from tidings.model.errors import Unavailable

log = logging.getLogger(__name__)

AFTER_STORE_TROUBLE, AFTER_A_BUG = 1, 30


class Chore(Protocol):
    due_at: float

    async def step(self) -> None: ...


class Chores:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._resting: list[Chore] = []
        self.running: set[asyncio.Task[None]] = set()

    def add(self, *chores: Chore) -> None:
        self._resting += chores

    @property
    def next_at(self) -> float:
        return min([chore.due_at for chore in self._resting], default=math.inf)

    def start_due(self, now: float) -> None:
        for chore in [each for each in self._resting if each.due_at <= now]:
            self._resting.remove(chore)
            self.running.add(asyncio.create_task(self._step(chore, now)))

    async def _step(self, chore: Chore, now: float) -> None:
        try:
            await chore.step()
        except Unavailable:
            chore.due_at = now + AFTER_STORE_TROUBLE
        except Exception:
            log.exception("%s failed, and will be tried again", type(chore).__name__)
            chore.due_at = now + AFTER_A_BUG
        self.running.discard(asyncio.current_task())
        self._resting.append(chore)
        self._wake()

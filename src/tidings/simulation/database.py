"""The real store, made slow and unreliable."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from random import Random
from typing import Any, NoReturn

from tidings.model.clock import Clock
from tidings.model.errors import Unavailable
from tidings.simulation.journal import Journal, Life
from tidings.store.session import Contention, Row, Session, T
from tidings.store.sqlite import SqliteStore

LATENCY = 0.004  # The most that a commit takes, and the most that a write waits for its turn.
STATEMENTS = 16  # About the most in one transaction.


class Database:
    """It outlives the server's restarts. `failing` is the share of operations that fail just now."""

    def __init__(self, journal: Journal, clock: Clock, random: Random) -> None:
        self.store = SqliteStore.in_memory()
        self.random = random
        self.failing = 0.0
        self.contention = 0.0  # The share of transactions that are rolled back and run again, as on PostgreSQL.
        self.writes = 0
        self._journal = journal
        self._clock = clock

    def happens(self, share: float) -> bool:
        return share > 0 and self.random.random() < share

    def fail(self) -> NoReturn:
        self._journal.store_errors.append(self._clock.now())
        raise Unavailable("the simulated database has failed")


class Connection:
    """The store as one life of the server has it. `step` is told of each point at which the process could die."""

    shared = False

    def __init__(self, database: Database, life: Life, step: Callable[[], None]) -> None:
        self._database = database
        self._life = life
        self._step = step

    async def fetch(self, sql: str, *args: Any) -> Sequence[Row]:
        database = self._database
        await self._life.vanish_if_killed()
        if database.happens(database.failing):
            database.fail()
        rows = await database.store.fetch(sql, *args)
        await self._take_time()
        return rows

    async def write(self, work: Callable[[Session], Awaitable[T]]) -> T:
        database = self._database
        database.writes += 1
        await self._take_time()
        # A database that is wholly down commits nothing; one that comes and goes can lose a commit's reply.
        phases = ("before", "inside") if database.failing >= 1 else ("before", "inside", "after")
        fails = database.random.choice(phases) if database.happens(database.failing) else None
        if fails == "before":
            database.fail()
        if fails == "inside" or database.happens(database.contention):
            with suppress(Contention):
                await database.store.write(lambda db: _cut_short(work, db, database.random.randrange(STATEMENTS)))
            if fails == "inside":
                database.fail()
        try:
            result = await database.store.write(lambda db: self._unless_killed(work, db))
        finally:
            await self._life.vanish_if_killed()
        await self._take_time()
        if fails == "after":
            database.fail()
        return result

    async def time(self) -> None:
        return None

    async def outlast_writers(self) -> None:
        pass

    async def close(self) -> None:
        pass

    async def _take_time(self) -> None:
        await asyncio.sleep(self._database.random.random() * LATENCY)
        self._step()
        await self._life.vanish_if_killed()

    async def _unless_killed(self, work: Callable[[Session], Awaitable[T]], db: Session) -> T:
        result = await work(db)
        self._step()
        if self._life.killed.done():
            raise Unavailable("the process was killed before it could commit")
        return result


async def _cut_short(work: Callable[[Session], Awaitable[T]], db: Session, statements: int) -> NoReturn:
    await work(_ShortSession(db, statements))
    raise Contention("rolled back at the commit")


class _ShortSession:
    """Fails after some statements."""

    def __init__(self, db: Session, statements: int) -> None:
        self._db = db
        self._left = statements

    async def fetch(self, sql: str, *args: Any) -> Sequence[Row]:
        self._count()
        return await self._db.fetch(sql, *args)

    async def execute(self, sql: str, *args: Any) -> None:
        self._count()
        await self._db.execute(sql, *args)

    async def many(self, sql: str, rows: Sequence[Row]) -> None:
        self._count()
        await self._db.many(sql, rows)

    def _count(self) -> None:
        self._left -= 1
        if self._left < 0:
            raise Contention("rolled back at a statement")

"""PostgreSQL: how it differs. Every transaction has its own connection, and rows are locked."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

import asyncpg

from tidings.model.errors import CannotStart, Unavailable
from tidings.store import migrations
from tidings.store.session import Contention, Row, Session, T

TIMEOUT = 30
CONNECTIONS = 10
TRIES = 5
_BARRIER_LOCK = int.from_bytes(b"barrier")

# Set for each transaction rather than each connection, so that they hold through PgBouncer. A frozen node
# must let go of its locks. Every write goes by an index, whatever stale statistics say of a queue's size.
_BEGIN = f"""
    BEGIN;
    SET LOCAL idle_in_transaction_session_timeout = '8s';
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;
    SELECT pg_advisory_xact_lock_shared({_BARRIER_LOCK})
"""
_CONTENTION = (asyncpg.UniqueViolationError, asyncpg.TransactionRollbackError)
_WRONG_STATEMENT = (
    asyncpg.DataError,
    asyncpg.IntegrityConstraintViolationError,
    asyncpg.ProgramLimitExceededError,
    asyncpg.PostgresSyntaxError,
)
_TROUBLE = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)


def _ours(error: Exception) -> Exception:
    """Tell a store that is in trouble from a statement that is wrong."""
    kind = Contention if isinstance(error, _CONTENTION) else Unavailable
    if kind is Unavailable and isinstance(error, _WRONG_STATEMENT):
        return error
    return kind(f"PostgreSQL: {getattr(error, 'message', None) or repr(error)}")


class _Session:
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    async def fetch(self, sql: str, *args: Any) -> Sequence[Row]:
        rows: Sequence[Row] = await self._call("fetch", sql, *args)
        return rows

    async def execute(self, sql: str, *args: Any) -> None:
        await self._call("execute", sql, *args)

    async def many(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            await self._call("executemany", sql, rows)

    async def _call(self, method: str, *args: Any) -> Any:
        try:
            return await getattr(self._connection, method)(*args)
        except _TROUBLE as error:
            raise _ours(error) from error


async def _keep_as_is(connection: object) -> None:
    """Nothing outlives a transaction, so a connection needs no reset on its way back to the pool."""


class PostgresStore:
    shared = True

    def __init__(self, pool: "asyncpg.Pool[asyncpg.Record]") -> None:
        self._pool = pool
        # Reads get only half of the pool, so that a transaction never queues behind slow searches.
        self._reading = asyncio.Semaphore(CONNECTIONS // 2)

    @classmethod
    async def connect(cls, url: str) -> Self:
        try:
            await migrations.upgrade_postgres(url)
            pool = await asyncpg.create_pool(
                url, min_size=1, max_size=CONNECTIONS, timeout=5, command_timeout=TIMEOUT, reset=_keep_as_is
            )
        except ValueError:  # Its message may quote part of the password.
            raise CannotStart(
                "the PostgreSQL URL is not valid; percent-encode any / ? # or @ in its password"
            ) from None
        except _TROUBLE as error:
            raise CannotStart(f"cannot open the PostgreSQL database: {error}") from error
        return cls(pool)

    async def fetch(self, sql: str, *args: Any) -> Sequence[Row]:
        async with self._reading, self._session() as session:
            return await session.fetch(sql, *args)

    async def time(self) -> float:
        async with self._session() as session:
            return float((await session.fetch("SELECT extract(epoch FROM clock_timestamp())"))[0][0])

    async def write(self, work: Callable[[Session], Awaitable[T]]) -> T:
        for _ in range(TRIES - 1):
            try:
                return await self._transact(work)
            except Contention:
                continue
        return await self._transact(work)

    async def outlast_writers(self) -> None:
        async with self._session() as session:
            await session.execute(f"SELECT pg_advisory_xact_lock({_BARRIER_LOCK})")

    async def close(self) -> None:
        self._pool.terminate()

    async def _transact(self, work: Callable[[Session], Awaitable[T]]) -> T:
        async with self._session() as session:
            await session.execute(_BEGIN)
            try:
                result = await work(session)
            except Exception as error:
                if type(error) is not Unavailable:
                    await session.execute("ROLLBACK")
                raise
            await session.execute("COMMIT")
            return result

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[_Session]:
        try:
            connection = await self._pool.acquire(timeout=TIMEOUT)
        except _TROUBLE as error:
            raise _ours(error) from error
        try:
            yield _Session(connection)
        except BaseException as error:
            # After trouble or a cancellation its state is unknown, so it is not used again.
            if type(error) is Unavailable or not isinstance(error, Exception):
                with suppress(asyncpg.InterfaceError):
                    connection.terminate()
            raise
        finally:
            with suppress(*_TROUBLE):
                await self._pool.release(connection)

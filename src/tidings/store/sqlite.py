"""SQLite: how it differs. One connection writes, and writers that arrive together share one commit."""

import asyncio
import re
import sqlite3
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import filelock
import msgspec

from tidings.model.errors import CannotStart, Unavailable
from tidings.store import migrations
from tidings.store.session import Contention, Row, Session, T

_DIALECT = (
    (r"\s+FOR UPDATE( OF \w+)?( SKIP LOCKED)?", ""),  # There is only one writer.
    (r"= ANY\((\$\d+)\)", r"IN (SELECT value FROM json_each(\1))"),
    (r"json_array_elements", "json_each"),
    (r"value->>(\d)", r"json_extract(value, '$[\1]')"),
    (r"\$(\d+)", r"?\1"),
)
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "fullfsync = ON",  # macOS does not reach the disk without it.
    "secure_delete = ON",  # What is erased or wiped does not linger in free pages.
    "cache_size = -32000",
    "temp_store = MEMORY",
    "wal_autocheckpoint = 8000",
    "journal_size_limit = 67108864",
)
READERS = 2

Job = tuple[Callable[[Session], Awaitable[Any]], "asyncio.Future[Any]"]


@lru_cache(maxsize=512)
def _translate(sql: str) -> str:
    for pattern, replacement in _DIALECT:
        sql = re.sub(pattern, replacement, sql)
    return sql


def _run(connection: sqlite3.Connection, sql: str, args: Sequence[Any]) -> list[Row]:
    values = [msgspec.json.encode(arg).decode() if isinstance(arg, list) else arg for arg in args]
    return connection.execute(_translate(sql), values).fetchall()


def _ours(error: Exception) -> Exception:
    """Tell a store that is in trouble from a statement that is wrong."""
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
    if code in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_MISMATCH):
        return error
    return (Contention if code == sqlite3.SQLITE_CONSTRAINT else Unavailable)(f"SQLite: {error}")


class _Session:
    """Statements run on the event loop: they touch cached pages, and a thread would cost more than they do."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    async def fetch(self, sql: str, *args: Any) -> Sequence[Row]:
        try:
            return _run(self._connection, sql, args)
        except sqlite3.Error as error:
            raise _ours(error) from error

    async def execute(self, sql: str, *args: Any) -> None:
        await self.fetch(sql, *args)

    async def many(self, sql: str, rows: Sequence[Row]) -> None:
        try:
            if rows:
                self._connection.executemany(_translate(sql), rows)
        except sqlite3.Error as error:
            raise _ours(error) from error


class SqliteStore:
    """Does everything on the calling thread, which is what a virtual clock needs. `on_file` makes a real one."""

    shared = False

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._session = _Session(connection)
        self._waiting: list[Job] = []
        self._writer: asyncio.Task[None] | None = None
        migrations.upgrade_sqlite(connection)

    @classmethod
    def in_memory(cls) -> Self:
        return cls(sqlite3.connect(":memory:", isolation_level=None))

    @staticmethod
    def on_file(path: Path) -> "SqliteStore":
        try:
            return _FileStore(path)
        except filelock.Timeout:
            raise CannotStart(f"another Tidings server is using {path}; for more than one, use PostgreSQL") from None
        except (OSError, sqlite3.Error) as error:
            raise CannotStart(f"cannot open the database {path}: {error}") from error

    async def fetch(self, sql: str, *args: Any) -> Sequence[Row]:
        return await self._session.fetch(sql, *args)

    async def time(self) -> None:
        return None

    async def outlast_writers(self) -> None:
        """There is one at a time, so the caller's next write already comes after them."""

    async def write(self, work: Callable[[Session], Awaitable[T]]) -> T:
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append((work, future))
        if self._writer is None:
            self._writer = asyncio.create_task(self._write_all())
        return await future

    async def close(self) -> None:
        if self._writer:
            await self._writer
        self._connection.close()

    async def _commit(self) -> None:
        self._connection.commit()

    async def _write_all(self) -> None:
        try:
            while self._waiting:
                jobs, self._waiting = self._waiting, []
                try:
                    results = await self._write_together(jobs)
                except Exception as error:
                    results = [_ours(error)] * len(jobs)
                for (_, future), result in zip(jobs, results, strict=True):
                    if not future.cancelled():
                        (future.set_exception if isinstance(result, Exception) else future.set_result)(result)
        finally:
            self._writer = None

    async def _write_together(self, jobs: list[Job]) -> list[Any]:
        connection = self._connection
        try:
            connection.execute("BEGIN IMMEDIATE")
            if len(jobs) == 1:
                results = [await jobs[0][0](self._session)]
            else:
                results = [await self._in_savepoint(work) for work, _ in jobs]
            await self._commit()
        except BaseException:
            connection.rollback()
            raise
        return results

    async def _in_savepoint(self, work: Callable[[Session], Awaitable[Any]]) -> Any:
        self._connection.execute("SAVEPOINT job")
        try:
            result = await work(self._session)
        except Exception as error:
            if not self._connection.in_transaction:  # A full disk rolls the whole of it back.
                raise
            self._connection.execute("ROLLBACK TO job")
            result = error
        self._connection.execute("RELEASE job")
        return result


class _FileStore(SqliteStore):
    """Commits and reads in threads, so that neither the disk nor a long search holds up the event loop."""

    def __init__(self, path: Path) -> None:
        path = path.resolve()
        with ExitStack() as stack:
            stack.enter_context(filelock.FileLock(f"{path}.lock", timeout=0, thread_local=False))
            path.touch(mode=0o600)
            connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False, cached_statements=256)
            stack.callback(connection.close)
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
            super().__init__(connection)
            self._readers = stack.enter_context(ExitStack())
            self._committer = stack.enter_context(ThreadPoolExecutor(1, "commit"))
            self._reading = stack.enter_context(ThreadPoolExecutor(READERS, "read"))
            self._resources = stack.pop_all()
        self._read_only = f"{path.as_uri()}?mode=ro"
        self._local = threading.local()

    async def fetch(self, sql: str, *args: Any) -> Sequence[Row]:
        return await asyncio.get_running_loop().run_in_executor(self._reading, self._read, sql, args)

    async def close(self) -> None:
        if self._writer:
            await self._writer
        self._resources.close()

    async def _commit(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._committer, self._connection.commit)

    def _read(self, sql: str, args: Sequence[Any]) -> Sequence[Row]:
        try:
            if not hasattr(self._local, "connection"):
                self._local.connection = sqlite3.connect(self._read_only, uri=True, check_same_thread=False)
                self._readers.callback(self._local.connection.close)
            return _run(self._local.connection, sql, args)
        except sqlite3.Error as error:
            raise _ours(error) from error

"""What each database provides, so that queries can be written once."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol, TypeVar

from tidings.model.errors import Unavailable

T = TypeVar("T")
Row = Sequence[Any]


class Contention(Unavailable):
    """Another transaction got in the way. Running this one again will see what it did."""


class Reader(Protocol):
    async def fetch(self, sql: str, *args: Any) -> Sequence[Row]: ...


class Session(Reader, Protocol):
    """An open transaction."""

    async def execute(self, sql: str, *args: Any) -> None: ...

    async def many(self, sql: str, rows: Sequence[Row]) -> None: ...


class Store(Reader, Protocol):
    """A database. Its own `fetch` reads committed data, outside any transaction and off the event loop."""

    shared: bool  # Other processes may be using it too.

    async def write(self, work: Callable[[Session], Awaitable[T]]) -> T:
        """Run `work` in a transaction, and return once that is on disk. Raises `Unavailable`.

        `work` may await only the session, and may be run again after contention.
        """

    async def time(self) -> float | None:
        """The database's own time, where it has one."""

    async def outlast_writers(self) -> None:
        """Return once every transaction that is open now has ended."""

    async def close(self) -> None: ...


class Where:
    """Builds a WHERE clause from the conditions whose values are given."""

    def __init__(self, *conditions: str) -> None:
        self._conditions = list(conditions)
        self.args: list[Any] = []

    def add(self, condition: str, value: Any) -> "Where":
        """`$?` in the condition stands for the value."""
        if value is not None:
            self.args.append(value)
            self._conditions.append(condition.replace("$?", f"${len(self.args)}"))
        return self

    def listed(self, column: str, name: str | None) -> "Where":
        """The column, a list written as `,a,b,`, holds this name."""
        return self.add(f"replace({column}, $?, '') <> {column}", name and f",{name},")

    def __str__(self) -> str:
        return " AND ".join(self._conditions) or "TRUE"

"""The only SQL, a module for each table. It is written once, in PostgreSQL's dialect."""

from pathlib import Path
from typing import TYPE_CHECKING

from tidings.model.errors import CannotStart

if TYPE_CHECKING:
    from tidings.store.session import Store

SQLITE_PREFIX = "sqlite:///"


def sqlite_path(url: str) -> Path | None:
    return Path(url.removeprefix(SQLITE_PREFIX)).expanduser() if url.startswith(SQLITE_PREFIX) else None


async def open_store(url: str) -> "Store":
    """Connect, and bring the schema up to date."""
    if path := sqlite_path(url):
        from tidings.store.sqlite import SqliteStore

        return SqliteStore.on_file(path)
    if url.startswith(("postgresql://", "postgres://")):
        from tidings.store.postgres import PostgresStore

        return await PostgresStore.connect(url)
    raise CannotStart("the database URL must be sqlite:///FILE or postgresql://USER@HOST/NAME")

"""Brings a database to the newest schema. Alembic is slow to import, so it loads only when there is work."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tidings.model.errors import CannotStart

if TYPE_CHECKING:
    from sqlalchemy import Connection

FOLDER = Path(__file__).parent
VERSION_TABLE = "tidings_version"
_READ_VERSION = f"SELECT version_num FROM {VERSION_TABLE}"
_MIGRATION_LOCK = int.from_bytes(b"tidings")


def upgrade_sqlite(connection: sqlite3.Connection) -> None:
    with suppress(sqlite3.OperationalError):
        if _is_newest(connection.execute(_READ_VERSION).fetchone()[0]):
            return
    from sqlalchemy import StaticPool, create_engine

    with create_engine("sqlite://", creator=lambda: connection, poolclass=StaticPool).begin() as migrating:
        migrating.exec_driver_sql("BEGIN IMMEDIATE")
        _upgrade(migrating)


async def upgrade_postgres(url: str) -> None:
    import asyncpg

    connection = await asyncpg.connect(url, timeout=10)
    try:
        with suppress(asyncpg.UndefinedTableError):
            if _is_newest(await connection.fetchval(_READ_VERSION)):
                return
    finally:
        await connection.close()
    from sqlalchemy import NullPool
    from sqlalchemy.exc import DBAPIError
    from sqlalchemy.ext.asyncio import create_async_engine

    engine = create_async_engine(
        "postgresql+asyncpg://", async_creator=lambda: asyncpg.connect(url), poolclass=NullPool
    )
    try:
        async with engine.begin() as migrating:
            await migrating.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            await migrating.run_sync(_upgrade)
    except DBAPIError as error:
        raise CannotStart(f"cannot create Tidings' tables; give it a database of its own: {error.orig}") from error


def _is_newest(version: str) -> bool:
    known = sorted(path.name.partition("_")[0] for path in FOLDER.glob("versions/[0-9]*.py"))
    if version not in known:
        raise CannotStart(f"the database has schema {version}, from a newer Tidings; this one knows up to {known[-1]}")
    return version == known[-1]


def _upgrade(connection: "Connection") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")

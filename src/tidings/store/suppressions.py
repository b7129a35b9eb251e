"""The `suppressions` table: addresses that nothing is sent to."""

from collections.abc import Sequence

import msgspec

from tidings.model.recipient import Suppression
from tidings.store.session import Reader, Session, Where

_COLUMNS = "channel, address, reason, source, created_at"


async def add(db: Session, suppressions: Sequence[Suppression]) -> None:
    """An opt-out is never replaced by a lesser reason."""
    await db.many(
        f"""
        INSERT INTO suppressions ({_COLUMNS}) VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (address, channel) DO UPDATE SET reason = $3, source = $4, created_at = $5
        WHERE suppressions.reason <> 'opted_out'
        """,
        [msgspec.structs.astuple(suppression) for suppression in suppressions],
    )


async def on_addresses(db: Reader, addresses: list[str]) -> list[Suppression]:
    return [
        Suppression(*row)
        for row in await db.fetch(f"SELECT {_COLUMNS} FROM suppressions WHERE address = ANY($1)", addresses)
    ]


async def page(
    db: Reader, channel: str | None, address: str | None, after: str | None, limit: int
) -> list[Suppression]:
    where = Where().add("channel = $?", channel).add("address = $?", address).add("address > $?", after)
    rows = await db.fetch(
        f"SELECT {_COLUMNS} FROM suppressions WHERE {where} ORDER BY address LIMIT {limit:d}", *where.args
    )
    return [Suppression(*row) for row in rows]


async def lift(db: Session, channel: str, address: str) -> bool:
    return bool(
        await db.fetch("DELETE FROM suppressions WHERE address = $1 AND channel = $2 RETURNING 1", address, channel)
    )

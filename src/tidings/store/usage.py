"""The `usage` table: calls and cost by the minute. Each node has its own rows, so none waits for another."""

from collections.abc import Iterable

from msgspec.structs import astuple

from tidings.model.events import Usage
from tidings.store.session import Reader, Session, Where


async def add(db: Session, totals: Iterable[Usage], node: int) -> None:
    await db.many(
        """
        INSERT INTO usage (
            provider, event_type, channel, category, minute,
            calls, accepted, awaited, confirmed, complaints, cost, node)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
        ON CONFLICT (minute, provider, event_type, channel, category, node) DO UPDATE SET
            calls = usage.calls + $6, accepted = usage.accepted + $7, awaited = usage.awaited + $8,
            confirmed = usage.confirmed + $9, complaints = usage.complaints + $10, cost = usage.cost + $11
        """,
        [(*astuple(total), node) for total in totals],
    )


async def totals(db: Reader, since: float | None, until: float | None) -> list[Usage]:
    """Sums over the minutes from that of `since` to the one before that of `until`."""
    where = Where().add("minute >= $?", since and _minute(since)).add("minute < $?", until and _minute(until))
    rows = await db.fetch(
        f"""
        SELECT provider, event_type, channel, category, min(minute),
            sum(calls), sum(accepted), sum(awaited), sum(confirmed), sum(complaints), sum(cost)
        FROM usage WHERE {where} GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4
        """,
        *where.args,
    )
    return [Usage(*row) for row in rows]


async def purge(db: Session, before: float) -> None:
    """An hour at a time, so that it stays small after a long pause."""
    await db.execute(
        "DELETE FROM usage WHERE minute < $1 AND minute < (SELECT min(minute) + 60 FROM usage)", _minute(before)
    )


def _minute(seconds: float) -> int:
    return min(max(int(seconds // 60), 0), 2**31 - 1)

"""The `usage` table: calls and cost by the minute. Each node has its own rows, so none waits for another."""

from collections.abc import Iterable

from tidings.model.events import Usage
from tidings.store.session import Reader, Session, Where


async def add(db: Session, totals: Iterable[Usage], node: int, now: float) -> None:
    await db.many(
        """
        INSERT INTO usage (minute, node, provider, event_type, calls, accepted, awaited, confirmed, cost)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
        ON CONFLICT (minute, provider, event_type, node) DO UPDATE SET
            calls = usage.calls + $5, accepted = usage.accepted + $6, awaited = usage.awaited + $7,
            confirmed = usage.confirmed + $8, cost = usage.cost + $9
        """,
        [
            (
                _minute(now),
                node,
                u.provider,
                u.event_type,
                u.calls,
                u.accepted,
                u.awaited,
                u.confirmed,
                u.cost,
            )
            for u in totals
        ],
    )


async def totals(db: Reader, since: float | None, until: float | None) -> list[Usage]:
    """Sums by provider and event type, from the minute of `since` to the one before that of `until`."""
    where = Where().add("minute >= $?", since and _minute(since)).add("minute < $?", until and _minute(until))
    rows = await db.fetch(
        f"""
        SELECT provider, event_type, sum(calls), sum(accepted), sum(awaited), sum(confirmed), sum(cost)
        FROM usage WHERE {where} GROUP BY 1, 2 ORDER BY 1, 2
        """,
        *where.args,
    )
    return [Usage(*row) for row in rows]


def _minute(seconds: float) -> int:
    return min(max(int(seconds // 60), 0), 2**31 - 1)

"""The `work` table: unfinished work only, so history never slows a claim.

A row is written only under its notification's lock, so that is the one lock these queries take.
"""

from collections.abc import Sequence

from tidings.model.work import Lane
from tidings.store.notifications import COLUMNS
from tidings.store.session import Reader, Row, Session

# CROSS JOIN fixes SQLite's join order.
_WITH_NOTIFICATION = "work CROSS JOIN notifications WHERE id = notification"
_UNLESS_BUSY = "FOR UPDATE OF notifications SKIP LOCKED"


async def save(db: Session, rows: Sequence[Row]) -> None:
    """Rows of notification, slot, lane, due time, deadline and owner."""
    await db.many(
        """
        INSERT INTO work (notification, slot, lane, due_at, deadline_at, owner) VALUES ($1, $2, $3, $4, $5, $6)
        ON CONFLICT (notification, slot) DO UPDATE SET lane = $3, due_at = $4, deadline_at = $5, owner = $6
        """,
        rows,
    )


async def delete(db: Session, keys: Sequence[tuple[int, int]]) -> None:
    await db.many("DELETE FROM work WHERE notification = $1 AND slot = $2", keys)


async def due(db: Session, lane: Lane, now: float, limit: int) -> Sequence[Row]:
    """The head of a lane: rows of slot, due time and notification."""
    return await db.fetch(
        f"""
        SELECT slot, due_at, {COLUMNS} FROM {_WITH_NOTIFICATION} AND lane = $1 AND due_at <= $2
        ORDER BY due_at, notification, slot LIMIT $3 {_UNLESS_BUSY}
        """,
        lane.name,
        now,
        limit,
    )


async def overdue(db: Session, now: float, limit: int) -> Sequence[Row]:
    """Rows of slot and notification whose deadline or timer has come."""
    return await db.fetch(
        f"""
        SELECT slot, {COLUMNS} FROM {_WITH_NOTIFICATION} AND deadline_at <= $1
        ORDER BY deadline_at LIMIT $2 {_UNLESS_BUSY}
        """,
        now,
        limit,
    )


async def orphaned(db: Session, limit: int) -> Sequence[Row]:
    """Rows of slot, owner and notification whose owner is no longer a node."""
    return await db.fetch(
        f"""
        SELECT slot, owner, {COLUMNS} FROM {_WITH_NOTIFICATION} AND owner > 0
            AND NOT EXISTS (SELECT 1 FROM nodes WHERE nodes.id = owner)
        ORDER BY owner LIMIT $1 {_UNLESS_BUSY}
        """,
        limit,
    )


async def next_due(db: Reader, lane: Lane, after: float) -> float | None:
    rows = await db.fetch("SELECT min(due_at) FROM work WHERE lane = $1 AND due_at > $2", lane.name, after)
    due_at: float | None = rows[0][0]
    return due_at


async def next_deadline(db: Reader, after: float) -> float | None:
    deadline: float | None = (await db.fetch("SELECT min(deadline_at) FROM work WHERE deadline_at > $1", after))[0][0]
    return deadline


async def lanes(db: Reader) -> dict[Lane, float]:
    """Each lane's first due time. It hops through the index, so a long backlog costs nothing."""
    rows = await db.fetch(
        """
        WITH RECURSIVE names (name) AS (
            SELECT min(lane) FROM work WHERE lane > ''
            UNION ALL
            SELECT (SELECT min(lane) FROM work WHERE lane > name) FROM names WHERE name IS NOT NULL
        )
        SELECT name, (SELECT min(due_at) FROM work WHERE lane = name) FROM names WHERE name IS NOT NULL
        """
    )
    return {Lane.named(name): due_at for name, due_at in rows}

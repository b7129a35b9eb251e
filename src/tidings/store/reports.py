"""The `reports` table: success events from the application, kept so that one that comes early still counts."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from tidings.store.session import Reader, Session


class Report(NamedTuple):
    """An id that the event did not name is empty."""

    recipient_id: str
    notification_id: str
    name: str
    match_hash: str


async def add(db: Session, reports: Iterable[Report], now: float) -> None:
    await db.many(
        """
        INSERT INTO reports (recipient_id, notification_id, name, match_hash, created_at)
        VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (recipient_id, notification_id, name, match_hash) DO UPDATE SET created_at = $5
        """,
        [(*report, now) for report in reports],
    )


async def among(db: Reader, candidates: list[Report]) -> set[Report]:
    rows = await db.fetch(
        """
        SELECT recipient_id, notification_id, name, match_hash FROM reports
        WHERE (recipient_id, notification_id, name, match_hash)
            IN (SELECT value->>0, value->>1, value->>2, value->>3 FROM json_array_elements($1))
        """,
        msgspec.json.encode(candidates).decode(),
    )
    return {Report(*row) for row in rows}


async def purge(db: Session, before: float, limit: int) -> bool:
    """Returns whether there may be more."""
    rows = await db.fetch(
        """
        DELETE FROM reports WHERE (recipient_id, notification_id, name, match_hash) IN (
            SELECT recipient_id, notification_id, name, match_hash FROM reports WHERE created_at < $1 LIMIT $2)
        RETURNING 1
        """,
        before,
        limit,
    )
    return len(rows) == limit


async def forget(db: Session, recipient_id: str) -> None:
    await db.execute("DELETE FROM reports WHERE recipient_id = $1", recipient_id)

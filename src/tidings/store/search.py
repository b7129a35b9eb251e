"""Finding notifications, and the dead letters among them."""

from collections.abc import Sequence

from tidings.model.filters import DeadFilter, Filter, SearchFilter
from tidings.model.ids import first_id_at
from tidings.model.state import Notification
from tidings.store.notifications import COLUMNS, from_row
from tidings.store.session import Reader, Row, Where


def _by_identity(criteria: Filter, *conditions: str) -> Where:
    where = Where(*conditions).add("notification_id = ANY($?)", criteria.ids)
    return where.add("recipient_id = $?", criteria.recipient_id).add("event_type = $?", criteria.event_type)


def _matching(criteria: Filter, *conditions: str) -> Where:
    where = _by_identity(criteria, *conditions)
    where.listed("channels", criteria.channel).listed("providers", criteria.provider)
    where.add("id >= $?", criteria.since and first_id_at(criteria.since.timestamp()))
    return where.add("id < $?", criteria.until and first_id_at(criteria.until.timestamp()))


def _dead(criteria: DeadFilter, *, unconfirmed: bool = False) -> Where:
    if unconfirmed:
        where = _by_identity(criteria, "(dead_at IS NOT NULL OR status = 'accepted' AND done_at IS NOT NULL)")
        ended, channels, providers = (
            "coalesce(dead_at, done_at)",
            "coalesce(dead_channels, channels)",
            "coalesce(dead_providers, providers)",
        )
    else:
        where = _by_identity(criteria, "dead_at IS NOT NULL")
        ended, channels, providers = "dead_at", "dead_channels", "dead_providers"
    where.listed(channels, criteria.channel).listed(providers, criteria.provider).add(
        "dead_reason = $?", criteria.reason
    )
    where.add(f"{ended} >= $?", criteria.since and criteria.since.timestamp())
    return where.add(f"{ended} < $?", criteria.until and criteria.until.timestamp())


async def _page(db: Reader, where: Where, order: str, limit: int) -> list[Notification]:
    rows = await db.fetch(
        f"SELECT {COLUMNS} FROM notifications WHERE {where} ORDER BY {order} LIMIT {limit:d}", *where.args
    )
    return [from_row(row) for row in rows]


async def _ids(db: Reader, where: Where, after: int, limit: int) -> list[int]:
    where.add("id > $?", after)
    rows = await db.fetch(f"SELECT id FROM notifications WHERE {where} ORDER BY id LIMIT {limit:d}", *where.args)
    return [row[0] for row in rows]


async def _count(db: Reader, where: Where) -> int:
    count: int = (await db.fetch(f"SELECT count(*) FROM notifications WHERE {where}", *where.args))[0][0]
    return count


async def newest(db: Reader, criteria: SearchFilter, below: int | None, limit: int) -> list[Notification]:
    return await _page(
        db, _matching(criteria).add("status = $?", criteria.status).add("id < $?", below), "id DESC", limit
    )


async def recipients_of(
    db: Reader, notification_id: str, only: str | None, after: str | None, limit: int
) -> list[Notification]:
    where = Where().add("notification_id = $?", notification_id).add("recipient_id = $?", only)
    return await _page(db, where.add("recipient_id > $?", after), "recipient_id", limit)


async def status_counts(db: Reader, notification_id: str) -> dict[str, int]:
    rows = await db.fetch(
        "SELECT status, count(*) FROM notifications WHERE notification_id = $1 GROUP BY status", notification_id
    )
    return {row[0]: row[1] for row in rows}


async def matching_ids(db: Reader, criteria: Filter, after: int, limit: int, *, sendable: bool) -> list[int]:
    """With `sendable`, only those that could yet be sent, by a retry or a replay."""
    conditions = ["(done_at IS NULL OR dead_at IS NOT NULL OR status = 'accepted')"] if sendable else []
    return await _ids(db, _matching(criteria, *conditions), after, limit)


async def dead_letters(db: Reader, criteria: DeadFilter, below: int | None, limit: int) -> list[Notification]:
    return await _page(db, _dead(criteria).add("id < $?", below), "id DESC", limit)


async def dead_ids(db: Reader, criteria: DeadFilter, after: int, limit: int, *, unconfirmed: bool = False) -> list[int]:
    return await _ids(db, _dead(criteria, unconfirmed=unconfirmed), after, limit)


async def dead_count(db: Reader, criteria: DeadFilter, *, unconfirmed: bool = False) -> int:
    return await _count(db, _dead(criteria, unconfirmed=unconfirmed))


async def dead_groups(db: Reader, criteria: DeadFilter, limit: int) -> Sequence[Row]:
    """Rows of reason, channels, providers, code, count, and the first and last time of death."""
    where = _dead(criteria)
    return await db.fetch(
        f"""
        SELECT dead_reason, dead_channels, dead_providers, dead_code, count(*), min(dead_at), max(dead_at)
        FROM notifications WHERE {where} GROUP BY 1, 2, 3, 4 ORDER BY 5 DESC, 1, 2, 3 LIMIT {limit:d}
        """,
        *where.args,
    )

"""The `notifications` table, and the large payloads that are kept apart from it."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

import msgspec

from tidings.model.state import STATE_VERSION, Notification, Plan, State
from tidings.policy.conclusion import dead_cause
from tidings.policy.decide import bury
from tidings.store.session import Reader, Row, Session

# Larger payloads are not rewritten with each change of state, and are shared by all their recipients.
INLINE_PAYLOAD_BYTES = 1500

COLUMNS = "id, notification_id, recipient_id, event_type, created_at, config_version, payload, payload_id, state"
ID_FROM_END = -len(COLUMNS.split(","))  # Where the id is, in a row that ends in `COLUMNS`.

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(State).decode
_fixed_columns = attrgetter("notification_id", "recipient_id", "event_type", "created_at", "payload", "payload_id")
_NOT_DEAD = (None, None, None, None)


def from_row(row: Row) -> Notification:
    """Reads a row that ends in `COLUMNS`."""
    id_, notification_id, recipient_id, event_type, created_at, version, payload, payload_id, stored = row[ID_FROM_END:]
    try:
        state = _decode(stored)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        state = State(STATE_VERSION, Plan((), created_at))
        bury(state, f"its stored state cannot be read: {error}", created_at)
    return Notification(id_, notification_id, recipient_id, event_type, created_at, version, payload, payload_id, state)


def _changing_columns(notification: Notification) -> tuple[object, ...]:
    state = notification.state
    channels = providers = ","
    for attempt in state.attempts:
        if f",{attempt.channel}," not in channels:
            channels += f"{attempt.channel},"
        for call in attempt.calls:
            if f",{call.provider}," not in providers:
                providers += f"{call.provider},"
    if state.done_at is None:  # So that a search or a cancel by channel finds what has yet to go by it.
        channels += "".join([f"{channel}," for channel in state.plan.channels[len(state.legs) :]])
    dead: tuple[str | None, ...] = _NOT_DEAD
    if state.dead_at is not None:
        cause = dead_cause(state)
        dead = (cause.reason, _listed(cause.channels), _listed(cause.providers), cause.code)
    version = notification.config_version
    return (
        notification.id,
        _encode(state),
        version,
        state.status,
        channels,
        providers,
        state.done_at,
        state.dead_at,
        *dead,
    )


def _listed(names: Sequence[str]) -> str:
    return ",".join(["", *names, ""])


async def insert(db: Session, fresh: Sequence[tuple[Notification, bytes]]) -> None:
    """Each comes with its request hash."""
    await db.many(
        """
        INSERT INTO notifications (
            id, state, config_version, status, channels, providers, done_at,
            dead_at, dead_reason, dead_channels, dead_providers, dead_code,
            notification_id, recipient_id, event_type, created_at, payload, payload_id, request_hash)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)
        """,
        [(*_changing_columns(each), *_fixed_columns(each), request_hash) for each, request_hash in fresh],
    )


async def update(db: Session, changed: Sequence[Notification]) -> None:
    await db.many(
        """
        UPDATE notifications
        SET state = $2, config_version = $3, status = $4, channels = $5, providers = $6, done_at = $7,
            dead_at = $8, dead_reason = $9, dead_channels = $10, dead_providers = $11, dead_code = $12
        WHERE id = $1
        """,
        [_changing_columns(notification) for notification in changed],
    )


async def lock(db: Session, ids: list[int]) -> list[Notification]:
    """In id order, so that two transactions cannot each wait for the other."""
    rows = await db.fetch(f"SELECT {COLUMNS} FROM notifications WHERE id = ANY($1) ORDER BY id FOR UPDATE", ids)
    return [from_row(row) for row in rows]


async def read(db: Reader, ids: list[int]) -> list[Notification]:
    rows = await db.fetch(f"SELECT {COLUMNS} FROM notifications WHERE id = ANY($1) ORDER BY id", ids)
    return [from_row(row) for row in rows]


async def known(db: Session, identities: list[tuple[str, str]]) -> dict[tuple[str, str], tuple[int, bytes]]:
    """The row id and request hash of each (notification id, recipient id) that is already stored."""
    rows = await db.fetch(
        """
        SELECT notification_id, recipient_id, id, request_hash FROM notifications
        WHERE (notification_id, recipient_id) IN (SELECT value->>0, value->>1 FROM json_array_elements($1))
        """,
        _encode(identities).decode(),
    )
    return {(row[0], row[1]): (row[2], row[3]) for row in rows}


async def still_sendable(db: Session, recipient_id: str, event_type: str) -> list[int]:
    """A recipient's notifications of one type that could yet be sent, by a retry or a replay.

    Of those that have ended it takes only the last, since that one superseded the rest.
    """
    rows = await db.fetch(
        """
        SELECT id FROM notifications
        WHERE recipient_id = $1 AND event_type = $2 AND done_at IS NULL
        UNION ALL
        SELECT max(id) FROM notifications WHERE recipient_id = $1 AND event_type = $2
        """,
        recipient_id,
        event_type,
    )
    return [row[0] for row in rows if row[0] is not None]


async def insert_payloads(db: Session, payloads: dict[int, bytes]) -> None:
    await db.many("INSERT INTO payloads (id, body) VALUES ($1, $2)", list(payloads.items()))


async def payloads_of(db: Reader, found: Sequence[Notification]) -> dict[int, bytes]:
    """Each one's payload, by its row id, wherever it is kept."""
    apart: dict[int | None, bytes] = {}
    if ids := {each.payload_id for each in found if each.payload_id}:
        rows = await db.fetch("SELECT id, body FROM payloads WHERE id = ANY($1)", list(ids))
        apart = {row[0]: row[1] for row in rows}
    return {each.id: each.payload or apart.get(each.payload_id, b"{}") for each in found}


async def purge(db: Session, after: int, below: int, done_before: float, dead_before: float, limit: int) -> int | None:
    """Delete what is past retention among the next rows. Returns where to go on from, if anywhere."""
    rows = await db.fetch(
        "SELECT id FROM notifications WHERE id > $1 AND id < $2 ORDER BY id LIMIT $3", after, below, limit
    )
    if not rows:
        return None
    deleted = await db.fetch(
        """
        DELETE FROM notifications WHERE id = ANY($1)
            AND (dead_at IS NULL AND done_at < $2 OR dead_at IS NOT NULL AND done_at < $3)
        RETURNING payload_id
        """,
        [row[0] for row in rows],
        done_before,
        dead_before,
    )
    await _drop_unused_payloads(db, (row[0] for row in deleted))
    last: int = rows[-1][0]
    return last


async def wipe(db: Session, ended: Sequence[Notification]) -> None:
    """Remove their envelopes, and keep their histories."""
    await db.many(
        "UPDATE notifications SET payload = NULL, payload_id = NULL WHERE id = $1", [(each.id,) for each in ended]
    )
    await _drop_unused_payloads(db, (each.payload_id for each in ended))


async def lock_of_recipient(db: Session, recipient_id: str, limit: int) -> list[Notification]:
    rows = await db.fetch(
        f"SELECT {COLUMNS} FROM notifications WHERE recipient_id = $1 ORDER BY id LIMIT $2 FOR UPDATE",
        recipient_id,
        limit,
    )
    return [from_row(row) for row in rows]


async def delete(db: Session, locked: Sequence[Notification]) -> None:
    """With their work, so whatever was pending is never sent."""
    ids = [each.id for each in locked]
    await db.execute("DELETE FROM work WHERE notification = ANY($1)", ids)
    await db.execute("DELETE FROM notifications WHERE id = ANY($1)", ids)
    await _drop_unused_payloads(db, (each.payload_id for each in locked))


async def _drop_unused_payloads(db: Session, payload_ids: Iterable[int | None]) -> None:
    if ids := sorted({each for each in payload_ids if each}):
        # Without the lock, two transactions could each see the other's notification as the last to need it.
        await db.fetch("SELECT id FROM payloads WHERE id = ANY($1) ORDER BY id FOR UPDATE", ids)
        await db.execute(
            """
            DELETE FROM payloads WHERE id = ANY($1)
                AND NOT EXISTS (SELECT 1 FROM notifications WHERE payload_id = payloads.id)
            """,
            ids,
        )

"""The `recipients` table, and `devices`, which says who registered each token last."""

from collections.abc import Iterable, Sequence

import msgspec

from tidings.model.choices import changed_choices
from tidings.model.recipient import Recipient
from tidings.store import choices
from tidings.store.session import Reader, Session

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Recipient).decode

Change = tuple[Recipient | None, Recipient]  # As it was stored, and as it is to be.


async def documents(db: Reader, ids: list[str]) -> dict[str, bytes]:
    """Undecoded, so that one that cannot be read fails alone."""
    return {row[0]: row[1] for row in await db.fetch("SELECT id, document FROM recipients WHERE id = ANY($1)", ids)}


def from_document(document: bytes) -> Recipient:
    return _decode(document)


async def read(db: Reader, recipient_id: str) -> Recipient | None:
    document = (await documents(db, [recipient_id])).get(recipient_id)
    return _decode(document) if document else None


async def lock(db: Session, ids: Iterable[str]) -> dict[str, Recipient]:
    rows = await db.fetch("SELECT document FROM recipients WHERE id = ANY($1) ORDER BY id FOR UPDATE", list(ids))
    return {recipient.id: recipient for recipient in (_decode(row[0]) for row in rows)}


async def save(db: Session, changes: Sequence[Change], source: str, now: float) -> None:
    """Write recipients that were read by `lock`. A token that is newly listed is taken from its last owner."""
    # A plain INSERT makes the loser of a race to create someone run again, and so merge rather than overwrite.
    await db.many(
        "INSERT INTO recipients (id, document) VALUES ($1, $2)",
        [(new.id, _encode(new)) for old, new in changes if old is None],
    )
    await _update(db, [new for old, new in changes if old is not None])
    await choices.add(db, [(new.id, entry) for old, new in changes for entry in changed_choices(old, new, source, now)])
    owners: dict[str, str] = {}
    dropped, losers = [], set()
    for old, new in changes:
        before = {device.token for device in old.devices} if old else set()
        after = {device.token for device in new.devices}
        dropped += [(token, new.id) for token in before - after]
        for token in after - before:
            if token in owners:
                losers.add(owners[token])
            owners[token] = new.id
    await db.many("DELETE FROM devices WHERE token = $1 AND recipient_id = $2", dropped)
    if owners:
        await _hand_over(db, owners, losers)


async def page(db: Reader, after: str, limit: int) -> list[Recipient]:
    rows = await db.fetch("SELECT document FROM recipients WHERE id > $1 ORDER BY id LIMIT $2", after, limit)
    return [_decode(row[0]) for row in rows]


async def delete(db: Session, recipient: Recipient) -> None:
    await db.many("DELETE FROM devices WHERE token = $1", [(device.token,) for device in recipient.devices])
    await db.execute("DELETE FROM recipients WHERE id = $1", recipient.id)


async def _hand_over(db: Session, owners: dict[str, str], losers: set[str]) -> None:
    taken = await db.fetch("DELETE FROM devices WHERE token = ANY($1) RETURNING recipient_id", list(owners))
    await db.many("INSERT INTO devices (token, recipient_id) VALUES ($1, $2)", list(owners.items()))
    if losers := losers | {row[0] for row in taken}:
        previous = list((await lock(db, losers)).values())
        for each in previous:
            each.devices = tuple(device for device in each.devices if owners.get(device.token, each.id) == each.id)
        await _update(db, previous)


async def _update(db: Session, recipients: Sequence[Recipient]) -> None:
    await db.many(
        "UPDATE recipients SET document = $2 WHERE id = $1", [(each.id, _encode(each)) for each in recipients]
    )

"""The `choices` table: every change to a recipient's preferences and consents."""

from collections.abc import Sequence

import msgspec

from tidings.model.choices import ChoiceChange
from tidings.store.session import Reader, Session, Where


async def add(db: Session, entries: Sequence[tuple[str, ChoiceChange]]) -> None:
    rows = [(recipient_id, msgspec.json.encode(entry)) for recipient_id, entry in entries]
    await db.many("INSERT INTO choices (recipient_id, document) VALUES ($1, $2)", rows)


async def newest(db: Reader, recipient_id: str, below: int | None, limit: int) -> list[tuple[int, ChoiceChange]]:
    where = Where().add("recipient_id = $?", recipient_id).add("id < $?", below)
    rows = await db.fetch(
        f"SELECT id, document FROM choices WHERE {where} ORDER BY id DESC LIMIT {limit:d}", *where.args
    )
    return [(row[0], msgspec.json.decode(row[1], type=ChoiceChange)) for row in rows]


async def forget(db: Session, recipient_id: str) -> None:
    await db.execute("DELETE FROM choices WHERE recipient_id = $1", recipient_id)

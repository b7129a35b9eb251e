"""The `api_keys` table. It holds only hashes."""

from typing import NamedTuple

from tidings.store.session import Reader, Session


class StoredKey(NamedTuple):
    id: str
    hash: bytes
    name: str
    scopes: str  # Separated by commas.
    created_at: float


async def add(db: Session, key: StoredKey) -> None:
    await db.execute("INSERT INTO api_keys (id, hash, name, scopes, created_at) VALUES ($1, $2, $3, $4, $5)", *key)


async def everything(db: Reader) -> list[StoredKey]:
    return [
        StoredKey(*row) for row in await db.fetch("SELECT id, hash, name, scopes, created_at FROM api_keys ORDER BY id")
    ]


async def remove(db: Session, key_id: str) -> bool:
    return bool(await db.fetch("DELETE FROM api_keys WHERE id = $1 RETURNING 1", key_id))

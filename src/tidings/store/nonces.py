"""The `nonces` table: what callbacks have carried before, where taking it twice would do harm."""

from tidings.store.session import Session


async def first_body(db: Session, nonce: str, body_hash: bytes, now: float) -> bytes:
    """Ties a signature that does not cover its body to the first body that it came with."""
    rows = await db.fetch(
        """
        INSERT INTO nonces (id, body_hash, created_at) VALUES ($1, $2, $3)
        ON CONFLICT (id) DO UPDATE SET created_at = $3 RETURNING body_hash
        """,
        *(nonce, body_hash, now),
    )
    first: bytes = rows[0][0]
    return first


async def is_new(db: Session, nonce: str, now: float) -> bool:
    rows = await db.fetch(
        "INSERT INTO nonces (id, body_hash, created_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING 1",
        *(nonce, b"", now),
    )
    return bool(rows)


async def purge(db: Session, before: float, limit: int) -> bool:
    """Returns whether there may be more."""
    rows = await db.fetch(
        "DELETE FROM nonces WHERE id IN (SELECT id FROM nonces WHERE created_at < $1 LIMIT $2) RETURNING 1",
        before,
        limit,
    )
    return len(rows) == limit

"""The `jobs` table: long work, with its cursor, so that it survives a restart."""

from tidings.store.session import Reader, Session


async def save(db: Session, job_id: str, kind: str, document: bytes, due_at: float | None) -> None:
    """A job with no due time has ended."""
    await db.execute(
        """
        INSERT INTO jobs (id, kind, document, due_at) VALUES ($1, $2, $3, $4)
        ON CONFLICT (id) DO UPDATE SET document = $3, due_at = $4
        """,
        job_id,
        kind,
        document,
        due_at,
    )


async def read(db: Reader, kind: str, job_id: str) -> bytes | None:
    rows = await db.fetch("SELECT document FROM jobs WHERE id = $1 AND kind = $2", job_id, kind)
    return rows[0][0] if rows else None


async def lock(db: Session, kind: str, job_id: str) -> bytes | None:
    rows = await db.fetch("SELECT document FROM jobs WHERE id = $1 AND kind = $2 FOR UPDATE", job_id, kind)
    return rows[0][0] if rows else None


async def newest(db: Reader, kind: str, limit: int) -> list[bytes]:
    return [
        row[0]
        for row in await db.fetch("SELECT document FROM jobs WHERE kind = $1 ORDER BY id DESC LIMIT $2", kind, limit)
    ]


async def next_due(db: Reader, kind: str) -> tuple[float, bytes] | None:
    rows = await db.fetch(
        "SELECT due_at, document FROM jobs WHERE kind = $1 AND due_at IS NOT NULL ORDER BY due_at LIMIT 1", kind
    )
    return (rows[0][0], rows[0][1]) if rows else None


async def lock_all(db: Session, kind: str) -> list[bytes]:
    return [row[0] for row in await db.fetch("SELECT document FROM jobs WHERE kind = $1 ORDER BY id FOR UPDATE", kind)]


async def delete(db: Session, job_id: str) -> None:
    await db.execute("DELETE FROM jobs WHERE id = $1", job_id)

"""The `configs` table: numbered versions, so that a notification keeps the template it was accepted under."""

from tidings.store.session import Reader, Session


async def record(db: Session, digest: bytes, templates: bytes, sealed: bytes, now: float) -> int:
    """The version with this digest: the newest if it is the same, and otherwise a new one."""
    rows = await db.fetch("SELECT version, digest FROM configs ORDER BY version DESC LIMIT 1")
    version: int = rows[0][0] if rows else 0
    if not rows or rows[0][1] != digest:
        version += 1
        await db.execute(
            "INSERT INTO configs (version, digest, templates, sealed, created_at) VALUES ($1, $2, $3, $4, $5)",
            *(version, digest, templates, sealed, now),
        )
    return version


async def templates(db: Reader, versions: list[int]) -> dict[int, bytes]:
    return {
        row[0]: row[1]
        for row in await db.fetch("SELECT version, templates FROM configs WHERE version = ANY($1)", versions)
    }


async def recent_documents(db: Reader, limit: int) -> list[bytes]:
    """Sealed, and newest first."""
    return [row[0] for row in await db.fetch("SELECT sealed FROM configs ORDER BY version DESC LIMIT $1", limit)]

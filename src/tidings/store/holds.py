"""The `holds` table: categories whose email is held for too many complaints, and when each was last resumed."""

from tidings.store.session import Reader, Session


async def in_force(db: Reader) -> dict[str, str]:
    return {row[0]: row[1] for row in await db.fetch("SELECT category, why FROM holds WHERE why IS NOT NULL")}


async def resumed_at(db: Reader) -> dict[str, float]:
    return {row[0]: row[1] for row in await db.fetch("SELECT category, changed_at FROM holds WHERE why IS NULL")}


async def save(db: Session, category: str, why: str | None, now: float) -> None:
    """With no reason, it is resumed."""
    await db.execute(
        """
        INSERT INTO holds (category, why, changed_at) VALUES ($1, $2, $3)
        ON CONFLICT (category) DO UPDATE SET why = $2, changed_at = $3
        """,
        *(category, why, now),
    )

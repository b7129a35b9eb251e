"""The `gates` table: what all nodes must know of a provider."""

from tidings.store.session import Reader, Session


async def paused(db: Reader) -> set[str]:
    return {row[0] for row in await db.fetch("SELECT provider FROM gates WHERE paused_at IS NOT NULL")}


async def set_paused(db: Session, provider: str, since: float | None) -> None:
    await db.execute(
        "INSERT INTO gates (provider, paused_at) VALUES ($1, $2) ON CONFLICT (provider) DO UPDATE SET paused_at = $2",
        provider,
        since,
    )

"""The `nodes` table: a heartbeat for each process, which is the lease on all the work that it owns."""

from tidings.store.session import Session


async def register(db: Session, now: float) -> int:
    node: int = (await db.fetch("INSERT INTO nodes (seen_at) VALUES ($1) RETURNING id", now))[0][0]
    return node


async def beat(db: Session, node: int, now: float) -> bool:
    """Returns false when the others have already taken this node for dead."""
    return bool(await db.fetch("UPDATE nodes SET seen_at = $2 WHERE id = $1 RETURNING 1", node, now))


async def remove(db: Session, node: int) -> None:
    await db.execute("DELETE FROM nodes WHERE id = $1", node)


async def remove_silent(db: Session, since: float) -> None:
    await db.execute(
        "DELETE FROM nodes WHERE id IN (SELECT id FROM nodes WHERE seen_at < $1 FOR UPDATE SKIP LOCKED)", since
    )

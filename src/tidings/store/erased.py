"""The `erased` table: for each erased recipient, a keyed hash of their id and their opt-outs, and nothing else."""

from collections.abc import Collection

import msgspec

from tidings.model.recipient import Recipient
from tidings.store.session import Reader, Session
from tidings.store.vault import Vault


async def save(db: Session, vault: Vault, recipient_id: str, opt_outs: Recipient, now: float) -> None:
    await db.execute(
        """
        INSERT INTO erased (id_hash, choices, erased_at) VALUES ($1, $2, $3)
        ON CONFLICT (id_hash) DO UPDATE SET choices = $2
        """,
        vault.fingerprint(recipient_id),
        msgspec.json.encode(opt_outs),
        now,
    )


async def among(db: Reader, vault: Vault, recipient_ids: Collection[str]) -> set[str]:
    if not recipient_ids:
        return set()
    hashes = {vault.fingerprint(each): each for each in recipient_ids}
    return {
        hashes[row[0]] for row in await db.fetch("SELECT id_hash FROM erased WHERE id_hash = ANY($1)", list(hashes))
    }


async def lock(db: Session, vault: Vault, recipient_id: str) -> Recipient | None:
    """A recipient with only the opt-outs that were kept, if they were erased."""
    rows = await db.fetch("SELECT choices FROM erased WHERE id_hash = $1 FOR UPDATE", vault.fingerprint(recipient_id))
    return msgspec.structs.replace(msgspec.json.decode(rows[0][0], type=Recipient), id=recipient_id) if rows else None


async def take(db: Session, vault: Vault, recipient_id: str) -> Recipient | None:
    """The same, and removes the mark."""
    if found := await lock(db, vault, recipient_id):
        await db.execute("DELETE FROM erased WHERE id_hash = $1", vault.fingerprint(recipient_id))
    return found

"""The `suppressions` table. It is keyed by a hash of the address, so that an opt-out outlives an erasure."""

from collections.abc import Collection, Iterable

from msgspec.structs import astuple

from tidings.model.recipient import Suppression
from tidings.store.session import Reader, Session, Where
from tidings.store.vault import Vault

_COLUMNS = "channel, address, reason, source, created_at, category"
_INSERT = f"INSERT INTO suppressions (address_hash, kind, {_COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)"


async def add(db: Session, vault: Vault, suppressions: Iterable[Suppression]) -> None:
    """The first word of each kind is the one that is kept."""
    await db.many(
        f"{_INSERT} ON CONFLICT DO NOTHING",
        [(*_key(vault, each), *astuple(each)) for each in suppressions],
    )


async def renew(db: Session, vault: Vault, suppression: Suppression) -> None:
    """Adds it, or moves the time of the one that is there forward to its own."""
    await db.execute(
        f"{_INSERT} ON CONFLICT (address_hash, kind) DO UPDATE SET created_at = $7 WHERE suppressions.created_at < $7",
        *_key(vault, suppression),
        *astuple(suppression),
    )


async def on_addresses(db: Reader, vault: Vault, addresses: Iterable[str]) -> dict[tuple[str, str], list[Suppression]]:
    """By channel and address."""
    hashes = {vault.fingerprint(address): address for address in addresses}
    found: dict[tuple[str, str], list[Suppression]] = {}
    for row in await db.fetch(
        f"SELECT address_hash, {_COLUMNS} FROM suppressions WHERE address_hash = ANY($1)", list(hashes)
    ):
        found.setdefault((row[1], hashes[row[0]]), []).append(Suppression(*row[1:]))
    return found


async def page(db: Reader, where: Where, after: str | None, limit: int) -> list[tuple[str, Suppression]]:
    """Each with its position, to go on after."""
    if after:
        address_hash, _, kind = after.partition(":")
        where.add("address_hash >= $?", address_hash).add(f"(address_hash > ${len(where.args)} OR kind > $?)", kind)
    rows = await db.fetch(
        f"SELECT address_hash, kind, {_COLUMNS} FROM suppressions WHERE {where} ORDER BY 1, 2 LIMIT {limit:d}",
        *where.args,
    )
    return [(f"{row[0]}:{row[1]}", Suppression(*row[2:])) for row in rows]


def matching(vault: Vault, channel: str | None, address: str | None, reason: str | None = None) -> Where:
    where = Where().add("address_hash = $?", address and vault.fingerprint(address))
    return where.add("channel = $?", channel).add("reason = $?", reason)


def exactly(vault: Vault, suppression: Suppression) -> Where:
    """Its address, channel, reason and category."""
    address_hash, kind = _key(vault, suppression)
    return Where().add("address_hash = $?", address_hash).add("kind = $?", kind)


async def lift(db: Session, where: Where) -> bool:
    return bool(await db.fetch(f"DELETE FROM suppressions WHERE {where} RETURNING 1", *where.args))


async def anonymise(db: Session, vault: Vault, addresses: Collection[str]) -> None:
    hashes = [vault.fingerprint(address) for address in addresses]
    await db.execute("UPDATE suppressions SET address = NULL WHERE address_hash = ANY($1)", hashes)


def _key(vault: Vault, each: Suppression) -> tuple[str, str]:
    return vault.fingerprint(each.address or ""), f"{each.channel}:{each.reason}:{each.category or ''}"

"""Merges many profiles into the stored recipients, as an inline recipient is merged."""

import asyncio
from collections.abc import Container, Mapping, Sequence
from functools import partial
from typing import Literal

from msgspec import UNSET, Raw, Struct

from tidings.engine.parts import Parts
from tidings.engine.profiles import merged
from tidings.model.addresses import normal_phone
from tidings.model.decoding import from_json
from tidings.model.errors import Gone, Refusal, TooLarge
from tidings.model.profile import Profile
from tidings.model.recipient import Recipient
from tidings.services.recipients import normalise
from tidings.store import erased, recipients
from tidings.store.session import Session

SOURCE = "import"
PROFILE_BYTES = 2**20
# Live sends wait behind one transaction, or one stretch of checking.
ITEMS_A_TRANSACTION = 250
BYTES_A_BREATH = 8 * 2**10

Verdict = Literal["created", "updated", "unchanged"]
Item = tuple[int, str, Profile]  # Its index, and its recipient's id.
Outcomes = list[tuple[int, Verdict | Refusal]]


class Rejection(Struct):
    index: int
    field: str | None
    reason: str


class ImportResult(Struct):
    """Each item is counted once, or else rejected."""

    dry_run: bool
    created: int
    updated: int
    unchanged: int
    rejected: list[Rejection]


async def import_profiles(parts: Parts, unread: Sequence[Raw], region: str | None, *, dry_run: bool) -> ImportResult:
    items, outcomes = await _checked(parts, unread, region)
    imagined: dict[str, Recipient] = {}
    for start in range(0, len(items), ITEMS_A_TRANSACTION):
        some = items[start : start + ITEMS_A_TRANSACTION]
        outcomes += await (
            _rehearse(parts, some, imagined) if dry_run else parts.store.write(partial(_write, parts, some))
        )
    verdicts = [outcome for _, outcome in outcomes]
    rejected = [Rejection(index, each.field, each.detail) for index, each in outcomes if isinstance(each, Refusal)]
    rejected.sort(key=lambda each: each.index)
    return ImportResult(
        dry_run, verdicts.count("created"), verdicts.count("updated"), verdicts.count("unchanged"), rejected
    )


async def _checked(parts: Parts, unread: Sequence[Raw], region: str | None) -> tuple[list[Item], Outcomes]:
    items: list[Item] = []
    refused: Outcomes = []
    since_breath = 0
    for index, raw in enumerate(unread):
        try:
            items.append((index, *_read(parts, raw, region)))
        except Refusal as refusal:
            refused.append((index, refusal))
        since_breath += len(raw)
        if since_breath >= BYTES_A_BREATH:
            since_breath = 0
            await asyncio.sleep(0)
    return items, refused


def _read(parts: Parts, raw: Raw, region: str | None) -> tuple[str, Profile]:
    if len(raw) > PROFILE_BYTES:
        raise TooLarge(None, f"is over the limit of {PROFILE_BYTES // 2**20} MiB for a profile")
    profile = from_json(raw, Profile)
    if profile.id is UNSET:
        raise Refusal("id", "is required")
    if profile.phone and not profile.phone.startswith("+") and (region := profile.country or region):
        profile.phone = normal_phone(profile.phone, region)
    normalise(profile, parts.config)
    return profile.id, profile


async def _write(parts: Parts, items: list[Item], db: Session) -> Outcomes:
    ids = {recipient_id for _, recipient_id, _ in items}
    stored = await recipients.lock(db, ids)
    outcomes, changed = _merge(parts, items, stored, await erased.among(db, parts.vault, ids - stored.keys()))
    await recipients.save(db, [(stored.get(new.id), new) for new in changed.values()], SOURCE, parts.clock.now())
    return outcomes


async def _rehearse(parts: Parts, items: list[Item], imagined: dict[str, Recipient]) -> Outcomes:
    """`imagined` stands for what the earlier transactions would have written."""
    ids = {recipient_id for _, recipient_id, _ in items}
    documents = await recipients.documents(parts.store, list(ids))
    stored = {key: recipients.from_document(document) for key, document in documents.items()} | imagined
    gone = await erased.among(parts.store, parts.vault, {each for each in ids if each not in stored})
    outcomes, changed = _merge(parts, items, stored, gone)
    imagined |= changed
    return outcomes


def _merge(
    parts: Parts, items: list[Item], stored: Mapping[str, Recipient], gone: Container[str]
) -> tuple[Outcomes, dict[str, Recipient]]:
    outcomes: Outcomes = []
    changed: dict[str, Recipient] = {}
    now = parts.clock.now()
    for index, recipient_id, profile in items:
        old = changed.get(recipient_id) or stored.get(recipient_id)
        try:
            if recipient_id in gone:
                raise Gone("id", "this person was erased; only a PUT of the recipient brings them back")
            new = merged(old or Recipient(recipient_id), profile, "inline", parts.vault, now)
        except Refusal as refusal:
            outcomes.append((index, refusal))
            continue
        if new == old:
            outcomes.append((index, "unchanged"))
        else:
            changed[recipient_id] = new
            outcomes.append((index, "updated" if old else "created"))
    return outcomes, changed

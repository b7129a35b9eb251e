"""Stores accepted envelopes. Each is stored whole, with its inline recipients, or not at all."""

from collections.abc import Sequence

from msgspec import Struct

from tidings.engine.ledger import Ledger
from tidings.engine.profiles import merged
from tidings.model.errors import Conflict, Gone, Refusal
from tidings.model.events import Cancel, Wake
from tidings.model.profile import Profile
from tidings.model.recipient import Recipient
from tidings.model.state import STATE_VERSION, Notification, Plan, State
from tidings.store import erased, notifications, recipients
from tidings.store.vault import Vault

_WAKE = Wake()


class Addressee(Struct, gc=False):
    recipient_id: str
    field: str  # Where the envelope names them, for errors.
    profile: Profile | None
    request_hash: bytes


class Admission(Struct, gc=False):
    """An envelope that has passed every check that needs no database."""

    notification_id: str
    event_type: str
    plan: Plan
    payload: bytes
    addressees: list[Addressee]
    supersede: bool


class Admitted(Struct, gc=False):
    notification_id: str
    duplicate: bool
    row_ids: list[int]


async def admit(ledger: Ledger, admissions: Sequence[Admission]) -> list[Admitted | Refusal]:
    batch = _Batch(ledger)
    await batch.read(admissions)
    results: list[Admitted | Refusal] = []
    for admission in admissions:
        try:
            results.append(batch.take(admission))
        except Refusal as refusal:
            results.append(refusal)
    await batch.write()
    return results


def recipient_for(
    addressee: Addressee, known: Recipient | None, plan: Plan, vault: Vault, now: float, *, erased: bool
) -> Recipient:
    """Who the envelope is for, with what it says of them inline."""
    recipient_id = addressee.recipient_id
    if erased:
        raise Gone(addressee.field, f"`{recipient_id}` was erased; only a PUT of the recipient brings them back")
    if addressee.profile:
        try:
            return merged(known or Recipient(recipient_id), addressee.profile, "inline", vault, now)
        except Refusal as refusal:
            raise refusal.under(addressee.field) from refusal
    if known is None and plan.to is None:
        raise Refusal(
            addressee.field, f"no recipient has the id `{recipient_id}`; PUT one first, or send `recipient` inline"
        )
    return known or Recipient(recipient_id)


class _Batch:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._known: dict[tuple[str, str], tuple[int, bytes]] = {}
        self._stored: dict[str, Recipient] = {}
        self._erased: set[str] = set()
        self._merged: dict[str, Recipient] = {}
        self._fresh: list[tuple[Notification, bytes]] = []
        self._payloads: dict[int, bytes] = {}
        self._superseding: list[Notification] = []

    async def read(self, admissions: Sequence[Admission]) -> None:
        db = self._ledger.db
        identities = [(each.notification_id, one.recipient_id) for each in admissions for one in each.addressees]
        self._known = await notifications.known(db, identities)
        # Two nodes that supersede for one person take turns too, so that the second sees the first's.
        if own := {one.recipient_id for each in admissions for one in each.addressees if one.profile or each.supersede}:
            self._stored = await recipients.lock(db, own)
        await self._ledger.people.load_recipients(recipient_id for _, recipient_id in identities)
        strangers = {recipient_id for _, recipient_id in identities if self._ledger.people.find(recipient_id) is None}
        self._erased = await erased.among(db, self._ledger.parts.vault, strangers)

    def take(self, admission: Admission) -> Admitted:
        row_ids, new = [], []
        profiles: dict[str, Recipient] = {}
        for addressee in admission.addressees:
            earlier = self._known.get((admission.notification_id, addressee.recipient_id))
            if earlier is None:
                self._check(addressee, admission, profiles)
                new.append(addressee)
            elif earlier[1] == addressee.request_hash:
                row_ids.append(earlier[0])
            else:
                raise Conflict(
                    "notification_id",
                    f"`{admission.notification_id}` was already sent to `{addressee.recipient_id}` with other content",
                )
        self._merged.update(profiles)
        if new:
            row_ids += self._create(admission, new)
        return Admitted(admission.notification_id, not new, row_ids)

    async def write(self) -> None:
        ledger = self._ledger
        changes = [(self._stored.get(key), new) for key, new in self._merged.items() if self._stored.get(key) != new]
        if changes:
            await recipients.save(ledger.db, changes, "inline", ledger.now)
            await ledger.reload_people()
        await notifications.insert_payloads(ledger.db, self._payloads)
        await ledger.add(self._fresh)
        for notification, _ in self._fresh:
            ledger.apply(notification, _WAKE)
        for newer in self._superseding:
            await self._supersede(newer)

    def _check(self, addressee: Addressee, admission: Admission, profiles: dict[str, Recipient]) -> None:
        ledger, key = self._ledger, addressee.recipient_id
        known = self._merged.get(key) or (self._stored.get(key) if addressee.profile else ledger.people.find(key))
        recipient = recipient_for(
            addressee, known, admission.plan, ledger.parts.vault, ledger.now, erased=key in self._erased
        )
        if addressee.profile:
            profiles[key] = recipient

    def _create(self, admission: Admission, addressees: list[Addressee]) -> list[int]:
        ledger = self._ledger
        row_ids = [ledger.parts.ids.row_id(ledger.node, ledger.now) for _ in addressees]
        payload, payload_id = admission.payload, None
        if len(admission.payload) > notifications.INLINE_PAYLOAD_BYTES:
            payload_id = row_ids[0]
            self._payloads[payload_id] = admission.payload
        for row_id, addressee in zip(row_ids, addressees, strict=True):
            notification = Notification(
                row_id,
                admission.notification_id,
                addressee.recipient_id,
                admission.event_type,
                ledger.now,
                ledger.parts.config_version,
                None if payload_id else payload,
                payload_id,
                State(STATE_VERSION, admission.plan),
            )
            self._known[admission.notification_id, addressee.recipient_id] = (row_id, addressee.request_hash)
            self._fresh.append((notification, addressee.request_hash))
            if admission.supersede:
                self._superseding.append(notification)
        return row_ids

    async def _supersede(self, newer: Notification) -> None:
        ledger = self._ledger
        key = (newer.recipient_id, newer.event_type)
        stored = await ledger.lock(await notifications.still_sendable(ledger.db, *key))
        beside = [
            each for each in self._superseding if each.id < newer.id and (each.recipient_id, each.event_type) == key
        ]
        for older in stored + beside:
            ledger.apply(older, Cancel("superseded", f"superseded by {newer.notification_id}"))

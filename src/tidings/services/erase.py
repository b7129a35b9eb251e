"""Removes a person from every table. What stays is keyed hashes, which keep their opt-outs in force."""

from collections.abc import Iterable

from msgspec.structs import replace

from tidings.engine.parts import Parts
from tidings.model.errors import NotFound
from tidings.model.recipient import Preferences, Recipient, address_key
from tidings.model.state import Notification
from tidings.model.words import PHONE_CHANNELS, Channel
from tidings.services import replay
from tidings.services.batches import BATCH
from tidings.store import choices, erased, notifications, recipients, reports, suppressions
from tidings.store.session import Session


async def erase(parts: Parts, recipient_id: str) -> None:
    """Safe to repeat, so one that was cut short is finished by asking again."""
    await parts.store.write(lambda db: _erase_profile(db, parts, recipient_id))
    await parts.store.outlast_writers()  # One of them may have seen the person, and be storing an envelope for them.
    while await parts.store.write(lambda db: _erase_notifications(db, parts, recipient_id)):
        pass


def opt_outs_of(recipient: Recipient) -> Recipient:
    """All that may be kept of them: what they said no to."""
    stored = recipient.preferences or Preferences()
    categories = {name: _switched_off(switches) for name, switches in stored.categories.items()}
    withdrawn = tuple(replace(each, source="before erasure") for each in recipient.consents if not each.granted)
    return Recipient("", preferences=Preferences(_switched_off(stored.channels), categories), consents=withdrawn)


def addresses_of(recipient: Recipient | None, history: Iterable[Notification]) -> set[str]:
    """Those that they have now, and those that were used for them before."""
    found = {recipient.email, recipient.phone} if recipient else set()
    for notification in history:
        state = notification.state
        found.update(each.address for each in state.attempts if each.channel in ("email", *PHONE_CHANNELS))
        found.update((state.plan.to.email, state.plan.to.phone) if state.plan.to else ())
    return {address_key(address) for address in found if address}


def _switched_off(switches: dict[Channel, bool]) -> dict[Channel, bool]:
    return {channel: False for channel, on in switches.items() if not on}


async def _erase_profile(db: Session, parts: Parts, recipient_id: str) -> None:
    recipient = (await recipients.lock(db, [recipient_id])).get(recipient_id)
    had_history = await _erase_notifications(db, parts, recipient_id)
    if recipient is None and await erased.among(db, parts.vault, [recipient_id]):
        return
    if recipient is None and not had_history:
        raise NotFound("recipient_id", f"no recipient has the id `{recipient_id}`")
    recipient = recipient or Recipient(recipient_id)
    await erased.save(db, parts.vault, recipient_id, opt_outs_of(recipient), parts.clock.now())
    await suppressions.anonymise(db, parts.vault, addresses_of(recipient, ()))
    await recipients.delete(db, recipient)
    await choices.forget(db, recipient_id)
    await reports.forget(db, recipient_id)
    await replay.forget(db, recipient_id)


async def _erase_notifications(db: Session, parts: Parts, recipient_id: str) -> bool:
    found = await notifications.lock_of_recipient(db, recipient_id, BATCH)
    await suppressions.anonymise(db, parts.vault, addresses_of(None, found))
    await notifications.delete(db, found)
    return bool(found)

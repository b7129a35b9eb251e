"""Carries out what policy asks for beyond the notification itself."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

import msgspec

from tidings.model.events import Effect, Retire, Usage
from tidings.model.recipient import Recipient, Suppression
from tidings.store import recipients, suppressions
from tidings.store.session import Session
from tidings.store.vault import Vault


async def carry_out(db: Session, effects: Sequence[Effect], vault: Vault, now: float) -> bool:
    """Suppress addresses and retire destinations. Returns whether there were any."""
    blocked = [effect for effect in effects if isinstance(effect, Suppression)]
    retired = [effect for effect in effects if isinstance(effect, Retire)]
    await suppressions.add(db, vault, blocked)
    if retired:
        stored = await recipients.lock(db, {effect.recipient_id for effect in retired})
        changed = dict(stored)
        for effect in retired:
            if effect.recipient_id in changed:
                changed[effect.recipient_id] = _without(changed[effect.recipient_id], effect)
        await recipients.save(db, [(stored[key], changed[key]) for key in stored], "vendor", now)
    return bool(blocked or retired)


def _without(recipient: Recipient, dead: Retire) -> Recipient:
    replace, address = msgspec.structs.replace, dead.attempt.address
    if dead.attempt.channel == "webhook":
        why = "the endpoint asked for no more deliveries"
        endpoints = (replace(each, disabled=why) if each.url == address else each for each in recipient.webhooks)
        return replace(recipient, webhooks=tuple(endpoints))
    devices = []
    for device in recipient.devices:
        if device.token != address or device.registered_at > dead.dead_since or dead.realm in device.refused_in:
            devices.append(device)
        elif dead.realm is not None:
            devices.append(replace(device, refused_in=(*device.refused_in, dead.realm)))
    return replace(recipient, devices=tuple(devices))


def sum_usage(effects: Iterable[Effect]) -> list[Usage]:
    totals: dict[object, Usage] = {}
    for effect in effects:
        if isinstance(effect, Usage) and (total := totals.setdefault(_usage_key(effect), effect)) is not effect:
            total.calls += effect.calls
            total.accepted += effect.accepted
            total.awaited += effect.awaited
            total.confirmed += effect.confirmed
            total.complaints += effect.complaints
            total.cost += effect.cost
    return list(totals.values())


_usage_key = attrgetter("provider", "event_type", "channel", "category", "minute")

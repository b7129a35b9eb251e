"""What a person changes through a signed link: in one click, or on their own page."""

from collections.abc import Awaitable, Callable
from functools import partial

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from tidings.config.settings import Config
from tidings.engine.links import Link
from tidings.engine.parts import Parts
from tidings.model.profile import NewConsent
from tidings.model.recipient import Preferences, QuietHours, Recipient, Suppression, address_key
from tidings.policy.choosing import consent_for, with_consent, with_preferences
from tidings.policy.consent import choice_refusal
from tidings.services.erase import opt_outs_of
from tidings.services.preference_page import (
    PERSONAL_CHANNELS,
    Switch,
    category_names,
    covers,
    is_switched_off,
    is_theirs_to_lift,
)
from tidings.store import erased, recipients, suppressions
from tidings.store.session import Session

PAGE, ONE_CLICK = "preference page", "unsubscribe link"


class Changes(Struct, kw_only=True):
    """Only what differs from the page as it was shown, so that an old tab undoes nothing."""

    on: list[Switch] = []
    off: list[Switch] = []
    shown_off: list[Switch] = []
    quiet_hours: QuietHours | UnsetType | None = UNSET
    timezone: str | UnsetType = UNSET


async def unsubscribe(parts: Parts, link: Link) -> None:
    async def edit(db: Session, recipient: Recipient) -> Recipient:
        return _set(recipient, Switch(link.channel, link.category), on=False)

    async def suppress(address: str, db: Session) -> None:
        suppression = Suppression(link.channel, address, "unsubscribed", ONE_CLICK, parts.clock.now(), link.category)
        await suppressions.add(db, parts.vault, [suppression])
        if await erased.among(db, parts.vault, [link.recipient_id]):
            await suppressions.anonymise(db, parts.vault, [address])

    # A one-off address may come again under another id, and its id may stand for many people.
    await (
        parts.store.write(partial(suppress, link.one_off)) if link.one_off else _change(parts, link, edit, ONE_CLICK)
    )


async def unsubscribe_from_all(parts: Parts, link: Link) -> None:
    """By channel, so that it also holds for categories and addresses that are added later."""

    async def edit(db: Session, recipient: Recipient) -> Recipient:
        for channel in PERSONAL_CHANNELS:
            recipient = _set(recipient, Switch(channel), on=False)
        for category in dict.fromkeys(each.category for each in recipient.consents if each.granted):
            withdrawal = NewConsent(category, PAGE, granted=False)
            recipient = with_consent(recipient, withdrawal, parts.clock.now(), may_lift=True)
        return recipient

    await _change(parts, link, edit, PAGE)


async def save(parts: Parts, link: Link, changes: Changes) -> None:
    config = parts.config
    offered = {Switch(channel, name) for channel in PERSONAL_CHANNELS for name in (None, *_optional(config))}
    off = [each for each in changes.off if each in offered]

    async def edit(db: Session, recipient: Recipient) -> Recipient:
        on = [each for each in changes.on if each in offered] if recipient.id else []
        now = parts.clock.now()
        # A channel that the page showed as on has been closed since, and stays so.
        opening = [each for each in on if Switch(each.channel) in changes.shown_off]
        for suppression in await _lift(db, parts, recipient, on, opening):
            recipient = _as_preferences(recipient, suppression, config)
        for switch in sorted(on, key=lambda each: each.category is not None):
            if switch.category and switch in opening and is_switched_off(switch.channel, recipient):
                recipient = _reopen_with_nothing_on(recipient, switch, config)
            recipient = _switch_on(recipient, switch, config, now)
        for switch in off:
            recipient = _switch_off(recipient, switch, config, now)
        times = {"quiet_hours": changes.quiet_hours, "timezone": changes.timezone}
        return replace(recipient, **{name: value for name, value in times.items() if value is not UNSET})

    await _change(parts, link, edit, PAGE)


async def _change(
    parts: Parts, link: Link, edit: Callable[[Session, Recipient], Awaitable[Recipient]], source: str
) -> None:
    """Someone with no profile gets one. Someone erased is edited with no id, and only their opt-outs are kept."""
    recipient_id, vault = link.recipient_id, parts.vault

    async def run(db: Session) -> None:
        found = (await recipients.lock(db, [recipient_id])).get(recipient_id)
        if found is None and (kept := await erased.lock(db, vault, recipient_id)):
            opt_outs = opt_outs_of(await edit(db, opt_outs_of(kept)))
            await erased.save(db, vault, recipient_id, opt_outs, parts.clock.now())
            return
        old = found or Recipient(recipient_id)
        if (new := await edit(db, old)) != old:
            await recipients.save(db, [(found, new)], source, parts.clock.now())

    await parts.store.write(run)


async def _lift(
    db: Session, parts: Parts, recipient: Recipient, on: list[Switch], opening: list[Switch]
) -> list[Suppression]:
    """Remove and return what stands in the way of these switches on their own email address."""
    if recipient.email is None:
        return []
    address = address_key(recipient.email)
    held = (await suppressions.on_addresses(db, parts.vault, [address])).get(("email", address), [])
    lifted = [
        each
        for each in held
        if is_theirs_to_lift(each, recipient)
        and any(covers(each, switch, parts.config) for switch in (on if each.category else opening))
    ]
    for each in lifted:
        await suppressions.lift(db, suppressions.exactly(parts.vault, replace(each, address=address)))
    return lifted


def _as_preferences(recipient: Recipient, lifted: Suppression, config: Config) -> Recipient:
    """What a suppression stopped stays off, but for what the person goes on to switch on."""
    for name in _optional(config) if lifted.category else [None]:
        if covers(lifted, switch := Switch(lifted.channel, name), config):
            recipient = _set(recipient, switch, on=False)
    return recipient


def _reopen_with_nothing_on(recipient: Recipient, switch: Switch, config: Config) -> Recipient:
    """Asking for one category on a closed channel is not asking for the others."""
    recipient = _set(recipient, Switch(switch.channel), on=True)
    for name in _optional(config):
        if name != switch.category and not choice_refusal(recipient, name, switch.channel, config):
            recipient = _set(recipient, Switch(switch.channel, name), on=False)
    return recipient


def _switch_on(recipient: Recipient, switch: Switch, config: Config, now: float) -> Recipient:
    channel, name = switch
    withdrawn = name and (consent := consent_for(recipient, name, channel)) and not consent.granted
    if name and (withdrawn or config.category(name).consent == "opt_in"):
        return with_consent(recipient, NewConsent(name, PAGE, channel=channel), now, may_lift=True)
    return _set(recipient, switch, on=True)


def _switch_off(recipient: Recipient, switch: Switch, config: Config, now: float) -> Recipient:
    channel, name = switch
    if name and config.category(name).consent == "opt_in":
        return with_consent(recipient, NewConsent(name, PAGE, granted=False, channel=channel), now, may_lift=True)
    return _set(recipient, switch, on=False)


def _set(recipient: Recipient, switch: Switch, *, on: bool) -> Recipient:
    channel, name = switch
    given = Preferences(categories={name: {channel: on}}) if name else Preferences({channel: on})
    return with_preferences(recipient, given, may_lift=True)


def _optional(config: Config) -> list[str]:
    return [name for name in category_names(config) if not config.category(name).required]

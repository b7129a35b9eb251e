"""What a person's own page shows: each category and channel as a send would find it just now."""

from typing import Literal, NamedTuple

from msgspec import Struct

from tidings.config.settings import Config
from tidings.engine.links import Link
from tidings.engine.parts import Parts
from tidings.model.filters import SearchFilter
from tidings.model.recipient import QuietHours, Recipient, Suppression, address_key
from tidings.model.words import CHANNELS, GENERAL_CATEGORY, PHONE_CHANNELS, Channel
from tidings.policy import consent
from tidings.policy.consent import choice_refusal
from tidings.policy.quiet_hours import LOUD_CHANNELS
from tidings.policy.routing import is_live
from tidings.store import erased, recipients, search, suppressions

# A webhook goes to a program, so it is not the reader's to switch.
PERSONAL_CHANNELS: tuple[Channel, ...] = ("email", *(each for each in CHANNELS if each not in ("email", "webhook")))
RECENT = 20  # How many notifications are looked through for a one-off address.


class Switch(NamedTuple):
    """A channel for one category, or for all of them."""

    channel: Channel
    category: str | None = None


class SwitchView(Struct):
    """`always` and `blocked` cannot be changed here. `why` is the reason that a send would be suppressed with."""

    switch: Switch
    state: Literal["on", "off", "always", "blocked"]
    why: str | None = None


class ChannelView(Struct):
    control: SwitchView
    masked_address: str | None


class CategoryView(Struct):
    title: str
    description: str | None
    controls: list[SwitchView]


class PreferencesView(Struct):
    name: str | None
    optional: list[CategoryView]
    required: list[CategoryView]
    channels: list[ChannelView]
    loud_channels: list[Channel]
    quiet_hours: QuietHours | None
    usual_quiet_hours: QuietHours | None
    timezone: str


class Subscription(Struct):
    """Where a link's own category stands on its channel."""

    channel: Channel
    title: str
    description: str | None
    state: Literal["on", "off", "always"]


async def subscription(parts: Parts, link: Link) -> Subscription:
    category = parts.config.category(link.category)
    title = _title(link.category, parts.config)
    if category.required:
        return Subscription(link.channel, title, category.description, "always")
    recipient = await recipients.read(parts.store, link.recipient_id)
    off = bool(recipient and choice_refusal(recipient, link.category, link.channel, parts.config))
    if link.one_off:
        found = await suppressions.on_addresses(parts.store, parts.vault, [link.one_off])
        off |= any(
            consent.covers(each, link.category, parts.config) for each in found.get((link.channel, link.one_off), ())
        )
    return Subscription(link.channel, title, category.description, "off" if off else "on")


async def preferences(parts: Parts, link: Link) -> PreferencesView | None:
    """None for someone who was erased."""
    config, recipient = parts.config, await recipients.read(parts.store, link.recipient_id)
    if recipient is None and await erased.among(parts.store, parts.vault, [link.recipient_id]):
        return None
    recipient = recipient or Recipient(link.recipient_id)
    addresses = await _addresses(parts, recipient)
    found = await suppressions.on_addresses(parts.store, parts.vault, map(address_key, addresses.values()))
    suppressed = [each for channel, at in addresses.items() for each in found.get((channel, address_key(at)), ())]
    reached = [each for each in PERSONAL_CHANNELS if each in addresses or _has_app(each, recipient, config)]
    reached = reached or ["email"]  # A one-off address is forgotten with its notification, and the link lives on.
    used = _channels_used(config, link, reached)

    def categories(*, required: bool) -> list[CategoryView]:
        return [
            CategoryView(
                _title(name, config),
                config.category(name).description,
                [_control(Switch(channel, name), recipient, suppressed, config) for channel in channels],
            )
            for name, channels in used.items()
            if config.category(name).required == required
        ]

    shown = [channel for channel in reached if any(channel in channels for channels in used.values())]
    return PreferencesView(
        name=None if "@" in (recipient.name or "") else recipient.name,  # Apps often fill it in with the address.
        optional=categories(required=False),
        required=categories(required=True),
        channels=[
            ChannelView(_control(Switch(channel), recipient, suppressed, config), _masked(addresses.get(channel)))
            for channel in shown
        ],
        loud_channels=[channel for channel in shown if channel in LOUD_CHANNELS],
        quiet_hours=recipient.quiet_hours,
        usual_quiet_hours=config.quiet_hours,
        timezone=recipient.timezone or config.default_timezone,
    )


def category_names(config: Config) -> list[str]:
    return list(dict.fromkeys([*config.categories, GENERAL_CATEGORY]))


def is_switched_off(channel: Channel, recipient: Recipient) -> bool:
    return recipient.preferences is not None and recipient.preferences.channels.get(channel) is False


def is_theirs_to_lift(suppression: Suppression, recipient: Recipient) -> bool:
    """A one-off address may be someone else's. Only a vendor can lift a STOP, and a bounce is no choice."""
    own = suppression.channel == "email" and recipient.email is not None
    return own and suppression.reason in ("complaint", "unsubscribed")


def covers(suppression: Suppression, switch: Switch, config: Config) -> bool:
    if suppression.channel != switch.channel:
        return False
    if switch.category is None:
        return suppression.category is None
    return consent.covers(suppression, switch.category, config)


def _control(switch: Switch, recipient: Recipient, suppressed: list[Suppression], config: Config) -> SwitchView:
    covering = [each for each in suppressed if covers(each, switch, config)]
    if fixed := [each for each in covering if not is_theirs_to_lift(each, recipient)]:
        return SwitchView(switch, "blocked", fixed[0].reason)
    if covering:
        return SwitchView(switch, "off", covering[0].reason)
    if switch.category is None:
        return SwitchView(switch, "off" if is_switched_off(switch.channel, recipient) else "on")
    if config.category(switch.category).required:
        return SwitchView(switch, "always")
    refusal = choice_refusal(recipient, switch.category, switch.channel, config)
    return SwitchView(switch, "off", refusal.reason) if refusal else SwitchView(switch, "on")


async def _addresses(parts: Parts, recipient: Recipient) -> dict[Channel, str]:
    """Their own, or else the last one-off address that was used for them."""
    email, phone = recipient.email, recipient.phone
    if not (email and phone):
        for each in await search.newest(parts.store, SearchFilter(recipient_id=recipient.id), None, RECENT):
            if to := each.state.plan.to:
                email, phone = email or to.email, phone or to.phone
    by_channel: dict[Channel, str | None] = {"email": email, **dict.fromkeys(PHONE_CHANNELS, phone)}
    return {channel: address for channel, address in by_channel.items() if address and parts.config.routes[channel]}


def _has_app(channel: Channel, recipient: Recipient, config: Config) -> bool:
    if channel == "chat":
        return any(name in recipient.chat or not config.providers[name].needs_chat_id for name in config.routes["chat"])
    platforms = {config.providers[name].platform for name in config.routes["push"]}
    return channel == "push" and any(each.platform in platforms and is_live(each, config) for each in recipient.devices)


def _channels_used(config: Config, link: Link, reached: list[Channel]) -> dict[str, list[Channel]]:
    used: dict[str, set[Channel]] = {name: set() for name in category_names(config)}
    for workflow in config.workflows.values():
        used[workflow.category].update(workflow.channels)
    if used.get(link.category) == set():  # An envelope with no workflow names its own channels.
        used[link.category].update(reached)
    listed = {name: [channel for channel in reached if channel in channels] for name, channels in used.items()}
    return {name: channels for name, channels in listed.items() if channels}


def _title(name: str, config: Config) -> str:
    return config.category(name).title or name.replace("_", " ").replace("-", " ").capitalize()


def _masked(address: str | None) -> str | None:
    if address is None:
        return None
    local, at, domain = address.rpartition("@")
    if not at:
        return f"••• {address[-2:]}"
    ending = f".{domain.rpartition('.')[2]}" if "." in domain else ""
    return f"{local[0]}•••@{domain[0]}•••{ending}"

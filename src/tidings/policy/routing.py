"""Where a message can go, and which providers can take it there."""

import math
from fnmatch import fnmatchcase

from tidings.config.provider import When
from tidings.config.settings import Config
from tidings.model.addresses import phone_country
from tidings.model.recipient import EVERY_REALM, Device, Endpoint, Recipient
from tidings.model.state import Attempt, Notification, Plan
from tidings.model.words import PHONE_CHANNELS, Channel, Platform
from tidings.policy.consent import address_refusal, channel_refusal
from tidings.policy.facts import Facts
from tidings.policy.quiet_hours import earliest_send

Destination = tuple[str, Platform | None]


def destinations(channel: Channel, notification: Notification, facts: Facts) -> list[Destination]:
    recipient, only = facts.recipient, facts.config.providers.get(notification.state.plan.provider or "")
    if channel == "webhook":
        wanted = (endpoint for endpoint in recipient.webhooks if _subscribed(endpoint, notification.event_type))
        return [(endpoint.url, None) for endpoint in wanted if not endpoint.disabled]
    if channel == "push":
        devices = (each for each in recipient.devices if only is None or each.platform == only.platform)
        return [(device.token, device.platform) for device in devices if is_live(device, facts.config)]
    if channel == "chat":
        # Each provider is another service with its own id for the person, so which is used is settled at the call.
        reachable = any(_knows(name, facts) for name in facts.config.routes["chat"])
        return [(recipient.id, None)] if reachable else []
    address = own_address(channel, notification.state.plan, recipient)
    return [(address, None)] if address else []


def own_address(channel: Channel, plan: Plan, recipient: Recipient) -> str | None:
    """The address on a channel where a person has only one."""
    if channel in PHONE_CHANNELS:
        return (plan.to and plan.to.phone) or recipient.phone
    return ((plan.to and plan.to.email) or recipient.email) if channel == "email" else None


def is_live(device: Device, config: Config) -> bool:
    """A token that one environment refused comes back to life under a provider for another."""
    if not device.refused_in or EVERY_REALM in device.refused_in:
        return not device.refused_in
    providers = (config.providers[name] for name in config.routes["push"])
    return any(each.platform == device.platform and each.realm not in device.refused_in for each in providers)


def _knows(provider: str, facts: Facts) -> bool:
    return not facts.config.providers[provider].needs_chat_id or provider in facts.recipient.chat


def _subscribed(endpoint: Endpoint, event_type: str) -> bool:
    return not endpoint.events or any(fnmatchcase(event_type, pattern) for pattern in endpoint.events)


def eligible(channel: Channel, destination: Destination, plan: Plan, facts: Facts) -> list[str]:
    address, platform = destination
    names = []
    for name in facts.config.routes[channel]:
        provider = facts.config.providers[name]
        if platform and (provider.platform != platform or _refused(address, provider.realm, facts.recipient)):
            continue
        if plan.provider not in (None, name) or (channel == "chat" and not _knows(name, facts)):
            continue
        if provider.when is None or _applies(provider.when, channel, address, plan, facts.recipient):
            names.append(name)
    return names


def remaining(attempt: Attempt, plan: Plan, facts: Facts) -> list[str]:
    """The providers that the attempt may use now, in order."""
    names = eligible(attempt.channel, (attempt.address, attempt.platform), plan, facts)
    spent = attempt.resting + attempt.ruled_out
    return [name for name in names if name not in spent] if spent else names


def _refused(token: str, realm: str | None, recipient: Recipient) -> bool:
    return any(device.token == token and realm in device.refused_in for device in recipient.devices)


def _applies(when: When, channel: Channel, address: str, plan: Plan, recipient: Recipient) -> bool:
    country = phone_country(address) if when.country and channel in PHONE_CHANNELS else recipient.country
    return (
        _allows(when.country, country) and _allows(when.region, recipient.region) and _allows(when.tenant, plan.tenant)
    )


def _allows(allowed: tuple[str, ...] | str, value: str | None) -> bool:
    return not allowed or (value == allowed if isinstance(allowed, str) else value in allowed)


def channel_follows(attempt: Attempt, notification: Notification, facts: Facts) -> bool:
    """Whether giving this attempt up would leave the person a real chance on a later channel."""
    state = notification.state
    plan = state.plan
    if plan.mode != "fallback" or attempt.channel not in plan.channels[:-1]:
        return False
    opened = [leg.channel for leg in state.legs]
    for channel in plan.channels[plan.channels.index(attempt.channel) + 1 :]:
        if channel in opened:
            if any(other.stage != "closed" or other.progress for other in state.attempts_on(channel)):
                return True
        elif earliest_send(channel, facts.now, plan, facts) >= (plan.expires_at or math.inf):
            continue
        elif not channel_refusal(channel, plan, facts) and any(
            not address_refusal(channel, destination[0], plan, facts) and eligible(channel, destination, plan, facts)
            for destination in destinations(channel, notification, facts)
        ):
            return True
    return False

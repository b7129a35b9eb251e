"""Keeps recipients, with their devices, endpoints and preferences."""

from collections.abc import Callable, Container
from datetime import datetime
from typing import Any, NoReturn

from msgspec import UNSET, Struct
from msgspec.structs import asdict, replace

from tidings.config.settings import Config
from tidings.engine.parts import Parts
from tidings.engine.profiles import Merge, credentials, merged, merged_preferences
from tidings.model.addresses import normal_phone
from tidings.model.clock import moment
from tidings.model.errors import NotFound, Refusal, suggestion
from tidings.model.profile import Profile
from tidings.model.recipient import Endpoint, Preferences, QuietHours, Recipient, destination_id
from tidings.model.words import GENERAL_CATEGORY, Platform
from tidings.policy.routing import is_live
from tidings.store import recipients
from tidings.store.session import Session


class DeviceView(Struct):
    id: str
    platform: Platform
    token: str
    registered_at: datetime


class EndpointView(Struct, omit_defaults=True):
    """`secret` is there only in the reply that generated it. `disabled` says why nothing is sent to it."""

    id: str
    url: str
    events: tuple[str, ...]
    headers: list[str]
    disabled: str | None
    secret: str | None = None


class RecipientView(Struct):
    id: str
    name: str | None
    email: str | None
    phone: str | None
    locale: str | None
    timezone: str | None
    country: str | None
    region: str | None
    quiet_hours: QuietHours | None
    attributes: dict[str, Any]
    devices: list[DeviceView]
    webhooks: list[EndpointView]
    preferences: Preferences


def normalise(profile: Profile, config: Config) -> None:
    """The checks of a profile that depend on the config."""
    if isinstance(profile.phone, str):
        profile.phone = normal_phone(profile.phone, config.default_region)
    if profile.preferences is not UNSET:
        _check_categories(profile.preferences, config, "preferences.categories")


async def read(parts: Parts, recipient_id: str) -> RecipientView:
    return _view(await recipients.read(parts.store, recipient_id) or _missing(recipient_id), parts)


async def write(parts: Parts, recipient_id: str, profile: Profile, how: Merge) -> RecipientView:
    if profile.id not in (UNSET, recipient_id):
        raise Refusal("id", "differs from the id in the path")
    normalise(profile, parts.config)
    old, new = await _change(
        parts,
        recipient_id,
        lambda stored: merged(stored, profile, how, parts.vault, parts.clock.now()),
        create=how == "replace",
    )
    generated = {each.url for each in profile.webhooks or () if each.secret is None} - {
        each.url for each in old.webhooks
    }
    return _view(new, parts, generated)


async def set_preferences(parts: Parts, recipient_id: str, given: Preferences) -> Preferences:
    """The one way in which an opt-out is lifted."""
    _check_categories(given, parts.config, "categories")
    _, new = await _change(
        parts,
        recipient_id,
        lambda stored: replace(stored, preferences=merged_preferences(stored.preferences, given, may_lift=True)),
    )
    return new.preferences or Preferences()


async def remove_device(parts: Parts, recipient_id: str, device: str) -> None:
    def without(stored: Recipient) -> Recipient:
        kept = (each for each in stored.devices if not _names(device, each.token, exact=each.platform != "apns"))
        return replace(stored, devices=tuple(kept))

    old, new = await _change(parts, recipient_id, without)
    if old == new:
        raise NotFound("device", "the recipient has no device with this id or token")


async def remove_endpoint(parts: Parts, recipient_id: str, endpoint: str) -> None:
    def without(stored: Recipient) -> Recipient:
        return replace(
            stored,
            webhooks=tuple(each for each in stored.webhooks if not _names(endpoint, each.url, exact=True)),
        )

    old, new = await _change(parts, recipient_id, without)
    if old == new:
        raise NotFound("endpoint", "the recipient has no endpoint with this id")


def _names(text: str, address: str, *, exact: bool) -> bool:
    return (text if exact else text.lower()) in (address, destination_id(address))


async def _change(
    parts: Parts, recipient_id: str, edit: Callable[[Recipient], Recipient], *, create: bool = False
) -> tuple[Recipient, Recipient]:
    async def change(db: Session) -> tuple[Recipient, Recipient]:
        stored = (await recipients.lock(db, [recipient_id])).get(recipient_id)
        old = stored or (Recipient(recipient_id) if create else _missing(recipient_id))
        new = edit(old)
        if new != stored:
            await recipients.save(db, [(stored, new)])
        return old, new

    return await parts.store.write(change)


def _missing(recipient_id: str) -> NoReturn:
    raise NotFound("recipient_id", f"no recipient has the id `{recipient_id}`")


def _check_categories(preferences: Preferences, config: Config, field: str) -> None:
    # A misspelt category would be an opt-out that never takes effect.
    known = {GENERAL_CATEGORY, *config.categories}
    for name in preferences.categories.keys() - known:
        raise Refusal(f"{field}.{name}", f"no category is named `{name}`{suggestion(name, known)}")


def _view(recipient: Recipient, parts: Parts, reveal: Container[str] = ()) -> RecipientView:
    live = (device for device in recipient.devices if is_live(device, parts.config))
    fields: dict[str, Any] = asdict(recipient) | {
        "devices": [
            DeviceView(destination_id(each.token), each.platform, each.token, moment(each.registered_at))
            for each in live
        ],
        "webhooks": [_endpoint_view(each, parts, reveal=each.url in reveal) for each in recipient.webhooks],
        "preferences": recipient.preferences or Preferences(),
    }
    return RecipientView(**fields)


def _endpoint_view(endpoint: Endpoint, parts: Parts, *, reveal: bool) -> EndpointView:
    held = credentials(endpoint, parts.vault)
    secret = held.secrets[0] if reveal else None
    return EndpointView(
        destination_id(endpoint.url),
        endpoint.url,
        endpoint.events,
        list(held.headers),
        endpoint.disabled,
        secret,
    )

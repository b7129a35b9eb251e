"""A person, their destinations and their choices, as they are stored."""

import hashlib
from typing import Annotated, Any

from msgspec import Meta, Struct

from tidings.model.words import Channel, Id, Platform

TimeOfDay = Annotated[str, Meta(pattern=r"^([01]?[0-9]|2[0-3]):[0-5][0-9]$(?!\n)", examples=["22:00"])]


class Device(Struct, omit_defaults=True):
    platform: Platform
    token: str
    registered_at: float
    refused_in: tuple[str, ...] = ()  # Realms that do not know the token; another one may.


class Endpoint(Struct, omit_defaults=True):
    url: str
    sealed: bytes  # Its `Credentials`, encrypted.
    events: tuple[str, ...] = ()
    disabled: str | None = None


class Credentials(Struct, omit_defaults=True):
    secrets: tuple[str, ...]
    headers: dict[str, str] = {}


class QuietHours(Struct, forbid_unknown_fields=True):
    """Push and SMS wait from `start` until `end`, in the recipient's zone."""

    start: TimeOfDay
    end: TimeOfDay


class Preferences(Struct, forbid_unknown_fields=True):
    """`false` switches a channel off, everywhere or for one category."""

    channels: dict[Channel, bool] = {}
    categories: dict[Id, dict[Channel, bool]] = {}


class Recipient(Struct, omit_defaults=True):
    id: str
    name: str | None = None
    email: str | None = None
    phone: str | None = None
    locale: str | None = None
    timezone: str | None = None
    country: str | None = None
    region: str | None = None
    quiet_hours: QuietHours | None = None
    attributes: dict[str, Any] = {}
    devices: tuple[Device, ...] = ()
    webhooks: tuple[Endpoint, ...] = ()
    preferences: Preferences | None = None


class Suppression(Struct):
    """An address that nothing is sent to, whichever recipient has it."""

    channel: Channel
    address: str
    reason: str
    source: str
    created_at: float


def destination_id(address: str) -> str:
    """Names a destination without giving its address away."""
    return hashlib.blake2s(address.encode(), digest_size=8).hexdigest()


def address_key(address: str) -> str:
    """What suppressions match on: mail servers ignore case, so an opt-out must too."""
    return address.lower()

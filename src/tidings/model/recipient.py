"""A person, their destinations and their choices, as they are stored."""

import hashlib
import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from tidings.model.words import Channel, Id, Platform

TimeOfDay = Annotated[str, Meta(pattern=r"^([01]?[0-9]|2[0-3]):[0-5][0-9]$(?!\n)", examples=["22:00"])]

_ONE_SPELLING = (
    (re.compile(r"^\+521(\d{10})$"), r"+52\1"),  # Mexico's old mobile prefix.
    (re.compile(r"^\+54([1-3]\d{9})$"), r"+549\1"),  # Argentina's mobile prefix, which people leave out.
    (re.compile(r"^\+55(\d\d)([6-9]\d{7})$"), r"+55\g<1>9\2"),  # Brazil's mobiles before their ninth digit.
)


class PushKeys(Struct, forbid_unknown_fields=True):
    """A browser subscription's keys, as base64url."""

    p256dh: str
    auth: str


EVERY_REALM = "*"


class Device(Struct, omit_defaults=True):
    platform: Platform
    token: str
    registered_at: float
    refused_in: tuple[str, ...] = ()  # Realms that do not know the token; another one may.
    keys: PushKeys | None = None  # For Web Push, whose token is the subscription's endpoint.


class Endpoint(Struct, omit_defaults=True):
    url: str
    sealed: bytes  # Its `Credentials`, encrypted.
    events: tuple[str, ...] = ()
    disabled: str | None = None


class Credentials(Struct, omit_defaults=True):
    secrets: tuple[str, ...]
    headers: dict[str, str] = {}


class QuietHours(Struct, forbid_unknown_fields=True, frozen=True):
    """Push, SMS, WhatsApp and voice wait from `start` until `end`, in the recipient's zone."""

    start: TimeOfDay
    end: TimeOfDay


class Preferences(Struct, forbid_unknown_fields=True):
    """`false` switches a channel off, everywhere or for one category."""

    channels: dict[Channel, bool] = {}
    categories: dict[Id, dict[Channel, bool]] = {}


class Consent(Struct, omit_defaults=True):
    """Unlike a preference, it is evidence: it has a source and a time."""

    category: str
    granted: bool
    source: str
    at: float
    channel: Channel | None = None  # None is every channel.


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
    chat: dict[str, str] = {}  # Their id at each chat provider.
    preferences: Preferences | None = None
    consents: tuple[Consent, ...] = ()


SuppressionReason = Literal["opted_out", "invalid_address", "complaint", "unsubscribed"]


class Suppression(Struct):
    """An address that is not sent to, whichever recipient has it and whichever vendor would carry it."""

    channel: Channel
    address: str | None  # None once its owner has been erased, when only its keyed hash is kept.
    reason: SuppressionReason
    source: str
    created_at: float
    category: str | None = None


def destination_id(address: str) -> str:
    """Names a destination without giving its address away."""
    return hashlib.blake2s(address.encode(), digest_size=8).hexdigest()


def address_key(address: str) -> str:
    """What suppressions match on. Mail servers ignore case, and WhatsApp spells some numbers its own way."""
    if address.startswith(("+52", "+54", "+55")):
        for pattern, spelling in _ONE_SPELLING:
            address = pattern.sub(spelling, address)
    return address.lower()

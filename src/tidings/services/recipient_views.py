"""A recipient as callers see one: with no secrets, and no tokens that are known to be dead."""

from collections.abc import Container
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from tidings.engine.parts import Parts
from tidings.engine.profiles import credentials
from tidings.model.clock import moment
from tidings.model.recipient import Endpoint, Preferences, QuietHours, Recipient, destination_id
from tidings.model.words import Channel, Platform
from tidings.policy.routing import is_live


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


class ConsentView(Struct):
    """With no `channel`, it is for every channel."""

    category: str
    channel: Channel | None
    granted: bool
    source: str
    at: datetime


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
    chat: dict[str, str]
    preferences: Preferences
    consents: list[ConsentView]


def recipient_view(recipient: Recipient, parts: Parts, reveal: Container[str] = ()) -> RecipientView:
    """`reveal` holds the URLs of the endpoints whose secrets have just been generated."""
    live = (device for device in recipient.devices if is_live(device, parts.config))
    fields: dict[str, Any] = asdict(recipient)
    fields["devices"] = [
        DeviceView(destination_id(each.token), each.platform, each.token, moment(each.registered_at)) for each in live
    ]
    fields["webhooks"] = [_endpoint_view(each, parts, reveal=each.url in reveal) for each in recipient.webhooks]
    fields["preferences"] = recipient.preferences or Preferences()
    fields["consents"] = [
        ConsentView(each.category, each.channel, each.granted, each.source, moment(each.at))
        for each in recipient.consents
    ]
    return RecipientView(**fields)


def _endpoint_view(endpoint: Endpoint, parts: Parts, *, reveal: bool) -> EndpointView:
    held = credentials(endpoint, parts.vault)
    secret = held.secrets[0] if reveal else None
    return EndpointView(
        destination_id(endpoint.url), endpoint.url, endpoint.events, list(held.headers), endpoint.disabled, secret
    )

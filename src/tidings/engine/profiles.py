"""Writes what a caller says of a person over what is stored."""

import secrets
from typing import Any, Literal

import msgspec
from msgspec import UNSET

from tidings.model.errors import Refusal
from tidings.model.limits import DESTINATIONS, check_data
from tidings.model.profile import NewDevice, NewEndpoint, Profile, webhook_secret
from tidings.model.recipient import Credentials, Device, Endpoint, Recipient
from tidings.policy.choosing import with_consent, with_preferences
from tidings.store.vault import Vault

# replace: fields that are left out are cleared, and lists that are given replace the stored ones.
# patch: fields that are left out stay. add: lists that are given are added to, too.
# inline: the same, but it revives nothing, since a producer repeats its stale copy with every send.
Merge = Literal["replace", "patch", "add", "inline"]

_PLAIN_FIELDS = ("name", "email", "phone", "locale", "timezone", "country", "region", "quiet_hours")
_THEIR_OWN = ("timezone", "quiet_hours")  # The person may have set these, so a sync that omits them keeps them.


def merged(stored: Recipient, profile: Profile, how: Merge, vault: Vault, now: float) -> Recipient:
    """Destinations and choices that the profile leaves out are always kept."""
    fields: dict[str, Any] = {}
    for name in _PLAIN_FIELDS:
        if (value := getattr(profile, name)) is not UNSET:
            fields[name] = value
        elif how == "replace" and name not in _THEIR_OWN:
            fields[name] = None
    if profile.attributes or how == "replace":
        attributes = ({} if how == "replace" else stored.attributes) | (profile.attributes or {})
        fields["attributes"] = {key: value for key, value in attributes.items() if value is not None}
        check_data("attributes", fields["attributes"])
    if profile.devices is not UNSET:
        fields["devices"] = _devices(stored.devices, profile.devices, how, now)
    if profile.webhooks is not UNSET:
        fields["webhooks"] = _endpoints(stored.webhooks, profile.webhooks, how, vault)
    if profile.chat is not UNSET:
        ids = ({} if how == "replace" else stored.chat) | profile.chat
        fields["chat"] = {provider: chat_id for provider, chat_id in ids.items() if chat_id is not None}
    recipient = msgspec.structs.replace(stored, **fields)
    if profile.preferences is not UNSET:
        recipient = with_preferences(recipient, profile.preferences, may_lift=False)
    for consent in profile.consents or ():
        recipient = with_consent(recipient, consent, now, may_lift=False)
    return recipient


def credentials(endpoint: Endpoint, vault: Vault) -> Credentials:
    return _decode_credentials(vault.unseal(endpoint.sealed))


_decode_credentials = msgspec.json.Decoder(Credentials).decode


def _devices(stored: tuple[Device, ...], given: list[NewDevice], how: Merge, now: float) -> tuple[Device, ...]:
    known = {device.token: device for device in stored}
    devices = dict(known) if how in ("add", "inline") else {}
    for device in given:
        old = known.get(device.token)
        keys = device.keys or (old.keys if old and device.platform == "webpush" else None)
        if device.platform == "webpush" and keys is None:
            raise Refusal("devices", "a Web Push device that is not stored needs its `keys`")
        if not (how == "inline" and old and (old.platform, old.keys) == (device.platform, keys)):
            devices[device.token] = Device(device.platform, device.token, now, keys=keys)
    # Tokens turn over with each reinstall, so past the limit the dead and then the oldest make way.
    return tuple(
        sorted(devices.values(), key=lambda device: (not device.refused_in, device.registered_at))[-DESTINATIONS:]
    )


def _endpoints(
    stored: tuple[Endpoint, ...], given: list[NewEndpoint], how: Merge, vault: Vault
) -> tuple[Endpoint, ...]:
    known = {endpoint.url: endpoint for endpoint in stored}
    endpoints = dict(known) if how in ("add", "inline") else {}
    for endpoint in given:
        old = known.get(endpoint.url)
        had = credentials(old, vault) if old else Credentials((webhook_secret(secrets.token_bytes(32)),))
        wanted = Credentials(
            (endpoint.secret,) if endpoint.secret else had.secrets,
            endpoint.headers if isinstance(endpoint.headers, dict) else had.headers,
        )
        sealed = old.sealed if old and wanted == had else vault.seal(msgspec.json.encode(wanted))
        inline = old if how == "inline" else None
        events = endpoint.events or (inline.events if inline else ())
        endpoints[endpoint.url] = Endpoint(
            endpoint.url, sealed, events, old.disabled if old and (inline or endpoint.disabled) else None
        )
    if len(endpoints) > DESTINATIONS:
        raise Refusal("webhooks", f"a recipient can have at most {DESTINATIONS} endpoints")
    return tuple(endpoints.values())

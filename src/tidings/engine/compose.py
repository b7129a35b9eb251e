"""Makes the delivery that an adapter is handed, from the template that the notification was accepted under."""

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec

from tidings.engine.claim import Ticket
from tidings.engine.parts import Parts
from tidings.engine.profiles import credentials
from tidings.engine.tokens import call_token
from tidings.model.content import Contents
from tidings.model.delivery import Delivery
from tidings.model.envelope import Envelope
from tidings.store import configs, notifications
from tidings.store.session import Reader
from tidings.templates.library import Library
from tidings.templates.message import message_for

_decode_envelope = msgspec.json.Decoder(Envelope).decode


class Composer:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._libraries = {parts.config_version: Library(parts.config.templates)}
        self._callbacks = f"{(parts.config.public_url or '').rstrip('/')}/callbacks"

    async def gather(self, db: Reader, tickets: Sequence[Ticket]) -> None:
        """Read what the tickets need, so that no sender touches the store."""
        payloads = await notifications.payloads_of(db, [ticket.notification for ticket in tickets])
        for ticket in tickets:
            ticket.payload = payloads[ticket.notification.id]
        if older := {ticket.notification.config_version for ticket in tickets} - self._libraries.keys():
            for version, templates in (await configs.templates(db, list(older))).items():
                self._libraries[version] = Library(msgspec.json.decode(templates, type=dict[str, Contents]))

    def compose(self, ticket: Ticket) -> Delivery[Any]:
        notification, vault = ticket.notification, self._parts.vault
        attempt = notification.state.attempts[ticket.slot]
        envelope = _decode_envelope(ticket.payload)  # Decoded afresh, so templates get a copy.
        library = self._libraries[notification.config_version]
        delivery = Delivery(
            channel=attempt.channel,
            address=attempt.address,
            content=message_for(attempt.channel, notification, envelope, ticket.recipient, library),
            priority=notification.state.plan.priority,
            notification_id=notification.notification_id,
            attempt_id=hashlib.blake2s(notification.attempt_key(attempt).encode(), digest_size=16).hexdigest(),
            token=call_token(notification.id, ticket.slot, ticket.call, vault),
            created_at=notification.created_at,
            expires_at=ticket.expires_at,
            expiry_is_set=notification.state.plan.expires_at is not None,
        )
        if envelope.overrides:
            delivery.overrides = envelope.overrides.get(ticket.outlet.settings.type, {})
        if attempt.calls[ticket.call].confirmable:
            delivery.callback_url = f"{self._callbacks}/{ticket.outlet.name}/{delivery.token}"
        if attempt.channel == "webhook":
            secret = credentials(next(each for each in ticket.recipient.webhooks if each.url == attempt.address), vault)
            delivery.secrets, delivery.headers = secret.secrets, secret.headers
        return delivery

"""Makes the delivery that an adapter is handed, from the template that the notification was accepted under."""

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec

from tidings.config.templates import Catalog
from tidings.engine.claim import Ticket
from tidings.engine.links import Link, link_urls
from tidings.engine.parts import Parts
from tidings.engine.profiles import credentials
from tidings.engine.tokens import call_token
from tidings.model.content import EmailContent
from tidings.model.delivery import Delivery
from tidings.model.envelope import Envelope
from tidings.model.recipient import Recipient, address_key
from tidings.model.state import Attempt, Notification
from tidings.model.words import Channel
from tidings.policy.routing import own_address
from tidings.store import configs, notifications
from tidings.store.session import Reader
from tidings.templates.library import Library, Message
from tidings.templates.message import message_for

_decode_envelope = msgspec.json.Decoder(Envelope).decode


class Composer:
    def __init__(self, parts: Parts, library: Library) -> None:
        self._parts = parts
        self._libraries = {parts.config_version: library}
        self._callbacks = f"{(parts.config.public_url or '').rstrip('/')}/callbacks"

    async def gather(self, db: Reader, tickets: Sequence[Ticket]) -> None:
        """Read what the tickets need, so that no sender touches the store."""
        payloads = await notifications.payloads_of(db, [ticket.notification for ticket in tickets])
        for ticket in tickets:
            ticket.payload = payloads[ticket.notification.id]
        if older := {ticket.notification.config_version for ticket in tickets} - self._libraries.keys():
            for version, templates in (await configs.templates(db, list(older))).items():
                self._libraries[version] = Library(msgspec.json.decode(templates, type=Catalog))

    def compose(self, ticket: Ticket) -> Delivery[Any]:
        notification, recipient, vault = ticket.notification, ticket.recipient, self._parts.vault
        attempt, settings = notification.state.attempts[ticket.slot], ticket.outlet.settings
        library = self._libraries[notification.config_version]
        message, envelope = content_for(attempt.channel, notification, ticket.payload, recipient, library, self._parts)
        delivery = Delivery(
            channel=attempt.channel,
            address=attempt.address,
            content=message.content,
            priority=notification.state.plan.priority,
            notification_id=notification.notification_id,
            attempt_id=hashlib.blake2s(notification.attempt_key(attempt).encode(), digest_size=16).hexdigest(),
            token=call_token(notification.id, ticket.slot, _named_call(ticket, attempt), vault),
            created_at=notification.created_at,
            expires_at=ticket.expires_at,
            expiry_is_set=ticket.expires_at == notification.state.plan.expires_at,
            locale=message.locale,
        )
        if envelope.overrides:
            delivery.overrides = envelope.overrides.get(settings.type, {})
        if attempt.calls[ticket.call].confirmable:
            delivery.callback_url = f"{self._callbacks}/{ticket.outlet.name}/{delivery.token}"
        match attempt.channel:
            case "webhook":
                held = credentials(next(each for each in recipient.webhooks if each.url == attempt.address), vault)
                delivery.secrets, delivery.headers = held.secrets, held.headers
            case "push":
                delivery.keys = next(each.keys for each in recipient.devices if each.token == attempt.address)
            case "email":
                delivery.attachments = envelope.attachments
            case "chat":
                delivery.address = recipient.chat.get(ticket.outlet.name, "")
        return delivery


def content_for(
    channel: Channel,
    notification: Notification,
    payload: bytes,
    recipient: Recipient,
    library: Library,
    parts: Parts,
    *,
    preview: bool = False,
) -> tuple[Message, Envelope]:
    """The message as it is sent, and the envelope that it came from. Raises `RenderError`."""
    envelope, category = _decode_envelope(payload), notification.state.plan.category
    links = {} if channel == "webhook" else link_urls(_link(channel, notification, recipient), parts, blanked=preview)
    message = message_for(channel, notification, envelope, recipient, library, links)
    if isinstance(message.content, EmailContent) and links and not parts.config.category(category).required:
        message = Message(_with_one_click(message.content, links["unsubscribe_url"]), message.locale)
    return message, envelope


def _link(channel: Channel, notification: Notification, recipient: Recipient) -> Link:
    plan = notification.state.plan
    address = own_address(channel, plan, recipient)
    one_off = address_key(address) if address and address not in (recipient.email, recipient.phone) else None
    return Link(recipient.id, plan.category, channel, one_off)


def _with_one_click(content: EmailContent, url: str) -> EmailContent:
    """RFC 8058, unless the template has a link of its own."""
    if any(name.lower() == "list-unsubscribe" and value for name, value in content.headers.items()):
        return content
    others = {name: value for name, value in content.headers.items() if not name.lower().startswith("list-unsubscribe")}
    ours = {"List-Unsubscribe": f"<{url}>", "List-Unsubscribe-Post": "List-Unsubscribe=One-Click"}
    return msgspec.structs.replace(content, headers=others | ours)


def _named_call(ticket: Ticket, attempt: Attempt) -> int:
    """A vendor that drops repeats needs their bodies identical, so they all carry the first one's token."""
    if not (ticket.outlet.settings.drops_repeats and attempt.calls[ticket.call].confirmable):
        return ticket.call
    return next(
        index
        for index in range(attempt.first_call, ticket.call + 1)
        if attempt.calls[index].provider == ticket.outlet.name
    )

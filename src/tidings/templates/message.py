"""The message that one notification comes to on one channel."""

from typing import Any

import msgspec

from tidings.model.clock import moment
from tidings.model.content import Content, EmailContent, WebhookContent
from tidings.model.envelope import Envelope
from tidings.model.recipient import Recipient
from tidings.model.state import Notification
from tidings.model.words import Channel
from tidings.templates.library import Library, Message, RenderError
from tidings.templates.plain_text import plain_text

LINKS = ("unsubscribe_url", "preferences_url")
_VISIBLE = ("id", "name", "email", "phone", "locale", "timezone", "country", "region")


def message_for(
    channel: Channel,
    notification: Notification,
    envelope: Envelope,
    recipient: Recipient,
    library: Library,
    links: dict[str, str],
) -> Message:
    """Literal content comes first, then the template. A webhook needs neither."""
    content: Content | None = getattr(envelope.content, channel, None)
    template = notification.state.plan.template
    if content is None and template is not None and library.covers(template, channel):
        variables = _variables(envelope, recipient) | links
        return library.render(template, channel, variables, recipient.locale, recipient.timezone)
    if content is None:
        if channel != "webhook":
            raise RenderError(f"the template `{template}` has no {channel} part")
        content = WebhookContent(
            {
                "type": notification.event_type,
                "timestamp": moment(notification.created_at),
                "notification_id": notification.notification_id,
                "recipient_id": notification.recipient_id,
                "data": envelope.data,
            }
        )
    elif isinstance(content, EmailContent) and content.text is None:
        content = msgspec.structs.replace(content, text=plain_text(content.html or ""))
    return Message(content, recipient.locale)


def _variables(envelope: Envelope, recipient: Recipient) -> dict[str, Any]:
    # A field with no value is left out, so that printing it is an error rather than a blank.
    person: dict[str, Any] = {field: value for field in _VISIBLE if (value := getattr(recipient, field)) is not None}
    person["attributes"] = msgspec.to_builtins(recipient.attributes)
    data = msgspec.to_builtins(envelope.data)  # A deep copy.
    variables = {**data, "data": data, "recipient": person}
    for name in LINKS:  # Not even a server that has no links takes them from a producer.
        variables.pop(name, None)
    return variables

"""What a product service sends."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct

from tidings.model.addresses import normal_email
from tidings.model.content import Contents
from tidings.model.decoding import from_json
from tidings.model.errors import Refusal, TooLarge
from tidings.model.limits import DATA_BYTES, RECIPIENTS, check_data
from tidings.model.profile import Profile
from tidings.model.words import Channel, Id, Mode, Priority

Instant = Annotated[datetime, Meta(tz=True)]

# A `\u` escape is at most six times its character, so more raw JSON than this is over the limit.
RAW_DATA_BYTES = 6 * DATA_BYTES


class To(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A one-off address, such as a number being verified. It is never stored on the recipient."""

    phone: Annotated[str, Meta(max_length=100)] | None = None
    email: Annotated[str, Meta(max_length=320)] | None = None

    def __post_init__(self) -> None:
        if self.phone is None and self.email is None:
            raise Refusal(None, "needs a `phone` or an `email`")


class Envelope(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """One event. It needs `event_type` and a recipient; the rest overrides the workflow."""

    event_type: Id
    notification_id: (
        Annotated[Id, Meta(description="With the recipient's id, what makes a repeat a repeat.")] | None
    ) = None
    recipient_id: Id | None = None
    recipient: Profile | None = None
    recipients: Annotated[list[Id | Profile], Meta(min_length=1, max_length=RECIPIENTS)] | None = None
    to: To | None = None
    data: Annotated[dict[str, Any], Meta(description="The template's variables, and a webhook's `data`.")] = {}
    template_id: Id | None = None
    content: Contents | None = None
    channels: Annotated[tuple[Channel, ...], Meta(min_length=1)] | None = None
    mode: Mode | None = None
    priority: Priority | None = None
    overrides: Annotated[dict[str, dict[str, Any]], Meta(description="Vendor fields, by provider type.")] = {}
    send_at: Instant | None = None
    expires_at: Instant | None = None
    tenant: Id | None = None


class _Sizes(Struct):
    data: Raw = Raw()
    overrides: Raw = Raw()


def read_envelope(body: bytes | Raw) -> Envelope:
    if len(body) > RAW_DATA_BYTES:
        # Measured before it is built, since 16 MiB of `[],` would take hundreds of megabytes.
        sizes = from_json(body, _Sizes)
        for field in sizes.__struct_fields__:
            if len(getattr(sizes, field)) > RAW_DATA_BYTES:
                raise TooLarge(field, f"is over the limit of {DATA_BYTES:,} bytes of JSON")
    envelope = from_json(body, Envelope)
    check_data("data", envelope.data)
    if envelope.overrides:
        check_data("overrides", envelope.overrides)
    if content := envelope.content:
        check_data("content.push.data", content.push.data if content.push else {})
        check_data("content.webhook.body", content.webhook.body if content.webhook else {})
    if envelope.to and envelope.to.email is not None:
        envelope.to.email = normal_email(envelope.to.email, "to.email")
    return envelope

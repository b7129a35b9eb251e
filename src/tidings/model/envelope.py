"""What a product service sends."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct, defstruct

from tidings.model.addresses import normal_email
from tidings.model.content import RELAY_HEADERS, Attachment, Contents
from tidings.model.decoding import from_json, unread_items
from tidings.model.errors import Refusal, TooLarge
from tidings.model.limits import ATTACHMENT_BYTES, RECIPIENTS, check_data, check_unread
from tidings.model.profile import Profile
from tidings.model.words import Channel, Id, Mode, Priority

Instant = Annotated[datetime, Meta(tz=True)]

SMALL_BYTES = 8 * 2**10  # An envelope up to this size is cheap to build, whatever it holds.


class To(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A one-off address, such as a number being verified. It is never stored on the recipient."""

    phone: Annotated[str, Meta(max_length=100)] | None = None
    email: Annotated[str, Meta(max_length=320)] | None = None

    def __post_init__(self) -> None:
        if self.phone is None and self.email is None:
            raise Refusal(None, "needs a `phone` or an `email`")


class Envelope(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """One event. It needs `event_type` and a recipient; the rest overrides the workflow."""

    event_type: Annotated[Id, Meta(description="Picks the workflow.")]
    notification_id: Annotated[
        Id | None, Meta(description="With the recipient's id, what makes a repeat a repeat. Generated when absent.")
    ] = None
    recipient_id: Annotated[Id | None, Meta(description="A stored recipient.")] = None
    recipient: Annotated[Profile | None, Meta(description="A recipient with its `id`, merged into the stored one.")] = (
        None
    )
    recipients: Annotated[
        Annotated[list[Id | Profile], Meta(min_length=1, max_length=RECIPIENTS)] | None,
        Meta(description="Ids or inline recipients. Each gets a notification of their own."),
    ] = None
    to: Annotated[To | None, Meta(description="A one-off address, in place of the recipient's.")] = None
    data: Annotated[dict[str, Any], Meta(description="The template's variables, and a webhook's `data`.")] = {}
    template_id: Annotated[Id | None, Meta(description="In place of the workflow's template.")] = None
    content: Annotated[Contents | None, Meta(description="A literal message by channel. It is not rendered.")] = None
    channels: Annotated[
        Annotated[tuple[Channel, ...], Meta(min_length=1)] | None, Meta(description="In the order to try them.")
    ] = None
    mode: Mode | None = None
    priority: Annotated[Priority | None, Meta(description="Only `critical` passes quiet hours.")] = None
    overrides: Annotated[dict[str, dict[str, Any]], Meta(description="Vendor fields, by provider type.")] = {}
    send_at: Annotated[Instant | None, Meta(description="Nothing is sent before this time.")] = None
    expires_at: Annotated[Instant | None, Meta(description="Nothing is sent after this time.")] = None
    tenant: Annotated[Id | None, Meta(description="What a provider's `when.tenant` matches.")] = None
    attachments: Annotated[tuple[Attachment, ...], Meta(max_length=100, description="For email: 10 MiB in all.")] = ()
    provider: Annotated[Id | None, Meta(description="Use only this provider, to try out its account.")] = None


_Unread: Any = defstruct("Unread", [(field, Raw, Raw(b"null")) for field in Envelope.__struct_fields__])


def read_envelope(body: bytes | Raw) -> Envelope:
    if len(body) > SMALL_BYTES:
        _measure(body)
    envelope = from_json(body, Envelope)
    check_data("data", envelope.data)
    if envelope.overrides:
        check_data("overrides", envelope.overrides)
    if envelope.attachments and (size := sum(len(each.content) for each in envelope.attachments)) > ATTACHMENT_BYTES:
        raise TooLarge("attachments", f"come to {size:,} bytes; the limit is {ATTACHMENT_BYTES:,}")
    if content := envelope.content:
        check_data("content.push.data", content.push.data if content.push else {})
        check_data("content.webhook.body", content.webhook.body if content.webhook else {})
        for name in filter(RELAY_HEADERS.fullmatch, content.email.headers if content.email else ()):
            raise Refusal(f"content.email.headers.{name}", "is a command to the relay, so only a template may set it")
    if envelope.to and envelope.to.email is not None:
        envelope.to.email = normal_email(envelope.to.email, "to.email")
    return envelope


def _measure(body: bytes | Raw) -> None:
    unread = from_json(body, _Unread)
    if bytes(unread.recipients) != b"null":
        unread_items("recipients", unread.recipients, RECIPIENTS)
    # The whole is counted, since a key that is given twice is built twice but shows here once.
    bulk = (field for field in unread.__struct_fields__ if len(getattr(unread, field)) > len(body) / 2)
    check_unread(next(bulk, "body"), body)

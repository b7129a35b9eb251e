"""What notifications are searched, cancelled and replayed by."""

from typing import Annotated

from msgspec import Meta, Struct

from tidings.model.envelope import Instant
from tidings.model.state import DeadReason
from tidings.model.words import Channel, Id, Status

Ids = Annotated[list[Id], Meta(max_length=1000, description="Notification ids. In a query, repeat the parameter.")]


class Filter(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """Every key that is given must match. `since` and `until` are about when it was accepted."""

    ids: Ids | None = None
    recipient_id: Id | None = None
    event_type: Id | None = None
    channel: Channel | None = None
    provider: Id | None = None
    since: Annotated[Instant | None, Meta(description="At or after this time.")] = None
    until: Annotated[Instant | None, Meta(description="Before this time.")] = None


class SearchFilter(Filter, kw_only=True):
    status: Status | None = None


class DeadFilter(Filter, kw_only=True):
    """`channel` and `provider` are those that failed. `since` and `until` are about when it died."""

    reason: DeadReason | None = None

"""Stops what has not been sent."""

from functools import partial

import msgspec
from msgspec import Struct

from tidings.engine.core import Engine
from tidings.engine.ledger import Ledger
from tidings.model.errors import NotFound, Refusal
from tidings.model.events import Cancel
from tidings.model.filters import Filter
from tidings.model.state import Notification
from tidings.model.words import Channel
from tidings.services.batches import change_each
from tidings.store import search


class InFlight(Struct):
    """A call that had already begun. It may arrive, but it will not be retried."""

    notification_id: str
    recipient_id: str
    channel: Channel
    provider: str


class Cancelled(Struct):
    """`cancelled` counts the unfinished notifications that will send nothing more.

    `dead_letters` counts those that matched too: they stay listed, but a replay will skip them.
    """

    cancelled: int
    dead_letters: int
    in_flight: list[InFlight]


async def cancel(engine: Engine, criteria: Filter) -> Cancelled:
    if not msgspec.to_builtins(criteria):
        raise Refusal("filter", "is empty, and would cancel everything; name at least one key")
    result = Cancelled(0, 0, [])
    # A late receipt can make a dead letter of any, but only a narrow filter is worth taking through history for that.
    find = partial(
        search.matching_ids, engine.parts.store, criteria, sendable=not (criteria.ids or criteria.recipient_id)
    )
    async for one in change_each(engine, find, _cancel_one):
        result.cancelled += one.cancelled
        result.dead_letters += one.dead_letters
        result.in_flight += one.in_flight
    return result


async def cancel_by_id(engine: Engine, notification_id: str, recipient_id: str | None) -> Cancelled:
    if not await search.recipients_of(engine.parts.store, notification_id, recipient_id, None, 1):
        raise NotFound("notification_id", f"no notification has the id `{notification_id}`")
    return await cancel(engine, Filter(ids=[notification_id], recipient_id=recipient_id))


def _cancel_one(ledger: Ledger, notification: Notification) -> Cancelled:
    state = notification.state
    live, dead = state.done_at is None, state.done_at is not None and state.dead_at is not None
    fresh = state.stop is None
    if fresh and (live or dead or any(call.confirmable for attempt in state.attempts for call in attempt.calls)):
        ledger.apply(notification, Cancel())
    in_flight = [
        InFlight(notification.notification_id, notification.recipient_id, attempt.channel, attempt.calls[-1].provider)
        for attempt in state.attempts
        if attempt.stage == "sending"
    ]
    return Cancelled(int(fresh and live), int(fresh and dead), in_flight)

"""What failed for good: listed, grouped by cause, shown whole, or discarded."""

from datetime import datetime
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from tidings.engine.core import Engine
from tidings.engine.ledger import Ledger
from tidings.model.clock import moment
from tidings.model.errors import NotFound
from tidings.model.events import Discard
from tidings.model.filters import DeadFilter
from tidings.model.state import Notification
from tidings.model.words import Mode
from tidings.policy.conclusion import dead_cause
from tidings.services import paging
from tidings.services.batches import change_each
from tidings.services.paging import Page, Paging
from tidings.services.views import History, event_view, history
from tidings.store import notifications, search

GROUPS = 200


class WorkflowView(Struct):
    """The policy that it ran under."""

    template: str | None
    channels: tuple[str, ...]
    mode: Mode
    category: str
    until: str
    expires_at: datetime | None
    config_version: int


class DeadLetter(History):
    """`channels` and `providers` are those that failed. `event` is the envelope, less its recipients."""

    dead_at: datetime
    channels: list[str]
    providers: list[str]
    workflow: WorkflowView
    event: dict[str, Any]


class DeadLetters(Struct):
    items: list[DeadLetter]
    total: int
    next_cursor: str | None


class Group(Struct):
    reason: str
    channels: list[str]
    providers: list[str]
    code: str | None
    count: int
    first_at: datetime
    last_at: datetime


class Discarded(Struct):
    discarded: int


async def find(engine: Engine, criteria: DeadFilter, page: Paging) -> DeadLetters:
    store = engine.parts.store
    found = await search.dead_letters(store, criteria, paging.row_id_in(page.cursor), page.limit + 1)
    rows, cursor = paging.split(found, page.limit, lambda each: each.id)
    payloads = await notifications.payloads_of(store, rows)
    return DeadLetters(
        [_view(each, payloads[each.id]) for each in rows], await search.dead_count(store, criteria), cursor
    )


async def show(engine: Engine, notification_id: str, recipient_id: str | None, page: Paging) -> DeadLetters:
    found = await find(engine, DeadFilter(ids=[notification_id], recipient_id=recipient_id), page)
    if not found.total:
        raise NotFound("notification_id", f"no dead letter has the id `{notification_id}`")
    return found


async def groups(engine: Engine, criteria: DeadFilter) -> Page[Group]:
    rows = await search.dead_groups(engine.parts.store, criteria, GROUPS)
    return Page(
        [
            Group(reason, _names(channels), _names(providers), code, count, moment(first), moment(last))
            for reason, channels, providers, code, count, first, last in rows
        ],
        None,
    )


async def discard(engine: Engine, criteria: DeadFilter) -> Discarded:
    def discard_one(ledger: Ledger, notification: Notification) -> bool:
        was_dead = notification.state.dead_at is not None
        ledger.apply(notification, Discard())
        return was_dead

    result = Discarded(0)
    async for discarded in change_each(engine, partial(search.dead_ids, engine.parts.store, criteria), discard_one):
        result.discarded += discarded
    return result


def _names(listed: str) -> list[str]:
    return [name for name in listed.split(",") if name]


def _view(notification: Notification, payload: bytes) -> DeadLetter:
    state, plan = notification.state, notification.state.plan
    cause = dead_cause(state)
    expires_at = None if plan.expires_at is None else moment(plan.expires_at)
    return DeadLetter(
        **asdict(history(notification)),
        dead_at=moment(state.dead_at or notification.created_at),
        channels=cause.channels,
        providers=cause.providers,
        workflow=WorkflowView(
            plan.template, plan.channels, plan.mode, plan.category, plan.until, expires_at, notification.config_version
        ),
        event=event_view(notification, payload),
    )

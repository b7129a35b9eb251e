"""Takes the application's word that a notification has done its job."""

from functools import partial
from typing import Annotated, Any

from msgspec import Meta, Struct

from tidings.config.settings import UntilEvent
from tidings.engine.core import Engine
from tidings.engine.ledger import Ledger
from tidings.engine.parts import Parts
from tidings.model.errors import Refusal
from tidings.model.events import Reported
from tidings.model.filters import Filter
from tidings.model.limits import check_data
from tidings.model.state import Notification
from tidings.model.words import LEVELS, Id
from tidings.policy.planning import match_key
from tidings.services.batches import change_each
from tidings.store import reports, search


class AppEvent(Struct, forbid_unknown_fields=True):
    """It needs one of the ids, and in `data` the keys that the workflow's `match` names."""

    name: Annotated[Id, Meta(description="`delivered`, `seen`, `interacted`, or a workflow's `until` event.")]
    notification_id: Id | None = None
    recipient_id: Id | None = None
    data: dict[str, Any] = {}


class Stopped(Struct):
    """`matched` notifications recorded the event, and it stopped the unfinished ones that waited for it."""

    stopped: int
    matched: int


async def report_event(engine: Engine, event: AppEvent) -> Stopped:
    parts = engine.parts
    if event.notification_id is None and event.recipient_id is None:
        raise Refusal("notification_id", "give a `notification_id`, a `recipient_id` or both")
    if event.name == "accepted":
        raise Refusal("name", "only a vendor can accept a message; report `delivered`, `seen` or `interacted`")
    check_data("data", event.data)
    # Kept first, so that a notification which arrives from here on finds it.
    if kept := _to_keep(event, parts):
        await parts.store.write(lambda db: reports.add(db, kept, parts.clock.now()))
    criteria = Filter(ids=[event.notification_id] if event.notification_id else None, recipient_id=event.recipient_id)
    find = partial(
        search.matching_ids, parts.store, criteria, sendable=event.notification_id is None and event.name in LEVELS
    )
    result = Stopped(0, 0)
    async for matched, stopped in change_each(engine, find, partial(_report_to, event)):
        result.matched += matched
        result.stopped += stopped
    return result


def _to_keep(event: AppEvent, parts: Parts) -> list[reports.Report]:
    awaited = (workflow.until for workflow in parts.config.workflows.values())
    matches, refusals = set(), []
    for keys in {until.match for until in awaited if isinstance(until, UntilEvent) and until.event == event.name}:
        try:
            matches.add(match_key(keys, event.data, parts.vault.fingerprint))
        except Refusal as refusal:
            refusals.append(refusal)
    if refusals and not matches:
        raise refusals[0]
    ids = (event.recipient_id or "", event.notification_id or "")
    return [reports.Report(*ids, event.name, match) for match in matches if match or event.notification_id]


def _report_to(event: AppEvent, ledger: Ledger, notification: Notification) -> tuple[bool, bool]:
    state = notification.state
    if not _concerns(event, notification, ledger.parts):
        return False, False
    was_live = state.done_at is None and state.stop is None
    ledger.apply(notification, Reported(event.name))
    return True, was_live and state.stop is not None


def _concerns(event: AppEvent, notification: Notification, parts: Parts) -> bool:
    state = notification.state
    if event.name in LEVELS:
        # Without an id it is about what is under way: not next week's reminder, nor last month's.
        under_way = (state.done_at is None or state.dead_at is not None) and any(each.calls for each in state.attempts)
        return event.notification_id is not None or under_way
    if state.plan.until != event.name:
        return False
    keys = state.plan.match_keys
    complete = all(event.data.get(key) is not None for key in keys)
    return complete and match_key(keys, event.data, parts.vault.fingerprint) == state.plan.match

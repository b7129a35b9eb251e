"""Answers "what became of it?"."""

import asyncio
from collections import Counter
from contextlib import suppress

from msgspec import Struct

from tidings.engine.core import Engine
from tidings.model.errors import NotFound, Unavailable
from tidings.model.filters import SearchFilter
from tidings.model.state import State
from tidings.model.words import Status
from tidings.services import paging
from tidings.services.paging import Page, Paging
from tidings.services.views import History, Summary, history, summary
from tidings.store import notifications, search

POLL_SECONDS = 0.25  # Another node may be the one that sends it.


class Report(Struct):
    notification_id: str
    counts: dict[str, int]
    recipients: list[History]
    next_cursor: str | None


async def report(engine: Engine, notification_id: str, recipient_id: str | None, page: Paging) -> Report:
    store = engine.parts.store
    found = await search.recipients_of(
        store, notification_id, recipient_id, paging.text_in(page.cursor), page.limit + 1
    )
    rows, cursor = paging.split(found, page.limit, lambda each: each.recipient_id)
    if cursor or page.cursor or recipient_id:
        counts = await search.status_counts(store, notification_id)
    else:
        counts = dict(Counter[str](each.state.status for each in rows))
    if not counts:
        raise NotFound("notification_id", f"no notification has the id `{notification_id}`")
    return Report(notification_id, counts, [history(each, engine.obstacle) for each in rows], cursor)


async def find(engine: Engine, criteria: SearchFilter, page: Paging) -> Page[Summary]:
    found = await search.newest(engine.parts.store, criteria, paging.row_id_in(page.cursor), page.limit + 1)
    rows, cursor = paging.split(found, page.limit, lambda each: each.id)
    return Page([summary(each) for each in rows], cursor)


async def first_outcome(engine: Engine, row_ids: list[int], seconds: float) -> Status:
    """Wait until each has had an outcome, or the time is up. Of several, the status is the least advanced."""
    statuses: dict[int, Status] = dict.fromkeys(row_ids, "queued")
    pending = row_ids
    # The notification is already accepted, so trouble now must not turn the reply into an error.
    with engine.watchers.watching(row_ids) as changed, suppress(TimeoutError, Unavailable):
        async with asyncio.timeout(seconds):
            while pending and not engine.watchers.closed:
                changed.clear()
                found = await notifications.read(engine.parts.store, pending)
                statuses.update((each.id, each.state.status) for each in found)
                if pending := [each.id for each in found if not _has_outcome(each.state)]:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(changed.wait(), POLL_SECONDS)
    return min(statuses.values(), key=_LEAST_FIRST.index)


_LEAST_FIRST = ("dead", "cancelled", "suppressed", "queued", "accepted", "delivered", "seen", "interacted")


def _has_outcome(state: State) -> bool:
    """A try that failed and will be retried is not yet one."""
    return state.done_at is not None or state.status != "queued"

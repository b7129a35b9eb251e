"""Every notification ends, and its status is true."""

from collections.abc import Iterator
from itertools import pairwise
from math import inf

from tidings.model.words import ACCEPTED, DELIVERED, LEVELS
from tidings.simulation.evidence import Case, Evidence, Traced, longest_life
from tidings.simulation.promises.wording import when

SWEEP_SLACK = 35  # After a lost commit, the engine may not look again until its next upkeep.


def every_notification_ends(evidence: Evidence) -> Iterator[str]:
    journal = evidence.journal
    slack = max((each.timeout for each in evidence.config.providers.values()), default=0) + SWEEP_SLACK
    served = [life for life in journal.lives if life.ready_at < inf]
    stalls = [(old.leaving_at, new.ready_at) for old, new in pairwise(served)]
    stalls = sorted(stalls + [(at, at) for at in journal.store_errors])
    lives = {name: longest_life(workflow, evidence.config) for name, workflow in evidence.config.workflows.items()}
    if evidence.work_is_left:
        yield "rows are left in `work`"
    if evidence.stored_count > len(evidence.cases):
        yield f"{evidence.stored_count} are stored, but only {len(evidence.cases)} were sent"
    for case in evidence.cases:
        key = case.sent.notification_id
        if case.stored is None or case.sent.row_ids != {case.stored.id}:
            yield f"{key} was not stored exactly once"
            continue
        state = case.stored.state
        if state.done_at is None or state.status == "queued":
            yield f"{key} never ended"
            continue
        if state.status not in LEVELS and not (state.end and state.end.reason):
            yield f"{key} is {state.status} with no reason"
        began_at = max([case.due_at, *case.replayed_at])
        deadline = max(min(case.expires_at, began_at + lives[case.sent.event_type]), case.due_at)
        if state.done_at > deadline + slack and state.done_at > _put_off(deadline + slack, slack, stalls):
            yield f"{key} ended at {when(state.done_at)}, past its deadline of {when(deadline)}"


def _put_off(limit: float, slack: float, stalls: list[tuple[float, float]]) -> float:
    """Nothing can end while the server or its database is down."""
    for start, end in stalls:
        if start <= limit:
            limit = max(limit, end + slack)
    return limit


def statuses_say_what_is_known(evidence: Evidence) -> Iterator[str]:
    opted_out = {recipient_id for recipient_id, _, _ in evidence.journal.switched_off}
    barred = evidence.journal.barred_addresses()
    for case in evidence.cases:
        if case.stored is None:
            continue
        key, status = case.sent.notification_id, case.stored.state.status
        level = LEVELS.get(status, 0)
        if level > max([case.sent.reported, *map(_most_said, case.calls)]):
            yield f"{key} is {status}, which is more than any vendor or the application said"
        if level < max(map(_least_known, case.calls), default=0):
            yield f"{key} is {status}, which is less than a vendor said"
        if status == "cancelled" and not case.sent.stop_asked:
            yield f"{key} is cancelled, and nobody asked for that"
        addresses = {attempt.address for attempt in case.stored.state.attempts}
        if status == "suppressed" and case.sent.recipient_id not in opted_out and not addresses & barred:
            yield f"{key} is suppressed, with no opt-out or dead address behind that"


def _most_said(call: Traced) -> int:
    seen = call.seen
    if any(news.receipt.fault and news.acked_at < inf for news in seen.news):
        return 0
    return max(LEVELS.get(kind or "", 0) for kind in (seen.reply, *(news.receipt.kind for news in seen.news)))


def _least_known(call: Traced) -> int:
    if call.failure_posted_at < inf:
        return 0
    return next((level for level in (DELIVERED, ACCEPTED) if call.known_at(level) < inf), 0)


def failures_stay_alone(evidence: Evidence) -> Iterator[str]:
    """The engine raises nothing, and a notification that breaks an adapter takes no other with it."""
    yield from evidence.journal.exceptions
    for case in evidence.cases:
        if _blames_the_code(case) and case.sent.notification_id not in evidence.journal.poisoned:
            yield f"{case.sent.notification_id} ended in an internal error"


def _blames_the_code(case: Case) -> bool:
    end = case.stored.state.end if case.stored else None
    return end is not None and end.reason == "internal_error"

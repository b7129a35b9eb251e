"""Derives a notification's status, and whether it is a dead letter, from its facts."""

from typing import NamedTuple

from tidings.model.outcome import Outcome
from tidings.model.state import Attempt, End, Leg, State
from tidings.model.words import MILESTONES

_NO_DESTINATION = End("failed", "no_destination", "the recipient has no destination on any of its channels")


def conclude(state: State, now: float) -> None:
    level, live = state.reported, state.wake_at is not None
    for attempt in state.attempts:
        live = live or attempt.stage != "closed"
        if attempt.calls:
            level = max(level, attempt.level)
    stopped = state.stop is not None and state.done_at is None
    if not live and state.done_at is None:
        state.done_at = now
    if stopped or (state.stop and state.end == state.stop):
        state.end = state.stop
    elif state.end is None or state.end.reason != "internal_error" or level:
        state.end = _shortfall(state, level, live)
    dead = state.end is not None and state.end.kind == "failed"
    state.dead_at = (state.dead_at or now) if dead and not state.discarded else None
    if level:
        state.status = MILESTONES[level - 1]
    elif live or state.end is None:
        state.status = "queued"
    else:
        state.status = "cancelled" if state.end.kind == "cancelled" else "dead" if dead else "suppressed"


def _shortfall(state: State, level: int, live: bool) -> End | None:
    independent = state.plan.mode != "fallback"
    if live and not independent:
        return None
    # In a fallback chain one success is enough, but it does not excuse a second webhook endpoint.
    counted = state.legs if independent or not level else [leg for leg in state.legs if _took(leg, state)]
    for leg in reversed(counted):
        if failure := leg_failure(leg, state):
            return failure
    if level or live:
        return None
    ends = [leg.end for leg in state.legs] + [attempt.end for attempt in state.attempts if not attempt.retired]
    return next((end for end in ends if end and end.kind == "suppressed"), _NO_DESTINATION)


def _took(leg: Leg, state: State) -> bool:
    return leg.channel == "webhook" and any(attempt.level for attempt in state.attempts_on(leg.channel))


def leg_failure(leg: Leg, state: State) -> End | None:
    if leg.end:
        return leg.end if leg.end.kind == "failed" else None
    failed = failed_attempts(leg, state)
    return failed[-1].end if failed else None


def failed_attempts(leg: Leg, state: State) -> list[Attempt]:
    """The attempts that make a finished channel a failure.

    One device is enough for a person, but each webhook endpoint is a system that needs its own copy.
    """
    attempts = state.attempts_on(leg.channel)
    failed = [each for each in attempts if each.end and each.end.kind == "failed" and not each.level]
    if not failed or any(each.stage != "closed" for each in attempts):
        return []
    if not any(each.level for each in attempts):
        return failed
    return [each for each in failed if leg.channel == "webhook" and each.end and each.end.reason != "invalid_recipient"]


class Cause(NamedTuple):
    reason: str
    channels: list[str]
    providers: list[str]
    code: str | None


def dead_cause(state: State) -> Cause:
    """What dead letters are filtered and grouped by: only the channels and providers that failed."""
    calls = [call for leg in state.legs for attempt in failed_attempts(leg, state) for call in attempt.calls]
    code = None
    if calls and (news := calls[-1].failure or calls[-1].outcome):
        code = news.code or (str(news.status) if isinstance(news, Outcome) and news.status else None)
    return Cause(
        state.end.reason if state.end else "internal_error",
        sorted({leg.channel for leg in state.legs if leg_failure(leg, state)} or state.plan.channels),
        sorted({call.provider for call in calls}),
        code and "".join(filter(str.isprintable, code[:100])),
    )

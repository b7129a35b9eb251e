"""Gives a dead letter another run, of only what failed."""

from typing import Literal

from tidings.model.events import Replay
from tidings.model.state import Call, Notification, State
from tidings.model.words import ACCEPTED
from tidings.policy.chain import open_leg
from tidings.policy.conclusion import leg_failure
from tidings.policy.facts import Facts

Bar = Literal["not_dead", "succeeded", "cancelled", "wiped", "expired"]


def replay_bar(event: Replay, state: State, facts: Facts) -> Bar | None:
    """Why it may not be replayed, if there is a reason."""
    ended_at = state.dead_at or (state.done_at if event.unconfirmed and _unconfirmed(state) else None)
    if ended_at is None or ended_at > event.before:
        return "not_dead"
    if facts.succeeded or (state.stop and state.stop.reason == "succeeded"):
        return "succeeded"
    if state.stop:
        return "cancelled"
    if state.wiped:
        return "wiped"
    expiries = (state.plan.expires_at, event.plan.expires_at)
    return "expired" if any(expiry is not None and facts.now >= expiry for expiry in expiries) else None


def replay(event: Replay, notification: Notification, facts: Facts) -> None:
    state = notification.state
    if replay_bar(event, state, facts):
        return
    if event.unconfirmed:
        for call in _unconfirmed(state):
            call.unconfirmed = True
    state.note(facts.now, "replayed", f"replayed under config version {event.config_version}")
    notification.config_version = event.config_version
    afresh = all(attempt.stage == "closed" and not attempt.progress for attempt in state.attempts)
    redone = [leg for leg in state.legs if leg_failure(leg, state) or _only_unconfirmed(leg.channel, state)]
    for attempt in state.attempts:
        if not attempt.progress and (afresh or any(leg.channel == attempt.channel for leg in redone)):
            attempt.retired = True
    state.done_at = state.dead_at = state.end = None
    if afresh:
        state.plan, state.legs = event.plan, ()
        return
    # Part of it has gone out, so its chain keeps its shape.
    state.plan.template, state.plan.category = event.plan.template, event.plan.category
    for leg in redone:
        if state.plan.mode != "fallback" or any(attempt.progress for attempt in state.attempts_on(leg.channel)):
            leg.opened_at, leg.end = facts.now, None
            open_leg(leg, notification, facts)


def _unconfirmed(state: State) -> list[Call]:
    """The calls that a vendor accepted and never confirmed, when nothing shows that the message arrived."""
    if state.status != "accepted":
        return []
    calls = (call for attempt in state.attempts for call in attempt.calls)
    return [call for call in calls if call.confirmable and call.level == ACCEPTED]


def _only_unconfirmed(channel: str, state: State) -> bool:
    attempts = [attempt for attempt in state.attempts if attempt.channel == channel]
    return any(each.level for each in attempts) and not any(
        each.progress or each.stage != "closed" for each in attempts
    )

"""The one way in: an event and the facts go in, and the notification's state moves on."""

from tidings.model import events
from tidings.model.state import End, Notification, State
from tidings.model.words import LEVELS
from tidings.policy import calls
from tidings.policy.attempt import unblock
from tidings.policy.chain import advance, stop_if_succeeded
from tidings.policy.conclusion import conclude
from tidings.policy.facts import Facts
from tidings.policy.replay import replay


def decide(event: events.Event, notification: Notification, facts: Facts) -> None:
    state = notification.state
    stop_if_succeeded(state, facts)
    match event:
        case events.Wake():
            pass
        case events.Claim():
            calls.begin(event, notification, facts)
        case events.Returned():
            calls.finish(event, notification, facts)
        case events.Signalled():
            calls.hear(event, notification, facts)
        case events.Withdrawn():
            calls.withdraw(event, notification, facts)
        case events.Lost():
            calls.lose(event.node, notification, facts)
        case events.Blocked():
            attempt = state.attempts[event.slot]
            if attempt.stage == "waiting" and (attempt.due_at or 0) <= facts.now:
                unblock(attempt, event.down, notification, facts)
        case events.Reported():
            _report(event.name, state, facts)
        case events.Cancel():
            _cancel(event, state, facts.now)
        case events.Replay():
            replay(event, notification, facts)
        case events.Discard():
            _discard(state, facts.now)
        case events.Broke():
            bury(state, event.detail, facts.now)
    if state.done_at is None:
        advance(notification, facts)
    conclude(state, facts.now)


def bury(state: State, detail: str, now: float) -> None:
    """Make it a dead letter. This uses as little code as it can, since the rest has just failed."""
    state.end = End("failed", "internal_error", detail)
    for attempt in state.attempts:
        if attempt.stage != "closed":
            attempt.stage, attempt.end, attempt.due_at = "closed", state.end, None
    state.note(now, "failed", detail)
    state.status, state.wake_at, state.done_at, state.dead_at = "dead", None, now, now


def _report(name: str, state: State, facts: Facts) -> None:
    if not any(note.event == "reported" and note.detail == name for note in state.notes):
        state.note(facts.now, "reported", name)
    state.reported = max(state.reported, LEVELS.get(name, 0))
    facts.succeeded |= name == state.plan.until and name not in LEVELS
    stop_if_succeeded(state, facts)


def _cancel(event: events.Cancel, state: State, now: float) -> None:
    # One that has ended keeps its status, but can no longer be replayed: also if a late receipt says that it failed.
    if state.stop is None:
        state.stop = End("cancelled", event.reason, event.detail)
        if state.done_at is None or state.dead_at is not None:
            state.note(now, "cancel", event.detail)


def _discard(state: State, now: float) -> None:
    if state.dead_at is not None:
        state.discarded = True
        state.note(now, "discarded", "removed from the dead letters")

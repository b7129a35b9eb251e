"""The moves of an attempt: into a lane, on to another provider, to a later round, or to its end."""

from tidings.model.clock import moment
from tidings.model.outcome import Fault
from tidings.model.state import Attempt, Call, DeadReason, End, Notification
from tidings.policy.facts import Facts
from tidings.policy.quiet_hours import earliest_send
from tidings.policy.routing import channel_follows, remaining

LATER_JITTER = 0.2
NEWER_NODE_WAIT = 2

# Faults that no other provider would mend.
FINAL: dict[Fault, DeadReason] = {
    "destination": "invalid_recipient",
    "unreachable": "unreachable",
    "message": "rejected",
    "opted_out": "opted_out",
}
_OWN_FAULTS: dict[str | None, DeadReason] = {"bad_template": "bad_template", "internal_error": "internal_error"}


def enqueue(attempt: Attempt, due_at: float, notification: Notification, facts: Facts) -> None:
    """Put it in the lane of the providers that it has left."""
    state = notification.state
    for call in attempt.calls[attempt.first_call :]:
        if call.failure and call.fault in FINAL:  # Its receipt came while a later call was out.
            fail(attempt, dead_reason(call), notification, facts, last_word(attempt, call))
            return
    providers = remaining(attempt, state.plan, facts)
    if not providers:
        _run_out(attempt, notification, facts)
        return
    allowed_at = earliest_send(attempt.channel, due_at, state.plan, facts)
    if allowed_at > due_at:
        if allowed_at >= attempt.deadline:
            detail = "it would expire during quiet hours"
            if attempt.calls[attempt.first_call :]:  # It has failed, rather than been declined.
                fail(attempt, "expired", notification, facts, f"{detail}; {last_word(attempt)}")
            else:
                close(attempt, End("suppressed", "quiet_hours", detail), notification, facts)
            return
        state.note(facts.now, "deferred", f"quiet hours until {_time(allowed_at)}", attempt.channel)
    _wait(attempt, allowed_at, providers, facts)
    attempt.can_move_on = channel_follows(attempt, notification, facts) or bool(_later_waits(attempt, facts))


def _wait(attempt: Attempt, due_at: float, providers: list[str], facts: Facts) -> None:
    attempt.stage, attempt.due_at = "waiting", due_at
    config = facts.config
    attempt.excluded = tuple(
        [config.lane_names[name] for name in config.routes[attempt.channel] if name not in providers]
    )


def retry(attempt: Attempt, wait: float, why: str, notification: Notification, facts: Facts) -> None:
    due_at = facts.now + wait
    if due_at >= (attempt.yield_at or attempt.deadline) and channel_follows(attempt, notification, facts):
        fail(attempt, "exhausted", notification, facts)
        return
    if facts.now < attempt.deadline:
        notification.state.note(facts.now, "retry", f"{why}; next try in {wait:.3g}s", attempt.channel)
    enqueue(attempt, due_at, notification, facts)


def leave_provider(attempt: Attempt, notification: Notification, facts: Facts, *, for_good: bool) -> None:
    """Go on without the provider of the last call: for good, or until the next slow round."""
    provider = attempt.calls[-1].provider
    if for_good:
        attempt.ruled_out += (provider,)
    else:
        attempt.resting += (provider,)
    if others := remaining(attempt, notification.state.plan, facts):
        notification.state.note(facts.now, "failover", f"from {provider} to {' or '.join(others)}", attempt.channel)
    enqueue(attempt, facts.now, notification, facts)


def unblock(attempt: Attempt, down: tuple[str, ...], notification: Notification, facts: Facts) -> None:
    """Find something better than waiting for providers that are down, if there is anything."""
    providers = remaining(attempt, notification.state.plan, facts)
    if providers and all(name in down for name in providers):
        if channel_follows(attempt, notification, facts):
            fail(attempt, "exhausted", notification, facts, f"unavailable: {', '.join(providers)}")
            return
        if _next_round(attempt, notification, facts):
            return
    enqueue(attempt, facts.now, notification, facts)


def _run_out(attempt: Attempt, notification: Notification, facts: Facts) -> None:
    untried = not attempt.resting and not attempt.ruled_out
    if untried and notification.config_version > facts.config_version:
        # A node with a newer config took it in, as in a rolling deploy, and may have a provider that this one lacks.
        _wait(attempt, facts.now + NEWER_NODE_WAIT * (1 + facts.draw()), [], facts)
    elif untried:
        target = attempt.platform or "this destination"
        fail(attempt, "no_provider", notification, facts, f"no {attempt.channel} provider takes {target}")
    elif channel_follows(attempt, notification, facts) or not _next_round(attempt, notification, facts):
        if attempt.level:
            close(attempt, End("unconfirmed", "unconfirmed", "accepted, but never confirmed"), notification, facts)
        else:
            fail(attempt, "exhausted", notification, facts)


def _later_waits(attempt: Attempt, facts: Facts) -> dict[str, float]:
    """The resting providers that have another slow round, with the wait before it."""
    waits = {}
    for name in attempt.resting:
        provider = facts.config.providers.get(name)
        if provider and attempt.round < len(provider.later):
            waits[name] = provider.later[attempt.round]
    return waits


def _next_round(attempt: Attempt, notification: Notification, facts: Facts) -> bool:
    waits = _later_waits(attempt, facts)
    if not waits:
        return False
    wait = min(waits.values()) * (1 + LATER_JITTER * (2 * facts.draw() - 1))
    last = attempt.calls[-1].outcome
    due_at = facts.now + max(wait, (last and last.retry_after) or 0)
    attempt.resting = tuple(name for name in attempt.resting if name not in waits)
    attempt.round += 1
    attempt.round_start = len(attempt.calls)
    detail = f"nothing else is left; round {attempt.round} at {_time(min(due_at, attempt.deadline))}"
    notification.state.note(facts.now, "retry_later", detail, attempt.channel)
    enqueue(attempt, due_at, notification, facts)
    return True


def fail(attempt: Attempt, reason: DeadReason, notification: Notification, facts: Facts, detail: str = "") -> None:
    close(attempt, End("failed", reason, detail or last_word(attempt)), notification, facts)


def close(attempt: Attempt, end: End | None, notification: Notification, facts: Facts) -> None:
    attempt.stage, attempt.end = "closed", end
    attempt.due_at = attempt.yield_at = None
    attempt.excluded, attempt.can_move_on = (), False
    if end:
        notification.state.note(facts.now, end.kind, end.detail, attempt.channel)
        notification.state.discarded &= end.kind != "failed"  # A new failure is a new dead letter.


def dead_reason(call: Call) -> DeadReason:
    if call.outcome and call.outcome.local and call.outcome.code in _OWN_FAULTS:
        return _OWN_FAULTS[call.outcome.code]
    return FINAL.get(call.fault or "unknown", "exhausted")


def last_word(attempt: Attempt, call: Call | None = None) -> str:
    """What the vendor said of the call, by default the last, in a line."""
    if not attempt.calls:
        return "no call was made"
    call = call or attempt.calls[-1]
    news = call.failure or call.outcome
    if news is None:
        return f"{call.provider} has not replied"
    if call.outcome and call.outcome.local:
        return news.message
    status = call.outcome.status if call.outcome and not call.failure else None
    return f"{call.provider}: " + " ".join(str(part) for part in (status, news.code, news.message) if part)


def _time(seconds: float) -> str:
    return f"{moment(seconds):%Y-%m-%d %H:%M:%S} UTC"

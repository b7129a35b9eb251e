"""What follows a call: nothing, a wait for its receipt, a retry, another provider, or the attempt's end."""

from tidings.model.state import Attempt, Call, Notification
from tidings.model.words import ACCEPTED, LEVELS
from tidings.policy.attempt import FINAL, close, dead_reason, enqueue, fail, last_word, leave_provider, retry
from tidings.policy.facts import Facts
from tidings.policy.routing import channel_follows, remaining

UNKNOWN_RECEIPT_WAIT = 30
UNKNOWN_TRIES = 2  # Each may be a duplicate, so these are fewer than ordinary tries.
LOST_CALLS = 10  # A notification that was in flight at this many crashes may be their cause.
THROTTLE_PATIENCE = 600
THROTTLE_CAP = 900
THROTTLES_TRUSTED = 10  # After this many, the wait grows past what Retry-After asks.


def after_call(attempt: Attempt, notification: Notification, facts: Facts) -> None:
    """Decide on the latest that is known of the attempt's last call."""
    call = attempt.calls[-1]
    if attempt.level > ACCEPTED:
        close(attempt, None, notification, facts)
    elif (fault := call.fault) is None:
        _after_acceptance(attempt, call, notification, facts)
    elif attempt.progress:
        close(attempt, None, notification, facts)  # An earlier call turned out to have gone through.
    elif fault == "destination" and call.outcome and call.outcome.realm and _others(attempt, notification, facts):
        leave_provider(attempt, notification, facts, for_good=True)
    elif fault in FINAL:
        fail(attempt, dead_reason(call), notification, facts)
    elif fault == "vendor" or call.provider not in facts.config.providers:
        leave_provider(attempt, notification, facts, for_good=True)
    elif fault == "throttled":
        _after_throttle(attempt, call, notification, facts)
    elif fault == "transient":
        _try_again(attempt, call, notification, facts)
    elif call.confirmable and not call.failure:
        _await(attempt, UNKNOWN_RECEIPT_WAIT, facts)
        detail = f"{call.provider} may have taken it; waiting for a receipt"
        notification.state.note(facts.now, "unknown", detail, attempt.channel)
    else:
        _after_unknown(attempt, call, notification, facts)


def after_silence(attempt: Attempt, notification: Notification, facts: Facts) -> None:
    """The wait for a receipt is over, and none has come."""
    call = attempt.calls[-1]
    if not call.level:
        _after_unknown(attempt, call, notification, facts)
    elif facts.now < attempt.deadline and (limit := confirm_limit(attempt, notification, facts)):
        call.unconfirmed = True
        notification.state.note(
            facts.now, "unconfirmed", f"no receipt from {call.provider} in {limit:g}s", attempt.channel
        )
        leave_provider(attempt, notification, facts, for_good=True)
    else:
        close(attempt, None, notification, facts)


def confirm_limit(attempt: Attempt, notification: Notification, facts: Facts) -> float | None:
    """How long the last call has to be confirmed before a fallback takes over, if one would."""
    limit = notification.state.plan.confirm_within or facts.config.channel(attempt.channel).confirm_within
    if limit and attempt.calls[-1].confirmable and _has_fallback(attempt, notification, facts):
        return float(limit)
    return None


def _others(attempt: Attempt, notification: Notification, facts: Facts) -> list[str]:
    last = attempt.calls[-1].provider
    return [name for name in remaining(attempt, notification.state.plan, facts) if name != last]


def _has_fallback(attempt: Attempt, notification: Notification, facts: Facts) -> bool:
    return bool(_others(attempt, notification, facts)) or channel_follows(attempt, notification, facts)


def _after_acceptance(attempt: Attempt, call: Call, notification: Notification, facts: Facts) -> None:
    if call.confirmable and _has_fallback(attempt, notification, facts):
        window = facts.config.channel(attempt.channel).receipt_window
        _await(attempt, confirm_limit(attempt, notification, facts) or window, facts)
    else:
        close(attempt, None, notification, facts)


def _await(attempt: Attempt, wait: float, facts: Facts) -> None:
    attempt.stage, attempt.due_at, attempt.yield_at = ("awaiting", min(facts.now + wait, attempt.deadline), None)


def _after_unknown(attempt: Attempt, call: Call, notification: Notification, facts: Facts) -> None:
    provider = facts.config.providers.get(call.provider)
    safe_to_repeat = provider is not None and provider.drops_repeats
    if not safe_to_repeat and notification.state.plan.on_unknown == "stop":
        _stop_in_doubt(attempt, notification, facts)
    elif call.lost:
        _after_loss(attempt, notification, facts)
    elif safe_to_repeat:
        _try_again(attempt, call, notification, facts)
    elif provider is None or _others(attempt, notification, facts):
        leave_provider(attempt, notification, facts, for_good=False)
    else:
        _try_again(attempt, call, notification, facts, most=UNKNOWN_TRIES)


def _stop_in_doubt(attempt: Attempt, notification: Notification, facts: Facts) -> None:
    fail(attempt, "unknown_outcome", notification, facts, f"{last_word(attempt)}; not resent, as it may have arrived")


def _after_loss(attempt: Attempt, notification: Notification, facts: Facts) -> None:
    losses = sum(call.lost for call in attempt.calls[attempt.round_start :])
    if losses >= LOST_CALLS:
        fail(attempt, "internal_error", notification, facts, f"in flight at {losses} crashes")
    else:
        # The spread parts a notification that crashes the process from those that were sent beside it.
        wait = facts.draw() * (2 ** (losses - 1) - 1)
        retry(attempt, wait, "the server stopped during the call", notification, facts)


def _try_again(attempt: Attempt, call: Call, notification: Notification, facts: Facts, most: int | None = None) -> None:
    settings = facts.config.providers[call.provider].retry
    used = sum(
        each.provider == call.provider and each.fault in ("transient", "unknown") and not (each.probe or each.lost)
        for each in attempt.calls[attempt.round_start :]
    )
    if used >= (1 if attempt.round else min(settings.tries, most or settings.tries)):
        doubtful = any(each.fault == "unknown" for each in attempt.calls[attempt.first_call :])
        # A repeat was safe at this provider, which drops it, but would be a duplicate anywhere else.
        if doubtful and notification.state.plan.on_unknown == "stop" and _has_fallback(attempt, notification, facts):
            _stop_in_doubt(attempt, notification, facts)
            return
        leave_provider(attempt, notification, facts, for_good=False)
        return
    backoff = facts.draw() * min(settings.cap, settings.base * 2 ** max(used - 1, 0))
    retry(attempt, max(backoff, _retry_after(call)), f"{call.fault} failure at {call.provider}", notification, facts)


def _after_throttle(attempt: Attempt, call: Call, notification: Notification, facts: Facts) -> None:
    throttles = sum(each.fault == "throttled" for each in attempt.calls[attempt.round_start :])
    if attempt.yield_at is None and channel_follows(attempt, notification, facts):
        attempt.yield_at = min(facts.now + THROTTLE_PATIENCE, attempt.deadline)
    others = _others(attempt, notification, facts)
    if others and call.failure:
        leave_provider(attempt, notification, facts, for_good=False)
    elif throttles <= len(others) and call.outcome and call.outcome.scope == "provider":
        # The provider's gate is now shut for as long as it asked, so the claim will pick another.
        enqueue(attempt, facts.now, notification, facts)
    else:
        asked = _retry_after(call)
        doublings = min(throttles - (THROTTLES_TRUSTED if asked else 1), 10)
        backoff = min(THROTTLE_CAP, 2.0**doublings) * (1 + facts.draw()) / 2
        retry(attempt, max(asked, backoff), f"throttled by {call.provider}", notification, facts)


def _retry_after(call: Call) -> float:
    return (call.outcome and call.outcome.kind not in LEVELS and call.outcome.retry_after) or 0

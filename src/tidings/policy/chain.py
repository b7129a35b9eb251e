"""Which channels are open: the three modes, `until` and `within`."""

from tidings.model.state import Attempt, End, Leg, Notification, State
from tidings.model.units import SECONDS
from tidings.model.words import DELIVERED, LEVELS, Channel
from tidings.policy.attempt import LATER_JITTER, close, enqueue, fail, last_word
from tidings.policy.consent import address_refusal, channel_refusal
from tidings.policy.facts import Facts
from tidings.policy.quiet_hours import earliest_send
from tidings.policy.recovery import after_silence
from tidings.policy.routing import Destination, channel_follows, destinations

DEFAULT_LIFETIME = SECONDS["d"]
NEVER = 99  # A level that only the application's own event reaches.


def advance(notification: Notification, facts: Facts) -> None:
    """Act on every time that has come, call off what is no longer needed, and open what is due."""
    state = notification.state
    state.wake_at = None
    if state.stop:
        _call_off(state.stop, set(), notification, facts)
        return
    for attempt in state.attempts:
        if attempt.stage in ("waiting", "awaiting"):
            _keep_time(attempt, notification, facts)
    plan = state.plan
    if facts.now < plan.due_at:
        state.wake_at = plan.due_at
        return
    if plan.mode == "fallback" and state.attempts and len(plan.channels) > 1:
        target = LEVELS.get(plan.until, NEVER)
        if reached := {attempt.channel for attempt in state.attempts if attempt.progress >= target}:
            detail = f"{plan.until} on {' and '.join(sorted(reached))}"
            _call_off(End("cancelled", "succeeded", detail), reached, notification, facts)
            return
    for channel in plan.channels[len(state.legs) :]:
        if state.legs and not _may_follow(channel, state, facts):
            return
        state.legs += (Leg(channel, facts.now),)
        open_leg(state.legs[-1], notification, facts)


def stop_if_succeeded(state: State, facts: Facts) -> None:
    """Success that the application reports ends everything, on every channel and device."""
    plan = state.plan
    if state.stop or not (facts.succeeded or state.reported):
        return
    target = LEVELS.get(plan.until, NEVER)
    if facts.succeeded or (state.reported >= target and (plan.mode == "fallback" or target > DELIVERED)):
        state.stop = End("cancelled", "succeeded", "the application reported success")


def _keep_time(attempt: Attempt, notification: Notification, facts: Facts) -> None:
    if attempt.stage == "awaiting" and facts.now >= (attempt.due_at or 0):
        after_silence(attempt, notification, facts)
    if attempt.stage != "waiting":
        return
    if facts.now >= attempt.deadline:
        fail(attempt, "expired", notification, facts, f"expired; {last_word(attempt)}")
    elif attempt.yield_at and facts.now >= attempt.yield_at:
        attempt.yield_at = None
        if channel_follows(attempt, notification, facts):
            fail(attempt, "exhausted", notification, facts, f"throttled for too long; {last_word(attempt)}")


def _call_off(end: End, spared: set[Channel], notification: Notification, facts: Facts) -> None:
    """Close what has not been sent. The other devices of a channel that succeeded still get theirs."""
    for attempt in notification.state.attempts:
        if attempt.stage in ("waiting", "awaiting") and attempt.channel not in spared:
            close(attempt, None if attempt.progress else end, notification, facts)


def _may_follow(channel: Channel, state: State, facts: Facts) -> bool:
    """Whether the next channel's turn has come. If it will come by time alone, sets the timer."""
    plan, leg = state.plan, state.legs[-1]
    if plan.mode == "parallel":
        return True
    attempts = state.attempts_on(leg.channel)
    live = any(attempt.stage != "closed" for attempt in attempts)
    taken = any(attempt.progress for attempt in attempts)
    if plan.mode == "ordered":
        return taken or not live
    # With `on_unknown: stop` it may have arrived, so another channel could be the duplicate to avoid.
    doubtful = any(attempt.end and attempt.end.reason == "unknown_outcome" for attempt in attempts)
    if not (live or taken or doubtful):
        return True
    if plan.within is None or (doubtful and plan.until == "accepted"):
        return False
    share = plan.within / (len(plan.channels) - 1)
    due_at = leg.opened_at + share
    if earliest_send(channel, due_at, plan, facts) > due_at:
        # Those that quiet hours held get their share from the morning, or all would go off at the same moment.
        sent = (each for each in state.legs if any(not attempt.end for attempt in state.attempts_on(each.channel)))
        due_at = max([due_at, *(earliest_send(each.channel, each.opened_at, plan, facts) + share for each in sent)])
    if facts.now >= due_at:
        state.note(facts.now, "fallback", f"{plan.until} was not reached in {share:g}s", leg.channel)
        return True
    if plan.expires_at is None or due_at < plan.expires_at:
        state.wake_at = due_at
    return False


def open_leg(leg: Leg, notification: Notification, facts: Facts) -> None:
    state, channel = notification.state, leg.channel
    expires_at = state.plan.expires_at
    found = destinations(channel, notification, facts)
    if not found:
        if channel == "webhook" and any(not endpoint.disabled for endpoint in facts.recipient.webhooks):
            leg.end = End("suppressed", "not_subscribed", f"no endpoint takes {notification.event_type}")
        else:
            state.note(facts.now, "skipped", f"the recipient has no {channel} destination", channel)
    elif refusal := channel_refusal(channel, state.plan, facts):
        leg.end = refusal
    elif expires_at is not None and facts.now >= expires_at:
        leg.end = End("failed", "expired", "expired before it could be sent")
    else:
        add_attempts(channel, found, expires_at or facts.now + _lifetime(channel, facts), notification, facts)
    if leg.end:
        state.note(facts.now, leg.end.kind, leg.end.detail, channel)


def add_attempts(
    channel: Channel, found: list[Destination], deadline: float, notification: Notification, facts: Facts
) -> None:
    """Start an attempt for each destination that has none. A retired one starts afresh under its old key."""
    state = notification.state
    earlier = {attempt.address: attempt for attempt in state.attempts if attempt.channel == channel}
    for address, platform in found:
        attempt = earlier.get(address)
        if attempt is None:
            attempt = Attempt(channel, address, deadline, platform)
            state.attempts += (attempt,)
        elif attempt.retired:
            attempt.retired, attempt.end, attempt.deadline, attempt.platform = False, None, deadline, platform
            attempt.first_call = attempt.round_start = len(attempt.calls)
            attempt.round = 0
            attempt.resting = attempt.ruled_out = ()
        else:
            continue
        if refusal := address_refusal(channel, address, state.plan, facts):
            close(attempt, refusal, notification, facts)
        else:
            enqueue(attempt, facts.now, notification, facts)


def _lifetime(channel: Channel, facts: Facts) -> float:
    """A day, or longer where a provider's slow rounds need it."""
    longest = 0.0
    for name in facts.config.routes[channel]:
        longest = max(longest, sum(facts.config.providers[name].later))
    return max(DEFAULT_LIFETIME, longest * (1 + LATER_JITTER) + SECONDS["h"])

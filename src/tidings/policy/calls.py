"""Records the facts about calls: that one is to be made, what it came to, and what was heard later."""

from tidings.model.events import Claim, Retire, Returned, Signalled, Usage, Withdrawn
from tidings.model.outcome import Outcome, Receipt
from tidings.model.recipient import Suppression, address_key
from tidings.model.state import Attempt, Call, End, Notification, Signal
from tidings.model.words import ACCEPTED, LEVELS
from tidings.policy.attempt import FINAL, close, dead_reason, enqueue, fail, last_word
from tidings.policy.chain import add_attempts
from tidings.policy.consent import address_refusal, channel_refusal
from tidings.policy.facts import Facts
from tidings.policy.quiet_hours import earliest_send
from tidings.policy.recovery import after_call
from tidings.policy.routing import destinations, remaining

_CRASH = "the server stopped before the reply was recorded"


def begin(claim: Claim, notification: Notification, facts: Facts) -> None:
    """The last checks before a call. They run on every retry, fallback and replay."""
    state = notification.state
    attempt = state.attempts[claim.slot]
    if attempt.stage != "waiting" or (attempt.due_at or 0) > facts.now:
        return
    channel, plan = attempt.channel, state.plan
    if facts.now >= attempt.deadline or state.stop:
        return  # The chain closes it.
    if refusal := channel_refusal(channel, plan, facts) or address_refusal(channel, attempt.address, facts):
        close(attempt, refusal, notification, facts)
    elif (attempt.address, attempt.platform) not in (current := destinations(channel, notification, facts)):
        close(
            attempt,
            End("suppressed", "destination_removed", "the recipient no longer has this destination"),
            notification,
            facts,
        )
        attempt.retired = True
        add_attempts(channel, current, attempt.deadline, notification, facts)
    elif earliest_send(channel, facts.now, plan, facts) > facts.now or claim.provider not in remaining(
        attempt, plan, facts
    ):
        enqueue(attempt, facts.now, notification, facts)
    else:
        confirmable = facts.config.gets_receipts(claim.provider)
        attempt.calls += (Call(state.next_seq(), facts.now, claim.provider, claim.node, claim.probe, confirmable),)
        attempt.stage, attempt.due_at = "sending", None


def withdraw(event: Withdrawn, notification: Notification, facts: Facts) -> None:
    attempt, call = _find(event.slot, event.call, notification)
    if attempt and call and call.node == event.node and call.outcome is None and attempt.stage == "sending":
        attempt.calls = attempt.calls[:-1]
        enqueue(attempt, facts.now, notification, facts)


def lose(node: int, notification: Notification, facts: Facts) -> None:
    for attempt in notification.state.attempts:
        if attempt.stage == "sending" and (call := attempt.calls[-1]).node == node:
            call.outcome, call.lost = Outcome("unknown", message=_CRASH), True
            after_call(attempt, notification, facts)


def finish(event: Returned, notification: Notification, facts: Facts) -> None:
    attempt, call = _find(event.slot, event.call, notification)
    if attempt is None or call is None or call.node != event.node:
        return
    outcome = event.outcome
    # A sender that was taken for dead may report a success, and change nothing else.
    late = call.outcome is not None
    if late and not (call.lost and outcome.kind in LEVELS):
        return
    call.outcome, call.lost, call.units = outcome, False, event.units
    _account(call, Usage(call.provider, notification.event_type, calls=int(not outcome.local)), facts)
    _learn(attempt, call, outcome, notification, facts)
    if late:
        _after_good_news(attempt, call, notification, facts)
    elif attempt.stage == "sending":
        after_call(attempt, notification, facts)


def hear(event: Signalled, notification: Notification, facts: Facts) -> None:
    attempt, call = _find(event.slot, event.call, notification)
    receipt = event.receipt
    if attempt is None or call is None or call.provider != event.provider or not _is_news(receipt, call):
        return
    if receipt.fault is None and receipt.kind in ("failed", "bounced"):
        receipt.fault = "destination" if receipt.kind == "bounced" else "unreachable"
    was_open = call.level <= ACCEPTED and not call.failure
    level, fault = call.level, call.fault
    call.signals += (Signal(notification.state.next_seq(), facts.now, receipt),)
    confirmed = was_open and receipt.kind != "accepted"
    _account(call, Usage(call.provider, notification.event_type, confirmed=int(confirmed)), facts)
    if receipt.fault == "opted_out" or not call.level:
        _learn(attempt, call, receipt, notification, facts)
    if call.level > level:
        _after_good_news(attempt, call, notification, facts)
    elif call.fault and (call.fault != fault or attempt.stage == "awaiting"):
        _after_bad_news(attempt, call, notification, facts)


def _find(slot: int, index: int, notification: Notification) -> tuple[Attempt | None, Call | None]:
    attempts = notification.state.attempts
    if slot < len(attempts) and index < len(attempts[slot].calls):
        return attempts[slot], attempts[slot].calls[index]
    return None, None


def _is_news(receipt: Receipt, call: Call) -> bool:
    own_id = call.outcome.vendor_id if call.outcome else None
    if own_id and receipt.vendor_id and own_id != receipt.vendor_id:
        return False
    return all((signal.receipt.kind, signal.receipt.fault) != (receipt.kind, receipt.fault) for signal in call.signals)


def _after_good_news(attempt: Attempt, call: Call, notification: Notification, facts: Facts) -> None:
    """A late success calls off whatever has not yet been sent in its place."""
    if attempt.stage == "sending" or not attempt.progress:
        return
    attempt.retired = False
    if call is attempt.calls[-1] and attempt.stage != "closed":
        after_call(attempt, notification, facts)
    elif attempt.stage != "awaiting" or call.level > ACCEPTED or not attempt.calls[-1].level:
        close(attempt, None, notification, facts)


def _after_bad_news(attempt: Attempt, call: Call, notification: Notification, facts: Facts) -> None:
    if attempt.stage == "sending" or attempt.progress or attempt.retired:
        return
    if attempt.stage == "waiting":
        if call.fault in FINAL and any(call is each for each in attempt.calls[attempt.first_call :]):
            fail(attempt, dead_reason(call), notification, facts, last_word(attempt, call))
    elif attempt.stage == "awaiting":
        if call is attempt.calls[-1]:
            after_call(attempt, notification, facts)
    elif attempt.end is None or attempt.end.kind == "unconfirmed" or attempt.end.reason == "unknown_outcome":
        fail(attempt, dead_reason(call), notification, facts)


def _account(call: Call, usage: Usage, facts: Facts) -> None:
    """A call is paid for once the vendor is known to have taken it, whatever becomes of it afterwards."""
    outcome = call.outcome
    if call.cost is None and outcome and (outcome.kind in LEVELS or call.signals):
        provider = facts.config.providers.get(call.provider)
        call.cost = usage.cost = round(provider.cost * call.units, 9) if provider else 0
        usage.accepted, usage.awaited = 1, int(call.confirmable)
    facts.effects.append(usage)


def _learn(attempt: Attempt, call: Call, news: Outcome | Receipt, notification: Notification, facts: Facts) -> None:
    """Remember, for every later notification, that the address is dead or has opted out."""
    fault = news.kind if isinstance(news, Outcome) else news.fault
    if fault not in ("destination", "opted_out"):
        return
    if attempt.channel in ("push", "webhook"):
        assert isinstance(news, Outcome)
        facts.effects.append(Retire(notification.recipient_id, attempt, news.dead_since or call.at, news.realm))
    else:
        reason = "opted_out" if fault == "opted_out" else "invalid_address"
        facts.effects.append(
            Suppression(attempt.channel, address_key(attempt.address), reason, call.provider, facts.now)
        )

"""Records the facts about calls: that one is to be made, what it came to, and what was heard later."""

from operator import attrgetter

from msgspec.structs import replace

from tidings.model.events import Claim, Returned, Signalled, Withdrawn
from tidings.model.outcome import Outcome, Receipt
from tidings.model.state import Attempt, Call, End, Notification, Signal
from tidings.model.words import ACCEPTED, LEVELS
from tidings.policy.attempt import FINAL, close, dead_reason, enqueue, fail, last_word
from tidings.policy.chain import add_attempts
from tidings.policy.consent import address_refusal, channel_refusal
from tidings.policy.facts import Facts
from tidings.policy.lessons import account, count_complaint, learn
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
    if refusal := channel_refusal(channel, plan, facts) or address_refusal(channel, attempt.address, plan, facts):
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
    if notification.state.plan.sensitive and outcome.status is not None:
        outcome.message = ""  # A reply may quote the message.
    call.outcome, call.lost, call.units = outcome, False, event.units
    account(attempt, call, notification, facts).calls = int(not outcome.local)
    learn(attempt, call, outcome, notification, facts)
    if late:
        _after_good_news(attempt, call, notification, facts)
    elif attempt.stage == "sending":
        after_call(attempt, notification, facts)


def hear(event: Signalled, notification: Notification, facts: Facts) -> None:
    attempt, call = _find(event.slot, event.call, notification)
    if attempt is None or call is None or call.provider != event.provider:
        return
    if (provider := facts.config.providers.get(call.provider)) and provider.drops_repeats:
        # Its repeats all carry the first one's token, and are one message.
        call = next(each for each in reversed(attempt.calls) if each.provider == call.provider)
    receipt = _as_recorded(event.receipt, attempt, notification, facts)
    if not _is_news(receipt, call):
        return
    was_open = call.level <= ACCEPTED and not call.failure
    level, fault = call.level, call.fault
    call.signals += (Signal(notification.state.next_seq(), facts.now, receipt),)
    usage = account(attempt, call, notification, facts)
    usage.confirmed = int(was_open and receipt.kind != "accepted")
    if receipt.kind == "complaint":
        count_complaint(attempt, call, notification, facts)
    if receipt.fault != "destination" or not call.level:
        learn(attempt, call, receipt, notification, facts)
    if call.level > level:
        _after_good_news(attempt, call, notification, facts)
    elif call.fault and (call.fault != fault or attempt.stage == "awaiting"):
        _after_bad_news(attempt, call, notification, facts)


def _find(slot: int, index: int, notification: Notification) -> tuple[Attempt | None, Call | None]:
    attempts = notification.state.attempts
    if slot < len(attempts) and index < len(attempts[slot].calls):
        return attempts[slot], attempts[slot].calls[index]
    return None, None


def _as_recorded(receipt: Receipt, attempt: Attempt, notification: Notification, facts: Facts) -> Receipt:
    receipt = replace(receipt, token=None, address=None)
    if receipt.fault is None and receipt.kind in ("failed", "bounced"):
        receipt.fault = "destination" if receipt.kind == "bounced" else "unreachable"
    if receipt.kind == "opened" and attempt.channel == "email" and not facts.config.channel("email").trust_opens:
        receipt.automatic = True  # Proxies and scanners open mail, and most vendors cannot tell.
    if notification.state.plan.sensitive:
        receipt.message = ""
    return receipt


def _is_news(receipt: Receipt, call: Call) -> bool:
    own_id = call.outcome.vendor_id if call.outcome else None
    if own_id and receipt.vendor_id and own_id != receipt.vendor_id:
        return False
    return all(_gist(signal.receipt) != _gist(receipt) for signal in call.signals)


_gist = attrgetter("kind", "fault", "automatic")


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

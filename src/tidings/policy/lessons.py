"""What a call teaches beyond its own notification: what it cost, and whom not to send to again."""

from tidings.model.events import Retire, Usage
from tidings.model.outcome import Outcome, Receipt
from tidings.model.recipient import EVERY_REALM, Suppression, SuppressionReason, address_key
from tidings.model.state import Attempt, Call, Notification
from tidings.model.words import LEVELS, Channel
from tidings.policy.facts import Facts


def account(attempt: Attempt, call: Call, notification: Notification, facts: Facts) -> Usage:
    """A call is paid for once the vendor is known to have taken it, whatever becomes of it afterwards."""
    usage, outcome = _usage(facts.now, attempt, call, notification, facts), call.outcome
    if call.cost is None and outcome and (outcome.kind in LEVELS or call.signals):
        provider = facts.config.providers.get(call.provider)
        call.cost = usage.cost = round(provider.cost_on(attempt.channel) * call.units, 9) if provider else 0
        usage.accepted, usage.awaited = 1, int(call.confirmable)
    return usage


def count_complaint(attempt: Attempt, call: Call, notification: Notification, facts: Facts) -> None:
    """Against the time of sending, so that a rate is that of the mail which caused it."""
    _usage(call.at, attempt, call, notification, facts).complaints = 1


def learn(attempt: Attempt, call: Call, news: Outcome | Receipt, notification: Notification, facts: Facts) -> None:
    """Remember, for every later notification, that the destination is dead or has had enough."""
    reason = suppression_reason(news, attempt.channel)
    if reason is None or attempt.channel == "chat":
        return
    if attempt.channel not in ("push", "webhook"):
        address = address_key(attempt.address)
        facts.effects.append(Suppression(attempt.channel, address, reason, call.provider, facts.now, news.category))
    elif isinstance(news, Outcome):
        # A vendor that dates a token's death may bring it back. Any other is dead for good, and is remembered as
        # such so that a producer's stale copy cannot register it again.
        realm = news.realm or (None if news.dead_since else EVERY_REALM)
        facts.effects.append(Retire(notification.recipient_id, attempt, news.dead_since or call.at, realm))


def suppression_reason(news: Outcome | Receipt, channel: Channel) -> SuppressionReason | None:
    fault = news.kind if isinstance(news, Outcome) else news.fault
    if fault == "destination" or news.kind == "bounced":
        return "invalid_address"
    if news.kind == "complaint":
        return "complaint"
    if fault == "opted_out" or news.kind == "unsubscribed":
        return "unsubscribed" if channel == "email" else "opted_out"
    return None


def _usage(at: float, attempt: Attempt, call: Call, notification: Notification, facts: Facts) -> Usage:
    usage = Usage(
        call.provider, notification.event_type, attempt.channel, notification.state.plan.category, int(at // 60)
    )
    facts.effects.append(usage)
    return usage

"""Whether the person allows a message. No priority or request gets round this."""

from tidings.model.recipient import address_key
from tidings.model.state import End, Plan
from tidings.model.words import Channel
from tidings.policy.facts import Facts


def channel_refusal(channel: Channel, plan: Plan, facts: Facts) -> End | None:
    preferences = facts.recipient.preferences
    if preferences is None:
        return None
    category = facts.config.categories.get(plan.category)
    if category and category.required:
        return None
    if preferences.channels.get(channel) is False:
        return End("suppressed", "preference", f"the recipient has switched {channel} off")
    if preferences.categories.get(plan.category, {}).get(channel) is False:
        return End("suppressed", "preference", f"the recipient has switched {channel} off for {plan.category}")
    return None


def address_refusal(channel: Channel, address: str, facts: Facts) -> End | None:
    if facts.suppressions and (suppression := facts.suppressions.get((channel, address_key(address)))):
        why = suppression.reason.replace("_", " ")
        return End("suppressed", suppression.reason, f"the address is suppressed: {why}, from {suppression.source}")
    return None

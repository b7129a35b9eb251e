"""Whether the person allows a message. No priority or request gets round this."""

from tidings.config.settings import Config
from tidings.model.recipient import Recipient, Suppression, address_key
from tidings.model.state import End, Plan
from tidings.model.words import Channel
from tidings.policy.choosing import consent_for
from tidings.policy.facts import Facts

VENDORS_MARKETING = "marketing"


def channel_refusal(channel: Channel, plan: Plan, facts: Facts) -> End | None:
    removed = plan.opt_in and plan.category not in facts.config.categories
    return choice_refusal(facts.recipient, plan.category, channel, facts.config, opt_in=removed)


def choice_refusal(
    recipient: Recipient, name: str, channel: Channel, config: Config, *, opt_in: bool = False
) -> End | None:
    category = config.category(name)
    if category.required:
        return None
    if preferences := recipient.preferences:
        if preferences.channels.get(channel) is False:
            return End("suppressed", "preference", f"the recipient has switched {channel} off")
        if preferences.categories.get(name, {}).get(channel) is False:
            return End("suppressed", "preference", f"the recipient has switched {channel} off for {name}")
    consent = consent_for(recipient, name, channel) if recipient.consents else None
    if consent and not consent.granted:
        return End("suppressed", "consent_withdrawn", f"the recipient has withdrawn consent to {name}")
    if consent is None and (opt_in or category.consent == "opt_in"):
        return End("suppressed", "no_consent", f"{name} needs consent, and none is recorded for {channel}")
    return None


def address_refusal(channel: Channel, address: str, plan: Plan, facts: Facts) -> End | None:
    if facts.suppressions:
        for suppression in facts.suppressions.get((channel, address_key(address)), ()):
            if covers(suppression, plan.category, facts.config):
                why = f"{suppression.reason.replace('_', ' ')}, from {suppression.source}"
                return End("suppressed", suppression.reason, f"the address is suppressed: {why}")
    return None


def covers(suppression: Suppression, name: str, config: Config) -> bool:
    category = config.category(name)
    # Someone who has had enough of newsletters must still get their password reset.
    if category.required and suppression.reason in ("complaint", "unsubscribed"):
        return False
    if suppression.category == VENDORS_MARKETING and category.consent == "opt_in":
        return True
    return suppression.category in (None, name)

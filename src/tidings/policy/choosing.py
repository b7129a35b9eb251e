"""How a person's preferences and consents change. Only their own say-so, `may_lift`, undoes an opt-out."""

from msgspec.structs import replace

from tidings.model.errors import Refusal
from tidings.model.profile import NewConsent
from tidings.model.recipient import Consent, Preferences, Recipient
from tidings.model.words import Channel

CLOCK_SKEW = 300


def with_preferences(recipient: Recipient, given: Preferences, *, may_lift: bool) -> Recipient:
    stored = recipient.preferences or Preferences()

    def switches(old: dict[Channel, bool], new: dict[Channel, bool]) -> dict[Channel, bool]:
        return old | new | ({} if may_lift else {channel: False for channel, on in old.items() if not on})

    categories = {name: switches(stored.categories.get(name, {}), new) for name, new in given.categories.items()}
    merged = Preferences(switches(stored.channels, given.channels), stored.categories | categories)
    return replace(recipient, preferences=merged)


def with_consent(recipient: Recipient, given: NewConsent, now: float, *, may_lift: bool) -> Recipient:
    at = now if given.at is None else max(given.at.timestamp(), 0)
    if at > now + CLOCK_SKEW:
        raise Refusal("at", "is in the future")
    consent = Consent(given.category, given.granted, given.source, min(at, now), given.channel)
    overlapping = [old for old in recipient.consents if _overlap(old, consent)]
    newer = [old for old in overlapping if old.at > consent.at]
    # Evidence from before their last word does not outweigh it, and only they can undo a withdrawal.
    if consent.granted and (newer or not (may_lift or all(old.granted for old in overlapping))):
        return recipient
    covered = any(old.channel in (None, consent.channel) for old in overlapping)
    nothing_new = covered and all(old.granted == consent.granted for old in overlapping)
    if (given.at is not None and consent in overlapping) or (nothing_new and not may_lift):
        return recipient
    replaced = [old for old in overlapping if old not in newer and consent.channel in (None, old.channel)]
    kept = (old for old in recipient.consents if old not in replaced)
    recipient = replace(recipient, consents=tuple(sorted((*kept, consent), key=lambda each: each.at)))
    switches = recipient.preferences.categories.get(consent.category, {}) if recipient.preferences else {}
    # A preference has no time to compare with, so only a consent that is given just now outweighs one.
    if may_lift and consent.granted and given.at is None and switches:
        lifted = {channel: True for channel in switches if consent.channel in (None, channel)}
        return with_preferences(recipient, Preferences(categories={consent.category: lifted}), may_lift=True)
    return recipient


def consent_for(recipient: Recipient, category: str, channel: Channel) -> Consent | None:
    """The last word that covers this channel."""
    covering = (
        each for each in reversed(recipient.consents) if each.category == category and each.channel in (None, channel)
    )
    return next(covering, None)


def _overlap(one: Consent, other: Consent) -> bool:
    return one.category == other.category and (one.channel == other.channel or None in (one.channel, other.channel))

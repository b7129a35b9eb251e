"""The history of a person's choices."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from tidings.model.recipient import Preferences, Recipient
from tidings.model.words import Channel


class ChoiceChange(Struct, omit_defaults=True):
    at: float
    kind: Literal["preference", "consent"]
    allowed: bool
    source: str
    category: str | None = None
    channel: Channel | None = None


def changed_choices(old: Recipient | None, new: Recipient, source: str, now: float) -> Iterator[ChoiceChange]:
    """A consent keeps its own source and time."""
    for consent in new.consents:
        if old is None or consent not in old.consents:
            yield ChoiceChange(
                consent.at, "consent", consent.granted, consent.source, consent.category, consent.channel
            )
    if new.preferences is not None:
        before = _switches(old.preferences if old else None)
        for (category, channel), allowed in _switches(new.preferences).items():
            if before.get((category, channel)) != allowed:
                yield ChoiceChange(now, "preference", allowed, source, category, channel)


def _switches(preferences: Preferences | None) -> dict[tuple[str | None, Channel], bool]:
    if preferences is None:
        return {}
    groups = [(None, preferences.channels), *preferences.categories.items()]
    return {(category, channel): on for category, switches in groups for channel, on in switches.items()}

"""A person's own say: preferences and consents. These are the only ways in which an opt-out is lifted."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from tidings.engine.parts import Parts
from tidings.model.choices import ChoiceChange
from tidings.model.clock import moment
from tidings.model.profile import NewConsent
from tidings.model.recipient import Preferences
from tidings.model.words import Channel
from tidings.policy.choosing import with_consent, with_preferences
from tidings.services import paging, recipients
from tidings.services.paging import Page, Paging
from tidings.services.recipient_views import ConsentView, recipient_view
from tidings.store import choices


class ChoiceView(Struct):
    """With no `category` or `channel`, it is about all of them."""

    at: datetime
    kind: Literal["preference", "consent"]
    category: str | None
    channel: Channel | None
    allowed: bool
    source: str


async def set_preferences(parts: Parts, recipient_id: str, given: Preferences) -> Preferences:
    recipients.check_categories(((f"categories.{name}", name) for name in given.categories), parts.config)
    _, new = await recipients.change(parts, recipient_id, lambda old: with_preferences(old, given, may_lift=True))
    return new.preferences or Preferences()


async def record_consent(parts: Parts, recipient_id: str, given: NewConsent) -> list[ConsentView]:
    recipients.check_categories([("category", given.category)], parts.config)
    _, new = await recipients.change(
        parts, recipient_id, lambda old: with_consent(old, given, parts.clock.now(), may_lift=True)
    )
    return recipient_view(new, parts).consents


async def history(parts: Parts, recipient_id: str, page: Paging) -> Page[ChoiceView]:
    await recipients.stored(parts, recipient_id)
    found = await choices.newest(parts.store, recipient_id, paging.row_id_in(page.cursor), page.limit + 1)
    rows, cursor = paging.split(found, page.limit, lambda each: each[0])
    return Page([choice_view(change) for _, change in rows], cursor)


def choice_view(change: ChoiceChange) -> ChoiceView:
    return ChoiceView(moment(change.at), change.kind, change.category, change.channel, change.allowed, change.source)

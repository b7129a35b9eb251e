"""The addresses that are dead, have opted out or have complained: listed, added and lifted."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from tidings.engine.parts import Parts
from tidings.model.addresses import normal_email, normal_phone
from tidings.model.clock import moment
from tidings.model.errors import NotFound, Refusal
from tidings.model.recipient import Suppression, SuppressionReason, address_key
from tidings.model.words import PHONE_CHANNELS, Channel, Id
from tidings.services import paging
from tidings.services.paging import Page, Paging
from tidings.services.recipients import check_categories
from tidings.store import suppressions

Address = Annotated[str, Meta(max_length=320)]


class NewSuppression(Struct, forbid_unknown_fields=True):
    """`complaint` and `unsubscribed` let `required` categories through. The other reasons stop everything."""

    channel: Channel
    address: Address
    reason: SuppressionReason = "opted_out"
    category: Id | None = None


class SuppressionView(Struct):
    """`address` is null once its owner has been erased. It still holds, and can still be looked up."""

    channel: Channel
    address: str | None
    reason: SuppressionReason
    category: str | None
    source: str
    created_at: datetime


async def find(
    parts: Parts, channel: Channel | None, address: str | None, reason: str | None, page: Paging
) -> Page[SuppressionView]:
    where = suppressions.matching(parts.vault, channel, None if address is None else _key(address, parts), reason)
    found = await suppressions.page(parts.store, where, paging.text_in(page.cursor), page.limit + 1)
    rows, cursor = paging.split(found, page.limit, lambda each: each[0])
    return Page([suppression_view(suppression) for _, suppression in rows], cursor)


async def add(parts: Parts, given: NewSuppression) -> SuppressionView:
    if given.channel not in (("email",) if "@" in given.address else PHONE_CHANNELS):
        raise Refusal("channel", "an email address goes with email, and a phone number with sms, whatsapp or voice")
    check_categories([("category", given.category)] if given.category else [], parts.config)
    suppression = Suppression(
        given.channel, _key(given.address, parts), given.reason, "api", parts.clock.now(), given.category
    )
    await parts.store.write(lambda db: suppressions.add(db, parts.vault, [suppression]))
    return suppression_view(suppression)


async def lift(parts: Parts, channel: Channel, address: str, reason: str | None) -> None:
    where = suppressions.matching(parts.vault, channel, _key(address, parts), reason)
    if not await parts.store.write(lambda db: suppressions.lift(db, where)):
        raise NotFound("address", f"is not suppressed on {channel}")


def suppression_view(each: Suppression) -> SuppressionView:
    return SuppressionView(each.channel, each.address, each.reason, each.category, each.source, moment(each.created_at))


def _key(address: str, parts: Parts) -> str:
    if "@" in address:
        return address_key(normal_email(address, "address"))
    return address_key(normal_phone(address, parts.config.default_region, "address"))

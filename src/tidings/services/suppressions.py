"""Lists and lifts the addresses that vendors reported as dead or opted out."""

from datetime import datetime

from msgspec import Struct

from tidings.engine.parts import Parts
from tidings.model.addresses import normal_email, normal_phone
from tidings.model.clock import moment
from tidings.model.errors import NotFound
from tidings.model.recipient import address_key
from tidings.model.words import Channel
from tidings.services import paging
from tidings.services.paging import Page, Paging
from tidings.store import suppressions


class SuppressionView(Struct):
    channel: Channel
    address: str
    reason: str
    source: str
    created_at: datetime


async def find(parts: Parts, channel: Channel | None, address: str | None, page: Paging) -> Page[SuppressionView]:
    key = address and _key(address, parts)
    found = await suppressions.page(parts.store, channel, key, paging.text_in(page.cursor), page.limit + 1)
    rows, cursor = paging.split(found, page.limit, lambda each: each.address)
    return Page(
        [
            SuppressionView(each.channel, each.address, each.reason, each.source, moment(each.created_at))
            for each in rows
        ],
        cursor,
    )


async def lift(parts: Parts, channel: str, address: str) -> None:
    key = _key(address, parts)
    if not await parts.store.write(lambda db: suppressions.lift(db, channel, key)):
        raise NotFound("address", f"is not suppressed on {channel}")


def _key(address: str, parts: Parts) -> str:
    if "@" in address:
        return address_key(normal_email(address, "address"))
    return normal_phone(address, parts.config.default_region, "address")

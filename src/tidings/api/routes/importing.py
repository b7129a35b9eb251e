"""Importing recipients."""

from typing import Annotated

from msgspec import Meta, Raw, Struct
from starlette.requests import Request

from tidings.api.operation import Routes, read_json
from tidings.model.decoding import from_json, unread_items
from tidings.model.limits import IMPORT_ITEMS, REQUEST_BYTES
from tidings.model.profile import Profile, check_country
from tidings.services.bundle import Services
from tidings.services.importing import ImportResult, import_profiles

routes = Routes("Recipients")


class _Options(Struct, forbid_unknown_fields=True, kw_only=True):
    dry_run: Annotated[bool, Meta(description="Check and count, and store nothing.")] = False
    default_region: Annotated[
        str | None,
        Meta(description="For a phone number with no country code, in a profile with no `country`. Such as `US`."),
    ] = None

    def __post_init__(self) -> None:
        if self.default_region is not None:
            self.default_region = self.default_region.upper()
            check_country("default_region", self.default_region)


class RecipientImport(_Options):
    recipients: Annotated[list[Profile], Meta(max_length=IMPORT_ITEMS)]


class _UnreadImport(_Options):
    recipients: Raw


@routes.add(
    "POST",
    "/v1/recipients/import",
    "send",
    reads=RecipientImport,
    example={"recipients": [{"id": "user_143", "name": "Grace", "email": "grace@example.com"}], "dry_run": True},
)
async def import_recipients(services: Services, request: Request) -> ImportResult:
    """Create or update up to 5,000 recipients

    Each is merged or rejected on its own, in order. Fields that are left out stay, and lists are added to. It never
    lifts an opt-out, revives a dead destination or brings back an erased person, so it is safe to repeat.
    """
    batch = from_json(await read_json(request, REQUEST_BYTES), _UnreadImport)
    items = unread_items("recipients", batch.recipients, IMPORT_ITEMS)
    return await import_profiles(services.parts, items, batch.default_region, dry_run=batch.dry_run)

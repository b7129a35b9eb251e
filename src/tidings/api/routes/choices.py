"""What people have said they want: preferences, consents and suppressions."""

from msgspec import Struct

from tidings.api import examples
from tidings.api.operation import Routes
from tidings.api.routes.recipients import ONE
from tidings.model.profile import NewConsent
from tidings.model.recipient import Preferences, SuppressionReason
from tidings.model.words import Channel, Id
from tidings.services import choices, recipients, suppressions
from tidings.services.bundle import Services
from tidings.services.paging import Page, Paging
from tidings.services.recipient_views import ConsentView
from tidings.services.suppressions import Address, NewSuppression, SuppressionView

routes = Routes("Choices")


class SuppressionSearch(Paging, kw_only=True):
    channel: Channel | None = None
    address: Address | None = None
    reason: SuppressionReason | None = None


class OneReason(Struct, forbid_unknown_fields=True):
    reason: SuppressionReason | None = None


@routes.add("GET", ONE + "/preferences", "read")
async def get_preferences(services: Services, recipient_id: Id) -> Preferences:
    """Get a recipient's preferences"""
    return (await recipients.read(services.parts, recipient_id)).preferences


@routes.add("PUT", ONE + "/preferences", "send", example=examples.PREFERENCES, name="put_preferences")
@routes.add("PATCH", ONE + "/preferences", "send", example=examples.PREFERENCES)
async def set_preferences(services: Services, recipient_id: Id, body: Preferences) -> Preferences:
    """Set some of a recipient's preferences

    Switches that are left out stay as they are. Unlike a write of the recipient, this can switch one back on.
    """
    return await choices.set_preferences(services.parts, recipient_id, body)


@routes.add("GET", ONE + "/consents", "read")
async def list_consents(services: Services, recipient_id: Id) -> Page[ConsentView]:
    """List a recipient's consents, as they stand"""
    return Page((await recipients.read(services.parts, recipient_id)).consents, None)


@routes.add("POST", ONE + "/consents", "send", example=examples.CONSENT)
async def record_consent(services: Services, recipient_id: Id, body: NewConsent) -> Page[ConsentView]:
    """Record that a consent was given or withdrawn

    A grant that is dated before their last word on the category changes nothing. One that is given now also
    switches the category back on.
    """
    return Page(await choices.record_consent(services.parts, recipient_id, body), None)


@routes.add("GET", ONE + "/history", "read")
async def list_choices(services: Services, recipient_id: Id, query: Paging) -> Page[choices.ChoiceView]:
    """List the changes to a recipient's preferences and consents, newest first"""
    return await choices.history(services.parts, recipient_id, query)


@routes.add("GET", "/v1/suppressions", "read")
async def list_suppressions(services: Services, query: SuppressionSearch) -> Page[SuppressionView]:
    """List suppressions: addresses that are dead, have opted out or have complained"""
    return await suppressions.find(services.parts, query.channel, query.address, query.reason, query)


@routes.add("POST", "/v1/suppressions", "send", status=201, example=examples.SUPPRESSION)
async def add_suppression(services: Services, body: NewSuppression) -> SuppressionView:
    """Suppress an address"""
    return await suppressions.add(services.parts, body)


@routes.add("DELETE", "/v1/suppressions/{channel}/{address}", "admin", status=204)
async def lift_suppression(services: Services, channel: Channel, address: Address, query: OneReason) -> None:
    """Lift an address's suppressions, or those of one reason"""
    await suppressions.lift(services.parts, channel, address, query.reason)

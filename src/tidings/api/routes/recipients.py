"""Recipients, and the addresses that are suppressed."""

from typing import Annotated

from msgspec import Meta

from tidings.api import examples
from tidings.api.operation import Routes
from tidings.model.profile import NewDevice, NewEndpoint, Profile
from tidings.model.recipient import Preferences
from tidings.model.words import Channel, Id
from tidings.services import recipients, suppressions
from tidings.services.bundle import Services
from tidings.services.paging import Page, Paging
from tidings.services.recipients import DeviceView, EndpointView, RecipientView

routes = Routes("Recipients")

ONE = "/v1/recipients/{recipient_id}"
Address = Annotated[str, Meta(max_length=320)]


class SuppressionSearch(Paging, kw_only=True):
    channel: Channel | None = None
    address: Address | None = None


@routes.add("PUT", ONE, "send", example=examples.RECIPIENT)
async def put_recipient(services: Services, recipient_id: Id, body: Profile) -> RecipientView:
    """Create or replace a recipient

    Fields that are left out are cleared, except `devices`, `webhooks` and `preferences`, which are kept.
    It never lifts an opt-out.
    """
    return await recipients.write(services.parts, recipient_id, body, "replace")


@routes.add("PATCH", ONE, "send", example={"locale": "en-GB", "quiet_hours": None})
async def patch_recipient(services: Services, recipient_id: Id, body: Profile) -> RecipientView:
    """Change some of a recipient's fields

    A null clears a field or an attribute. A list that is given replaces the stored one.
    """
    return await recipients.write(services.parts, recipient_id, body, "patch")


@routes.add("GET", ONE, "read")
async def get_recipient(services: Services, recipient_id: Id) -> RecipientView:
    """Get a recipient"""
    return await recipients.read(services.parts, recipient_id)


@routes.add("POST", ONE + "/devices", "send", status=201, example=examples.DEVICE)
async def add_device(services: Services, recipient_id: Id, body: NewDevice) -> DeviceView:
    """Register a device

    A token belongs to the recipient who registered it last.
    """
    view = await recipients.write(services.parts, recipient_id, Profile(devices=[body]), "add")
    return next(device for device in view.devices if device.token == body.token)


@routes.add("GET", ONE + "/devices", "read")
async def list_devices(services: Services, recipient_id: Id) -> Page[DeviceView]:
    """List a recipient's devices"""
    return Page((await recipients.read(services.parts, recipient_id)).devices, None)


@routes.add("DELETE", ONE + "/devices/{device}", "send", status=204)
async def remove_device(services: Services, recipient_id: Id, device: str) -> None:
    """Remove a device, by its id or its token"""
    await recipients.remove_device(services.parts, recipient_id, device)


@routes.add("POST", ONE + "/webhooks", "send", status=201, example=examples.ENDPOINT)
async def add_endpoint(services: Services, recipient_id: Id, body: NewEndpoint) -> EndpointView:
    """Add a webhook endpoint

    Posting a URL that is already there updates it, and enables it again if it was disabled.
    """
    view = await recipients.write(services.parts, recipient_id, Profile(webhooks=[body]), "add")
    return next(endpoint for endpoint in view.webhooks if endpoint.url == body.url)


@routes.add("GET", ONE + "/webhooks", "read")
async def list_endpoints(services: Services, recipient_id: Id) -> Page[EndpointView]:
    """List a recipient's webhook endpoints"""
    return Page((await recipients.read(services.parts, recipient_id)).webhooks, None)


@routes.add("DELETE", ONE + "/webhooks/{endpoint}", "send", status=204)
async def remove_endpoint(services: Services, recipient_id: Id, endpoint: str) -> None:
    """Remove a webhook endpoint, by its id"""
    await recipients.remove_endpoint(services.parts, recipient_id, endpoint)


@routes.add("GET", ONE + "/preferences", "read")
async def get_preferences(services: Services, recipient_id: Id) -> Preferences:
    """Get a recipient's preferences"""
    return (await recipients.read(services.parts, recipient_id)).preferences


@routes.add("PUT", ONE + "/preferences", "send", example=examples.PREFERENCES, name="put_preferences")
@routes.add("PATCH", ONE + "/preferences", "send", example=examples.PREFERENCES)
async def set_preferences(services: Services, recipient_id: Id, body: Preferences) -> Preferences:
    """Set some of a recipient's preferences

    Switches that are left out stay as they are. Only the preference routes can switch one back on.
    """
    return await recipients.set_preferences(services.parts, recipient_id, body)


@routes.add("GET", "/v1/suppressions", "read")
async def list_suppressions(services: Services, query: SuppressionSearch) -> Page[suppressions.SuppressionView]:
    """List suppressions, the addresses that vendors reported as dead or opted out"""
    return await suppressions.find(services.parts, query.channel, query.address, query)


@routes.add("DELETE", "/v1/suppressions/{channel}/{address}", "admin", status=204)
async def lift_suppression(services: Services, channel: Channel, address: Address) -> None:
    """Lift a suppression"""
    await suppressions.lift(services.parts, channel, address)

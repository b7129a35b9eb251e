"""Recipients, with their devices and endpoints."""

from tidings.api import examples
from tidings.api.operation import Routes
from tidings.model.profile import NewDevice, NewEndpoint, Profile
from tidings.model.words import Id
from tidings.services import erase, export, recipients
from tidings.services.bundle import Services
from tidings.services.paging import Page, Paging
from tidings.services.recipient_views import DeviceView, EndpointView, RecipientView

routes = Routes("Recipients")

ONE = "/v1/recipients/{recipient_id}"


@routes.add("GET", "/v1/recipients", "read")
async def list_recipients(services: Services, query: Paging) -> Page[RecipientView]:
    """List recipients, by id"""
    return await recipients.listed(services.parts, query)


@routes.add("PUT", ONE, "send", example=examples.RECIPIENT)
async def put_recipient(services: Services, recipient_id: Id, body: Profile) -> RecipientView:
    """Create or replace a recipient

    Fields that are left out are cleared, except `devices`, `webhooks`, `chat`, `timezone` and the person's
    choices, which are kept.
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


@routes.add("GET", ONE + "/export", "read")
async def export_recipient(services: Services, recipient_id: Id) -> export.Export:
    """Export everything that is held of a person"""
    return await export.export(services.parts, recipient_id)


@routes.add("DELETE", ONE, "admin", status=204)
async def erase_recipient(services: Services, recipient_id: Id) -> None:
    """Erase a person

    It cancels what is pending, and removes them from every table. Their opt-outs stay in force, and an envelope
    for their id is a 410 until a PUT creates them again.
    """
    await erase.erase(services.parts, recipient_id)

"""Vendors' receipts. They carry the vendor's signature in place of a key."""

from starlette.requests import Request
from starlette.responses import Response

from tidings.api.operation import Routes, read_body
from tidings.model.words import Id
from tidings.services.bundle import Services

routes = Routes("Callbacks")

CALLBACK_BYTES = 4 * 2**20  # WhatsApp batches reach 3 MB.
_UNSIGNED = {403: "The vendor's signature is missing or wrong."}


@routes.add("GET", "/callbacks/{provider}/{token}", None, also=_UNSIGNED, name="take_receipt_in_query")
@routes.add("POST", "/callbacks/{provider}/{token}", None, also=_UNSIGNED)
async def take_receipt(services: Services, provider: Id, token: Id, request: Request) -> Response:
    """Take a vendor's receipt

    Tidings gives the vendor this URL with each message. A bad signature is a 403, and changes nothing.
    """
    return await _take(services, provider, token, request)


@routes.add("GET", "/callbacks/{provider}", None, also=_UNSIGNED, name="take_callback_in_query")
@routes.add("POST", "/callbacks/{provider}", None, also=_UNSIGNED)
async def take_callback(services: Services, provider: Id, request: Request) -> Response:
    """Take a vendor's events and inbound messages

    This is the URL to set in a vendor's console. A bad signature is a 403, and changes nothing.
    """
    return await _take(services, provider, "", request)


async def _take(services: Services, provider: str, token: str, request: Request) -> Response:
    query = request.scope["query_string"].decode("latin-1")
    target = request.scope["path"] + (f"?{query}" if query else "")
    body = await read_body(request, CALLBACK_BYTES)
    heard = await services.receipts.take(provider, token, request.method, target, request.headers, body)
    return Response(heard.reply, headers={"x-content-type-options": "nosniff"}, media_type=heard.reply_type)

"""Vendors' receipts. They carry the vendor's signature in place of a key."""

from starlette.requests import Request
from starlette.responses import Response

from tidings.api.operation import Routes, read_body
from tidings.model.words import Id
from tidings.services.bundle import Services

routes = Routes("Callbacks")

_UNSIGNED = {403: "The vendor's signature is missing or wrong."}


@routes.add("GET", "/callbacks/{provider}/{token}", None, also=_UNSIGNED, name="take_receipt_in_query")
@routes.add("POST", "/callbacks/{provider}/{token}", None, also=_UNSIGNED)
async def take_receipt(services: Services, provider: Id, token: Id, request: Request) -> Response:
    """Take a vendor's receipt

    Tidings gives the vendor this URL with each message. A bad signature is a 403, and changes nothing.
    """
    query = request.scope["query_string"].decode("latin-1")
    target = request.scope["path"] + (f"?{query}" if query else "")
    await services.receipts.take(provider, token, request.method, target, request.headers, await read_body(request))
    return Response()

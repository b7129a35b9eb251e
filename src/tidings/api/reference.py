"""Serves the OpenAPI document, and a reference page that needs nothing from any other host."""

from collections.abc import Sequence
from functools import cache

from starlette.responses import HTMLResponse, RedirectResponse, Response

from tidings.api.openapi import openapi_document
from tidings.api.operation import Operation, Routes
from tidings.api.page import Rendered, render_page
from tidings.api.schemas import Json
from tidings.services.bundle import Services


def reference_routes(operations: Sequence[Operation]) -> Routes:
    routes = Routes("Reference")

    @cache
    def document(public_url: str | None) -> Json:
        return openapi_document(operations, public_url)

    @cache
    def page() -> Rendered:
        return render_page(document(None))

    @routes.add("GET", "/openapi.json", None)
    async def openapi(services: Services) -> Json:
        return document(services.parts.config.public_url)

    @routes.add("GET", "/docs", None)
    async def docs(services: Services) -> Response:
        html, headers = page()
        return HTMLResponse(html, headers=headers)

    @routes.add("GET", "/", None)
    async def home(services: Services) -> Response:
        return RedirectResponse("docs")  # Relative, so that it holds under a sub-path.

    return routes

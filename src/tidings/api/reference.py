"""Serves the OpenAPI document, and a reference page that needs nothing from any other host."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from tidings.api.openapi import openapi_document
from tidings.api.operation import Operation, Routes
from tidings.services.bundle import Services


def reference_routes(operations: Sequence[Operation]) -> Routes:
    routes = Routes("Reference")

    @cache
    def document() -> dict[str, Any]:
        return openapi_document(operations)

    @routes.add("GET", "/openapi.json", None)
    async def openapi(services: Services) -> dict[str, Any]:
        return document()

    return routes

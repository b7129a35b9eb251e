"""The routes with which `tidings dev` shows its sandbox vendors, and makes them misbehave."""

from collections.abc import Mapping

from msgspec import Struct

from tidings.api.operation import Routes
from tidings.model.errors import NotFound, suggestion
from tidings.model.words import Id
from tidings.sandbox.vendor import Received, Trouble, Vendor
from tidings.services.bundle import Services
from tidings.services.paging import DEFAULT_LIMIT, Limit


class Latest(Struct, forbid_unknown_fields=True):
    limit: Limit = DEFAULT_LIMIT


class VendorView(Struct):
    """`requests` counts refused ones too. `received` holds the latest that were accepted."""

    channel: str
    requests: int
    troubles: list[Trouble]
    received: list[Received]


def sandbox_routes(vendors: Mapping[str, Vendor]) -> Routes:
    routes = Routes("Sandbox")

    def named(name: str) -> Vendor:
        if name not in vendors:
            raise NotFound("vendor", f"the sandbox has no `{name}`{suggestion(name, vendors)}")
        return vendors[name]

    @routes.add("GET", "/v1/sandbox", "read")
    async def show_sandbox(services: Services, query: Latest) -> dict[str, VendorView]:
        """Show what each sandbox vendor received"""
        return {
            name: VendorView(vendor.channel, vendor.requests, vendor.troubles, list(vendor.received)[-query.limit :])
            for name, vendor in vendors.items()
        }

    @routes.add("PUT", "/v1/sandbox/{vendor}/trouble", "admin")
    async def make_trouble(services: Services, vendor: Id, body: Trouble) -> Trouble:
        """Make a sandbox vendor fail, throttle, hang or lose its replies"""
        named(vendor).troubles[:] = [body]
        return body

    @routes.add("DELETE", "/v1/sandbox/{vendor}/trouble", "admin", status=204)
    async def end_trouble(services: Services, vendor: Id) -> None:
        """Let a sandbox vendor recover"""
        named(vendor).recover()

    return routes

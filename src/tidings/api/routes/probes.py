"""What a load balancer asks."""

from msgspec import Struct

from tidings.api.operation import Routes
from tidings.model.errors import Unavailable
from tidings.services.bundle import Services

routes = Routes("Operations")


class Probe(Struct):
    status: str


@routes.add("GET", "/healthz", None)
async def alive(services: Services) -> Probe:
    """Check that the process answers"""
    return Probe("ok")


@routes.add("GET", "/readyz", None)
async def ready(services: Services) -> Probe:
    """Check that the store takes writes"""
    if not services.engine.healthy:
        raise Unavailable
    return Probe("ok")

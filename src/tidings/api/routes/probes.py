"""What a load balancer asks."""

from msgspec import Struct

from tidings.api.operation import Routes
from tidings.model.errors import Unavailable
from tidings.services.bundle import Services

routes = Routes("Operations")


class Probe(Struct):
    status: str


@routes.add("GET", "/healthz", None)
async def check_health(services: Services) -> Probe:
    """Check that the process answers"""
    return Probe("ok")


@routes.add("GET", "/readyz", None, also={503: "The store cannot be used just now."})
async def check_readiness(services: Services) -> Probe:
    """Check that the store takes writes"""
    if not services.engine.healthy:
        raise Unavailable
    return Probe("ok")

"""Local vendors that speak the real wire protocols, for development and tests."""

import importlib
import pkgutil
import ssl
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager

import trustme

from tidings.sandbox import vendors
from tidings.sandbox.vendor import LOOPBACK, Surroundings, Vendor

VENDOR_TYPES = tuple(module.name for module in pkgutil.iter_modules(vendors.__path__))


@asynccontextmanager
async def open_sandbox(
    types: Iterable[str] = VENDOR_TYPES, now: Callable[[], float] = time.time
) -> AsyncIterator[dict[str, Vendor]]:
    """Run a vendor for each provider type, on loopback, under a throwaway certificate authority."""
    authority = trustme.CA()
    certificate = authority.issue_cert(LOOPBACK, "localhost")

    def server_tls() -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificate.configure_cert(context)
        return context

    async with AsyncExitStack() as stack:
        surroundings = Surroundings(now, server_tls, stack.enter_context(authority.cert_pem.tempfile()))
        running: dict[str, Vendor] = {}
        for name in types:
            running[name] = importlib.import_module(f"{vendors.__name__}.{name}").Twin(surroundings)
            await running[name].start()
            stack.push_async_callback(running[name].stop)
        yield running

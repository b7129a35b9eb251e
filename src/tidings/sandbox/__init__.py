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
    twins: Iterable[str | type[Vendor]] = VENDOR_TYPES, now: Callable[[], float] = time.time
) -> AsyncIterator[dict[str, Vendor]]:
    """Run each twin on loopback, under a throwaway certificate authority.

    A twin is given by its provider type or as a class, and is found under its module's name.
    """
    authority = trustme.CA()
    certificate = authority.issue_cert(LOOPBACK, "localhost")

    def server_tls() -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificate.configure_cert(context)
        return context

    async with AsyncExitStack() as stack:
        surroundings = Surroundings(now, server_tls, stack.enter_context(authority.cert_pem.tempfile()))
        running: dict[str, Vendor] = {}
        for given in twins:
            twin = importlib.import_module(f"{vendors.__name__}.{given}").Twin if isinstance(given, str) else given
            name = twin.__module__.rpartition(".")[2]
            running[name] = twin(surroundings)
            await running[name].start()
            stack.push_async_callback(running[name].stop)
        yield running

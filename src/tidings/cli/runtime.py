"""The life of a server process: keys, store, engine, HTTP, and a clean stop."""

import asyncio
import gc
import logging
import os
import resource
import secrets
import signal
import socket
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

import uvloop

from tidings.api.application import Api
from tidings.api.catalogue import all_operations
from tidings.api.operation import Operation
from tidings.api.routes import probes
from tidings.api.server import serving
from tidings.app import Role, running
from tidings.cli.key_file import API_KEY, SECRET_KEY, ensure_keys, key_file
from tidings.model.errors import CannotStart, Unavailable
from tidings.services.bundle import Services
from tidings.services.check import Checked
from tidings.services.keys import new_api_key
from tidings.store import open_store, sqlite_path

log = logging.getLogger("tidings")

OPEN_FILES = 65536


@dataclass(frozen=True)
class Server:
    services: Services
    api_key: str | None


def run(main: Coroutine[None, None, None]) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    # The usual soft limit of 1,024 is less than one pool of webhook connections.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, OPEN_FILES if hard < 0 else min(OPEN_FILES, hard)), hard))
    try:
        uvloop.run(main)
    except Unavailable as error:
        raise CannotStart(f"the database cannot be used: {error}") from error


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


@asynccontextmanager
async def server(
    checked: Checked, db: str, listener: socket.socket, role: Role = "all", extra: Sequence[Operation] = ()
) -> AsyncIterator[Server]:
    """Runs from when the block has ended until SIGTERM or SIGINT."""
    stop = asyncio.Event()
    _set_on_signal(stop)
    if db.startswith("postgres") and not os.environ.get(SECRET_KEY):
        raise CannotStart(f"on PostgreSQL, give every node the same {SECRET_KEY}, such as from `openssl rand -hex 32`")
    async with AsyncExitStack() as stack:
        store = await open_store(db)
        stack.push_async_callback(store.close)
        keys = _keys(db)  # Only now that the database is locked, so that two servers cannot both make them.
        services = await stack.enter_async_context(
            running(checked, store, secret_key=keys[SECRET_KEY], api_key=keys.get(API_KEY), role=role)
        )
        operations = probes.routes.operations if role == "worker" else all_operations(extra)
        await stack.enter_async_context(serving(Api(services, operations), listener))
        # Start-up's objects live for ever, and most later ones die by reference count alone.
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)
        if not os.environ.get(API_KEY):
            if path := sqlite_path(db):
                log.info("the admin API key is in %s", key_file(path))
            else:
                log.warning("%s is not set, so only keys that were made earlier will work", API_KEY)
        yield Server(services, keys.get(API_KEY))
        await stop.wait()
        services.engine.stop_claiming()
        log.info("stopping, with %d calls in flight to finish; Ctrl-C stops at once", services.engine.calls_in_flight)


def _set_on_signal(stop: asyncio.Event) -> None:
    loop = asyncio.get_running_loop()

    def on_signal() -> None:
        stop.set()
        # From here Ctrl-C ends the process as a crash would, which the next start recovers from.
        loop.remove_signal_handler(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, on_signal)


def _keys(db: str) -> dict[str, str]:
    if not (path := sqlite_path(db)):
        return {name: os.environ[name] for name in (API_KEY, SECRET_KEY) if os.environ.get(name)}
    try:
        return ensure_keys(path, {API_KEY: new_api_key, SECRET_KEY: secrets.token_urlsafe})
    except (OSError, UnicodeDecodeError) as error:
        raise CannotStart(f"cannot use the key file {key_file(path)}: {error}") from error

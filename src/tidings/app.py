"""Builds and wires everything. Nothing elsewhere is global."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from random import Random
from typing import Any, Literal

from tidings.config.provider import ProviderSettings
from tidings.engine.core import Engine
from tidings.engine.parts import Parts
from tidings.model.clock import Clock
from tidings.model.ids import Ids
from tidings.providers import adapter_class
from tidings.providers.kit.adapter import Provider
from tidings.providers.kit.transport import Transport
from tidings.services import versions
from tidings.services.bundle import Services
from tidings.services.check import Checked
from tidings.services.complaints import ComplaintGuard
from tidings.services.keys import Keys
from tidings.services.providers import SilenceWatch
from tidings.services.receipts import Receipts
from tidings.services.replay import Replays
from tidings.services.retention import Retention
from tidings.store.session import Store
from tidings.store.vault import open_vault

Role = Literal["all", "api", "worker"]


def real_adapter(name: str, settings: ProviderSettings, transport: Transport, clock: Clock) -> Provider[Any]:
    return adapter_class(settings.type)(settings, transport, clock)


@dataclass(frozen=True)
class Surroundings:
    """Everything through which the outside world gets in. Tests and the simulator hand in their own."""

    clock: Clock = field(default_factory=Clock)
    random: Random = field(default_factory=Random)
    transport: Transport = field(default_factory=Transport)
    adapter: Callable[[str, ProviderSettings, Transport, Clock], Provider[Any]] = real_adapter


@asynccontextmanager
async def running(
    checked: Checked,
    store: Store,
    *,
    secret_key: str,
    api_key: str | None = None,
    role: Role = "all",
    surroundings: Surroundings | None = None,
) -> AsyncIterator[Services]:
    """Run the engine on an open store. On the way out, calls in flight finish and are recorded."""
    world = surroundings or Surroundings()
    vault = await store.write(lambda db: open_vault(db, secret_key))
    version = await store.write(lambda db: versions.record(db, checked, vault, world.clock.now()))
    parts = Parts(store, checked.config, version, world.clock, world.random, Ids(world.clock, world.random), vault)
    async with AsyncExitStack() as stack:
        adapters: dict[str, Provider[Any]] = {}

        def open_adapter(name: str, settings: ProviderSettings) -> Provider[Any]:
            adapters[name] = world.adapter(name, settings, world.transport, world.clock)
            stack.push_async_callback(adapters[name].close)
            return adapters[name]

        def find_removed(name: str) -> Provider[Any] | None:
            return adapters.get(name) or (open_adapter(name, removed[name]) if name in removed else None)

        removed = await versions.removed_providers(parts)
        configured = {name: open_adapter(name, settings) for name, settings in parts.config.providers.items()}
        engine = Engine(parts, configured, sends=role != "api")
        replays, guard = Replays(engine), ComplaintGuard(engine)
        engine.chores.add(replays, guard, Retention(parts), SilenceWatch(engine))
        await engine.start()
        try:
            yield Services(parts, engine, Keys(parts, api_key), guard, Receipts(engine, guard, find_removed), replays)
        finally:
            await engine.stop()

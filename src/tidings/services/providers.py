"""How each provider is doing, pausing one, and what they have cost."""

import logging
from datetime import datetime
from typing import Literal

from msgspec import Struct

from tidings.engine.core import Engine
from tidings.engine.outlets import EndpointPool, Outlet
from tidings.model.clock import moment
from tidings.model.errors import NotFound
from tidings.model.events import Usage
from tidings.store import gates, holds, usage

log = logging.getLogger(__name__)

# A provider has stopped confirming when this many of its messages are overdue and no receipt at all has come.
SILENCE_WINDOW, SILENCE_GRACE, SILENCE_COUNT = 600, 120, 10


class Health(Struct):
    """The breaker, window and calls in flight are those of the node that answered."""

    name: str
    type: str
    channels: list[str]
    paused: bool
    breaker: Literal["closed", "open", "half_open"]
    next_probe_at: datetime | None
    in_flight: int
    window: int
    failing_endpoints: int
    warnings: list[str]


class CostLine(Struct):
    provider: str
    event_type: str
    channel: str
    calls: int
    accepted: int
    cost: float


class Costs(Struct):
    """In the unit of the providers' `cost` settings. A call costs once its vendor has accepted it."""

    total: float
    by_provider: dict[str, float]
    by_workflow: dict[str, float]
    lines: list[CostLine]


async def health(engine: Engine) -> list[Health]:
    paused, silent = await gates.paused(engine.parts.store), await _silent(engine)
    found = [_health(outlet, engine, outlet.name in paused, silent) for outlet in engine.outlets.values()]
    held = [f"{category} email is held: {why}" for category, why in (await holds.in_force(engine.parts.store)).items()]
    for each in found:
        each.warnings += held if "email" in each.channels else []
    return found


async def set_paused(engine: Engine, name: str, *, paused: bool) -> Health:
    if name not in engine.outlets:
        raise NotFound("provider", f"no provider is named `{name}`")
    since = engine.parts.clock.now() if paused else None
    await engine.parts.store.write(lambda db: gates.set_paused(db, name, since))
    engine.outlets[name].paused = paused
    engine.look_again()
    return _health(engine.outlets[name], engine, paused, await _silent(engine))


async def costs(engine: Engine, since: datetime | None, until: datetime | None) -> Costs:
    period = (each.timestamp() if each else None for each in (since, until))
    totals = await usage.totals(engine.parts.store, *period)
    return Costs(
        round(sum(each.cost for each in totals), 6),
        _sum_by("provider", "cost", totals),
        _sum_by("event_type", "cost", totals),
        [
            CostLine(each.provider, each.event_type, each.channel, each.calls, each.accepted, round(each.cost, 6))
            for each in totals
        ],
    )


class SilenceWatch:
    """Logs a warning when a vendor goes on accepting messages, but has stopped confirming them."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._warned: dict[str, str] = {}
        self.due_at = 0.0

    async def step(self) -> None:
        silent = await _silent(self._engine)
        for name in silent.keys() - self._warned.keys():
            log.warning("%s: %s", name, silent[name])
        self._warned = silent
        self.due_at = self._engine.parts.clock.now() + 60


async def _silent(engine: Engine) -> dict[str, str]:
    store, now = engine.parts.store, engine.parts.clock.now()
    overdue = _sum_by("provider", "awaited", await usage.totals(store, now - SILENCE_WINDOW, now - SILENCE_GRACE))
    confirmed = _sum_by("provider", "confirmed", await usage.totals(store, now - SILENCE_WINDOW, None))
    return {
        name: f"accepted {count:g} messages in the last {SILENCE_WINDOW // 60} minutes and confirmed none;"
        " check the vendor, and that it can reach `public_url`"
        for name, count in overdue.items()
        if count >= SILENCE_COUNT and not confirmed.get(name)
    }


def _sum_by(key: str, amount: str, totals: list[Usage]) -> dict[str, float]:
    sums: dict[str, float] = {}
    for each in totals:
        name = getattr(each, key)
        sums[name] = round(sums.get(name, 0) + getattr(each, amount), 6)
    return sums


def _health(outlet: Outlet, engine: Engine, paused: bool, silent: dict[str, str]) -> Health:
    now, pool = engine.parts.clock.now(), outlet if isinstance(outlet, EndpointPool) else None
    probe_at = outlet.gate.breaker.open_until if outlet.gate.breaker else None
    warnings = [silent[outlet.name]] if outlet.name in silent else []
    if outlet.account_fault:
        warnings.append(f"its last reply was about the account or its settings: {outlet.account_fault}")
    return Health(
        outlet.name,
        outlet.settings.type,
        [channel for channel, names in engine.parts.config.routes.items() if outlet.name in names],
        paused,
        "closed" if probe_at is None else "open" if now < probe_at else "half_open",
        None if probe_at is None else moment(probe_at),
        outlet.in_flight,
        outlet.settings.concurrency if pool else outlet.gate.window,
        sum(gate.failing for gate in pool.gates.values()) if pool else 0,
        warnings,
    )

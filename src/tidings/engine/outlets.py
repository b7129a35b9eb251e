"""A provider as the engine sees it: its adapter, and the gates in front of it."""

import logging
from typing import Any

from tidings.model.outcome import Outcome
from tidings.model.recipient import destination_id
from tidings.policy.gate import SMALL_WINDOW, Gate, critical_reserve
from tidings.providers.kit.adapter import Provider

log = logging.getLogger(__name__)

IDLE_GATE_SECONDS = 60


class Outlet:
    """One gate for all of a vendor's traffic. `endpoint` is ignored."""

    def __init__(self, name: str, adapter: Provider[Any]) -> None:
        self.name = name
        self.adapter = adapter
        self.settings = adapter.settings
        self.paused = False
        self.in_flight = 0
        self.gate = Gate(self.settings)
        self.account_fault: str | None = None

    def endpoint_of(self, address: str) -> str:
        return ""

    def gate_for(self, endpoint: str) -> Gate:
        return self.gate

    def room(self, now: float, endpoint: str, *, critical: bool) -> int:
        return 0 if self.paused else self.gate.room(now, critical=critical)

    def is_down(self, now: float, endpoint: str) -> bool:
        return self.paused or self.gate_for(endpoint).is_down(now)

    def trouble(self, now: float, address: str) -> str | None:
        gate = self.gate_for(self.endpoint_of(address))
        if self.paused or gate.is_open:
            return f"{self.name} is paused" if self.paused else f"the breaker of {self.name} is open"
        return f"{self.name} has asked to slow down" if gate.is_throttled(now) else None

    def take(self, now: float, endpoint: str) -> None:
        self.in_flight += 1
        self.gate.take(now)

    def release(self, now: float, endpoint: str, outcome: Outcome | None, *, probe: bool) -> None:
        self.in_flight -= 1
        gate = self.gate_for(endpoint)
        was_open = gate.is_open
        gate.release(now, outcome, probe=probe)
        if outcome and outcome.scope == "provider":
            self.account_fault = (outcome.message or str(outcome.status)) if outcome.kind == "vendor" else None
        if gate.is_open != was_open:
            change = "has opened" if gate.is_open else "has closed"
            log.warning("the breaker of %s %s", f"{self.name} endpoint {endpoint}" if endpoint else self.name, change)

    def tidy(self, now: float) -> None:
        """Forget what is no longer worth its memory."""


class EndpointPool(Outlet):
    """A gate for each endpoint, all drawing on one pool of calls.

    With no endpoint named, `room` is that of the pool.
    """

    def __init__(self, name: str, adapter: Provider[Any]) -> None:
        super().__init__(name, adapter)
        self.gates: dict[str, Gate] = {}  # `self.gate` stands for every endpoint that is not in here.
        self._reserve = critical_reserve(self.settings.concurrency)
        self._suspect_calls = 0

    def endpoint_of(self, address: str) -> str:
        return destination_id(self.settings.endpoint_of(address))

    def gate_for(self, endpoint: str) -> Gate:
        return self.gates.get(endpoint, self.gate)

    def room(self, now: float, endpoint: str, *, critical: bool) -> int:
        size = self.settings.concurrency
        free = 0 if self.paused else max(size - self.in_flight - (0 if critical else self._reserve), 0)
        if not endpoint or not free:
            return free
        gate = self.gate_for(endpoint)
        # An endpoint holds no more than it leaves free, and the last quarter is only for each one's first calls.
        # So however many wide windows hang at once, the other endpoints go on.
        share = max(SMALL_WINDOW - gate.in_flight, (free - size // 4 - gate.in_flight + 1) // 2)
        room = min(gate.room(now, critical=critical), free if critical else min(free, share))
        if gate.failing:
            room = min(room, max(size // 2, 1) - self._suspect_calls)
        return max(room, 0)

    def take(self, now: float, endpoint: str) -> None:
        if (gate := self.gates.get(endpoint)) is None:
            gate = self.gates[endpoint] = Gate(self.settings)
        self.in_flight += 1
        self._suspect_calls += gate.failing
        gate.take(now)

    def release(self, now: float, endpoint: str, outcome: Outcome | None, *, probe: bool) -> None:
        gate = self.gates[endpoint]
        self._suspect_calls -= gate.failing * gate.in_flight
        super().release(now, endpoint, outcome, probe=probe)
        self._suspect_calls += gate.failing * gate.in_flight
        if gate.is_pristine():
            del self.gates[endpoint]

    def tidy(self, now: float) -> None:
        for endpoint, gate in list(self.gates.items()):
            patience = IDLE_GATE_SECONDS + gate.failing * self.settings.breaker.max_cooldown
            if not gate.in_flight and now > max(gate.used_at, gate.opens_at()) + patience:
                del self.gates[endpoint]


def outlet_for(name: str, adapter: Provider[Any]) -> Outlet:
    return (EndpointPool if adapter.settings.per_endpoint else Outlet)(name, adapter)

"""Simulated vendors. Each stands in for an adapter and all that lies behind it, under the provider's real settings."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from random import Random
from typing import Any

import msgspec

from tidings.config.provider import ProviderSettings
from tidings.model.clock import Clock
from tidings.model.delivery import Callback, Delivery, Heard
from tidings.model.outcome import Fault as Failure
from tidings.model.outcome import Outcome, Receipt, Scope
from tidings.model.sms import segments
from tidings.providers.kit.adapter import Provider
from tidings.providers.kit.transport import Transport
from tidings.simulation.faults import Fault, Pace, share_of
from tidings.simulation.journal import Journal, Life, Seen
from tidings.simulation.virtual_time import START

SPREAD = 0.4  # Times are log-normal, which puts p99 at two and a half times the median.

_decode_receipt = msgspec.json.Decoder(Receipt).decode


class Poison(Exception):
    """A bug in an adapter, set off by one notification."""


@dataclass(frozen=True)
class Trouble:
    """What is wrong with one address. A STOP is known only to the vendor that received it."""

    fault: Failure
    since: float = 0
    until: float = inf
    provider: str | None = None
    by_receipt: bool = False


@dataclass(frozen=True)
class Outside:
    """What all vendors share."""

    journal: Journal
    clock: Clock
    random: Random
    troubles: dict[str, Trouble]
    post: Callable[[Seen, Receipt, float], None]  # Sends a receipt after a delay.
    arriving: Callable[[Seen], None]


class Vendor:
    """It outlives the server's restarts. A call's whole fate is settled as it comes in."""

    def __init__(
        self, name: str, settings: ProviderSettings, pace: Pace, faults: Sequence[Fault], outside: Outside
    ) -> None:
        self.name = name
        self.settings = settings
        self._pace = pace
        self._faults = [(fault, share_of(fault.share, "share")) for fault in faults if fault.provider == name]
        self._outside = outside
        self._scope: Scope = "endpoint" if settings.per_endpoint else "provider"

    async def answer(self, delivery: Delivery[Any], life: Life) -> Outcome:
        journal, clock = self._outside.journal, self._outside.clock
        if delivery.notification_id in journal.poisoned:
            raise Poison
        call = Seen(
            self.name,
            delivery.notification_id,
            delivery.channel,
            delivery.address,
            delivery.token,
            delivery.callback_url is not None,
            life,
            clock.now(),
        )
        journal.calls.append(call)
        outcome, wait = self._settle(call, delivery)
        if wait >= self.settings.timeout:
            wait = self.settings.timeout
            outcome = Outcome("unknown", message="no reply in time", scope=self._scope, timed_out=True)
        try:
            await asyncio.sleep(wait)
        finally:
            call.ended_at = clock.now()
        call.reply = outcome.kind
        return outcome

    def _settle(self, call: Seen, delivery: Delivery[Any]) -> tuple[Outcome, float]:
        """The reply, and how long it takes."""
        offset, scope, draw = call.at - START, self._scope, self._outside.random.random
        active = {
            fault.kind: fault for fault, share in self._faults if fault.at <= offset < fault.ends and draw() < share
        }
        wait = self._around(self._pace.latency) + (active["slow"].delay if "slow" in active else 0)
        if "down" in active:
            return Outcome("transient", 503, message="the service is unavailable", scope=scope), wait
        if "hanging" in active:
            return Outcome("unknown"), inf
        if "refusing" in active:
            return Outcome("vendor", 401, message="the credentials were refused", scope=scope), wait
        if throttle := active.get("throttling"):
            return Outcome("throttled", 429, message="slow down", scope=scope, retry_after=float(throttle.delay)), wait
        trouble = self._trouble(call)
        if trouble and not (trouble.by_receipt and call.wants_receipts):
            about: Scope = "endpoint" if self.settings.per_endpoint else "destination"
            return Outcome(trouble.fault, 400, message="the address cannot take it", scope=about), wait
        call.cost = self.settings.cost_on(delivery.channel) * (
            segments(delivery.content.body) if call.channel == "sms" else 1
        )
        failure = trouble.fault if trouble else "vendor" if "failing_later" in active else None
        # A webhook's receiver is the destination, so its 2xx is delivery.
        if self.settings.per_endpoint:
            self._arrive(call, 0)
        elif "swallowing" not in active:
            self._carry(call, failure, wait, active.get("late_receipts"), messy="messy_receipts" in active)
        if "losing_replies" in active:
            return Outcome("unknown", message="the connection broke before the reply", scope=scope), wait
        return Outcome("delivered" if self.settings.per_endpoint else "accepted", 200, scope=scope), wait

    def _carry(self, call: Seen, failure: Failure | None, wait: float, late: Fault | None, *, messy: bool) -> None:
        random, post = self._outside.random, self._outside.post
        journey = random.uniform(0, 2 * wait) if messy else self._around(self._pace.delivers_in)
        if failure is None:
            self._arrive(call, journey)
        if not call.wants_receipts:
            return
        final = Receipt("delivered")
        if failure:
            final = Receipt("unsubscribed" if failure == "opted_out" else "failed", failure, message="undelivered")
        delay = journey + (late.delay if late else 0)
        post(call, final, delay)
        if messy:
            post(call, Receipt("accepted"), random.uniform(0, 2 * delay))
            post(call, random.choice([final, Receipt("accepted")]), delay + random.uniform(0, 60))

    def _arrive(self, call: Seen, journey: float) -> None:
        call.arrived_at = call.at + journey
        self._outside.arriving(call)

    def _trouble(self, call: Seen) -> Trouble | None:
        trouble = self._outside.troubles.get(call.address)
        if trouble and trouble.since <= call.at - START < trouble.until and trouble.provider in (None, self.name):
            return trouble
        return None

    def _around(self, median: float) -> float:
        return median * self._outside.random.lognormvariate(0, SPREAD)


class Line(Provider[ProviderSettings]):
    """The adapter through which one life of the server reaches a vendor."""

    def __init__(
        self, vendor: Vendor, life: Life, step: Callable[[], None], transport: Transport, clock: Clock
    ) -> None:
        super().__init__(vendor.settings, transport, clock)
        self._vendor = vendor
        self._life = life
        self._step = step

    async def send(self, delivery: Delivery[Any]) -> Outcome:
        self._step()
        await self._life.vanish_if_killed()
        outcome = await self._vendor.answer(delivery, self._life)
        self._step()
        return outcome

    async def read_callback(self, callback: Callback) -> Heard:
        return Heard(receipts=[_decode_receipt(callback.body)])

    async def close(self) -> None:
        pass

"""Watches the share of email that people report as spam, and holds a category before mailbox providers act."""

import logging
from functools import partial
from typing import Literal

from msgspec import Struct

from tidings.engine.core import Engine
from tidings.model.errors import NotFound
from tidings.store import holds, usage

log = logging.getLogger(__name__)

INTERVAL = 60
SOON = 1


class ComplaintRate(Struct):
    """`too_few` means that less than `min_volume` was sent, so the rate is not acted on."""

    provider: str
    category: str
    sent: int
    complaints: int
    rate: float
    state: Literal["ok", "too_few", "warning", "too_high"]

    def __str__(self) -> str:
        return f"{self.complaints:,} complaints in {self.sent:,} emails through {self.provider} ({self.rate:.2%})"


class Complaints(Struct):
    """`held` names each category whose email is waiting to be resumed, and why."""

    held: dict[str, str]
    rates: list[ComplaintRate]


class ComplaintGuard:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._parts = engine.parts
        self._warned: set[tuple[str, str]] = set()
        self.due_at = 0.0

    def look_soon(self) -> None:
        self.due_at = min(self.due_at, self._parts.clock.now() + SOON)

    async def report(self) -> Complaints:
        return Complaints(await holds.in_force(self._parts.store), await self._rates())

    async def resume(self, category: str) -> Complaints:
        """Its rate is counted afresh, from the mail that is sent from now on."""
        store = self._parts.store
        if category not in await holds.in_force(store):
            raise NotFound("category", f"no email of `{category}` is held")
        await store.write(lambda db: holds.save(db, category, None, self._parts.clock.now()))
        self._engine.look_again()
        return await self.report()

    async def step(self) -> None:
        parts, now = self._parts, self._parts.clock.now()
        self.due_at = now + INTERVAL
        report = await self.report()
        high = [rate for rate in report.rates if rate.state in ("warning", "too_high")]
        for rate in high:
            if (
                rate.state == "too_high"
                and rate.category not in report.held
                and not parts.config.category(rate.category).required
            ):
                await parts.store.write(partial(holds.save, category=rate.category, why=str(rate), now=now))
                log.error("%s email is now held: %s. Resume it at /v1/complaints", rate.category, rate)
                self._engine.look_again()
            elif (rate.provider, rate.category) not in self._warned:
                log.warning("%s email has had %s", rate.category, rate)
        self._warned = {(rate.provider, rate.category) for rate in high}

    async def _rates(self) -> list[ComplaintRate]:
        parts = self._parts
        start = parts.clock.now() - parts.config.complaints.window
        # Counts are by the minute, so that of the resume, which holds earlier mail too, is left out.
        resumed = {name: at + 60 for name, at in (await holds.resumed_at(parts.store)).items() if at > start}
        counts: dict[tuple[str, str], tuple[int, int]] = {}
        for since in {start, *resumed.values()}:
            for each in await usage.totals(parts.store, since, None):
                if each.channel == "email" and resumed.get(each.category, start) == since:
                    sent, complaints = counts.get((each.provider, each.category), (0, 0))
                    counts[each.provider, each.category] = (sent + each.accepted, complaints + each.complaints)
        return [self._judge(*key, *counts[key]) for key in sorted(counts)]

    def _judge(self, provider: str, category: str, sent: int, complaints: int) -> ComplaintRate:
        limits = self._parts.config.complaints
        rate = ComplaintRate(provider, category, sent, complaints, complaints / max(sent, 1), "ok")
        if sent < limits.min_volume:
            rate.state = "too_few"
        elif rate.rate >= min(limits.warn_at, limits.hold_at):
            rate.state = "too_high" if rate.rate >= limits.hold_at else "warning"
        return rate

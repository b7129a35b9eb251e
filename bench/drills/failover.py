"""Twilio goes down under steady traffic, Plivo takes over, and Twilio comes back. The breaker has its defaults."""

import asyncio
import itertools
import math
import time
from typing import Literal

from bench.drills.findings import Findings
from bench.drills.ledger import Arrivals
from bench.rig.load import EVENT, envelope
from bench.rig.processes import reach
from bench.rig.server import Server, open_server
from bench.rig.stopwatch import percentile
from tidings.config.provider import BreakerSettings
from tidings.sandbox import open_sandbox
from tidings.sandbox.vendor import Vendor

Outage = Literal["fail", "hang"]

RATE = 100
RECIPIENTS = 200
HEALTHY_SECONDS = 10
MOST_CALLS = 60
BREAKER = BreakerSettings()
RETURNED_SHARE = 0.9
SETTLE = 0.5  # For calls that are on their way when something changes.


class Traffic:
    """Sends on schedule, whether or not earlier requests have been answered."""

    def __init__(self, server: Server) -> None:
        self.sent_at: dict[str, float] = {}
        self._server = server

    async def flow(self, group: asyncio.TaskGroup) -> None:
        start = time.monotonic()
        for number in itertools.count():
            await asyncio.sleep(max(start + number / RATE - time.monotonic(), 0))
            self.sent_at[f"sms-{number}"] = time.time()
            notification = envelope(f"sms-{number}", f"user_{number % RECIPIENTS}")
            group.create_task(self._server.post("/v1/notifications", notification))


async def drill(db_url: str, outage: Outage, size: int) -> Findings:
    seconds, verb = size / RATE, {"fail": "refuses", "hang": "hangs"}[outage]
    findings = Findings(f"failover: Twilio {verb} for {seconds:g} s at {RATE} sends a second")
    async with open_sandbox(["twilio", "plivo"]) as vendors:
        twilio, plivo = vendors.values()
        at_twilio, at_plivo = Arrivals(twilio, twilio.text_of), Arrivals(plivo, plivo.text_of)
        config = {
            "providers": {name: vendor.provider_config() for name, vendor in vendors.items()},
            "workflows": {EVENT: {"template": "order", "channels": ["sms"]}},
            "templates": {"order": {"sms": {"body": "{{ order_id }}"}}},
        }
        async with open_server(db_url, config) as server:
            await server.add_recipients({f"user_{n}": {"phone": f"+1415555{2000 + n}"} for n in range(RECIPIENTS)})
            traffic = Traffic(server)
            async with asyncio.TaskGroup() as group:
                flow = group.create_task(traffic.flow(group))
                await asyncio.sleep(HEALTHY_SECONDS)
                down_at = time.time()
                await _outage(server, twilio, outage, seconds, findings)
                up_at = time.time()
                await _return(at_twilio, findings)
                flow.cancel()
            await reach(server.recorded, len(traffic.sent_at))

    times = {name: at_twilio.times().get(name, []) + at_plivo.times().get(name, []) for name in traffic.sent_at}
    lost, repeated = sum(not each for each in times.values()), sum(len(each) > 1 for each in times.values())
    findings.promise(not lost and not repeated, f"of {len(times):,} in all, {lost} were lost and {repeated} repeated")
    during = [name for name, at in traffic.sent_at.items() if down_at <= at < up_at - SETTLE]
    missing = at_plivo.missing(during)
    findings.promise(not missing, f"Plivo took {len(during) - len(missing):,} of {len(during):,} sent in the outage")
    if waits := [times[name][0] - traffic.sent_at[name] for name in during if times[name]]:
        p50, p99 = percentile(waits, 0.5), percentile(waits, 0.99)
        findings.note(f"their time to deliver: p50 {p50:.3f} s, p99 {p99:.3f} s, longest {max(waits):.3f} s")
    return findings


async def _outage(server: Server, twilio: Vendor, outage: Outage, seconds: float, findings: Findings) -> None:
    twilio.misbehave(outage)
    start, before = time.monotonic(), twilio.requests
    while (closed := (await server.provider("twilio"))["breaker"] == "closed") and time.monotonic() < start + seconds:
        await asyncio.sleep(0.05)
    opened_at = time.monotonic()
    await asyncio.sleep(SETTLE)
    calls = twilio.requests - before
    findings.promise(
        not closed and calls < MOST_CALLS,
        f"its breaker {'was still closed' if closed else 'opened'} after {opened_at - start:.1f} s"
        f" and {calls} calls (under {MOST_CALLS})",
    )
    await asyncio.sleep(max(start + seconds - time.monotonic(), 0))
    later = twilio.requests - before - calls
    probes = math.floor((time.monotonic() - opened_at + SETTLE) / BREAKER.cooldown)
    findings.promise(later <= probes, f"calls to it after that: {later} (at most {probes}, a probe for each cooldown)")
    twilio.recover()


async def _return(at_twilio: Arrivals, findings: Findings) -> None:
    start, returned = time.monotonic(), False
    while not returned and time.monotonic() < start + BREAKER.max_cooldown + BREAKER.cooldown:
        before = at_twilio.distinct()
        await asyncio.sleep(1)
        returned = at_twilio.distinct() - before >= RETURNED_SHARE * RATE
    findings.promise(
        returned,
        f"{time.monotonic() - start:.0f} s after it recovered, Twilio {'had' if returned else 'still lacked'}"
        f" {RETURNED_SHARE:.0%} of the traffic",
    )

"""The pace of healthy webhooks alone, and then on the same server beside calls that hang."""

import asyncio
import time
from typing import Literal

from bench.drills.findings import Findings
from bench.rig.load import Json, Load, envelopes
from bench.rig.processes import reach, until
from bench.rig.server import WEBHOOKS, Server, open_server
from bench.rig.sink import Sink, open_sink
from tidings.sandbox import open_sandbox
from tidings.sandbox.vendor import Vendor

Neighbour = Literal["hung", "turned", "twilio"]

TITLES: dict[Neighbour, str] = {
    "hung": "200 endpoints that hang from the start",
    "turned": "200 endpoints that were busy and healthy, and then hang",
    "twilio": "a hung Twilio",
}
HEALTHY_ENDPOINTS, HUNG_ENDPOINTS = 1000, 200
BACKLOG = 10_000
PAST_TIMEOUT = 17  # A call is given up after 15 s by default.
LEAST_SHARE = 0.7  # Two runs on a shared machine differ by up to 30%.
SMS = {"channels": ["sms"], "content": {"sms": {"body": "Your order is paid."}}}


async def drill(db_url: str, neighbour: Neighbour, size: int) -> Findings:
    findings = Findings(f"isolation: {size:,} healthy webhooks beside {TITLES[neighbour]}, with {BACKLOG:,} waiting")
    async with open_sandbox(["webhook", "twilio"]) as vendors, open_sink() as sink:
        config = WEBHOOKS | {"providers": WEBHOOKS["providers"] | {"twilio": vendors["twilio"].provider_config()}}
        healthy = sink.profiles(f"healthy_{n}" for n in range(HEALTHY_ENDPOINTS))
        troubled = {
            f"hung_{n}": {"phone": f"+1415555{2000 + n}", "webhooks": [vendors["webhook"].endpoint(f"hung_{n}")]}
            for n in range(HUNG_ENDPOINTS)
        }
        vendor, provider, fields = (
            (vendors["twilio"], "twilio", SMS) if neighbour == "twilio" else (vendors["webhook"], "hooks", {})
        )
        async with open_server(db_url, config) as server:
            await server.add_recipients(healthy | troubled)
            await _pace(server, sink, envelopes("warm", size // 5 + 1, list(healthy)))
            alone = await _pace(server, sink, envelopes("alone", size, list(healthy)))
            findings.note(f"alone: {alone:,.0f}/s")
            if neighbour == "turned":
                await _keep_busy(server, list(troubled))
            hung_at = await _hang(server, vendor, envelopes("backlog", BACKLOG, list(troubled), **fields))
            for moment, after in (("while the first calls hang", 1), ("after they have timed out", PAST_TIMEOUT)):
                await asyncio.sleep(max(hung_at + after - time.monotonic(), 0))
                held = (await server.provider(provider))["in_flight"]
                rate = await _pace(server, sink, envelopes(f"after-{after}", size, list(healthy)))
                findings.promise(
                    rate >= LEAST_SHARE * alone,
                    f"{moment}, with {held:,} calls held: {rate:,.0f}/s,"
                    f" {rate / alone:.0%} of that (at least {LEAST_SHARE:.0%})",
                )
    return findings


async def _pace(server: Server, sink: Sink, sent: list[Json]) -> float:
    load = Load.batches(sent)
    start = time.time()
    await load.send(server.port)
    return len(sent) / (max((await sink.check(sent)).times) - start)


async def _keep_busy(server: Server, recipient_ids: list[str]) -> None:
    """A burst for each endpoint in turn, which earns it a wide window."""
    bursts = sorted(envelopes("busy", BACKLOG, recipient_ids), key=lambda each: each["recipient_id"])
    target = await server.recorded() + len(bursts)
    await Load.batches(bursts).send(server.port)
    await reach(server.recorded, target)


async def _hang(server: Server, vendor: Vendor, backlog: list[Json]) -> float:
    vendor.misbehave("hang")
    load, requests = Load.batches(backlog), vendor.requests
    hung_at = time.monotonic()
    await load.send(server.port)
    await until(lambda: vendor.requests > requests, "a call to hang")
    return hung_at

"""Dead letters are replayed at an asked pace, across a restart, while `critical` sends are timed."""

import asyncio
import signal
import time
from collections import Counter
from collections.abc import Callable

from bench.drills.findings import Findings
from bench.rig.load import Load, envelopes
from bench.rig.processes import Failure, reach
from bench.rig.server import Server, open_server
from bench.rig.sink import open_sink
from bench.rig.stopwatch import Stopwatch, open_stopwatch, percentile

RECIPIENTS = 1000
IDLE_SECONDS = 5
LAP_GAP = 0.02
PACE_TOLERANCE = 0.1
BURST_TOLERANCE = 0.5
MOST_CRITICAL_MS = 50


async def drill(db_url: str, size: int, rate: int) -> Findings:
    findings = Findings(f"replay: {size:,} dead letters at {rate:,}/s, across a restart")
    async with open_sink() as sink, open_stopwatch() as stopwatch, open_server(db_url) as server:
        profiles = sink.profiles(f"user_{n}" for n in range(RECIPIENTS))
        await server.add_recipients(profiles | stopwatch.profiles)
        sent = envelopes("dead", size, list(profiles))
        with sink.refusing():  # A 400 is final at once, and no breaker counts it.
            await Load.batches(sent).send(server.port)
            if not await reach(lambda: _dead_letters(server), size, every=0.5):
                raise Failure("the refused webhooks did not all become dead letters")
        idle = await _time_critical(server, stopwatch, time.monotonic, time.monotonic() + IDLE_SECONDS)

        start = time.time()
        job = await server.post("/v1/dead-letters/replay", {"filter": {}, "rate": rate})
        busy = await _time_critical(server, stopwatch, sink.arrived, size // 2)
        stopped_at = time.time()
        await server.restart(signal.SIGTERM)
        downtime = time.time() - stopped_at
        busy += await _time_critical(server, stopwatch, sink.arrived, size)
        await reach(server.recorded, size + len(idle) + len(busy))
        progress, left = await server.get(f"/v1/dead-letters/replays/{job['id']}"), await _dead_letters(server)
        tally = await sink.tally(sent)

    findings.promise(
        not tally.missing and not tally.repeats, f"{tally.missing:,} never arrived and {tally.repeats:,} were repeated"
    )
    findings.promise(
        (progress["replayed"], left) == (size, 0),
        f"the server counts {progress['replayed']:,} replayed and {left:,} dead letters left",
    )
    findings.note(f"the restart took {downtime:.1f} s, which the pace leaves out")
    if times := [at - start for at in tally.times]:
        pace, peak = len(times) / (max(times) - downtime), max(Counter(map(int, times)).values())
        findings.promise(abs(pace / rate - 1) <= PACE_TOLERANCE, f"pace: {pace:,.0f}/s (within {PACE_TOLERANCE:.0%})")
        most = (1 + BURST_TOLERANCE) * rate
        findings.promise(peak <= most, f"the busiest second had {peak:,} (at most {most:,.0f})")
    findings.note(f"critical sends when idle: {_spread(idle)}")
    findings.promise(
        percentile(busy, 0.99) <= MOST_CRITICAL_MS,
        f"critical sends meanwhile: {_spread(busy)} (p99 at most {MOST_CRITICAL_MS} ms)",
    )
    return findings


async def _dead_letters(server: Server) -> int:
    return int((await server.get("/v1/dead-letters", limit=1))["total"])


async def _time_critical(
    server: Server, stopwatch: Stopwatch, count: Callable[[], float], target: float
) -> list[float]:
    """Time one send after another, until a count reaches its target or stalls."""
    laps: list[float] = []
    async with asyncio.TaskGroup() as group:
        reaching = group.create_task(reach(count, target))
        while not reaching.done():
            laps.append(await stopwatch.lap(server.port, priority="critical"))
            await asyncio.sleep(LAP_GAP)
    return laps


def _spread(laps: list[float]) -> str:
    return f"p50 {percentile(laps, 0.5):.1f} ms, p99 {percentile(laps, 0.99):.1f} ms, of {len(laps):,}"

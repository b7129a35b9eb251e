"""A large backlog is queued and then drained, while `critical` sends are timed and memory is watched."""

import asyncio
import re
import signal
import time
from pathlib import Path

from bench.drills.findings import Findings
from bench.rig.load import EVENT, Load, request
from bench.rig.server import open_server
from bench.rig.sink import open_sink
from bench.rig.stopwatch import open_stopwatch, percentile

RECIPIENTS = 1000
DRAIN_SECONDS = 10
LAP_GAP = 0.01
MOST_CRITICAL_MS = 100
MOST_MEGABYTES = 250


async def drill(db_url: str, size: int) -> Findings:
    findings = Findings(f"queue: {size:,} queued, and then drained at full speed")
    async with open_sink() as sink, open_stopwatch() as stopwatch, open_server(db_url) as server:
        profiles = sink.profiles(f"user_{n}" for n in range(RECIPIENTS))
        await server.add_recipients(profiles | stopwatch.profiles)
        await server.post("/v1/providers/hooks/pause", {})
        envelope = {"event_type": EVENT, "recipients": list(profiles), "priority": "low"}
        await Load((request("POST", "/v1/notifications", envelope) for _ in range(size // RECIPIENTS)), 4).send(
            server.port
        )
        memory, stopped_at = _peak_megabytes(server.pid), time.monotonic()
        await server.restart(signal.SIGTERM)
        findings.note(f"a restart took {time.monotonic() - stopped_at:.1f} s")

        await server.post("/v1/providers/hooks/resume", {})
        laps, start = [], time.monotonic()
        while time.monotonic() < start + DRAIN_SECONDS:
            laps.append(await stopwatch.lap(server.port, priority="critical"))
            await asyncio.sleep(LAP_GAP)
        drained = await server.recorded() - len(laps)
        memory = max(memory, _peak_megabytes(server.pid))

    findings.promise(0 < drained < size, f"it drained at {drained / DRAIN_SECONDS:,.0f}/s, and had not run out")
    findings.promise(memory <= MOST_MEGABYTES, f"the server peaked at {memory:.0f} MB (at most {MOST_MEGABYTES})")
    p50, p99 = percentile(laps, 0.5), percentile(laps, 0.99)
    findings.promise(
        p99 <= MOST_CRITICAL_MS,
        f"critical sends meanwhile: p50 {p50:.1f} ms, p99 {p99:.1f} ms (at most {MOST_CRITICAL_MS}), of {len(laps):,}",
    )
    return findings


def _peak_megabytes(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1000

"""What is measured."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from bench.rig.load import Json, Load, envelopes
from bench.rig.processes import Failure, reach
from bench.rig.sink import Sink
from bench.rig.stopwatch import Stopwatch
from bench.speed.systems import Running

Case = Literal["single", "batch", "latency"]

LOADS: dict[Case, Callable[[Sequence[Json]], Load]] = {"single": Load.singles, "batch": Load.batches}
WARM_UP_SHARE = 5
WARM_UP_LAPS = 50
IDLE_GAP = 0.01


@dataclass(frozen=True)
class Pace:
    rate: float
    generator_load: float  # The share of one core that this process took.


async def pace(system: Running, sink: Sink, case: Case, size: int, recipient_ids: Sequence[str]) -> Pace:
    await _deliver(system, sink, case, envelopes(f"warm-{case}", max(size // WARM_UP_SHARE, 1), recipient_ids))
    return await _deliver(system, sink, case, envelopes(case, size, recipient_ids))


async def _deliver(system: Running, sink: Sink, case: Case, sent: Sequence[Json]) -> Pace:
    """Timed from the first POST to the last recorded outcome."""
    load, before = LOADS[case](sent), await system.recorded()
    start, cpu_start = time.perf_counter(), time.process_time()
    await load.send(system.port)
    if not await reach(system.recorded, before + len(sent)):
        raise Failure(f"only {await system.recorded() - before:,} of {len(sent):,} outcomes were recorded")
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    await sink.check(sent)
    return Pace(len(sent) / seconds, cpu / seconds)


async def idle_latencies(system: Running, stopwatch: Stopwatch, samples: int) -> list[float]:
    laps = []
    for _ in range(WARM_UP_LAPS + samples):
        laps.append(await stopwatch.lap(system.port))
        await asyncio.sleep(IDLE_GAP)
    return laps[WARM_UP_LAPS:]

"""`make bench`."""

import os
import platform
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, get_args

from cyclopts import App, Parameter
from cyclopts.types import PositiveInt

from bench.rig.load import BATCH_SIZE
from bench.rig.processes import Failure, run
from bench.rig.sink import Sink, open_sink
from bench.rig.stopwatch import Stopwatch, open_stopwatch, percentile
from bench.speed.cases import LOADS, Case, idle_latencies, pace
from bench.speed.report import latency_table, rate_table
from bench.speed.systems import SYSTEMS, Name

app = App(name="python -m bench.speed", version_flags=())

SEVERAL = Parameter(consume_multiple=True, negative=(), show_default=False)
TABLES = {
    "single": (rate_table, "Single POSTs"),
    "batch": (rate_table, f"Batches of {BATCH_SIZE}"),
    "p50": (latency_table, "Idle POST to sink, p50"),
    "p99": (latency_table, "Idle POST to sink, p99"),
}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Options:
    systems: Annotated[tuple[Name, ...], SEVERAL] = ()
    """By default, all whose programs are installed."""
    cases: Annotated[tuple[Case, ...], SEVERAL] = get_args(Case)
    """By default, all. `batch` leaves out the systems that have no bulk call."""
    rounds: PositiveInt = 3
    """Each round starts every system afresh, in a different order."""
    size: PositiveInt = 20_000
    """Notifications in a timed run. A fifth as many warm the system up first."""
    recipients: PositiveInt = 2_000
    """Each has its own endpoint path and secret."""
    samples: PositiveInt = 300
    """Timed notifications in a round of `latency`."""
    workers: PositiveInt | None = None
    """Worker processes for each peer; by default 2 for Celery and Taskiq, 1 for BullMQ. Tidings is one process."""


@app.default
def main(options: Options | None = None) -> None:
    """Race Tidings against Celery, Taskiq and BullMQ: a durable POST in, a signed webhook out, its outcome recorded."""
    run(race(options or Options()))


async def race(options: Options) -> None:
    figures: dict[str, dict[Name, list[float]]] = defaultdict(lambda: defaultdict(list))
    async with open_sink() as sink, open_stopwatch() as stopwatch:
        names = entrants(options.systems)
        for number in range(options.rounds):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                print(f"round {number + 1}: {SYSTEMS[name].title}", flush=True)
                for key, figure in (await measure(name, options, sink, stopwatch)).items():
                    figures[key][name].append(figure)
    print(
        f"\n{options.rounds} x {options.size:,} notifications to {options.recipients:,} recipients;"
        f" {os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}."
    )
    for key, (table, title) in TABLES.items():
        if key in figures:
            print("\n" + table(title, figures[key]))


def entrants(asked: Sequence[Name]) -> list[Name]:
    names = []
    for name in dict.fromkeys(asked or SYSTEMS):
        if missing := ", ".join(SYSTEMS[name].missing()):
            if asked:
                raise Failure(f"{name} needs programs that are not installed: {missing}")
            print(f"Leaving out {name}, which needs programs that are not installed: {missing}")
        else:
            SYSTEMS[name].install()
            names.append(name)
    return names


async def measure(name: Name, options: Options, sink: Sink, stopwatch: Stopwatch) -> dict[str, float]:
    system, figures = SYSTEMS[name], {}
    recipient_ids = [f"user_{n}" for n in range(options.recipients)]
    async with system.open(sink.profiles(recipient_ids) | stopwatch.profiles, options.workers) as running:
        for case in LOADS:
            if case in options.cases and (case != "batch" or system.takes_batches):
                result = await pace(running, sink, case, options.size, recipient_ids)
                figures[case] = result.rate
                print(
                    f"  {case}: {result.rate:,.0f}/s, all arrived; the generator took {result.generator_load:.0%} CPU"
                )
        if "latency" in options.cases:
            laps = await idle_latencies(running, stopwatch, options.samples)
            figures["p50"], figures["p99"] = percentile(laps, 0.5), percentile(laps, 0.99)
            print(f"  latency: p50 {figures['p50']:.2f} ms, p99 {figures['p99']:.2f} ms")
    return figures


app()

"""`make drills`."""

import signal
import sys
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Annotated, Literal, get_args

from cyclopts import App, Parameter
from cyclopts.types import PositiveInt

from bench.drills import backlog, crash, failover, importing, isolation, purge, replay
from bench.drills.findings import Findings
from bench.rig.databases import Database, new_database
from bench.rig.processes import run

app = App(name="python -m bench.drills", version_flags=())

Drill = Literal["crash", "isolation", "failover", "replay", "queue", "import", "purge"]
Trial = Callable[[str], Awaitable[Findings]]


@app.default
def main(
    *drills: Drill,
    db: Database = "sqlite",
    size: PositiveInt | None = None,
    stops: PositiveInt = 20,
    rate: PositiveInt = 1000,
    only: Annotated[str, Parameter(show_default=False)] = "",
) -> None:
    """Try Tidings' promises against real servers. The exit status is 1 if one is broken.

    Parameters
    ----------
    drills
        By default, all of them.
    db
        PostgreSQL is a throwaway cluster.
    size
        Sends for crash (100,000), healthy webhooks for isolation (20,000), sends during the outage for failover
        (5,000, at 100 a second), dead letters for replay (50,000), the backlog for queue and recipients for import
        (1,000,000), old notifications for purge (1,000,000) and the sends of its steady load (300,000).
    stops
        How often crash stops the server.
    rate
        The pace that replay asks for, and that of purge's steady load, a second.
    only
        One trial of a drill. Crash has `kill` and `term`; isolation `hung`, `turned` and `twilio`; failover `fail`
        and `hang`; purge `backlog` and `steady`.
    """
    trials: dict[Drill, dict[str, Trial]] = {
        "crash": {
            name: partial(crash.drill, how=how, size=size or 100_000, stops=stops)
            for name, how in (("kill", signal.SIGKILL), ("term", signal.SIGTERM))
        },
        "isolation": {
            name: partial(isolation.drill, neighbour=name, size=size or 20_000)
            for name in get_args(isolation.Neighbour)
        },
        "failover": {
            name: partial(failover.drill, outage=name, size=size or 5000) for name in get_args(failover.Outage)
        },
        "replay": {"replay": partial(replay.drill, size=size or 50_000, rate=rate)},
        "queue": {"queue": partial(backlog.drill, size=size or 1_000_000)},
        "import": {"import": partial(importing.drill, size=size or 1_000_000)},
        "purge": {
            "backlog": partial(purge.backlog, size=size or 1_000_000),
            "steady": partial(purge.steady, size=size or 300_000, rate=rate),
        },
    }
    offered = {name: trial for drill in drills or trials for name, trial in trials[drill].items()}
    if only and only not in offered:
        sys.exit(f"--only must be one of: {', '.join(offered)}")
    broken: list[str] = []
    run(hold([offered[only]] if only else list(offered.values()), db, broken))
    if broken:
        sys.exit(f"Broken promises: {len(broken)}")


async def hold(trials: Sequence[Trial], db: Database, broken: list[str]) -> None:
    for trial in trials:
        async with new_database(db) as db_url:
            findings = await trial(db_url)
        print(findings, end="\n\n", flush=True)
        broken += findings.broken


app()

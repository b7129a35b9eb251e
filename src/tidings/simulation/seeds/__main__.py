"""`python -m tidings.simulation.seeds`: run many seeds on every core, or look into one."""

import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import cyclopts
import msgspec

from tidings.services.views import history
from tidings.simulation.promises import Breach, breaches
from tidings.simulation.promises.wording import named, when
from tidings.simulation.seeds import run_seed

SHOWN = 3  # Breaches of each seed.


def main(first: int = 0, count: int = 1, *, show: str | None = None) -> None:
    """Check the promises against random runs.

    Parameters
    ----------
    first
        The first seed.
    count
        How many seeds.
    show
        Print all that is known of this notification in the first seed, such as n7.
    """
    if show:
        _show(first, show)
        return
    seeds, started = range(first, first + count), time.monotonic()
    totals: Counter[str] = Counter()
    with ProcessPoolExecutor() as pool:
        for seed, (found, counts) in zip(seeds, pool.map(_check, seeds, chunksize=4), strict=True):
            totals.update(counts, broken=bool(found))
            for breach in found[:SHOWN]:
                print(f"seed {seed}: {breach}", flush=True)
    broken = totals.pop("broken")
    print(f"{count - broken:,} of {count:,} seeds held every promise, in {time.monotonic() - started:.0f}s.")
    print(", ".join(f"{number:,} {what}" for what, number in totals.items()))
    sys.exit(bool(broken))


def _check(seed: int) -> tuple[list[Breach], dict[str, int]]:
    try:
        evidence = run_seed(seed)
    except Exception:
        return [Breach("the run failed", traceback.format_exc())], {}
    journal = evidence.journal
    return breaches(evidence), {
        "notifications": len(journal.sent),
        "calls": len(journal.calls),
        "receipts": sum(len(call.news) for call in journal.calls),
        "crashes": sum(life.killed.done() for life in journal.lives),
        "store errors": len(journal.store_errors),
        "replays": len(journal.replays),
    }


def _show(seed: int, notification_id: str) -> None:
    evidence = run_seed(seed)
    print(f"seed {seed} has the fingerprint {evidence.fingerprint()}")
    for life in evidence.journal.lives:
        print(f"the server ran from {when(life.began_at)} to {when(life.ended_at)}", "(killed)" * life.killed.done())
    for replay in evidence.journal.replays:
        print(f"a replay was asked for at {when(replay.at)}", "(with unconfirmed)" * replay.unconfirmed)
    for case in evidence.cases:
        if case.sent.notification_id != notification_id:
            continue
        print("workflow:", msgspec.json.encode(case.workflow, enc_hook=str).decode())
        for seen in (call.seen for call in case.calls):
            news = [f"{each.receipt.kind} at {when(each.sent_at)}, acked {when(each.acked_at)}" for each in seen.news]
            print(f"{named(seen)}, for {seen.address}: {seen.reply} at {when(seen.ended_at)}", *news, sep="; ")
        for entry in history(case.stored).timeline if case.stored else ():
            print(
                f"{when(entry.at.timestamp()):>12}",
                *filter(None, (entry.channel, entry.provider, entry.event, entry.detail)),
            )


if __name__ == "__main__":
    cyclopts.run(main)

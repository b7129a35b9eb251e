"""Vendors get no more than the config and the operator allow."""

import heapq
from collections.abc import Iterator, Sequence

from tidings.simulation.evidence import LAUNCH_LAG, Evidence
from tidings.simulation.journal import Seen
from tidings.simulation.promises.wording import named

BURST_SECONDS = 0.05  # Of its rate, that a provider may be sent at once.


def limits_hold(evidence: Evidence) -> Iterator[str]:
    """Rate, concurrency and pauses. A rate is each endpoint's own, and starts afresh with the process."""
    providers = evidence.config.providers
    pools: dict[str, list[Seen]] = {}
    paced: dict[tuple[str, int, str], list[Seen]] = {}
    for call in evidence.journal.calls:
        pools.setdefault(call.provider, []).append(call)
        endpoint = call.address if providers[call.provider].per_endpoint else ""
        paced.setdefault((call.provider, call.life.number, endpoint), []).append(call)
        if (pause := evidence.journal.paused.get(call.provider)) and pause.since + LAUNCH_LAG < call.at < pause.until:
            yield f"{named(call)} began while it was paused"
    for name, calls in pools.items():
        yield from _too_many(calls, providers[name].concurrency)
    for (name, _, _), calls in paced.items():
        if rate := providers[name].rate:
            yield from _too_fast(calls, rate)


def _too_many(calls: Sequence[Seen], concurrency: int) -> Iterator[str]:
    ends: list[float] = []
    for call in calls:
        while ends and ends[0] <= call.at:
            heapq.heappop(ends)
        heapq.heappush(ends, call.ended_at)
        if len(ends) > concurrency:
            yield f"{named(call)} made {len(ends)} in flight, over the limit of {concurrency}"


def _too_fast(calls: Sequence[Seen], rate: float) -> Iterator[str]:
    allowed_at = 0.0
    for call in calls:
        if call.at < allowed_at - BURST_SECONDS - LAUNCH_LAG:
            yield f"{named(call)} came {allowed_at - call.at:.3f}s too soon for a rate of {rate}"
        else:
            allowed_at = max(allowed_at, call.at) + 1 / rate

"""What a rehearsal came to. Arrivals and cost are the vendors' own counts, not the engine's."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from tidings.model.units import Duration
from tidings.model.words import LEVELS
from tidings.simulation.evidence import Case, Evidence
from tidings.simulation.faults import share_of
from tidings.simulation.journal import Seen
from tidings.simulation.promises import breaches
from tidings.simulation.scenario import Expectations
from tidings.simulation.virtual_time import START

BREACHES_SHOWN = 20


class ProviderResult(Struct):
    calls: int = 0
    failed: int = 0  # Refused, or never answered.
    arrived: int = 0
    cost: float = 0


class Verdict(Struct):
    measure: str
    expected: str
    actual: str
    met: bool


class Results(Struct, kw_only=True):
    """`undelivered` neither arrived nor became dead letters. Times are in seconds."""

    name: str
    seed: int
    simulated_seconds: float
    sent: int
    delivered: int
    undelivered: int
    duplicates: int
    dead_letters: int
    replayed: int
    dead_letters_by_reason: dict[str, int]
    dead_letter_examples: dict[str, str]
    p50: float | None
    p99: float | None
    cost: float
    providers: dict[str, ProviderResult]
    expectations: list[Verdict] = []
    broken_promises: list[str]
    passed: bool = False

    def figures(self) -> dict[str, str]:
        """The headline figures in words, by the name that `expect` has for each."""
        share = math.floor(10_000 * self.delivered / self.sent) / 100  # Down, so that 100% means all.
        return {
            "sent": f"{self.sent:,}",
            "delivered": f"{self.delivered:,} ({share:g}%)",
            "undelivered": f"{self.undelivered:,}",
            "duplicates": f"{self.duplicates:,}",
            "dead_letters": f"{self.dead_letters:,}",
            "replayed": f"{self.replayed:,}",
            "p50": in_words(self.p50),
            "p99": in_words(self.p99),
            "cost": f"{self.cost:,.2f}",
        }


def summarise(evidence: Evidence, expect: Expectations, name: str, seed: int) -> Results:
    waits = sorted(wait for case in evidence.cases if (wait := time_to_deliver(case)) < math.inf)
    dead = [end for case in evidence.cases if case.stored and died_at(case) and (end := case.stored.state.end)]
    providers = _by_provider(evidence)
    results = Results(
        name=name,
        seed=seed,
        simulated_seconds=round(evidence.ended_at - START),
        sent=len(evidence.cases),
        delivered=len(waits),
        undelivered=sum(time_to_deliver(case) == math.inf and not died_at(case) for case in evidence.cases),
        duplicates=sum(len(duplicates(case, evidence)) for case in evidence.cases),
        dead_letters=len(dead),
        replayed=sum(bool(case.replayed_at) for case in evidence.cases),
        dead_letters_by_reason=dict(Counter(end.reason for end in dead).most_common()),
        dead_letter_examples={end.reason: end.detail for end in reversed(dead)},
        p50=percentile(waits, 0.5),
        p99=percentile(waits, 0.99),
        cost=round(sum(each.cost for each in providers.values()), 6),
        providers=providers,
        broken_promises=[str(breach) for breach in breaches(evidence)[:BREACHES_SHOWN]],
    )
    results.expectations = list(_verdicts(expect, results))
    results.passed = all(verdict.met for verdict in results.expectations) and not results.broken_promises
    return results


def time_to_deliver(case: Case) -> float:
    """From the producer's first try to the first arrival on any channel."""
    return min((call.seen.arrived_at for call in case.calls), default=math.inf) - case.sent.asked_at


def died_at(case: Case) -> float | None:
    return case.stored.state.dead_at if case.stored else None


def spells_dead(case: Case) -> Iterator[tuple[float, float]]:
    """From when to when it lay among the dead letters."""
    notes = case.stored.state.notes if case.stored else ()
    for earlier, note in pairwise(notes):
        if note.event == "replayed" and earlier.event == "failed":
            yield earlier.at, note.at
    if at := died_at(case):
        yield at, math.inf


def duplicates(case: Case, evidence: Evidence) -> list[Seen]:
    """Further arrivals at one destination, unless its receiver drops repeats."""
    reached, extra = set(), []
    for seen in (call.seen for call in case.calls if call.seen.arrived_at < math.inf):
        if seen.address in reached and not evidence.config.providers[seen.provider].drops_repeats:
            extra.append(seen)
        reached.add(seen.address)
    return extra


def percentile(ordered: Sequence[float], share: float) -> float | None:
    return round(ordered[math.ceil(share * len(ordered)) - 1], 3) if ordered else None


def in_words(seconds: float | None) -> str:
    if seconds is None:
        return "none"
    if round(seconds) < 60:
        return f"{seconds:.3g}s"
    minutes, rest = divmod(round(seconds), 60)
    parts = ((minutes, "m"), (rest, "s")) if minutes < 60 else zip(divmod(minutes, 60), "hm", strict=True)
    return " ".join(f"{number}{unit}" for number, unit in parts if number)


def _by_provider(evidence: Evidence) -> dict[str, ProviderResult]:
    providers = {name: ProviderResult() for name in evidence.config.providers}
    for call in evidence.journal.calls:
        line = providers[call.provider]
        line.calls += 1
        line.failed += call.reply not in LEVELS
        line.arrived += call.arrived_at < math.inf
        line.cost = round(line.cost + call.cost, 9)
    return providers


def _verdicts(expect: Expectations, results: Results) -> Iterator[Verdict]:
    figures = results.figures()
    if expect.delivered is not None:
        met = round(results.delivered / results.sent - share_of(expect.delivered, "delivered"), 12) >= 0
        yield Verdict("delivered", f"at least {expect.delivered}", figures["delivered"], met)
    for measure in ("duplicates", "dead_letters", "p50", "p99", "cost"):
        if (limit := getattr(expect, measure)) is not None:
            actual = getattr(results, measure)
            shown = limit if isinstance(limit, Duration) else f"{limit:,.12g}"
            yield Verdict(measure, f"at most {shown}", figures[measure], actual is not None and actual <= limit)

"""Lays a run's figures out over time, as coordinates for the report to draw."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

from msgspec import Struct

from tidings.model.words import LEVELS
from tidings.simulation.evidence import Evidence
from tidings.simulation.faults import Fault
from tidings.simulation.results import duplicates, in_words, percentile, spells_dead, time_to_deliver
from tidings.simulation.virtual_time import START

WIDTH, HEIGHT, NUMBER_WIDTH = 860, 150, 20
MOST_BUCKETS, LEAST_PER_BUCKET, TIME_TICKS, VALUE_TICKS = 150, 10, 10, 4
COLOURS = 8
_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200, 86400, 432000)

Values = Sequence[float | None]


class Series(Struct):
    name: str
    colour: str
    path: str


class Tick(Struct):
    at: float
    label: str


class Band(Struct):
    number: int
    row: int  # Of its bar above the plot, so that faults which overlap can be told apart.
    x: float
    width: float
    label: str


class Chart(Struct):
    title: str
    unit: str
    series: list[Series]
    ticks: list[Tick]


class Charts:
    """All share one time axis, with the faults marked on it."""

    def __init__(self, evidence: Evidence, faults: Sequence[Fault]) -> None:
        self._evidence = evidence
        calls, cases = evidence.journal.calls, evidence.cases
        times = [case.sent.asked_at for case in cases] + [
            at for case in cases for spell in spells_dead(case) for at in spell if at < math.inf
        ]
        times += [call.at if call.arrived_at == math.inf else call.arrived_at for call in calls]
        end = max(max(times) - START, 1)
        self._step = _time_step(end / max(min(MOST_BUCKETS, len(cases) // LEAST_PER_BUCKET), TIME_TICKS))
        self._count = int(end // self._step) + 1
        span = self._count * self._step
        self.time_ticks = [
            Tick(self._x(at), in_words(at) if at else "0") for at in range(0, span + 1, _time_step(span / TIME_TICKS))
        ]
        self.bands: list[Band] = []
        for fault in sorted(faults, key=lambda each: each.at):
            self.bands.append(self._band(fault))

    def all(self) -> list[Chart]:
        evidence = self._evidence
        used = {call.provider for call in evidence.journal.calls}
        names = [name for name in evidence.config.providers if name in used]
        colours = {name: f"c{index % COLOURS}" for index, name in enumerate(names)}
        calls = {name: [call for call in evidence.journal.calls if call.provider == name] for name in names}
        sent = {"sent": self._rate(case.sent.asked_at for case in evidence.cases)}
        arrived = {name: self._rate(call.arrived_at for call in calls[name]) for name in names}
        failed = {name: self._sums((call.at, 1) for call in calls[name] if call.reply not in LEVELS) for name in names}
        cost = {name: self._total((call.at, call.cost) for call in calls[name]) for name in names}
        spells = [spell for case in evidence.cases for spell in spells_dead(case)]
        trouble = {
            "dead letters": self._total(change for since, until in spells for change in ((since, 1), (until, -1))),
            "duplicates": self._total(
                (call.arrived_at, 1) for case in evidence.cases for call in duplicates(case, evidence)
            ),
        }
        return [
            self._chart("Arrivals", "a second, by provider", arrived | sent, colours | {"sent": "guide"}),
            self._chart(
                "Time to deliver", "by when it was sent", self._waits(), {"p50": "c0", "p99": "c3"}, times=True
            ),
            self._chart("Failed calls", f"in each {in_words(self._step)}, by provider", failed, colours),
            self._chart("Dead letters and duplicates", "so far", trouble, {"dead letters": "bad", "duplicates": "c3"}),
            self._chart("Cost", "so far, by provider", cost, colours),
        ]

    def _band(self, fault: Fault) -> Band:
        x = self._x(fault.at)
        taken = {band.row for band in self.bands if band.x + band.width + NUMBER_WIDTH > x}
        return Band(
            len(self.bands) + 1,
            min(set(range(len(taken) + 1)) - taken),
            x,
            max(round(self._x(fault.ends) - x, 1), 2),
            f"{fault.label}, from {in_words(fault.at)} for {in_words(fault.lasts)}",
        )

    def _x(self, offset: float) -> float:
        return round(WIDTH * min(offset / (self._count * self._step), 1), 1)

    def _bucket(self, at: float) -> int:
        return int((at - START) // self._step)

    def _sums(self, amounts: Iterable[tuple[float, float]]) -> list[float]:
        sums = [0.0] * self._count
        for at, amount in amounts:
            if at < math.inf:
                sums[self._bucket(at)] += amount
        return sums

    def _rate(self, times: Iterable[float]) -> Values:
        return self._sums((at, 1 / self._step) for at in times)

    def _total(self, amounts: Iterable[tuple[float, float]]) -> Values:
        return list(accumulate(self._sums(amounts)))

    def _waits(self) -> dict[str, Values]:
        buckets: list[list[float]] = [[] for _ in range(self._count)]
        for case in self._evidence.cases:
            if (wait := time_to_deliver(case)) < math.inf:
                buckets[self._bucket(case.sent.asked_at)].append(wait)
        shares = {"p50": 0.5, "p99": 0.99}
        return {name: [percentile(sorted(each), share) for each in buckets] for name, share in shares.items()}

    def _chart(
        self, title: str, unit: str, lines: Mapping[str, Values], colours: dict[str, str], *, times: bool = False
    ) -> Chart:
        lines = {name: values for name, values in lines.items() if any(values)}
        highest = max((value or 0 for values in lines.values() for value in values), default=1)
        step = (
            _time_step(highest / VALUE_TICKS) if times and highest > VALUE_TICKS else _round_step(highest / VALUE_TICKS)
        )
        steps = math.ceil(highest / step - 1e-9)
        ticks = [
            Tick(HEIGHT * (1 - index / steps), in_words(index * step) if times else f"{index * step:,.10g}")
            for index in range(steps + 1)
        ]
        series = [Series(name, colours[name], self._path(values, steps * step)) for name, values in lines.items()]
        return Chart(title, unit, series, ticks)

    def _path(self, values: Values, top: float) -> str:
        """A line with a gap wherever there is no value. The `h0` leaves a dot where a point stands alone."""
        moves, drawing = [], False
        for index, value in enumerate(values):
            if value is not None:
                point = f"{self._x((index + 0.5) * self._step):g} {HEIGHT * (1 - value / top):.1f}"
                moves.append(f"L{point}" if drawing else f"M{point}h0")
            drawing = value is not None
        return "".join(moves)


def _time_step(least: float) -> int:
    return next((step for step in _TIME_STEPS if step >= least), math.ceil(least))


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)

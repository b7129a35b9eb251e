"""The results, as Markdown tables."""

from collections.abc import Mapping, Sequence
from statistics import median

from bench.speed.systems import SYSTEMS, Name

Rounds = Mapping[Name, Sequence[float]]


def rate_table(title: str, rates: Rounds) -> str:
    return _table(f"{title}, deliveries a second", rates, ",.0f", "Tidings' rate / this", lower_is_better=False)


def latency_table(title: str, milliseconds: Rounds) -> str:
    return _table(f"{title}, ms", milliseconds, ".2f", "This time / Tidings'", lower_is_better=True)


def _table(title: str, figures: Rounds, form: str, ratio_title: str, *, lower_is_better: bool) -> str:
    """A ratio above 1 always means that Tidings on SQLite is ahead. It is taken within each round."""
    rows = [(title, "Median (range)", ratio_title)]
    for name, rounds in figures.items():
        ratio = ""
        if name != "tidings" and "tidings" in figures:
            pairs = zip(figures["tidings"], rounds, strict=True)
            ratio = _spread([theirs / ours if lower_is_better else ours / theirs for ours, theirs in pairs], ".2f")
        rows.append((SYSTEMS[name].title, _spread(rounds, form), ratio))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [" | ".join(map(str.ljust, row, widths)) for row in rows]
    lines.insert(1, " | ".join("-" * width for width in widths))
    return "\n".join(f"| {line} |" for line in lines)


def _spread(values: Sequence[float], form: str) -> str:
    middle = f"{median(values):{form}}"
    return f"{middle} ({min(values):{form}} to {max(values):{form}})" if len(values) > 1 else middle

"""A rehearsal as one HTML page that needs no other file."""

from collections.abc import Sequence
from importlib.resources import files

import minijinja
import msgspec

from tidings.simulation.charts import HEIGHT, WIDTH, Charts
from tidings.simulation.evidence import Evidence
from tidings.simulation.faults import Fault
from tidings.simulation.results import Results, in_words

TEMPLATE = "report.html"  # The suffix turns escaping on.


def render_report(results: Results, evidence: Evidence, faults: Sequence[Fault]) -> str:
    charts = Charts(evidence, faults)
    source = files(__package__).joinpath(TEMPLATE).read_text(encoding="utf-8")
    environment = minijinja.Environment(templates={TEMPLATE: source}, undefined_behavior="strict")
    environment.add_filter("number", format)
    variables = {
        "results": results,
        "figures": results.figures(),
        "simulated": in_words(results.simulated_seconds),
        "charts": charts.all(),
        "bands": charts.bands,
        "time_ticks": charts.time_ticks,
    }
    return environment.render_template(TEMPLATE, width=WIDTH, height=HEIGHT, **msgspec.to_builtins(variables))

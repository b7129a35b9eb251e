"""`tidings simulate`."""

import gc
import sys
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from tidings.cli import Failure, defaults
from tidings.cli.output import plain, print_json, print_table
from tidings.config.document import parse_document, read_document
from tidings.services.check import Checked, check
from tidings.simulation.evidence import Evidence
from tidings.simulation.rehearsal import rehearse
from tidings.simulation.report import render_report
from tidings.simulation.results import Results, in_words, summarise
from tidings.simulation.scenario import Scenario, check_fit, read_scenario


def simulate(
    scenario: Path,
    /,
    *,
    config: Path | None = None,
    json: Annotated[bool, Parameter(negative=())] = False,
    report: Path | None = None,
    seed: int = 0,
) -> None:
    """Rehearse an outage against your config, on a virtual clock. Nothing is sent.

    Parameters
    ----------
    scenario
        A YAML file of traffic, faults and expectations.
    config
        The YAML config. By default, the one that the scenario names, or else tidings.yaml.
    json
        Print the results as JSON.
    report
        Write an HTML report to this file.
    seed
        The same seed gives the same run.
    """
    try:
        document = parse_document(scenario.read_bytes(), str(scenario), scenario.parent)
    except OSError as error:
        raise Failure(f"cannot read {scenario}: {error.strerror}") from error
    plan = read_scenario(document)
    checked = check(read_document(config or (scenario.parent / plan.config if plan.config else defaults.CONFIG)))
    check_fit(plan, document, checked.config)
    for warning in checked.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    evidence = _run(plan, checked, seed)
    results = summarise(evidence, plan.expect, plan.name or scenario.stem, seed)
    if json:
        print_json(msgspec.to_builtins(results))
    else:
        _print(results)
    if report:
        try:
            report.write_text(render_report(results, evidence, plan.faults), encoding="utf-8")
        except OSError as error:
            raise Failure(f"cannot write {report}: {error.strerror}") from error
    if not results.passed:
        missed = [
            f"{each.measure} is {each.actual}, not {each.expected}" for each in results.expectations if not each.met
        ]
        raise Failure("\n".join([*missed, *(f"Tidings broke a promise: {each}" for each in results.broken_promises)]))


def _run(scenario: Scenario, checked: Checked, seed: int) -> Evidence:
    gc.set_threshold(20_000, 20, 20)  # The journal only grows, so looking through it often finds nothing.
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("", total=scenario.count)
        return rehearse(
            scenario,
            checked,
            seed,
            lambda sent, at: progress.update(bar, completed=sent, description=f"{in_words(at):>7}"),
        )


def _print(results: Results) -> None:
    print(f"{plain(results.name)}: {in_words(results.simulated_seconds)} simulated, seed {results.seed}\n")
    verdicts = {each.measure: f"{each.expected}: {'met' if each.met else 'MISSED'}" for each in results.expectations}
    figures = results.figures().items()
    print_table(("Measure", "Result", "Expected"), ((name, value, verdicts.get(name)) for name, value in figures))
    print()
    print_table(
        ("Provider", "Calls", "Failed", "Arrived", "Cost"),
        (
            (name, f"{line.calls:,}", f"{line.failed:,}", f"{line.arrived:,}", f"{line.cost:,.2f}")
            for name, line in results.providers.items()
        ),
    )
    if reasons := results.dead_letters_by_reason:
        print()
        rows = ((reason, f"{count:,}", results.dead_letter_examples[reason]) for reason, count in reasons.items())
        print_table(("Dead letters", "Count", "For example"), rows)

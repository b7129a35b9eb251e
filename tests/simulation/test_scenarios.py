import gc
import json
import os
import pty
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
import yaml

from tidings.cli import Failure
from tidings.cli.simulate import simulate
from tidings.config.document import BadConfig, read_document
from tidings.services.check import check
from tidings.simulation.results import in_words
from tidings.simulation.scenario import check_fit, read_scenario

SHIPPED = Path(__file__).parents[2] / "scenarios"
CONFIG = SHIPPED / "config" / "tidings.yaml"
ORDERS = {"event_type": "order.shipped", "rate": "1/s", "for": "40s", "data": {"order_id": "7"}}
INVOICES = {"event_type": "invoice.ready", "rate": "1/s", "for": "40s", "data": {"number": "7"}}


@pytest.fixture(autouse=True)
def _keep_the_collectors_settings():
    before = gc.get_threshold()
    yield
    gc.set_threshold(*before)


@pytest.fixture
def run(tmp_path, capsys):
    def run(traffic, *faults, options=None, **scenario):
        file = tmp_path / "s.yaml"
        file.write_text(yaml.safe_dump({"traffic": [traffic], "faults": list(faults), **scenario}))
        simulate(file, **{"config": CONFIG, "json": True} | (options or {}))
        return json.loads(capsys.readouterr().out)

    return run


def fault(kind, provider, lasts="1h", **more):
    return {"kind": kind, "provider": provider, "for": lasts, **more}


@pytest.mark.parametrize("file", sorted(SHIPPED.glob("*.yaml")), ids=lambda file: file.stem)
def test_a_shipped_scenario_fits_its_config(file):
    document = read_document(file)
    scenario = read_scenario(document)
    checked = check(read_document(file.parent / scenario.config))

    check_fit(scenario, document, checked.config)
    assert checked.warnings == []


def test_the_second_vendor_delivers_and_is_paid_while_the_first_is_down(run):
    results = run(ORDERS, fault("down", "twilio"))

    assert (results["delivered"], results["duplicates"], results["dead_letters"]) == (40, 0, 0)
    assert results["providers"]["plivo"] == {"calls": 40, "failed": 0, "arrived": 40, "cost": 0.44}
    assert results["providers"]["twilio"]["cost"] == 0
    assert 1 < results["p50"] < results["p99"] < 15


def test_a_long_text_costs_by_the_segment(run):
    assert run(ORDERS | {"data": {"order_id": "x" * 200}})["cost"] == pytest.approx(40 * 2 * 0.008)


def test_a_short_outage_of_the_only_provider_delays_and_kills_nothing(run):
    results = run(INVOICES, fault("down", "relay", "2m"))

    assert (results["delivered"], results["dead_letters"]) == (40, 0)
    assert results["p50"] > 80


def test_dead_letters_are_counted_by_reason_and_a_replay_sends_them(run):
    refusing = fault("refusing", "relay", "5s")
    before = run(INVOICES, refusing)
    after = run(INVOICES, refusing, replays=[{"at": "10m"}])

    assert (before["delivered"], before["dead_letters_by_reason"]) == (35, {"exhausted": 5})
    assert (after["delivered"], after["dead_letters"], after["replayed"]) == (40, 0, 5)


def test_lost_replies_make_duplicates_only_where_no_receipt_can_come(run):
    assert run(INVOICES, fault("losing_replies", "relay", share="20%"))["duplicates"] > 0
    assert run(ORDERS, fault("losing_replies", "twilio", share="20%"))["duplicates"] == 0


def test_what_a_vendor_swallows_is_not_counted_as_delivered(run):
    results = run(ORDERS, fault("swallowing", "twilio"))

    assert (results["delivered"], results["undelivered"], results["p99"]) == (0, 40, None)


def test_people_who_respond_stop_the_chain_and_those_with_no_phone_skip_it(run, tmp_path):
    config = yaml.safe_load(CONFIG.read_text())
    config["workflows"]["login.code"]["until"] = {"event": "verified", "match": ["code"]}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
    codes = ORDERS | {"event_type": "login.code", "data": '{"code": 42}', "responds_in": "1s"}

    def emails(**more):
        return run(codes | more, options={"config": tmp_path / "c.yaml"})["providers"]["relay"]["calls"]

    assert (emails(), emails(responds="100%"), emails(responds="100%", reachable={"sms": "0%"})) == (40, 0, 40)


def test_the_seed_fixes_the_run(run):
    first, again, other = (run(ORDERS, options={"seed": seed})["p50"] for seed in (1, 1, 2))

    assert first == again != other


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("faults:\n  - {kind: down, provider: twillio, for: 1h}", r":4: faults\[0\].provider: .*did you mean `twilio`"),
        ("faults:\n  - {kind: dwon, provider: twilio, for: 1h}", r":4: faults\[0\].kind: .*did you mean `down`"),
        ("faults:\n  - {kind: down, for: 1h}", r":4: faults\[0\].provider: is required"),
        ("faults:\n  - kind: crash\n    for: soon", r":5: faults\[0\].for: `soon` is not a duration"),
        ("expect: {delivered: 0.99}", r":3: expect.delivered: `0.99` is not a share"),
        ("expcet: {}", r":3: expcet: unknown key; did you mean `expect`"),
        ("  - {event_type: order.shiped, rate: 1/s, for: 1s}", r":3: traffic\[1\].event_type: no workflow"),
        ("  - {event_type: order.shipped, rate: 900/s, for: 1d}", r":1: traffic: .* the limit is"),
        ("replays: [{at: 90d}]", r":3: replays\[0\]: must be over within 30d"),
    ],
)
def test_a_mistake_in_a_scenario_names_its_file_and_line(tmp_path, text, problem):
    file = tmp_path / "s.yaml"
    file.write_text(f"traffic:\n  - {{event_type: order.shipped, rate: 1/s, for: 1s}}\n{text}\n")

    with pytest.raises(BadConfig, match=re.escape(str(file)) + problem):
        simulate(file, config=CONFIG)


def test_a_missing_scenario_is_named(tmp_path):
    with pytest.raises(Failure, match=r"cannot read .*none\.yaml"):
        simulate(tmp_path / "none.yaml")


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(file.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_marks_the_outage_and_keeps_text_as_text(run, tmp_path):
    name = '<script>alert("x")</script>'
    run(ORDERS, fault("down", "twilio", "20s", at="5s"), name=name, options={"report": tmp_path / "r.html"})
    page = Page(tmp_path / "r.html")

    assert name in page.text
    assert "script" not in page.tags
    assert not page.attributes & {"src", "href"}
    assert page.tags.count("svg") == page.tags.count("rect") == 4
    assert "twilio down, from 5s for 20s" in page.text


def test_a_report_is_written_even_when_nothing_could_be_sent(run, tmp_path):
    with pytest.raises(Failure, match=r"delivered is 0 \(0%\), not at least 99%\np99 is none, not at most 5s"):
        run(ORDERS | {"data": {}}, expect={"delivered": "99%", "p99": "5s"}, options={"report": tmp_path / "r.html"})

    assert "bad_template" in Page(tmp_path / "r.html").text


def test_the_command_shows_progress_on_a_terminal_and_fails_on_a_missed_expectation(tmp_path):
    file = tmp_path / "s.yaml"
    file.write_text(yaml.safe_dump({"config": str(CONFIG), "traffic": [ORDERS], "expect": {"cost": 0.1}}))
    screen, terminal = pty.openpty()

    done = subprocess.run(
        [sys.executable, "-m", "tidings", "simulate", file],
        stdout=subprocess.PIPE,
        stderr=terminal,
        text=True,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(terminal)
    shown = os.read(screen, 65536).decode()
    os.close(screen)

    assert done.returncode == 1
    assert re.search(r"cost +0.32 +at most 0.1: MISSED", done.stdout)
    assert "40/40" in shown


@pytest.mark.parametrize(
    ("seconds", "words"), [(0.25, "0.25s"), (59.7, "1m"), (90, "1m 30s"), (3600, "1h"), (15_030, "4h 10m")]
)
def test_times_are_put_in_words(seconds, words):
    assert in_words(seconds) == words

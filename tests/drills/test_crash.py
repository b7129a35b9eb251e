import signal
from dataclasses import replace

import pytest

from bench.drills import crash
from bench.drills.findings import Findings


async def test_kills_lose_nothing_and_repeat_only_calls_shown_as_unknown(db_url):
    findings = await crash.drill(db_url, signal.SIGKILL, size=2000, stops=3)

    assert findings.broken == []


async def test_clean_stops_lose_nothing_and_repeat_nothing(db_url):
    findings = await crash.drill(db_url, signal.SIGTERM, size=2000, stops=3)

    assert findings.broken == []


@pytest.mark.parametrize(
    ("how", "change", "broken"),
    [
        (signal.SIGKILL, {}, []),
        (signal.SIGKILL, {"arrived": {"a"}}, ["1 of 2 accepted were lost"]),
        (signal.SIGKILL, {"delivered": {"a"}}, ["1 do not have the status `delivered`"]),
        (signal.SIGKILL, {"repeats": {"a": 2}}, ["1 of 2 repeats have no `unknown` call in the timeline"]),
        (signal.SIGTERM, {}, ["1 were repeated"]),
    ],
)
def test_the_drill_finds_each_broken_promise(how, change, broken):
    both = {"a", "b"}
    ledger = crash.Ledger(accepted=both, arrived=both, delivered=both, repeats={"a": 1}, unknown_calls={"a": 1})
    findings = Findings("crash")

    crash.judge(replace(ledger, **change), how, findings)

    assert findings.broken == broken

from hypothesis import given
from hypothesis import strategies as st

from tests.support.adapters import settings_for
from tidings.model.outcome import Outcome
from tidings.policy.gate import RATE_SLACK, Gate

NOW = 1_800_000_000.0
OK, DOWN = Outcome("accepted"), Outcome("transient")


def gate_with(**settings):
    return Gate(settings_for({"type": "smtp", "host": "localhost", "from": "a@example.com"} | settings))


def call(gate, now, outcome):
    probe = gate.is_open
    gate.take(now)
    gate.release(now, outcome, probe=probe)


def test_it_opens_at_half_of_the_calls_in_the_window_and_not_before_min_calls():
    gate = gate_with()
    for outcome in [DOWN, OK] * 4 + [OK]:
        call(gate, NOW, outcome)
    assert not gate.is_open

    call(gate, NOW, DOWN)
    assert gate.is_open


def test_failures_older_than_the_window_are_forgotten():
    gate = gate_with()
    for second in range(0, 400, 4):
        call(gate, NOW + second, DOWN)

    assert not gate.is_open


def test_an_outage_after_heavy_healthy_traffic_opens_it_within_twenty_calls():
    gate = gate_with()
    for outcome in [OK] * 3000 + [DOWN] * 20:
        call(gate, NOW, outcome)

    assert gate.is_open


def test_the_cooldown_doubles_to_its_cap_and_the_window_widens_gradually_afterwards():
    gate, now, cooldowns = gate_with(concurrency=100), NOW, []
    for _ in range(10):
        call(gate, now, DOWN)
    for _ in range(6):
        cooldowns.append(gate.opens_at() - now)
        now = gate.opens_at()
        assert (gate.room(now - 0.01, critical=True), gate.room(now, critical=False)) == (0, 1)
        call(gate, now, DOWN if len(cooldowns) < 6 else OK)
    assert cooldowns == [30, 60, 120, 240, 300, 300]

    windows = []
    for _ in range(8):
        windows.append(room := gate.room(now, critical=False))
        for _ in range(room):
            gate.take(now)
        for _ in range(room):
            gate.release(now, OK, probe=False)
    assert windows == [2, 4, 8, 16, 32, 64, 90, 90]


@given(st.sampled_from([1, 7, 50, 100, 1000]), st.lists(st.floats(0, 0.3), max_size=60))
def test_no_period_holds_more_calls_than_its_rate_allows(rate, pauses):
    gate, now, times = gate_with(rate=f"{rate}/s", concurrency=10_000), NOW, []
    for pause in pauses:
        now += pause
        while gate.room(now, critical=False):
            call(gate, now, OK)
            times.append(now)

    starts = {time: times.index(time) for time in set(times)}
    ends = {time: index for index, time in enumerate(times)}
    for first, first_index in starts.items():
        for last, last_index in ends.items():
            assert last < first or last_index - first_index <= (last - first + RATE_SLACK) * rate * 1.001

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidings.model.units import LONGEST, Duration, Rate

MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}


@pytest.mark.parametrize(
    ("text", "seconds"), [("250ms", 0.25), ("30s", 30), ("10m", 600), ("1.5h", 5400), ("3 d", 259_200), ("0s", 0)]
)
def test_a_duration_is_read_as_seconds(text, seconds):
    assert Duration.parse(text) == seconds


@pytest.mark.parametrize("text", ["30", 30, "", "-1s", "1e3s", "1h30m", "5M", "1,5s", "nans", "٣s", "3651d", None])
def test_anything_else_is_no_duration(text):
    with pytest.raises(ValueError, match=r"write it like 250ms|ten years"):
        Duration.parse(text)


@pytest.mark.parametrize("text", ["100", "0/s", "-1/s", "5/ms", "5/2h", "/s", "5/min"])
def test_a_rate_needs_a_count_above_zero_and_a_unit(text):
    with pytest.raises(ValueError, match="write it like 100/s"):
        Rate.parse(text)


@pytest.mark.parametrize("text", ["100/s", "20/m", "100/h", "5/d", "0.5/d", "50000/s"])
def test_a_rate_is_shown_as_it_was_written(text):
    assert str(Rate.parse(text)) == text


@given(st.integers(0, 3650), st.sampled_from(list(MILLISECONDS)))
def test_every_unit_scales_its_number(number, unit):
    assert Duration.parse(f"{number}{unit}") == pytest.approx(number * MILLISECONDS[unit] / 1000)


@given(st.integers(0, LONGEST * 1000))
def test_a_duration_survives_being_shown_and_read(milliseconds):
    assert round(Duration.parse(str(Duration(milliseconds / 1000))) * 1000) == milliseconds


@given(st.integers(1, 10**12), st.sampled_from("smhd"))
def test_a_rate_survives_being_shown_and_read(thousandths, unit):
    rate = Rate.parse(f"{thousandths / 1000:.3f}/{unit}")

    assert rate == pytest.approx(thousandths / MILLISECONDS[unit])
    assert Rate.parse(str(rate)) == pytest.approx(rate)


@given(st.text("0123456789./ smhd-e", max_size=8))
def test_any_text_gives_a_value_in_range_or_a_value_error(text):
    for kind in (Duration, Rate):
        try:
            value = kind.parse(text)
        except ValueError:
            continue
        assert 0 <= value <= LONGEST

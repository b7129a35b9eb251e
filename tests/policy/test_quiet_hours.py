from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidings.model.recipient import QuietHours
from tidings.policy.quiet_hours import end_of_quiet


@pytest.mark.parametrize(
    ("start", "end", "at", "expected"),
    [
        ("22:30", "06:30", "2027-01-05T00:10+01:00", "2027-01-05T06:30+01:00"),
        ("22:30", "06:30", "2027-01-05T22:30+01:00", "2027-01-06T06:30+01:00"),
        ("22:30", "06:30", "2027-01-05T06:30+01:00", "2027-01-05T06:30+01:00"),
        ("9:00", "17:00", "2027-01-05T08:59+01:00", "2027-01-05T08:59+01:00"),
        ("08:00", "08:00", "2027-01-05T08:00+01:00", "2027-01-05T08:00+01:00"),
        ("22:00", "07:00", "2027-03-27T23:00+01:00", "2027-03-28T07:00+02:00"),
        ("22:00", "07:00", "2027-10-30T23:00+02:00", "2027-10-31T07:00+01:00"),
        ("22:00", "02:30", "2027-03-27T23:00+01:00", "2027-03-28T03:00+02:00"),  # 02:30 never comes that night.
    ],
)
def test_quiet_hours_in_berlin_end_by_the_wall_clock(start, end, at, expected):
    ends = end_of_quiet(datetime.fromisoformat(at).timestamp(), QuietHours(start, end), ZoneInfo("Europe/Berlin"))

    assert ends == datetime.fromisoformat(expected).timestamp()


@given(
    st.integers(1_798_761_600, 1_830_297_600),
    st.times().map(lambda time: f"{time:%H:%M}"),
    st.times().map(lambda time: f"{time:%H:%M}"),
    st.sampled_from(["America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu", "America/Santiago"]).map(ZoneInfo),
)
def test_the_end_is_the_first_moment_that_is_not_quiet(at, start, end, zone):
    def quiet(seconds):
        wall = f"{datetime.fromtimestamp(seconds, zone):%H:%M}"
        return start <= wall < end if start <= end else not end <= wall < start

    ends = end_of_quiet(at, QuietHours(start, end), zone)

    assert not quiet(ends)
    assert all(quiet(moment) for moment in range(at, int(ends), 59))

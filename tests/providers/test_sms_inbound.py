"""STOP and START, as every SMS vendor forwards them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.adapters import heard_by
from tests.support.sms import PHONE, SMS_VENDORS, open_line
from tidings.model.delivery import Choice
from tidings.model.errors import Forbidden
from tidings.providers.kit.phone import choices_in, time_in

STOPS = ["STOP", "stop", " Stop.\n", "STOP ALL", "stopall", "Unsubscribe!", "UNSUB", "cancel", "End", "quit", "REVOKE"]
STOPS += ["opt-out", '"stop"', "ＳＴＯＰ", "stop 🛑"]
STARTS = ["START", " start!", "Unstop", "yes."]
OTHERS = ["HELP", "info", "", "Please don't stop", "stop by at 5", "stopped", "STOP2", "start over", "ñ\r\n&=+"]


@pytest.fixture(params=SMS_VENDORS)
async def line(request, clock):
    async with open_line(request.param, clock) as line:
        if request.param == "plivo":
            line.twin.signs_v3 = True
        yield line


@pytest.mark.parametrize(("texts", "stops"), [(STOPS, [True]), (STARTS, [False]), (OTHERS, [])])
async def test_only_a_whole_keyword_is_a_choice(line, texts, stops):
    for text in texts:
        heard = heard_by(line.adapter, await line.inbound(text))

        assert [(each.channel, each.address, each.stop) for each in heard.choices] == [
            ("sms", PHONE, stop) for stop in stops
        ], text
        assert heard.receipts == []


@pytest.mark.parametrize(("old", "new"), [("Hello", "START"), ("2025550143", "2025550199")])
async def test_a_text_whose_words_or_sender_were_changed_is_forbidden(line, old, new):
    callback = await line.inbound("Hello")
    url, body = callback.url.replace(old, new), callback.body.replace(old.encode(), new.encode())

    with pytest.raises(Forbidden):
        heard_by(line.adapter, replace(callback, url=url, body=body))


@pytest.mark.parametrize("sender", ["55555", "Acme", "ada@example.com"])
async def test_a_sender_that_is_no_phone_number_chooses_nothing(line, sender):
    assert heard_by(line.adapter, await line.inbound("STOP", sender)).choices == []


STRAY = st.text(" \t\r\n\u00a0\u200b.,!?¡'\"*-。", max_size=4)


@given(before=STRAY, word=st.from_regex("[sS][tT][oO][pP]", fullmatch=True), after=STRAY)
def test_case_space_and_punctuation_never_hide_a_stop(before, word, after):
    assert choices_in("sms", PHONE, before + word + after, "m1") == [
        Choice(channel="sms", address=PHONE, stop=True, id="m1")
    ]


@pytest.mark.parametrize("vendor", ["twilio", "plivo"])
async def test_a_form_over_64_kb_is_refused_however_it_is_signed(vendor, clock):
    async with open_line(vendor, clock) as line:
        with pytest.raises(Forbidden, match="too large"):
            heard_by(line.adapter, await line.inbound("a" * 65_536))


def test_a_time_that_cannot_be_read_surely_is_no_time():
    assert [time_in(each) for each in ("1970-01-01T01:00:09+01:00", "1970-01-01 00:00", "", None)] == [
        9,
        None,
        None,
        None,
    ]

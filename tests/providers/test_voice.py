"""Calls through Twilio."""

import asyncio
from urllib.parse import parse_qsl
from xml.etree.ElementTree import canonicalize, fromstring

import pytest
from hypothesis import given
from hypothesis import strategies as st
from twilio.base.exceptions import TwilioRestException
from twilio.rest import Client
from twilio.twiml.voice_response import VoiceResponse

from tests.support.adapters import adapter_for, delivery, heard_by, receipts_of
from tests.support.sms import (
    CALLBACK_URL,
    CONFIGS,
    PHONE,
    Wire,
    captured,
    confine_requests_to,
    offline_adapter,
    open_line,
)
from tidings.model.content import VoiceContent
from tidings.providers.kit import twiml
from tidings.providers.kit.speech import spell_codes

CODE = VoiceContent("Your code is 4821.", acknowledge="Press any key.")
RETRIED_URL = f"{CALLBACK_URL}#rc=3&rp=ct,rt,5xx"


@pytest.fixture
async def line(clock):
    async with open_line("twilio", clock) as line:
        yield line


def call(clock, content=CODE, **changes):
    return delivery(clock, "voice", PHONE, content, **changes)


def sdk(account_sid, auth_token, base_url):
    client = Client(account_sid, auth_token)
    client.api.base_url = base_url
    return client


async def heard_after(line, adapter, status, code=None):
    await adapter.send(call(line.clock, callback_url=CALLBACK_URL))
    await line.twin.report(line.twin.received[-1], status, code)
    return [heard_by(adapter, line.callbacks.get_nowait()) for _ in range(line.callbacks.qsize())]


async def test_the_sdk_builds_the_same_request_and_the_same_twiml(clock, monkeypatch):
    wire = Wire()
    adapter = offline_adapter(CONFIGS["twilio"] | {"voice_from": "+15005550009"}, clock, wire)
    await adapter.send(call(clock, callback_url=CALLBACK_URL, overrides={"SmartEncoded": True}))
    ours, response = dict(parse_qsl(wire.body.decode())), VoiceResponse()
    gather = response.gather(action=RETRIED_URL, num_digits=1, finish_on_key="")
    for _ in range(2):
        gather.pause(length=1)
        for text in ("Your code is 4, 8, 2, 1.", "Press any key."):
            gather.say(text, language="en-US", voice="Polly.Joanna")

    theirs = captured(
        monkeypatch,
        lambda: sdk("AC1", "12345", adapter.settings.base_url).calls.create(
            PHONE,
            "+15005550009",
            twiml=ours["Twiml"],
            timeout=30,
            status_callback=RETRIED_URL,
            machine_detection="Enable",
            async_amd="true",
            async_amd_status_callback=RETRIED_URL,
        ),
    )

    assert (wire.url, ours) == (theirs.url, dict(parse_qsl(theirs.body)))
    assert canonicalize(ours["Twiml"]) == canonicalize(str(response))


async def test_the_sdk_can_drive_the_twin_which_refuses_bad_twiml(line, monkeypatch):
    confine_requests_to(line.twin, monkeypatch)
    create = sdk(line.twin.account_sid, line.twin.auth_token, line.twin.url).calls.create

    made = await asyncio.to_thread(create, PHONE, "+15005550006", twiml="<Response><Say>Hi</Say></Response>")
    for verb in ("<Say>Pike & Sons</Say>", "<Shout/>", '<Gather action="/key"/>', f"<Say>{'a' * 4000}</Say>"):
        with pytest.raises(TwilioRestException, match="parse failure"):
            await asyncio.to_thread(create, PHONE, "+15005550006", twiml=f"<Response>{verb}</Response>")

    assert [made.sid] == [received.id for received in line.twin.received]


async def test_with_no_callback_url_the_text_is_said_twice_and_nothing_is_asked_for(line, clock):
    outcome = await line.adapter.send(call(clock, VoiceContent("Pike & Sons, <5 min", acknowledge="Press a key.")))

    [received] = line.twin.received
    assert (outcome.kind, outcome.vendor_id) == ("accepted", received.id)
    assert received.message.keys() == {"To", "From", "Twiml", "Timeout", "spoken"}
    assert [verb.text for verb in fromstring(received.message["Twiml"])] == [None, "Pike & Sons, <5 min"] * 2


@given(st.text(st.characters(exclude_categories=["Cs", "Cc", "Cn", "Nd"]), min_size=1) | st.just("</Say><Dial>]]>"))
def test_any_text_stays_text(text):
    script = twiml.script(VoiceContent(text, acknowledge=f"\x00{text}"), twiml.VOICES.nearest("en"), CALLBACK_URL)

    assert [say.text for say in fromstring(script).iter("Say")] == [text, f" {text}"] * 2


@pytest.mark.parametrize("text", [" ", "&" * 500, "a" * 5000, "half \ud83d"], ids=["blank", "escaped", "long", "half"])
async def test_what_cannot_be_said_is_refused_unsent(clock, text):
    outcome = await offline_adapter(CONFIGS["twilio"], clock).send(call(clock, VoiceContent(text)))

    assert (outcome.kind, outcome.local) == ("message", True)


@pytest.mark.parametrize(
    ("language", "locale", "spoken"),
    [
        ("de", "fr", "de-DE"),
        (None, "de-AT", "de-DE"),
        (None, "fr_ca", "fr-CA"),
        (None, "en", "en-US"),
        (None, "zh-Hant", "cmn-TW"),
        (None, "zh-Hant-HK", "yue-HK"),
        (None, "ar-EG", "arb"),
        (None, "no", "nb-NO"),
        (None, "tlh", "en-GB"),
        (None, None, "en-GB"),
    ],
)
async def test_the_language_is_the_contents_else_the_locales_else_the_settings(clock, language, locale, spoken):
    wire = Wire()
    adapter = offline_adapter(CONFIGS["twilio"] | {"voice_language": "en-GB"}, clock, wire)

    await adapter.send(call(clock, VoiceContent("Hi", language), locale=locale))

    assert fromstring(dict(parse_qsl(wire.body.decode()))["Twiml"]).find("Say").get("language") == spoken


@pytest.mark.parametrize(
    ("text", "spoken"),
    [
        ("Your code is 004821.", "Your code is 0, 0, 4, 8, 2, 1."),
        ("Order 5831, gate 12", "Order 5, 8, 3, 1, gate 12"),
        ("Your code is 2024, good until 2027.", "Your code is 2, 0, 2, 4, good until 2027."),
        ("1987 ist Ihr Anmeldecode", "1, 9, 8, 7 ist Ihr Anmeldecode"),
        ("Code 4821 is from May 2027", "Code 4, 8, 2, 1 is from May 2027"),
        ("Code:482-193", "Code:4, 8, 2, 1, 9, 3"),
        ("Your PIN is 482 193", "Your PIN is 4, 8, 2, 1, 9, 3"),
        ("Your code is A7K2Q9", "Your code is A, 7, K, 2, Q, 9"),
        ("Your code is ABC123", "Your code is A, B, C, 1, 2, 3"),
        ("Your OTP 4821 pays $1500", "Your OTP 4, 8, 2, 1 pays $1500"),
        ("Sign in 4821", "Sign in 4, 8, 2, 1"),
        ("您的验证码是4821。", "您的验证码是4, 8, 2, 1。"),
        ("Locker 12 4821", "Locker 12 4, 8, 2, 1"),
    ],
)
def test_a_code_is_read_a_character_at_a_time(text, spoken):
    assert spell_codes(text) == spoken


@pytest.mark.parametrize(
    "text",
    [
        "Pay $1500, € 2500, 3500 €, USD 4500, 5500 CHF, USD6500 or 7500 dollars",
        "Pay 1,500 or 12500.50 or 1.234,56 or 1\u202f250\u202f000 or 3000円",
        "See you on 3 March 2027, 2027-03-03 or 03/03/2027",
        "At 10:30, at 0930, or 1430 hours",
        "Your code expires in 2027",
        "Your gift code is worth USD6500, or 1 250 000 points",
        "Flight BA2490 is 120 minutes late",
    ],
)
def test_amounts_years_and_times_are_left_as_they_are(text):
    assert spell_codes(text) == text


@given(st.text("0123456789", min_size=4, max_size=10))
def test_every_numeric_code_is_spelled(code):
    assert spell_codes(f"Your code is {code}.") == f"Your code is {', '.join(code)}."


@pytest.mark.parametrize(
    ("status", "code", "news"),
    [
        ("sent", None, [("accepted", None)]),
        ("delivered", None, [("delivered", None), ("accepted", None)]),
        ("delivered", "unknown", [("delivered", None), ("accepted", None)]),
        ("failed", "machine_start", [("failed", "unreachable"), ("accepted", None)]),
        ("failed", "fax", [("failed", "unreachable"), ("accepted", None)]),
        ("failed", "busy", [("failed", "unreachable")]),
        ("failed", "no-answer", [("failed", "unreachable")]),
        ("failed", "404", [("failed", "unreachable")]),
        ("failed", "503", [("failed", "vendor")]),
    ],
)
async def test_only_a_call_that_a_person_answered_is_delivered(line, status, code, news):
    receipts = [receipt for heard in await heard_after(line, line.adapter, status, code) for receipt in heard.receipts]

    assert [(receipt.kind, receipt.fault) for receipt in receipts] == news
    assert {receipt.vendor_id for receipt in receipts} == {line.twin.received[0].id}


async def test_a_verdict_on_the_calls_last_status_counts_too(line):
    fields = {"CallSid": "CA1", "CallStatus": "completed", "AnsweredBy": "machine_end_beep"}

    await line.twin.post(line.twin.signed(CALLBACK_URL, fields))

    assert [receipt.kind for receipt in receipts_of(line.adapter, line.callbacks.get_nowait())] == ["failed"]


async def test_without_machine_detection_any_answered_call_is_delivered(line, clock):
    async with adapter_for(line.twin, clock, machine_detection="false") as adapter:
        [heard] = await heard_after(line, adapter, "failed", "machine_start")

    assert heard.receipts[0].kind == "delivered"


async def test_a_key_press_is_a_click_and_is_answered_by_hanging_up(line):
    [heard] = await heard_after(line, line.adapter, "clicked", "#")

    assert (heard.receipts[0].kind, heard.reply_type) == ("clicked", "text/xml")
    assert [verb.tag for verb in fromstring(heard.reply).iter()] == ["Response", "Hangup"]


@pytest.mark.parametrize(("code", "scope"), [("21210", "destination"), ("21215", "destination"), ("20003", "provider")])
async def test_a_fault_of_voice_alone_spares_the_breaker(line, clock, code, scope):
    line.twin.misbehave(code=code)

    outcome = await line.adapter.send(call(clock))

    assert (outcome.kind, outcome.scope) == ("vendor", scope)

"""What holds for WhatsApp through either vendor, and what is Twilio's alone."""

import json
from urllib.parse import parse_qsl

import pytest
from twilio.rest import Client

from tests.support.adapters import delivery, heard_by, receipts_of
from tests.support.sms import CALLBACK_URL, CONFIGS, PHONE, TEXT, Wire, captured, offline_adapter, open_line
from tidings.model.content import WhatsAppContent

CODE = WhatsAppContent(template="login_code", parameters=["4821"])
FREE_TEXT = WhatsAppContent(body=TEXT)
SENDER = {"whatsapp_cloud": PHONE, "twilio": f"whatsapp:{PHONE}"}
ENGLISH, GERMAN, SWISS, BARE = (f"HX{digit * 32}" for digit in "abcd")
TWILIO = CONFIGS["twilio"] | {"whatsapp_templates": {"code": {"en": ENGLISH, "de": GERMAN, "de_CH": SWISS}}}
DAY = 86_400

only_twilio = pytest.mark.parametrize("vendor", ["twilio"])


@pytest.fixture(params=SENDER)
def vendor(request):
    return request.param


@pytest.fixture
async def line(vendor, clock):
    async with open_line(vendor, clock) as line:
        yield line


async def send(line, content=CODE, **changes):
    return await line.adapter.send(delivery(line.clock, "whatsapp", PHONE, content, **changes))


async def twilio_request(clock, content, config=TWILIO, **changes):
    wire = Wire()
    await offline_adapter(config, clock, wire).send(delivery(clock, "whatsapp", PHONE, content, **changes))
    return dict(parse_qsl(wire.body.decode()))


async def test_one_template_name_serves_both_and_its_parameters_are_folded(line):
    outcome = await send(line, WhatsAppContent(template="login_code", parameters=["Flat 2\n\tElm Row", '5\u00a0€ "a"']))

    [received] = line.twin.received
    assert (outcome.kind, outcome.vendor_id, received.to) == ("accepted", received.id, PHONE)
    assert line.twin.text_of(received) == 'Flat 2 Elm Row 5\u00a0€ "a"'


@pytest.mark.parametrize(
    "content",
    [
        WhatsAppContent(body=" "),
        WhatsAppContent(body="a" * 4097),
        WhatsAppContent(body="half \ud83d"),
        WhatsAppContent(template="login_code", parameters=["\n"]),
        WhatsAppContent(template="login_code", parameters=["\ud83d"]),
        WhatsAppContent(template="login_code", button=""),
    ],
)
async def test_what_whatsapp_would_refuse_is_not_sent(line, content):
    outcome = await send(line, content)

    assert (outcome.kind, outcome.local, line.twin.requests) == ("message", True, 0)


async def test_free_text_goes_only_for_a_day_after_the_person_wrote(line, vendor, clock):
    await send(line)  # Our own messages open nothing.
    before = await send(line, FREE_TEXT)
    await line.inbound("Hello", SENDER[vendor])
    clock.advance(DAY - 1)
    during = await send(line, FREE_TEXT)
    clock.advance(1)
    after = await send(line, FREE_TEXT)

    assert [outcome.kind for outcome in (before, during, after)] == ["message", "accepted", "message"]
    assert line.twin.text_of(line.twin.received[-1]) == TEXT


async def test_where_receipts_come_free_text_is_accepted_and_then_fails(line):
    outcome = await send(line, FREE_TEXT, callback_url=CALLBACK_URL)

    [receipt] = receipts_of(line.adapter, await line.callbacks.get())
    assert (outcome.kind, receipt.kind, receipt.fault) == ("accepted", "failed", "message")


async def test_each_report_becomes_its_receipt(line, vendor):
    outcome = await send(line, callback_url=CALLBACK_URL)
    absent, no_marketing = {"whatsapp_cloud": ("131026", "131050"), "twilio": ("63024", "63050")}[vendor]

    for status, code, news in [
        ("sent", None, ("accepted", None, None)),
        ("delivered", None, ("delivered", None, None)),
        ("opened", None, ("opened", None, None)),
        ("failed", absent, ("failed", "unreachable", None)),
        ("failed", no_marketing, ("unsubscribed", "opted_out", "marketing")),
    ]:
        await line.twin.report(line.twin.received[0], status, code)
        [receipt] = receipts_of(line.adapter, line.callbacks.get_nowait())
        assert (receipt.kind, receipt.fault, receipt.category, receipt.vendor_id) == (*news, outcome.vendor_id)


async def test_a_typed_stop_or_start_is_about_whatsapp(line, vendor):
    texts = ["Stop.", "help", "START"]

    heard = [heard_by(line.adapter, await line.inbound(text, SENDER[vendor])) for text in texts]

    choices = [(choice.channel, choice.address, choice.stop) for each in heard for choice in each.choices]
    assert choices == [("whatsapp", PHONE, True), ("whatsapp", PHONE, False)]


async def test_twilios_sdk_builds_the_same_request(clock, monkeypatch):
    content = WhatsAppContent(template="code", parameters=["Zoë"], button="4821")
    ours = await twilio_request(clock, content, TWILIO | {"whatsapp_from": "+15005550009"})
    client = Client("AC1", "12345")
    client.api.base_url = "https://127.0.0.1:1"

    theirs = captured(
        monkeypatch,
        lambda: client.messages.create(
            f"whatsapp:{PHONE}",
            from_="whatsapp:+15005550009",
            content_sid=ENGLISH,
            content_variables=json.dumps({"1": "Zoë", "2": "4821"}, ensure_ascii=False),
            validity_period=3600,
        ),
    )

    assert ours == dict(parse_qsl(theirs.body))


@pytest.mark.parametrize(
    ("template", "language", "locale", "sid"),
    [
        ("code", "de", "en", GERMAN),
        ("code", None, "de-AT", GERMAN),
        ("code", None, "de-CH", SWISS),
        ("code", None, "fr", ENGLISH),
        ("code", None, None, ENGLISH),
        (BARE, "de", None, BARE),
    ],
)
async def test_twilio_gets_the_content_sid_of_the_nearest_language(clock, template, language, locale, sid):
    request = await twilio_request(clock, WhatsAppContent(template=template, language=language), locale=locale)

    assert request["ContentSid"] == sid


@only_twilio
async def test_a_template_that_twilio_has_no_sid_for_is_left_for_another_vendor(line):
    outcome = await send(line, WhatsAppContent(template="welcome"))

    assert (outcome.kind, outcome.local) == ("vendor", True)
    assert "whatsapp_templates" in outcome.message


@only_twilio
@pytest.mark.parametrize(
    ("kind", "scope", "codes"),
    [
        ("vendor", "destination", [20404, 21212, 21655, 63007, 63038, 63041]),
        ("throttled", "destination", [63018]),
        ("transient", "destination", [63012]),
        ("opted_out", "destination", [63014, 63033, 63050]),
        ("message", "destination", [21656, 63016]),
        ("vendor", "provider", [20003, 20005]),
        ("throttled", "provider", [20429]),
        ("transient", "provider", [20503]),
    ],
)
async def test_only_a_fault_of_the_whole_twilio_account_counts_against_its_breaker(line, kind, scope, codes):
    for code in map(str, codes):
        line.twin.misbehave(code=code, times=1)
        outcome = await send(line)
        assert (outcome.code, outcome.kind, outcome.scope) == (code, kind, scope)
        assert outcome.category == ("marketing" if code == "63050" else None)

import asyncio
from urllib.parse import parse_qsl, urlencode

import msgspec
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from multidict import MultiDict
from twilio.base.exceptions import TwilioRestException
from twilio.request_validator import RequestValidator
from twilio.rest import Client

from tests.support.adapters import adapter_for, heard_by, receipts_of, settings_for
from tests.support.clock import ManualClock
from tests.support.sms import (
    CALLBACK_URL,
    CONFIGS,
    PHONE,
    TEXT,
    Wire,
    captured,
    confine_requests_to,
    offline_adapter,
    post,
    sms,
)
from tidings.model.delivery import Callback
from tidings.model.errors import Forbidden
from tidings.model.outcome import Receipt
from tidings.providers.twilio import BASE_URL

CONFIG = CONFIGS["twilio"]
SERVICE = "MG" + "0" * 32
DELIVERED = {"MessageSid": "SM1", "MessageStatus": "delivered"}


def sdk(account_sid, auth_token, base_url):
    client = Client(account_sid, auth_token)
    client.api.base_url = base_url
    return client


def signed_by_sdk(fields, url=CALLBACK_URL):
    signature = RequestValidator(CONFIG["auth_token"]).compute_signature(url, fields)
    body = urlencode(list(fields.items())).encode()
    return Callback(method="POST", url=url, headers={"x-twilio-signature": signature}, body=body)


def read(callback):
    return receipts_of(offline_adapter(CONFIG, ManualClock()), callback)


async def test_the_sdk_builds_the_same_request(clock, monkeypatch):
    wire = Wire()
    adapter = offline_adapter(CONFIG | {"messaging_service_sid": SERVICE}, clock, wire)
    await adapter.send(sms(clock, callback_url=CALLBACK_URL, overrides={"SmartEncoded": True}))

    theirs = captured(
        monkeypatch,
        lambda: sdk("AC1", "12345", adapter.settings.base_url).messages.create(
            PHONE,
            from_=CONFIG["from"],
            messaging_service_sid=SERVICE,
            body=TEXT,
            validity_period=3600,
            smart_encoded=True,
            status_callback=f"{CALLBACK_URL}#rc=3&rp=ct,rt,5xx",
        ),
    )

    assert (wire.url, sorted(wire.body.decode().split("&"))) == (theirs.url, sorted(theirs.body.split("&")))
    assert wire.headers == {name: theirs.headers[name] for name in wire.headers}
    assert Client("AC1", "12345").api.base_url == BASE_URL


async def test_the_sdk_can_drive_the_twin(line, monkeypatch):
    confine_requests_to(line.twin, monkeypatch)
    create = sdk(line.twin.account_sid, line.twin.auth_token, line.twin.url).messages.create

    message = await asyncio.to_thread(create, PHONE, from_="Acme", body="a" * 152 + "€" + "a" * 152)
    line.twin.misbehave(code="21610")
    with pytest.raises(TwilioRestException) as refusal:
        await asyncio.to_thread(create, PHONE, from_="Acme", body="Hi")

    assert (message.sid, message.status, message.num_segments) == (line.twin.received[0].id, "queued", "3")
    assert message.date_created.timestamp() == line.clock.now()
    assert (refusal.value.status, refusal.value.code) == (400, 21610)


async def test_an_api_key_and_a_messaging_service_send_and_the_auth_token_still_verifies(line, clock):
    key, secret = line.twin.api_key
    changes = {"api_key_sid": key, "api_key_secret": secret, "from": None, "messaging_service_sid": SERVICE}

    async with adapter_for(line.twin, clock, **changes | {"auth_token": "not for sending"}) as adapter:
        assert (await adapter.send(sms(clock))).kind == "accepted"
    async with adapter_for(line.twin, clock, **changes) as adapter:
        assert receipts_of(adapter, await line.callback_for())[0].kind == "delivered"

    assert line.twin.received[0].message.keys() == {"MessagingServiceSid", "To", "Body", "ValidityPeriod"}


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"from": None}, "from"),
        ({"api_key_sid": "SK1"}, "api_key_secret"),
        ({"api_key_secret": "s"}, "api_key_sid"),
        ({"account_sid": "AC1:12345"}, "account_sid"),
        ({"whatsapp_from": "Acme"}, "whatsapp_from"),
        ({"voice_from": "55555"}, "voice_from"),
        ({"voice_language": "tlh"}, "voice_language"),
        ({"whatsapp_templates": {"code": "login_code"}}, "whatsapp_templates.code"),
        ({"whatsapp_templates": {"code": {}}}, "whatsapp_templates.code"),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(changes, field):
    with pytest.raises(msgspec.ValidationError, match=f"^{field}: "):
        settings_for(CONFIG | changes)


@pytest.mark.parametrize(
    ("changes", "channels"),
    [
        ({}, ["sms", "whatsapp", "voice"]),
        ({"from": "Acme"}, ["sms"]),
        ({"from": "55555", "voice_from": "+15005550006"}, ["sms", "voice"]),
        ({"from": None, "whatsapp_from": "whatsapp:+15005550006"}, ["whatsapp"]),
    ],
)
def test_it_serves_the_channels_that_it_has_a_sender_for(changes, channels):
    assert list(filter(settings_for(CONFIG | changes).serves, ["sms", "whatsapp", "voice", "email"])) == channels


@pytest.mark.parametrize(
    ("fields", "stops"),
    [
        ({"Body": "Arrêt", "OptOutType": "STOP"}, [True]),
        ({"Body": "Encore", "OptOutType": "START"}, [False]),
        ({"Body": "Cancel", "OptOutType": "HELP"}, []),
        ({"Body": "Cancel", "ButtonText": "Cancel"}, []),
        ({"Body": "stop", "MessageStatus": "received"}, [True]),
    ],
)
def test_twilios_own_reading_of_a_text_comes_first_and_the_answer_is_empty_twiml(clock, fields, stops):
    heard = heard_by(offline_adapter(CONFIG, clock), signed_by_sdk({"MessageSid": "SM1", "From": PHONE} | fields))

    assert [choice.stop for choice in heard.choices] == stops
    assert (heard.reply, heard.reply_type) == (b"<Response/>", "text/xml")


def test_a_text_forwarded_by_get_is_read_from_its_signed_query(clock):
    callback = signed_by_sdk({}, f"{CALLBACK_URL}?{urlencode({'From': PHONE, 'Body': 'STOP'})}")

    assert heard_by(offline_adapter(CONFIG, clock), replace(callback, method="GET")).choices[0].stop


async def test_an_account_sid_stays_one_segment_of_the_path(clock):
    wire = Wire()

    await offline_adapter(CONFIG | {"account_sid": "a/b?c#"}, clock, wire).send(sms(clock))

    assert wire.url.endswith("/Accounts/a%2Fb%3Fc%23/Messages.json")


@pytest.mark.parametrize(
    ("kind", "scope", "codes"),
    [
        ("opted_out", "destination", [21610]),
        ("destination", "destination", [21211, 21217, 21614, 30006]),
        ("unreachable", "destination", [21216, 30003, 30004, 30005, 30450]),
        ("throttled", "provider", [20429, 21611, 30001, 30022]),
        ("transient", "provider", [20503]),
        ("unknown", "provider", [20500]),
        ("vendor", "provider", [10001, 20003, 20005, 20404, 21212, 21606, 21609, 21701, 30002]),
        ("vendor", "destination", [21266, 21408, 21608, 21612, 30007, 30034]),
        ("message", "destination", [21602, 21617, 30019, 99999]),
    ],
)
async def test_an_error_code_decides_the_class(line, kind, scope, codes):
    for code in map(str, codes):
        line.twin.misbehave(code=code, times=1)
        outcome = await line.send()
        assert (outcome.code, outcome.kind, outcome.scope) == (code, kind, scope)


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, {"code": 21211, "message": "'To' and 'From' number cannot be the same"}, "vendor"),
        (201, {"sid": "SM1", "status": "failed", "error_code": 21610}, "opted_out"),
        (201, {"sid": "SM1", "status": "failed", "error_code": None}, "unreachable"),
    ],
)
async def test_a_reply_that_is_not_what_its_status_or_code_suggests_is_read_further(clock, status, body, kind):
    outcome = await offline_adapter(CONFIG, clock, Wire(status, body)).send(sms(clock))

    assert (outcome.kind, outcome.scope) == (kind, "destination")


async def test_the_twin_refuses_what_twilio_refuses(line, monkeypatch):
    confine_requests_to(line.twin, monkeypatch)
    twin = line.twin
    url = f"{twin.url}/2010-04-01/Accounts/{twin.account_sid}/Messages.json"
    auth, good = (twin.account_sid, twin.auth_token), {"To": PHONE, "From": "Acme", "Body": "Hi"}
    faults = {
        21211: {"To": "12025550143"},
        21212: {"From": "Far too long a name"},
        21266: {"From": PHONE},
        21602: {"Body": ""},
        21603: {"From": None},
        21609: {"StatusCallback": "http://my_app/cb"},
        21617: {"Body": "a" * 1601},
        21624: {"ValidityPeriod": "36001"},
        21701: {"MessagingServiceSid": "MG1"},
    }

    for code, changes in faults.items():
        assert (await post(url, auth=auth, data=good | changes)).json()["code"] == code
    assert (await post(url, auth=auth, json=good)).json()["code"] == 21604
    assert (await post(url.replace(twin.account_sid, "AC1"), auth=auth, data=good)).status_code == 404
    assert (await post(url, data=good)).status_code == 401
    assert not twin.received


def test_the_published_signature_verifies():
    callback = Callback(
        method="POST",
        url="https://example.com/myapp.php?foo=1&bar=2",
        headers={"x-twilio-signature": "L/OH5YylLD5NRKLltdqwSvS0BnU="},
        body=b"To=%2B18005551212&CallSid=CA1234567890ABCDE&Caller=%2B14158675310&Digits=1234&From=%2B14158675310",
    )

    assert read(callback) == [Receipt("clicked", vendor_id="CA1234567890ABCDE")]
    with pytest.raises(Forbidden):
        read(replace(callback, body=callback.body.replace(b"Digits=1234", b"Digits=1235")))


@given(st.lists(st.tuples(st.sampled_from(["a", "B", "ab", "ñ"]), st.text(max_size=5) | st.just("\r\n"))))
def test_whatever_fields_the_sdk_signs_verify(extra):
    callback = signed_by_sdk(MultiDict([*extra, *DELIVERED.items()]), f"{CALLBACK_URL}?w=O'Dea")

    assert read(callback) == [Receipt("delivered", vendor_id="SM1")]


@pytest.mark.parametrize(
    ("signed", "ours"),
    [
        ("https://n.example:443/cb", "https://n.example/cb"),
        ("http://n.example:80/cb", "http://n.example/cb"),
        ("https://n.example/cb", "https://n.example:8443/cb"),
        ("https://n.example:8443/cb", "https://n.example:8443/cb"),
        ("http://[::1]:8000/cb", "http://[::1]:8000/cb"),
        ("https://n.example/cb", "https://user:pass@n.example/cb"),
    ],
)
def test_the_url_verifies_with_or_without_its_port(signed, ours):
    assert read(replace(signed_by_sdk(DELIVERED, signed), url=ours))[0].kind == "delivered"


@pytest.mark.parametrize(
    ("fields", "receipts"),
    [
        ({"MessageStatus": "queued"}, [("accepted", None)]),
        ({"MessageStatus": "failed", "ErrorCode": "30006"}, [("failed", "destination")]),
        ({"MessageStatus": "undelivered", "ErrorCode": "30005"}, [("failed", "unreachable")]),
        ({"MessageStatus": "canceled"}, [("failed", "unreachable")]),
        ({"MessageStatus": "partially_delivered"}, []),
        ({"MessageSid": ""}, []),
    ],
)
def test_a_status_decides_the_receipt(fields, receipts):
    assert [(receipt.kind, receipt.fault) for receipt in read(signed_by_sdk(DELIVERED | fields))] == receipts


async def test_the_sdk_verifies_the_twins_callback(line):
    callback = await line.callback_for("failed", url=f"{CALLBACK_URL}?w=O'Dea")

    fields, signature = dict(parse_qsl(callback.body.decode())), callback.headers["x-twilio-signature"]
    assert RequestValidator(line.twin.auth_token).validate(callback.url, fields, signature)


async def test_a_callback_that_meets_a_5xx_is_sent_again(line):
    await line.send(callback_url=CALLBACK_URL)
    line.answers += [web.Response(status=503) for _ in range(5)]

    statuses = [await line.twin.report(line.twin.received[0]) for _ in range(2)]

    assert (statuses, line.callbacks.qsize()) == ([503, 204], 4 + 2)


def test_a_signature_may_cover_our_fragment_but_no_other(clock):
    adapter = offline_adapter(CONFIG, clock)
    ours, other = (signed_by_sdk(DELIVERED, CALLBACK_URL + end) for end in ("#rc=3&rp=ct,rt,5xx", "#rc=1"))

    assert receipts_of(adapter, replace(ours, url=CALLBACK_URL))[0].kind == "delivered"
    with pytest.raises(Forbidden):
        receipts_of(adapter, replace(other, url=CALLBACK_URL))


@pytest.mark.parametrize(("asked", "sent"), [(60, "60"), (7200, "3600")])
async def test_an_override_can_only_shorten_the_validity(line, asked, sent):
    line.adapter.settings.check_overrides({"ValidityPeriod": asked})
    await line.send(overrides={"ValidityPeriod": asked})
    assert line.twin.received[0].message["ValidityPeriod"] == sent

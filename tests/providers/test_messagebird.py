import asyncio
import base64
import json
from hashlib import sha256

import jwt
import messagebird
import msgspec
import pytest
from messagebird.error import ValidationError
from messagebird.http_client import HttpClient
from messagebird.request_validator import RequestValidator
from msgspec.structs import replace

from tests.support.adapters import adapter_for, heard_by, receipts_of, settings_for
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
from tidings.providers.messagebird import BASE_URL

CONFIG = CONFIGS["messagebird"]
HEADER = "messagebird-signature-jwt"


def sdk(access_key, base_url):
    return messagebird.Client(access_key, HttpClient(base_url, access_key, "test"))


def signed(clock, query="status=delivered", body=b"", algorithm="HS256", **changes):
    url = f"{CALLBACK_URL}?w=O'Dea&id=m1&{query}"
    claims = {"iss": "MessageBird", "nbf": clock.now(), "exp": clock.now() + 60}
    claims |= {"url_hash": sha256(url.encode()).hexdigest(), **changes}
    key = None if algorithm == "none" else CONFIG["signing_key"]
    token = jwt.encode({name: value for name, value in claims.items() if value is not None}, key, algorithm)
    return Callback(method="GET", url=url, headers={HEADER: token}, body=body)


def verify_by_sdk(callback, key=CONFIG["signing_key"]):
    return RequestValidator(key).validate_signature(callback.headers[HEADER], callback.url, callback.body)


async def test_the_sdk_builds_the_same_request(clock, monkeypatch):
    wire = Wire()
    adapter = offline_adapter(CONFIG, clock, wire)
    await adapter.send(sms(clock, callback_url=CALLBACK_URL, token="tok_1"))
    options = {"datacoding": "auto", "validity": 3600, "reportUrl": CALLBACK_URL, "reference": "tok_1"}

    theirs = captured(
        monkeypatch,
        lambda: sdk("key", adapter.settings.base_url).message_create("Acme", [PHONE[1:]], TEXT, options),
    )

    # The SDK joins recipients with commas, where the API's own spec has an array.
    fields = json.loads(theirs.body)
    assert json.loads(wire.body) == fields | {"recipients": fields["recipients"].split(",")}
    assert wire.url == theirs.url
    assert wire.headers == {name: theirs.headers[name].partition(";")[0] for name in wire.headers}
    assert messagebird.client.ENDPOINT == BASE_URL


async def test_the_sdk_can_drive_the_twin(line, monkeypatch):
    confine_requests_to(line.twin, monkeypatch)
    create = sdk(line.twin.access_key, line.twin.url).message_create

    message = await asyncio.to_thread(create, "Acme", [PHONE], "Łódź")
    with pytest.raises(messagebird.ErrorException) as refusal:
        await asyncio.to_thread(create, "Acme", ["home"], "Hi")

    assert (message.id, message.recipients["items"][0].recipient) == (line.twin.received[0].id, 12025550143)
    assert message.body == "??d?", "without `datacoding`, only GSM characters survive"
    assert [(error.code, error.parameter) for error in refusal.value.errors] == [(9, "recipient")]


async def test_an_error_code_decides_the_class(line):
    for code, kind, scope in [
        ("2", "vendor", "provider"),
        ("20", "vendor", "provider"),
        ("25", "vendor", "provider"),
        ("9", "vendor", "destination"),
        ("10", "message", "destination"),
        ("99", "unknown", "provider"),
        ("777", "message", "destination"),
    ]:
        line.twin.misbehave(code=code, times=1)
        outcome = await line.send()
        assert (outcome.code, outcome.kind, outcome.scope) == (code, kind, scope)


async def test_a_429_is_throttling_whatever_its_code(line):
    line.twin.misbehave(code="2", status=429)

    assert (await line.send()).kind == "throttled"


async def test_a_refused_sender_is_the_providers_fault_rather_than_the_messages(line, clock):
    async with adapter_for(line.twin, clock, **{"from": "Far too long a name"}) as adapter:
        outcome = await adapter.send(sms(clock))

    assert (outcome.kind, outcome.scope, outcome.message) == ("vendor", "provider", "originator is invalid")


def test_an_access_key_that_no_header_can_carry_is_refused():
    with pytest.raises(msgspec.ValidationError, match="access_key: must be ASCII"):
        settings_for(CONFIG | {"access_key": "ключ"})


async def test_the_twin_refuses_what_messagebird_refuses(line, monkeypatch):
    confine_requests_to(line.twin, monkeypatch)
    url, headers = f"{line.twin.url}/messages", {"Authorization": f"AccessKey {line.twin.access_key}"}
    good = {"originator": "Acme", "recipients": [PHONE], "body": "Hi"}
    faults = [("body", ""), ("body", 5), ("reference", "r" * 129), ("validity", "60"), ("reportUrl", "cb")]

    for name, value in faults:
        reply = await post(url, headers=headers, json=good | {name: value})
        assert (reply.status_code, reply.json()["errors"][0]["parameter"]) == (422, name)
    assert (await post(url, headers=headers, data=good)).status_code == 400
    assert not line.twin.received


async def test_the_sdk_verifies_the_twins_report(line):
    callback = await line.callback_for(url=f"{CALLBACK_URL}?w=O'Dea")

    assert callback.method == "GET"
    assert verify_by_sdk(callback, line.twin.signing_key)["iss"] == "MessageBird"


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"algorithm": "HS384"},
        {"algorithm": "HS512"},
        {"body": b"hello", "payload_hash": sha256(b"hello").hexdigest()},
    ],
)
def test_what_the_sdk_accepts_is_accepted(clock, changes):
    callback = signed(clock, **changes)

    assert verify_by_sdk(callback)
    assert receipts_of(offline_adapter(CONFIG, clock), callback)[0].kind == "delivered"


@pytest.mark.parametrize(
    "changes",
    [
        {"algorithm": "none"},
        {"iss": "Someone"},
        {"iss": None},
        {"nbf": None},
        {"exp": None},
        {"exp": 1},
        {"exp": "soon"},
        {"nbf": 2**40},
        {"url_hash": sha256(CALLBACK_URL.encode()).hexdigest()},
        {"body": b"hello"},
        {"payload_hash": sha256(b"").hexdigest()},
        {"body": b"hello", "payload_hash": sha256(b"other").hexdigest()},
    ],
)
def test_what_the_sdk_refuses_is_forbidden(clock, changes):
    callback = signed(clock, **changes)

    with pytest.raises(ValidationError):
        verify_by_sdk(callback)
    with pytest.raises(Forbidden):
        receipts_of(offline_adapter(CONFIG, clock), callback)


@pytest.mark.parametrize(
    "header", [b"[" * 5000, b'{"alg": ["HS256"]}', b'{"alg": "HS256", "crit": [[]]}', b"[]"], ids=len
)
def test_a_token_with_a_hostile_header_is_forbidden(clock, header):
    token = f"{base64.urlsafe_b64encode(header).decode().rstrip('=')}.e30.AAAA"

    with pytest.raises(Forbidden):
        receipts_of(offline_adapter(CONFIG, clock), replace(signed(clock), headers={HEADER: token}))


@pytest.mark.parametrize(
    "body", [b"originator=12025550143&body=Stop", b'{"originator": 12025550143, "payload": "Stop"}']
)
def test_a_text_may_be_forwarded_as_a_form_or_as_json(clock, body):
    callback = signed(clock, "", body, payload_hash=sha256(body).hexdigest())

    [choice] = heard_by(offline_adapter(CONFIG, clock), replace(callback, method="POST")).choices

    assert (choice.address, choice.stop) == (PHONE, True)


def test_a_signature_expires_by_the_adapters_clock(clock):
    adapter, callback = offline_adapter(CONFIG, clock), signed(clock)

    clock.advance(89)
    assert receipts_of(adapter, callback)
    clock.advance(1)
    with pytest.raises(Forbidden):
        receipts_of(adapter, callback)


@pytest.mark.parametrize(
    ("query", "receipts"),
    [
        ("status=buffered", [("accepted", None)]),
        ("status=delivery_failed&statusErrorCode=1&statusReason=Opted_Out", [("unsubscribed", "opted_out")]),
        ("status=delivery_failed&statusErrorCode=1", [("failed", "destination")]),
        ("status=delivery_failed&statusReason=unknown+subscriber", [("failed", "destination")]),
        ("status=delivery_failed&statusReason=received_network_error", [("failed", "transient")]),
        (
            "status=expired&statusErrorCode=27&statusReason=unavailable%20subscriber",
            [("failed", "unreachable")],
        ),
        ("status=expired&statusReason=DLR+not+received", [("failed", "unknown")]),
        ("status=expired&statusReason=expired", [("failed", "vendor")]),
        ("status=expired", [("failed", "unreachable")]),
        ("status=pondering", []),
    ],
)
def test_a_status_with_its_code_and_reason_decides_the_receipt(clock, query, receipts):
    found = receipts_of(offline_adapter(CONFIG, clock), signed(clock, query))

    assert [(receipt.kind, receipt.fault) for receipt in found] == receipts


async def test_with_no_signing_key_it_sends_and_believes_no_report(line, clock):
    async with adapter_for(line.twin, clock, signing_key=None) as adapter:
        assert ((await adapter.send(sms(clock))).kind, adapter.settings.can_report) == ("accepted", False)
        with pytest.raises(Forbidden):
            await adapter.read_callback(await line.callback_for())

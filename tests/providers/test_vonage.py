import asyncio
import json
from hashlib import sha256

import jwt
import msgspec
import pytest
from msgspec.structs import replace
from vonage_http_client import Auth, HttpClient, RateLimitedError
from vonage_jwt import verify_signature
from vonage_messages import Messages, Sms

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
from tidings.providers.vonage import BASE_URL

CONFIG = CONFIGS["vonage"]
DIGITS = PHONE.removeprefix("+")
STATUS = {"channel": "sms", "message_uuid": "m1", "client_ref": "tok_1", "status": "delivered"}
HOUR = 3600


def sdk(config, base_url):
    auth = Auth(application_id=config["application_id"], private_key=config["private_key"])
    return Messages(HttpClient(auth, {"api_host": base_url.removeprefix("https://")}))


def signed(clock, fields=STATUS, algorithm="HS256", **changes):
    body = json.dumps(fields).encode()
    claims = {"iss": "Vonage", "iat": clock.now(), "payload_hash": sha256(body).hexdigest()} | changes
    key = None if algorithm == "none" else CONFIG["signature_secret"] * (1 + (algorithm != "HS256"))
    token = jwt.api_jws.encode(json.dumps(claims).encode(), key, algorithm)
    return Callback(method="POST", url=CALLBACK_URL, headers={"authorization": f"Bearer {token}"}, body=body)


def claims_in(authorization):
    return jwt.decode(authorization.split()[1], options={"verify_signature": False})


async def test_the_sdk_builds_the_same_request(clock, monkeypatch):
    wire = Wire()
    adapter = offline_adapter(CONFIG | {"from": "+1 500 555 0006"}, clock, wire)
    await adapter.send(sms(clock, callback_url=CALLBACK_URL, token="tok_1"))
    reporting = {"client_ref": "tok_1", "webhook_url": CALLBACK_URL, "webhook_version": "v1"}
    message = Sms(to=DIGITS, from_="15005550006", text=TEXT, ttl=HOUR, **reporting)

    theirs = captured(monkeypatch, lambda: sdk(CONFIG, adapter.settings.base_url).send(message))

    assert (wire.url, json.loads(wire.body)) == (theirs.url, json.loads(theirs.body))
    assert claims_in(wire.headers["authorization"]).keys() == claims_in(theirs.headers["Authorization"]).keys()
    assert f"https://{HttpClient(Auth(api_key='k', api_secret='s')).api_host}" == BASE_URL


async def test_the_sdk_can_drive_the_twin(line, monkeypatch):
    confine_requests_to(line.twin, monkeypatch)
    send, message = sdk(line.twin.provider_config(), line.twin.url).send, Sms(to=DIGITS, from_="Acme", text=TEXT)

    reply = await asyncio.to_thread(send, message)
    line.twin.misbehave("throttle")
    with pytest.raises(RateLimitedError):
        await asyncio.to_thread(send, message)

    assert reply.message_uuid == line.twin.received[0].id


async def test_a_token_is_reused_and_renewed_before_it_expires(line, clock):
    tokens = set()

    for _ in range(24):
        assert (await line.send()).kind == "accepted"
        tokens.add(line.adapter.headers()["authorization"])
        clock.advance(300)
    clock.advance(-HOUR)

    assert len(tokens) == 12
    assert (await line.send()).kind == "accepted"


async def test_the_twin_refuses_what_vonage_refuses(line, clock, monkeypatch):
    confine_requests_to(line.twin, monkeypatch)
    url, headers = f"{line.twin.url}/v1/messages", dict(line.adapter.headers())
    good = {"channel": "sms", "message_type": "text", "to": DIGITS, "from": "Acme", "text": "Hi"}
    faults = [
        ("to", PHONE),
        ("from", PHONE),
        ("text", ""),
        ("ttl", 19),
        ("client_ref", "r" * 101),
        ("webhook_url", "c"),
    ]

    for name, value in faults:
        reply = await post(url, headers=headers, json=good | {name: value})
        assert (reply.status_code, name in reply.json()["detail"]) == (422, True)
    clock.advance(900)
    assert (await post(url, headers=headers, json=good)).status_code == 401
    assert not line.twin.received


@pytest.mark.parametrize(
    ("kind", "scope", "status", "codes"),
    [
        ("opted_out", "destination", 422, [1240]),
        ("destination", "destination", 422, [1170, 1190]),
        ("unreachable", "destination", 422, [1050, 1180, 1360]),
        ("throttled", "provider", 429, [1000, 1010]),
        ("throttled", "destination", 422, [1241]),
        ("transient", "provider", 422, [1030, 1331]),
        ("unknown", "provider", 500, [1030, 1320]),
        ("vendor", "provider", 422, [1060, 1120]),
        ("vendor", "provider", 402, [1170]),
        ("vendor", "destination", 422, [1040, 1160, 1250]),
        ("message", "destination", 422, [1010, 1020, 9999]),
    ],
)
async def test_the_status_decides_the_class_and_for_a_422_the_code_does(line, kind, scope, status, codes):
    for code in map(str, codes):
        line.twin.misbehave(code=code, status=status, times=1)
        outcome = await line.send()
        assert (outcome.code, outcome.kind, outcome.scope) == (code, kind, scope)


def test_a_key_on_one_line_is_taken_and_a_bad_one_is_refused_unquoted():
    assert settings_for(CONFIG | {"private_key": CONFIG["private_key"].replace("\n", "\\n")}).signing_key()
    with pytest.raises(msgspec.ValidationError, match=r"^private_key: ") as error:
        settings_for(CONFIG | {"private_key": "hunter2"})
    assert "hunter2" not in str(error.value)


async def test_the_sdk_verifies_the_twins_callback_whose_body_names_the_call(line):
    callback = await line.callback_for()

    assert verify_signature(callback.headers["authorization"].split()[1], line.twin.signature_secret)
    assert receipts_of(line.adapter, replace(callback, url=f"{CALLBACK_URL}2"))[0].token == "tok_1"


@pytest.mark.parametrize(
    "changes",
    [
        {"algorithm": "none"},
        {"algorithm": "HS512"},
        {"iss": "Someone"},
        {"iat": None},
        {"iat": 2**40},
        {"payload_hash": None},
        {"payload_hash": sha256(b"{}").hexdigest()},
    ],
)
def test_a_token_with_wrong_claims_is_forbidden(clock, changes):
    with pytest.raises(Forbidden):
        receipts_of(offline_adapter(CONFIG, clock), signed(clock, **changes))


def test_with_no_signature_secret_every_callback_is_forbidden(clock):
    adapter = offline_adapter(CONFIG | {"signature_secret": None}, clock)

    assert not adapter.settings.can_report
    with pytest.raises(Forbidden):
        receipts_of(adapter, signed(clock))


def test_a_callback_is_good_for_as_long_as_vonage_retries_it_but_a_start_is_not(clock):
    adapter, receipt = offline_adapter(CONFIG, clock), signed(clock)
    stop, start = (signed(clock, {"channel": "sms", "from": DIGITS, "text": text}) for text in ("STOP", "START"))

    clock.advance(24 * HOUR)
    assert receipts_of(adapter, receipt)
    assert [len(heard_by(adapter, text).choices) for text in (stop, start)] == [1, 0]
    clock.advance(2 * HOUR)
    with pytest.raises(Forbidden):
        receipts_of(adapter, receipt)


@pytest.mark.parametrize(
    ("fields", "receipts"),
    [
        ({"status": "undeliverable"}, [("failed", "vendor")]),
        ({"status": "undeliverable", "error": {"title": 1180}}, [("failed", "unreachable")]),
        ({"status": "rejected", "error": {"title": "1240"}}, [("unsubscribed", "opted_out")]),
        ({"status": "rejected", "error": {"type": "https://v.example/e#1170"}}, [("failed", "destination")]),
        ({"status": "rejected"}, [("failed", "unreachable")]),
        ({"status": "pondering"}, []),
        ({"client_ref": None}, []),
        ({"channel": "viber"}, []),
    ],
)
def test_a_status_and_its_error_decide_the_receipt(clock, fields, receipts):
    found = receipts_of(offline_adapter(CONFIG, clock), signed(clock, STATUS | fields))

    assert [(receipt.kind, receipt.fault) for receipt in found] == receipts


@pytest.mark.parametrize(("suffix", "kind"), [("", "accepted"), ("x", "vendor")])
async def test_an_api_key_and_secret_serve_in_place_of_an_application(line, clock, suffix, kind):
    account = {"api_key": line.twin.api_key, "api_secret": line.twin.api_secret + suffix}
    async with adapter_for(line.twin, clock, application_id=None, private_key=None, **account) as adapter:
        assert (await adapter.send(sms(clock))).kind == kind
        assert adapter.headers()["authorization"] == Auth(**account).create_basic_auth_string()


@pytest.mark.parametrize("given", ["", "api_key", "application_id", "api_key api_secret application_id private_key"])
def test_exactly_one_whole_pair_of_credentials_is_needed(given):
    known = CONFIG | {"api_key": "k", "api_secret": "s"}
    with pytest.raises(msgspec.ValidationError, match="or `api_key` and `api_secret`"):
        settings_for({name: known[name] for name in ("type", "from", *given.split())})

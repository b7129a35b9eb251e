import asyncio
import json

import http_ece
import jwt
import pytest
import pywebpush
import requests
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st
from py_vapid import Vapid02

from tests.support.adapters import adapter_for, delivery, settings_for
from tests.support.clock import ManualClock
from tidings.model.content import PushContent
from tidings.model.errors import Refusal
from tidings.model.outcome import Outcome
from tidings.model.recipient import PushKeys
from tidings.providers.kit import push
from tidings.providers.webpush import Settings, encrypt, from_base64url, origin_of, read_raw_key, write_payload
from tidings.sandbox import open_sandbox
from tidings.sandbox.vendors.webpush import Browser, base64url, new_key, point

HELLO = PushContent(title="Hello", body="World")

# RFC 8291, section 5.
PLAINTEXT = b"When I grow up, I want to be a watermelon"
AUTH, SALT = "BTBZMqHH6r4Tts7J_aSIgg", "DGv6ra1nlYgDCS1FRnbzlw"
BROWSER_KEY = "q1dXpw3UpT5VOmu_cf_v6ih07Aems3njxI-JWgLcM94"
BROWSER_POINT = "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4"
SENDER_KEY = "yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw"
BODY = (
    "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEqKK6PBru3jl7A_"
    "yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN"
)


@pytest.fixture
async def service(clock):
    async with open_sandbox(["webpush"], clock.now) as vendors:
        yield vendors["webpush"]


@pytest.fixture
async def send(service, clock):
    async with adapter_for(service, clock) as adapter:
        yield lambda content=HELLO, **changes: adapter.send(push_to(service, clock, content, **changes))


def push_to(service, clock, content=HELLO, **changes):
    device = service.subscription()
    fields = {"address": device["endpoint"], "keys": PushKeys(**device["keys"])} | changes
    return delivery(clock, "push", content=content, **fields)


def raw(key):
    return base64url(key.private_numbers().private_value.to_bytes(32))


def test_encryption_and_the_sandboxs_decryption_match_the_rfc_vector():
    body = encrypt(PLAINTEXT, PushKeys(BROWSER_POINT, AUTH), read_raw_key(SENDER_KEY), from_base64url(SALT))
    assert body == from_base64url(BODY)
    assert Browser(read_raw_key(BROWSER_KEY), from_base64url(AUTH)).decrypt(from_base64url(BODY)) == PLAINTEXT


async def test_the_browser_gets_what_show_notification_takes(service, send):
    content = PushContent(title="Hi", body="D'Arcy & 語", data={"n": 3}, badge=2)
    outcome = await send(content, token="tok", attempt_id="a" * 32)

    assert (outcome.kind, outcome.status) == ("accepted", 201)
    assert service.received[0].message == {
        "title": "Hi",
        "body": "D'Arcy & 語",
        "tag": "a" * 32,
        "app_badge": 2,
        "data": {"n": 3, "attempt_id": "tok", "notification_id": "evt_1"},
    }


async def test_a_silent_push_holds_only_data(service, send):
    await send(PushContent(silent=True, data={"sync": 1}))
    assert (list(service.received[0].message), service.received[0].headers["urgency"]) == (["data"], "normal")


@pytest.mark.parametrize(
    ("priority", "life", "urgency", "ttl"),
    [("low", 60, "normal", "60"), ("normal", 0.2, "high", "1"), ("critical", 10**8, "high", "2419200")],
)
async def test_priority_and_expiry_become_urgency_and_ttl(service, send, clock, priority, life, urgency, ttl):
    await send(priority=priority, expires_at=clock.now() + life)
    assert (service.received[0].headers["urgency"], service.received[0].headers["ttl"]) == (urgency, ttl)


async def test_overrides_reach_the_headers_and_the_options(service, send):
    overrides = {"headers": {"Topic": "score", "TTL": "5"}, "notification": {"icon": "/i.png", "tag": "match"}}
    Settings.check_overrides(overrides)
    await send(overrides=overrides)

    (got,) = service.received
    assert (got.headers["topic"], got.headers["ttl"]) == ("score", "5")
    assert (got.message["icon"], got.message["tag"]) == ("/i.png", "match")
    with pytest.raises(Refusal, match=r"headers\.Authorization"):
        Settings.check_overrides({"headers": {"Authorization": "x"}})


async def test_py_vapid_verifies_the_header(service, send):
    await send()
    assert Vapid02.verify(service.received[0].headers["authorization"])


async def test_pywebpush_drives_the_sandbox(service):
    with requests.Session() as session:
        session.trust_env, session.verify = False, service.surroundings.ca_file
        response = await asyncio.to_thread(
            pywebpush.webpush,
            service.subscription(),
            json.dumps({"title": "語"}),
            raw(service.vapid_key),
            {"sub": "mailto:ops@example.com"},
            timeout=10,
            requests_session=session,
        )
    assert (response.status_code, service.received[0].message) == (201, {"title": "語"})


async def test_a_vapid_token_is_reused_and_renewed_before_it_expires(service, send, clock):
    for _ in range(48):
        assert (await send()).kind == "accepted"
        clock.advance(3600)
    assert len({got.headers["authorization"] for got in service.received}) in (8, 9)


async def test_each_origin_has_its_own_token(service, send, clock):
    other = service.subscription()["endpoint"].replace("127.0.0.1", "localhost")
    await send()
    assert (await send(address=other)).code == "BadJwtToken"  # The service knows itself by one name only.
    token = service.received[0].headers["authorization"].removeprefix("vapid t=").partition(",")[0]
    assert jwt.decode(token, options={"verify_signature": False})["aud"] == service.url
    assert origin_of("https://Push.Example:443/a/b?c") == "https://push.example"


@pytest.mark.parametrize(
    ("status", "code", "kind", "scope"),
    [
        (301, None, "vendor", "endpoint"),
        (400, "BadTtl", "message", "destination"),
        (400, "VapidPkHashMismatch", "vendor", "destination"),
        (400, "IdleTimeout", "transient", "destination"),
        (401, None, "vendor", "destination"),
        (403, "BadJwtToken", "vendor", "endpoint"),
        (404, None, "destination", "destination"),
        (410, None, "destination", "destination"),
        (413, "PayloadTooLarge", "message", "destination"),
        (429, None, "throttled", "destination"),
        (500, None, "transient", "endpoint"),
        (504, None, "unknown", "endpoint"),
    ],
)
async def test_replies_are_classed(service, send, status, code, kind, scope):
    service.misbehave(status=status, code=code)
    outcome = await send()
    assert (outcome.kind, outcome.scope, outcome.status, outcome.code) == (kind, scope, status, code)


async def test_a_key_may_be_raw_and_another_key_keeps_the_subscription(service, clock):
    for key, kind in ((service.vapid_key, "accepted"), (new_key(), "vendor")):
        async with adapter_for(service, clock, key=raw(key)) as adapter:
            assert (await adapter.send(push_to(service, clock))).kind == kind


async def test_the_sandbox_refuses_what_the_browser_could_not_read(service, send):
    wrong = PushKeys(base64url(point(new_key())), AUTH)
    assert ((await send(keys=wrong)).code, list(service.received)) == ("BadWebPushRequest", [])


async def test_the_sandbox_refuses_an_expired_token(service):
    async with adapter_for(service, slow := ManualClock(ManualClock().now() - 86400)) as adapter:
        assert (await adapter.send(push_to(service, slow))).code == "BadJwtToken"


@pytest.mark.parametrize("keys", [None, PushKeys(base64url(b"\x04" + bytes(64)), AUTH)])
async def test_a_subscription_with_no_usable_key_is_dead(service, send, keys):
    outcome = await send(keys=keys)
    assert (outcome.kind, outcome.local, service.requests) == ("destination", True, 0)


async def test_a_private_endpoint_is_not_called_unless_it_is_allowed(service, clock):
    async with adapter_for(service, clock, allow_networks=[]) as adapter:
        outcome = await adapter.send(push_to(service, clock))
    assert (outcome.kind, outcome.local, service.requests) == ("vendor", True, 0)


async def test_long_text_is_trimmed_to_the_last_byte_and_large_data_is_refused(service, send):
    assert (await send(PushContent(title="Hi", body="x" * 5000))).kind == "accepted"
    too_much = await send(PushContent(body="Hi", data={"blob": "x" * 4000}))

    (got,) = service.received
    assert (got.headers["content-length"], got.message["title"], got.message["body"][-2:]) == ("4096", "Hi", "x…")
    assert (too_much.kind, too_much.local) == ("message", True)


def fitted(content, limit):
    message = delivery(ManualClock(), "push", "", content)
    return push.fitted(content, lambda trimmed: write_payload(message, trimmed), len, limit)


@given(st.text(max_size=80), st.text(max_size=200), st.text(max_size=40), st.integers(150, 500))
def test_a_push_fits_or_is_refused_and_only_its_text_is_cut(title, body, value, limit):
    payload = fitted(PushContent(title, body, {"k": value}), limit)
    if isinstance(payload, Outcome):
        assert len(fitted(PushContent("…", "…", {"k": value}), 10**6)) > limit
        return
    got = json.loads(payload)
    assert (len(payload) <= limit, got["data"]["k"]) == (True, value)
    for sent, arrived in ((title, got["title"]), (body, got["body"])):
        assert arrived == sent or (arrived.endswith("…") and sent.startswith(arrived[:-1]))
    assert got["title"] == title or len(got["body"].encode()) <= 3


@pytest.mark.parametrize("character", ["e\u0301", "👩\u200d🚀", "❤\ufe0f"])
def test_trimming_keeps_accents_and_joined_emoji_whole(character):
    for limit in range(300, 312):
        assert json.loads(fitted(PushContent(body=character * 200), limit))["body"].replace(character, "") == "…"


@given(st.binary(min_size=1, max_size=3993))
def test_the_sandboxs_browser_reads_what_http_ece_reads(payload):
    browser = Browser()
    body = encrypt(payload, PushKeys(base64url(point(browser.key)), base64url(browser.auth)), new_key())
    assert browser.decrypt(body) == http_ece.decrypt(body, private_key=browser.key, auth_secret=browser.auth) == payload


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("key", BROWSER_POINT),
        ("key", "A" * 43),
        ("subject", "ops@example.com"),
        ("subject", "mailto: <ops@example.com>"),
        ("allow_networks", ["intranet"]),
        ("base_url", "https://push.example"),
    ],
)
def test_a_bad_setting_is_named(field, value):
    config = {"type": "webpush", "key": raw(ec.generate_private_key(ec.SECP256R1())), "subject": "https://a.example"}
    settings_for(config)
    with pytest.raises(ValueError, match=f"^{field}: "):
        settings_for(config | {field: value})

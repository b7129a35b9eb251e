import asyncio
import json

import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from hypothesis import given
from hypothesis import strategies as st

from tests.support.adapters import adapter_for, delivery, settings_for
from tests.support.clock import ManualClock
from tidings.model.content import PushContent
from tidings.model.errors import Refusal
from tidings.providers.fcm import Settings, build_message
from tidings.sandbox import fcm_schema, open_sandbox
from tidings.sandbox.http2_server import Response

DEVICE = "dQw4:APA91b-token_1"
HELLO = PushContent(title="Hello", body="World")
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@pytest.fixture
async def google(clock):
    async with open_sandbox(["fcm"], clock.now) as vendors:
        yield vendors["fcm"]


@pytest.fixture
async def send(google, clock):
    async with adapter_for(google, clock) as adapter:
        yield lambda content=HELLO, to=DEVICE, **changes: adapter.send(delivery(clock, "push", to, content, **changes))


@pytest.fixture
def key_file(google):
    return json.loads(google.provider_config()["service_account"])


async def send_once(google, clock, **settings):
    async with adapter_for(google, clock, **settings) as adapter:
        return await adapter.send(delivery(clock, "push", DEVICE, HELLO))


async def test_data_arrives_as_strings_of_json(google, send):
    data = {"n": 3, "ok": True, "o": {"a": "語"}, "none": None, "name": "D'Arcy & Bo"}
    outcome = await send(PushContent(body="Hi", data=data), token="call_1")

    [got] = google.received
    assert (outcome.kind, outcome.status, outcome.vendor_id, got.to) == ("accepted", 200, got.id, DEVICE)
    assert got.message["data"] == {
        "n": "3",
        "ok": "true",
        "o": '{"a":"語"}',
        "none": "null",
        "name": "D'Arcy & Bo",
        "attempt_id": "call_1",
        "notification_id": "evt_1",
    }


@given(JSON_VALUES)
def test_any_data_value_can_be_read_back(value):
    content = PushContent(body="Hi", data={"v": value})
    message = build_message(delivery(ManualClock(), "push", DEVICE, content), 0, content)
    text = fcm_schema.read({"message": message})["message"]["data"]["v"]
    assert (text if isinstance(value, str) else json.loads(text)) == value


@pytest.mark.parametrize(("lifetime", "ttl"), [(90.9, 90), (-5, 0), (60 * 86400, 28 * 86400)])
async def test_lifetime_and_priority_are_set_for_every_platform(google, send, clock, lifetime, ttl):
    await send(expires_at=clock.now() + lifetime, priority="low")
    message = google.received[0].message
    assert (message["android"]["ttl"], message["android"]["priority"]) == (f"{ttl}s", "normal")
    assert message["apns"]["headers"]["apns-expiration"] == str(int(clock.now() + lifetime))
    assert message["apns"]["headers"]["apns-priority"] == "5"
    assert message["webpush"]["headers"] == {"TTL": str(ttl), "Urgency": "normal"}


@pytest.mark.parametrize("key", ["from", "message_type", "collapse_key", "google.c.a", "gcm.notification.x"])
async def test_a_reserved_data_key_fails_the_message_locally(google, send, key):
    outcome = await send(PushContent(body="Hi", data={key: "x"}))
    assert (outcome.kind, outcome.local, google.requests) == ("message", True, 0)
    assert key in outcome.message


async def test_a_key_that_only_starts_like_from_is_sent(send):
    assert (await send(PushContent(body="Hi", data={"from_name": "Bo"}))).kind == "accepted"


async def test_size_is_counted_in_utf8(google, send):
    for length in (900, 1500):
        assert (await send(PushContent(body="語" * length))).kind == "accepted"
    too_much = await send(PushContent(body="Hi", data={"k": "語" * 1500}))

    whole, trimmed = (got.message["notification"]["body"] for got in google.received)
    assert (whole, trimmed) == ("語" * 900, "語" * 1342 + "…")  # The keys and ids take 66 bytes.
    assert (too_much.kind, too_much.local) == ("message", True)


@pytest.mark.parametrize(
    ("silent", "priority", "android"), [(True, "normal", "normal"), (True, "high", "high"), (False, "normal", "high")]
)
async def test_a_push_with_no_text_is_a_data_message(google, send, silent, priority, android):
    assert (await send(PushContent(data={"sync": 1}, silent=silent), priority=priority)).kind == "accepted"

    message = google.received[0].message
    assert "notification" not in message.keys() | message["android"].keys()
    assert (message["data"]["sync"], message["android"]["priority"].lower()) == ("1", android)
    headers = message["apns"]["headers"]
    assert (headers["apns-push-type"], headers["apns-priority"]) == ("background", "5")
    assert message["apns"]["payload"] == {"aps": {"content-available": 1}}


async def test_overrides_are_merged_in(google, send):
    overrides = {"android": {"notification": {"channel_id": "bills"}}, "notification": {"image": "a.png"}}
    Settings.check_overrides(overrides)
    await send(overrides=overrides, attempt_id="a" * 32)
    message = google.received[0].message
    assert message["android"]["notification"] == {"tag": "a" * 32, "channel_id": "bills"}
    assert message["notification"] == {"title": "Hello", "body": "World", "image": "a.png"}


@pytest.mark.parametrize(
    ("overrides", "field"),
    [
        *(({target: "x"}, target) for target in ("token", "fid", "topic", "condition")),
        ({"apns": {"live_activity_token": "x"}}, "apns.live_activity_token"),
        ({"apns": {"headers": {"apns-topic": "x"}}}, "apns.headers.apns-topic"),
        ({"android": {"data": {}}}, "android.data"),
        ({"android": {"ttl": 60}}, "android.ttl"),
        ({"android": []}, "android"),
    ],
)
def test_a_bad_override_is_refused_by_name(overrides, field):
    with pytest.raises(Refusal) as caught:
        Settings.check_overrides(overrides)
    assert caught.value.field == field


@pytest.mark.parametrize(
    ("code", "kind", "scope", "wait"),
    [
        ("invalid_token", "destination", "destination", None),
        ("invalid_token_field", "destination", "destination", None),
        ("invalid_field", "message", "destination", None),
        ("INVALID_ARGUMENT", "message", "destination", None),
        ("UNREGISTERED", "destination", "destination", None),
        ("NOT_FOUND", "vendor", "provider", None),
        ("PERMISSION_DENIED", "vendor", "provider", None),
        ("SENDER_ID_MISMATCH", "vendor", "destination", None),
        ("THIRD_PARTY_AUTH_ERROR", "vendor", "destination", None),
        ("APNS_AUTH_ERROR", "vendor", "destination", None),
        ("QUOTA_EXCEEDED", "throttled", "provider", 60),
        ("device_quota", "throttled", "destination", 60),
        ("INTERNAL", "transient", "provider", 10),
        ("UNAVAILABLE", "transient", "provider", 10),
        ("UNSPECIFIED_ERROR", "unknown", "provider", None),
        ("SOMETHING_NEW", "message", "destination", None),
    ],
)
async def test_an_error_decides_the_class(google, send, code, kind, scope, wait):
    google.misbehave(code=code, times=1)
    outcome = await send()
    assert (outcome.kind, outcome.scope, outcome.retry_after) == (kind, scope, wait)
    assert (await send()).kind == "accepted"
    assert google.oauth.requests == 1


async def test_retry_after_is_passed_on(google, send):
    google.misbehave("throttle", retry_after=2)
    outcome = await send()
    assert (outcome.status, outcome.code, outcome.retry_after) == (429, "QUOTA_EXCEEDED", 2)


@pytest.mark.parametrize(
    "body", [b"", b"<html>", b"[]", b'{"error": "x"}', b'{"error": {"details": [1], "message": 2}}', b"\xff"]
)
async def test_a_reply_of_the_wrong_shape_is_sorted_by_status(google, send, body):
    google.refusal = lambda trouble: Response(trouble.status, body)
    kinds = {
        200: "accepted",
        400: "message",
        404: "vendor",
        429: "throttled",
        503: "transient",
        504: "unknown",
    }
    for status, kind in kinds.items():
        google.misbehave(status=status, times=1)
        assert (await send()).kind == kind


async def test_a_lost_reply_is_unknown(google, send):
    google.misbehave("lose_reply")
    assert ((await send()).kind, len(google.received)) == ("unknown", 1)


async def test_concurrent_sends_share_one_exchange_even_if_one_is_cancelled(google, send):
    first, *others = [asyncio.create_task(send()) for _ in range(200)]
    await asyncio.sleep(0)
    first.cancel()
    assert {outcome.kind for outcome in await asyncio.gather(*others)} == {"accepted"}
    assert google.oauth.requests == 1


async def test_the_token_is_renewed_before_it_expires(google, send, clock):
    await send()
    clock.advance(50 * 60)
    await send()
    assert google.oauth.requests == 1

    clock.advance(5 * 60)
    for _ in range(2000):
        assert (await send()).kind == "accepted"
        if google.oauth.requests == 2:
            break
    assert google.oauth.requests == 2
    clock.advance(10 * 60)
    assert ((await send()).kind, google.oauth.requests) == ("accepted", 2)


@pytest.mark.parametrize("mode", ["fail", "hang"])
async def test_a_troubled_early_renewal_holds_up_no_send(google, send, clock, mode):
    await send()
    clock.advance(55 * 60)
    google.oauth.misbehave(mode)
    assert {(await send()).kind for _ in range(50)} == {"accepted"}
    assert google.oauth.requests <= 2


async def test_a_revoked_token_is_replaced_once_for_all_who_used_it(google, send):
    await send()
    google.oauth.revoke_tokens()
    outcomes = await asyncio.gather(*(send() for _ in range(20)))
    assert {(outcome.kind, outcome.scope) for outcome in outcomes} == {("transient", "destination")}
    assert ((await send()).kind, google.oauth.requests) == ("accepted", 2)


async def test_a_401_for_a_fresh_token_is_a_vendor_fault(google, send):
    google.misbehave(code="UNAUTHENTICATED")
    assert [(await send()).kind for _ in range(3)] == ["transient", "vendor", "vendor"]
    assert google.oauth.requests == 2


@pytest.mark.parametrize(
    ("trouble", "kind"),
    [
        ({"mode": "lose_reply"}, "transient"),
        ({"mode": "throttle"}, "transient"),
        ({"status": 504}, "transient"),
        ({"status": 200}, "transient"),
        ({"code": "internal_failure"}, "transient"),
        ({"code": "invalid_grant"}, "vendor"),
    ],
)
async def test_a_failed_exchange_is_never_unknown(google, send, trouble, kind):
    google.oauth.misbehave(**trouble, times=1)
    assert {outcome.kind for outcome in await asyncio.gather(send(), send(), send())} == {kind}
    assert (google.requests, google.oauth.requests) == (0, 1)
    assert (await send()).kind == "accepted"


async def test_a_hung_exchange_is_transient(google, clock):
    google.oauth.misbehave("hang")
    outcome = await send_once(google, clock, timeout="600ms")
    assert (outcome.kind, outcome.timed_out) == ("transient", True)


async def test_an_odd_grant_is_not_quoted(google, send):
    google.oauth.refusal = lambda trouble: web.json_response({"access_token": "secret\nline", "expires_in": 60})
    google.oauth.misbehave()
    outcome = await send()
    assert outcome.kind == "transient"
    assert "secret" not in outcome.message


async def test_a_wrong_clock_or_account_is_a_vendor_fault(google, clock, key_file):
    outcomes = [
        await send_once(google, ManualClock(clock.now() - 7200)),
        await send_once(google, clock, service_account=key_file | {"client_email": "other@example.com"}),
        await send_once(google, clock, service_account=key_file | {"project_id": "another"}),
    ]
    assert [(outcome.kind, outcome.code) for outcome in outcomes] == [
        ("vendor", "invalid_grant"),
        ("vendor", "invalid_grant"),
        ("vendor", "PERMISSION_DENIED"),
    ]


async def test_the_key_file_may_be_a_mapping_with_escaped_line_breaks(google, clock, key_file):
    key_file["private_key"] = key_file["private_key"].replace("\n", "\\n")
    assert (await send_once(google, clock, service_account=key_file)).kind == "accepted"


async def test_a_bad_key_file_is_refused_at_load_without_the_key(key_file):
    for named, account in [
        ("JSON key file", "key.json"),
        ("JSON key file", json.dumps(key_file)[:-20]),
        ("project_id", {"project_info": {}}),
        ("service_account.project_id", key_file | {"project_id": "a/../b"}),
        ("service_account.private_key", key_file | {"private_key": key_file["private_key"][:900]}),
        ("service_account.token_uri", key_file | {"token_uri": "token"}),
    ]:
        with pytest.raises(msgspec.ValidationError, match=named) as caught:
            settings_for({"type": "fcm", "service_account": account})
        assert key_file["private_key"].splitlines()[2] not in str(caught.value)


async def test_a_base_url_that_speaks_only_http1_gets_the_push(google, clock):
    async def accept(request):
        return web.json_response({"name": (await request.json())["message"]["token"]})

    async with RawTestServer(accept) as server:
        outcome = await send_once(google, clock, base_url=str(server.make_url("/")))
    assert (outcome.kind, outcome.vendor_id) == ("accepted", DEVICE)

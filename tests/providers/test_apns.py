import asyncio
import uuid
from collections import Counter
from contextlib import AsyncExitStack

import msgspec
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st

from tests.support.adapters import adapter_for, delivery, settings_for
from tests.support.clock import ManualClock
from tidings.model.content import PushContent
from tidings.model.errors import Refusal
from tidings.providers.apns import FAULTS, Settings
from tidings.sandbox import open_sandbox
from tidings.sandbox.http2_server import Response
from tidings.sandbox.vendors.apns import STATUSES

DEVICE = "ab" * 32
HELLO = PushContent(title="Hello", body="World")


@pytest.fixture
async def apple(clock):
    async with open_sandbox(["apns"], clock.now) as vendors:
        yield vendors["apns"]


@pytest.fixture
async def send(apple, clock):
    async with adapter_for(apple, clock) as adapter:
        yield lambda content=HELLO, to=DEVICE, **changes: adapter.send(delivery(clock, "push", to, content, **changes))


def device(number):
    return f"{number:064x}"


def pem(curve=ec.SECP256R1):
    return (
        ec.generate_private_key(curve())
        .private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        .decode()
    )


KEY = pem()
CONFIG = {"type": "apns", "team_id": "A" * 10, "key_id": "B" * 10, "key": KEY, "topic": "com.example.app"}


async def test_a_push_arrives_with_its_data_beside_aps(apple, send, clock):
    attempt = uuid.uuid4()
    data = {"order": {"id": 7}, "attempt_id": "theirs"}
    content = PushContent(title="D'Arcy & Bo", body='"Paid"', badge=0, sound="default", data=data)

    outcome = await send(content, attempt_id=attempt.hex, token="call_1")

    [got] = apple.received
    assert (outcome.kind, outcome.status, outcome.vendor_id) == ("accepted", 200, got.id)
    assert got.to == DEVICE
    assert got.message == {
        "aps": {"alert": {"title": "D'Arcy & Bo", "body": '"Paid"'}, "badge": 0, "sound": "default"},
        "order": {"id": 7},
        "attempt_id": "call_1",
        "notification_id": "evt_1",
    }
    assert got.headers == {
        "apns-topic": "com.example.app",
        "apns-push-type": "alert",
        "apns-id": str(attempt),
        "apns-collapse-id": attempt.hex,
        "apns-priority": "10",
        "apns-expiration": str(int(clock.now()) + 3600),
    }


async def test_only_low_priority_waits_for_the_device(apple, send):
    for priority in ("critical", "high", "normal", "low"):
        await send(priority=priority)
    assert [got.headers["apns-priority"] for got in apple.received] == ["10", "10", "10", "5"]


async def test_data_cannot_replace_aps(apple, send):
    outcome = await send(PushContent(body="Hi", data={"aps": {}}))
    assert (outcome.kind, outcome.local, apple.requests) == ("message", True, 0)


async def test_a_lost_reply_is_unknown_and_the_resend_collapses_into_it(apple, send):
    apple.misbehave("lose_reply", times=1)
    attempt = uuid.uuid4().hex
    assert [(await send(attempt_id=attempt)).kind for _ in range(2)] == ["unknown", "accepted"]
    assert [got.headers["apns-collapse-id"] for got in apple.received] == [attempt, attempt]


async def test_a_hung_request_is_unknown(apple, clock):
    apple.misbehave("hang")
    async with adapter_for(apple, clock, timeout="600ms") as adapter:
        outcome = await adapter.send(delivery(clock, "push", DEVICE, HELLO))
    assert (outcome.kind, outcome.timed_out, len(apple.received)) == ("unknown", True, 0)


async def test_size_is_counted_in_utf8_up_to_the_last_byte(apple, send):
    await send(PushContent(body="語" * 900))
    spare = 4096 - len(msgspec.json.encode(apple.received[0].message))

    assert (await send(PushContent(body="語" * 900 + "x" * spare))).kind == "accepted"
    for body in ("語" * 900 + "x" * (spare + 1), "語" * 1500):
        assert (await send(PushContent(body=body))).kind == "accepted"
    assert [got.message["aps"]["alert"]["body"] for got in apple.received] == [
        "語" * 900,
        "語" * 900 + "x" * spare,
        "語" * 900 + "x" * (spare - 3) + "…",
        "語" * (900 + spare // 3 - 1) + "…",
    ]


async def test_the_title_is_trimmed_after_the_body_and_data_never(apple, send):
    await send(PushContent(title="t" * 5000, body="b" * 50, data={"k": "v" * 2000}))
    too_much = await send(PushContent(body="Hi", data={"k": "v" * 4096}))

    (got,) = apple.received
    assert (got.message["aps"]["alert"]["title"][-2:], got.message["aps"]["alert"]["body"]) == ("t…", "…")
    assert got.message["k"] == "v" * 2000
    assert (too_much.kind, too_much.local) == ("message", True)


@pytest.mark.parametrize(
    ("content", "push_type", "priority", "aps"),
    [
        (PushContent(silent=True), "background", "5", {"content-available": 1}),
        (PushContent(data={"k": 1}), "background", "5", {"content-available": 1}),
        (PushContent(data={"k": 1}, badge=0), "alert", "10", {"content-available": 1, "badge": 0}),
    ],
)
async def test_a_push_with_no_text_wakes_the_app(apple, send, content, push_type, priority, aps):
    assert (await send(content, priority="critical")).kind == "accepted"
    (got,) = apple.received
    assert (got.headers["apns-push-type"], got.headers["apns-priority"]) == (push_type, priority)
    assert (got.message["aps"], got.message.get("k")) == (aps, content.data.get("k"))


async def test_overrides_are_merged_in(apple, send):
    overrides = {
        "headers": {"apns-collapse-id": "score"},
        "payload": {"aps": {"alert": {"subtitle": "Final"}, "mutable-content": 1, "sound": {"name": "a.caf"}}},
    }
    Settings.check_overrides(overrides)
    await send(PushContent(body="2-1", sound="default"), overrides=overrides)

    assert apple.received[0].headers["apns-collapse-id"] == "score"
    assert apple.received[0].message["aps"] == {
        "alert": {"body": "2-1", "subtitle": "Final"},
        "mutable-content": 1,
        "sound": {"name": "a.caf"},
    }


@pytest.mark.parametrize(
    ("overrides", "field"),
    [
        ({"token": DEVICE}, "token"),
        ({"headers": {"apns-topic": "com.other"}}, "headers.apns-topic"),
        ({"headers": {"authorization": "bearer x"}}, "headers.authorization"),
        ({"headers": {"apns-collapse-id": "a\r\nb"}}, "headers.apns-collapse-id"),
        ({"headers": {"apns-collapse-id": "a" * 65}}, "headers.apns-collapse-id"),
        ({"headers": {"apns-priority": 5}}, "headers.apns-priority"),
        ({"payload": {"attempt_id": "x"}}, "payload.attempt_id"),
        ({"payload": {"aps": None}}, "payload.aps"),
        ({"payload": {"aps": {"badge": "1"}}}, "payload.aps.badge"),
    ],
)
def test_a_bad_override_is_refused_by_name(overrides, field):
    with pytest.raises(Refusal) as caught:
        Settings.check_overrides(overrides)
    assert caught.value.field == field


@pytest.mark.parametrize(
    ("reason", "kind", "scope"),
    [
        ("BadDeviceToken", "destination", "destination"),
        ("Unregistered", "destination", "destination"),
        ("ExpiredToken", "destination", "destination"),
        ("DeviceTokenNotForTopic", "vendor", "destination"),
        ("TopicDisallowed", "vendor", "provider"),
        ("InvalidProviderToken", "vendor", "provider"),
        ("BadEnvironmentKeyIdInToken", "vendor", "provider"),
        ("BadPath", "message", "destination"),
        ("PayloadTooLarge", "message", "destination"),
        ("TooManyRequests", "throttled", "destination"),
        ("TooManyProviderTokenUpdates", "throttled", "provider"),
        ("IdleTimeout", "transient", "destination"),
        ("InternalServerError", "transient", "provider"),
        ("Shutdown", "transient", "provider"),
        ("SomethingNew", "message", "destination"),
    ],
)
async def test_a_reason_decides_the_class(apple, send, reason, kind, scope):
    apple.misbehave(code=reason)
    outcome = await send()
    assert (outcome.kind, outcome.scope, outcome.code) == (kind, scope, reason)


def test_every_reason_that_the_twin_gives_has_a_class():
    assert FAULTS.keys() == STATUSES.keys()


@pytest.mark.parametrize("body", [b"", b"<html>", b"[]", b'{"reason": {"a": 1}}', b"\xff"])
async def test_a_reply_with_no_known_reason_is_sorted_by_status_and_never_removes_a_token(apple, send, body):
    kinds = {202: "unknown", 301: "vendor", 400: "message", 403: "vendor", 404: "vendor", 410: "message"}
    kinds |= {429: "throttled", 500: "transient", 502: "unknown", 504: "unknown"}
    apple.refusal = lambda trouble: Response(trouble.status, body)
    for status, kind in kinds.items():
        apple.misbehave(status=status, times=1)
        outcome = await send()
        assert (outcome.status, outcome.kind) == (status, kind)


async def test_an_unregistered_token_is_dead_since_apple_says(apple, send, clock):
    removed_at = clock.now()
    apple.unregister(DEVICE)
    clock.advance(600)
    dead, alive = await send(), await send(to=device(1))
    assert (dead.kind, dead.status, dead.dead_since, dead.realm) == ("destination", 410, removed_at, None)
    assert alive.kind == "accepted"


async def test_bad_tokens_are_dead_to_one_realm_until_most_are_bad(apple, send):
    apple.misbehave(code="BadDeviceToken")
    outcomes = [await send(to=device(number)) for number in range(12)]

    assert {(o.kind, o.realm) for o in outcomes[:9]} == {("destination", "apns:production:com.example.app")}
    assert {(o.kind, o.scope, o.realm) for o in outcomes[9:]} == {("vendor", "provider", None)}
    assert "`environment: production` is likely wrong; try `sandbox`" in outcomes[-1].message

    apple.recover()
    for _ in range(11):
        await send()
    apple.misbehave(code="BadDeviceToken")
    assert (await send()).kind == "destination"


async def test_one_bad_token_sent_often_does_not_blame_the_environment(apple, send):
    apple.misbehave(code="BadDeviceToken")
    assert {(await send()).kind for _ in range(20)} == {"destination"}


async def test_four_workers_each_renew_their_jwt_twice_in_two_hours(apple, clock):
    started = clock.now()
    async with AsyncExitStack() as stack:
        workers = [await stack.enter_async_context(adapter_for(apple, clock)) for _ in range(4)]
        for _ in range(25):
            await asyncio.gather(*(worker.send(delivery(clock, "push", DEVICE, HELLO)) for worker in workers))
            clock.advance(300)
    assert len(apple.received) == 100
    assert Counter((at - started) / 60 for at in apple.provider_tokens.values()) == {0: 4, 45: 4, 90: 4}


async def test_an_expired_jwt_is_replaced_once_for_all_who_used_it(apple, send):
    apple.misbehave(code="ExpiredProviderToken", times=20)
    outcomes = await asyncio.gather(*(send() for _ in range(20)))
    assert {(outcome.kind, outcome.scope) for outcome in outcomes} == {("transient", "destination")}
    assert (await send()).kind == "accepted"
    assert len(apple.provider_tokens) == 2


async def test_a_slow_clock_is_a_vendor_fault_until_it_is_set_right(apple, clock):
    ours = ManualClock(clock.now() - 7200)
    async with adapter_for(apple, ours) as adapter:
        outcomes = [await adapter.send(delivery(clock, "push", DEVICE, HELLO)) for _ in range(4)]
        assert [outcome.kind for outcome in outcomes] == ["transient", "vendor", "vendor", "vendor"]
        assert "clock" in outcomes[-1].message
        assert len(apple.provider_tokens) == 2

        ours.advance(7200)
        assert (await adapter.send(delivery(clock, "push", DEVICE, HELLO))).kind == "accepted"


async def test_300_pushes_through_10_streams_and_goaways_are_each_accepted_once(apple, send):
    apple.max_streams, apple.goaway_after = 10, 50
    setbacks = []

    async def until_settled(number):
        for _ in range(20):
            outcome = await send(to=device(number))
            if outcome.kind != "transient":
                break
            setbacks.append(outcome)
        return outcome.kind

    assert await asyncio.gather(*map(until_settled, range(300))) == ["accepted"] * 300
    assert sorted(got.to for got in apple.received) == [device(number) for number in range(300)]
    assert {outcome.scope for outcome in setbacks} <= {"destination"}
    assert len(apple.connections) >= 6


@given(st.sampled_from(["\n", "\r\n", " ", "", "\\n", "\\r\\n"]), st.text(" \t\n", max_size=3))
def test_a_key_is_read_whatever_became_of_its_line_breaks(line_break, padding):
    pasted = settings_for(CONFIG | {"key": padding + KEY.replace("\n", line_break) + padding})
    original = serialization.load_pem_private_key(KEY.encode(), None)
    assert pasted.signing_key().private_numbers() == original.private_numbers()


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("key", "AuthKey.p8"),
        ("key", KEY[:60] + KEY[80:]),
        ("key", KEY + KEY),
        ("key", KEY.replace("M", "語")),
        ("key", pem(ec.SECP384R1)),
        ("team_id", "short"),
        ("key_id", "B" * 10 + "\n"),
        ("topic", "com.example app"),
        ("environment", "staging"),
    ],
    ids=range(9),
)
def test_a_bad_setting_is_refused_at_load_without_the_key(field, value):
    with pytest.raises(msgspec.ValidationError, match=field) as caught:
        settings_for(CONFIG | {field: value})
    assert KEY.splitlines()[2] not in str(caught.value)


def test_the_realm_follows_environment_and_topic_but_not_the_address():
    changes = [{}, {"base_url": "https://127.0.0.1:8443"}, {"environment": "sandbox"}, {"topic": "com.other"}]
    assert [settings_for(CONFIG | change).realm for change in changes] == [
        "apns:production:com.example.app",
        "apns:production:com.example.app",
        "apns:sandbox:com.example.app",
        "apns:production:com.other",
    ]

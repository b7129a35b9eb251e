import base64
import json

import aiohttp
import msgspec
import pytest
import standardwebhooks
from hypothesis import given
from hypothesis import strategies as st

from tests.support.adapters import adapter_for, delivery, settings_for
from tidings.model.clock import moment
from tidings.model.content import WebhookContent
from tidings.providers.webhook import signature
from tidings.sandbox import open_sandbox

BODY = {"type": "payment.failed", "data": {"note": '12" pipe\nC:\\tmp', "shop": "Łódź 語", "n": 3}}
OTHER_SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


@pytest.fixture
async def twin(clock):
    async with open_sandbox(["webhook"], clock.now) as vendors:
        yield vendors["webhook"]


@pytest.fixture
async def adapter(twin, clock):
    async with adapter_for(twin, clock) as adapter:
        yield adapter


@pytest.fixture
def hook(twin, clock):
    def build(name="hook", **changes):
        url = twin.endpoint(name)["url"]
        return delivery(clock, "webhook", url, WebhookContent(BODY), **{"secrets": (twin.secret,)} | changes)

    return build


async def test_a_webhook_arrives_with_its_text_intact_and_the_endpoints_headers(twin, adapter, hook):
    outcome = await adapter.send(hook(headers={"Authorization": "Bearer t", "user-agent": "Shop"}))

    assert (outcome.kind, outcome.status, outcome.message) == ("delivered", 204, "")
    [got] = twin.received
    assert (got.to, got.message) == (twin.endpoint()["url"], BODY)
    assert (got.headers["authorization"], got.headers["user-agent"]) == ("Bearer t", "Shop")


async def test_a_retry_keeps_its_id_and_is_signed_anew(twin, adapter, hook, clock):
    message = hook()
    await adapter.send(message)
    clock.advance(3600)
    await adapter.send(message)
    await adapter.send(hook())

    first, retry, other = twin.received
    assert first.id == retry.id == f"msg_{message.attempt_id}" != other.id
    assert int(retry.headers["webhook-timestamp"]) == int(first.headers["webhook-timestamp"]) + 3600


async def test_a_signed_query_is_sent_as_it_was_stored(twin, adapter, hook):
    message = hook("a%2Fb/../c%7e?sig=x%2fy%3D+z&w=O'Dea&list[]=1&bare")

    await adapter.send(message)

    assert twin.received[0].to == message.address


def test_the_signature_matches_the_published_example():
    signed = b'msg_loFOjxBNrRLzqYUf.1731705121.{"event_type":"ping","data":{"success":true}}'

    assert signature("whsec_plJ3nmyCDGBKInavdOK15jsl", signed) == ("v1,rAvfW3dJ/X/qxhsaXPOyyCGmRKsaKWcsNccKXlIktD0=")


@given(st.binary(min_size=24, max_size=64), st.text(), st.booleans())
def test_any_secret_signs_as_the_official_library_does(key, body, padded):
    secret = "whsec_" + base64.b64encode(key).decode()
    expected = standardwebhooks.Webhook(secret).sign("msg_1", moment(1_800_000_000), body)

    assert signature(secret if padded else secret.rstrip("="), f"msg_1.1800000000.{body}".encode()) == expected


@pytest.mark.parametrize(
    ("kind", "statuses"),
    [
        ("delivered", [200, 202, 299]),
        ("vendor", [301, 302, 304, 307, 308, 401, 403, 405, 418]),
        ("message", [400, 413, 415, 422]),
        ("transient", [404, 408, 409, 425, 500, 501, 503, 599]),
        ("destination", [410]),
        ("throttled", [429, 502, 504]),
    ],
)
async def test_each_status_has_its_class(twin, adapter, hook, kind, statuses):
    for status in statuses:
        twin.misbehave(status=status, times=1)
        outcome = await adapter.send(hook())
        assert (outcome.kind, outcome.status, outcome.scope) == (kind, status, "endpoint")


async def test_a_redirect_to_a_good_page_fails_with_its_reason(twin, adapter, hook):
    twin.misbehave(status=302)

    outcome = await adapter.send(hook())

    assert (outcome.kind, outcome.status) == ("vendor", 302)
    assert "redirects are not followed" in outcome.message


@pytest.mark.parametrize(("status", "kind"), [(429, "throttled"), (503, "throttled"), (500, "transient")])
async def test_retry_after_is_passed_on(twin, adapter, hook, status, kind):
    twin.misbehave(status=status, retry_after=7)

    outcome = await adapter.send(hook())

    assert (outcome.kind, outcome.retry_after) == (kind, 7)


async def test_only_the_listed_statuses_are_retried(twin, hook, clock):
    kinds = {}
    async with adapter_for(twin, clock, retry_statuses=["4xx", "503"]) as adapter:
        for status in (400, 401, 410, 429, 500, 502, 503):
            twin.misbehave(status=status, times=1)
            kinds.setdefault((await adapter.send(hook())).kind, []).append(status)

    assert kinds == {
        "transient": [400, 401, 503],
        "destination": [410],
        "throttled": [429],
        "vendor": [500, 502],
    }


async def test_only_a_little_of_a_reply_is_kept(twin, adapter, hook):
    twin.misbehave(code="no\n  way " * 1000)

    assert (await adapter.send(hook())).message == ("no way " * 100)[:200]


async def test_a_lost_reply_is_unknown(twin, adapter, hook):
    twin.misbehave("lose_reply")

    outcome = await adapter.send(hook())

    assert (outcome.kind, outcome.scope, outcome.timed_out) == ("unknown", "endpoint", False)
    assert twin.requests == len(twin.received) == 1


async def test_a_hung_endpoint_times_out_alone(twin, hook, clock):
    twin.misbehave("hang", to=twin.endpoint("slow")["url"])

    async with adapter_for(twin, clock, timeout="300ms") as adapter:
        slow, fine = await adapter.send(hook("slow")), await adapter.send(hook())

    assert (slow.kind, slow.scope, slow.timed_out) == ("unknown", "endpoint", True)
    assert fine.kind == "delivered"


async def test_an_endpoint_that_is_down_is_transient(twin, adapter, hook):
    await twin.stop()

    outcome = await adapter.send(hook())

    assert (outcome.kind, outcome.scope, outcome.timed_out) == ("transient", "endpoint", False)


async def test_nothing_is_sent_unsigned(twin, adapter, hook):
    outcome = await adapter.send(hook(secrets=()))

    assert (outcome.kind, outcome.local) == ("vendor", True)


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({}, 204),
        ({"secret": OTHER_SECRET}, 401),
        ({"age": 301}, 401),
        ({"age": -301}, 401),
        ({"id": "msg.1"}, 401),
        ({"sent": '{"a": 2}'}, 401),
        ({"type": "text/plain"}, 415),
        ({"body": "[1", "sent": "[1"}, 400),
    ],
)
async def test_the_twin_takes_only_fresh_well_signed_json(twin, clock, changes, status):
    good = json.dumps({"a": 1})
    case = {"secret": twin.secret, "age": 0, "id": "msg_1", "body": good, "sent": good} | changes
    at = clock.now() - case["age"]
    headers = {
        "content-type": case.get("type", "application/json"),
        "webhook-id": case["id"],
        "webhook-timestamp": str(int(at)),
        "webhook-signature": standardwebhooks.Webhook(case["secret"]).sign(case["id"], moment(at), case["body"]),
    }

    async with aiohttp.request("POST", twin.endpoint()["url"], data=case["sent"], headers=headers) as response:
        assert response.status == status
    assert len(twin.received) == (status == 204)


@pytest.mark.parametrize(
    "setting",
    [
        {"base_url": "https://example.com"},
        {"allow_networks": ["intranet"]},
        {"allow_networks": ["10.0.0.1/8"]},
        {"retry_statuses": ["200"]},
        {"retry_statuses": ["410"]},
        {"retry_statuses": ["50x"]},
        {"ca_file": "no-such-file.pem"},
    ],
)
def test_a_bad_setting_is_refused_by_name(setting):
    with pytest.raises(msgspec.ValidationError, match=f"^{next(iter(setting))}: "):
        settings_for({"type": "webhook"} | setting)


def test_the_later_rounds_span_three_days():
    assert 3 < sum(settings_for({"type": "webhook"}).later) / 86400 < 3.25

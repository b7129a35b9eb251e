"""What holds for a send through every SMS vendor."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.adapters import adapter_for, settings_for
from tests.support.clock import ManualClock
from tests.support.sms import CONFIGS, PHONE, SMS_VENDORS, TEXT, Wire, offline_adapter, open_line, sms
from tidings.model.errors import Refusal
from tidings.providers import settings_class

pytestmark = pytest.mark.parametrize("vendor", SMS_VENDORS)

SECRET = {"twilio": "auth_token", "plivo": "auth_token", "messagebird": "access_key", "vonage": "application_id"}
VALIDITY = {
    "twilio": ("ValidityPeriod", 1, 36_000),
    "plivo": ("message_expiry", 5, 10_799),
    "messagebird": ("validity", 1, 38_102_400),
    "vonage": ("ttl", 20, 604_800),
}
LONGEST = {
    "twilio": ["a" * 1600, "ж" * 1600],
    "plivo": ["a" * 1600, "ж" * 737, "😀" * 368],
    "messagebird": ["a" * 1377, "ж" * 603],
    "vonage": ["ж" * 3200],
}
OVERRIDES = {
    "twilio": ({"SmartEncoded": True, "ContentRetention": "discard"}, {"SmartEncoded": "true"}),
    "plivo": ({"trackable": True, "dlt_entity_id": "17"}, {"trackable": True}),
    "messagebird": ({"shortenUrls": True, "type": "flash"}, {"shortenUrls": True}),
    "vonage": ({"sms": {"entity_id": "17", "encoding_type": "unicode"}}, {}),
}
NOT_OVERRIDABLE = {
    "twilio": [
        "To",
        "to",
        "From",
        "MessagingServiceSid",
        "StatusCallback",
        "ApplicationSid",
        "Body",
        "RiskCheck",
    ],
    "plivo": ["dst", "src", "powerpack_uuid", "url", "method", "text", "message_expiry"],
    "messagebird": ["recipients", "groupIds", "originator", "reportUrl", "reference", "body", "datacoding"],
    "vonage": ["to", "from", "channel", "failover", "webhook_url", "client_ref", "text", "trusted_recipient"],
}


@pytest.fixture
async def line(vendor, clock):
    async with open_line(vendor, clock) as line:
        yield line


async def test_a_text_reaches_the_vendor_as_it_was_written(line):
    outcome = await line.send()

    [received] = line.twin.received
    assert (outcome.kind, outcome.vendor_id) == ("accepted", received.id)
    assert (received.to, line.twin.text_of(received)) == (PHONE, TEXT)
    assert json.loads(json.dumps(received.message)) == received.message


async def test_the_remaining_lifetime_is_clamped_into_the_vendors_range(line, vendor, clock):
    field, shortest, longest = VALIDITY[vendor]

    for remaining in (-10, 0.2, 90.9, 10**9):
        await line.send(expires_at=clock.now() + remaining)

    assert [int(sent.message[field]) for sent in line.twin.received] == [shortest, shortest, 90, longest]


async def test_the_longest_text_is_sent_and_a_longer_one_is_refused_unsent(line, vendor):
    for text in LONGEST[vendor]:
        assert (await line.send(text)).kind == "accepted"
        outcome = await line.send(text + text[-1])
        assert (outcome.kind, outcome.local) == ("message", True)

    assert line.twin.requests == len(LONGEST[vendor])


@pytest.mark.parametrize("text", ["", " \n", "half \ud83d"], ids=["empty", "blank", "surrogate"])
async def test_a_text_that_cannot_be_sent_is_refused_locally(vendor, clock, text):
    outcome = await offline_adapter(CONFIGS[vendor], clock).send(sms(clock, text))

    assert (outcome.kind, outcome.local) == ("message", True)


@pytest.mark.parametrize("sender", [PHONE, "12025550143", "+1 (202) 555-0143"])
async def test_the_senders_own_number_is_left_for_another_vendor(vendor, clock, sender):
    outcome = await offline_adapter(CONFIGS[vendor] | {"from": sender}, clock).send(sms(clock))

    assert (outcome.kind, outcome.scope, outcome.local) == ("vendor", "destination", True)


async def test_wrong_credentials_are_the_providers_fault(line, vendor, clock):
    async with adapter_for(line.twin, clock, **{SECRET[vendor]: "hunter2"}) as adapter:
        outcome = await adapter.send(sms(clock))

    assert (outcome.kind, outcome.scope, outcome.status) == ("vendor", "provider", 401)
    assert "hunter2" not in outcome.message
    assert not line.twin.received


async def test_an_outage_is_transient_and_throttling_carries_its_wait(line):
    line.twin.misbehave("fail", times=1)
    line.twin.misbehave("throttle", retry_after=7, to=PHONE, times=1)

    outcomes = [await line.send() for _ in range(3)]

    assert [(outcome.kind, outcome.scope, outcome.retry_after) for outcome in outcomes] == [
        ("transient", "provider", None),
        ("throttled", "provider", 7),
        ("accepted", "provider", None),
    ]


async def test_a_status_with_no_listed_code_is_classed_by_the_default_rules(line):
    kinds = {200: "unknown", 302: "vendor", 400: "message", 402: "vendor", 404: "vendor", 405: "vendor"}
    kinds |= {413: "message", 422: "message", 500: "unknown", 502: "unknown", 504: "unknown"}

    for status, kind in kinds.items():
        line.twin.misbehave(status=status, times=1)
        outcome = await line.send()
        assert (outcome.status, outcome.kind) == (status, kind)


async def test_a_lost_reply_is_unknown_and_the_text_is_not_sent_again(line):
    line.twin.misbehave("lose_reply")

    assert (await line.send()).kind == "unknown"
    assert len(line.twin.received) == 1


async def test_a_vendor_that_never_answers_is_unknown(line, clock):
    line.twin.misbehave("hang")

    async with adapter_for(line.twin, clock, timeout="1s") as adapter:
        outcome = await adapter.send(sms(clock))

    assert (outcome.kind, outcome.timed_out) == ("unknown", True)


async def test_an_untrusted_certificate_is_transient_and_nothing_is_sent(line, clock):
    async with adapter_for(line.twin, clock, ca_file=None) as adapter:
        assert (await adapter.send(sms(clock))).kind == "transient"

    assert line.twin.requests == 0


async def test_a_success_with_no_id_is_unknown_and_does_not_repeat_the_text(vendor, clock):
    wire = Wire(200, {"body": "code 123456"})

    outcome = await offline_adapter(CONFIGS[vendor], clock, wire).send(sms(clock))

    assert outcome.kind == "unknown"
    assert "123456" not in outcome.message


FIELD_NAMES = st.sampled_from(
    ["code", "message", "status", "sid", "error_code", "error", "message_uuid", "errors", "parameter", "id", "type"]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4) | st.just("failed"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELD_NAMES, inner, max_size=3),
    max_leaves=6,
)


@given(status=st.sampled_from([201, 302, 400, 429, 503]), body=st.binary() | st.dictionaries(FIELD_NAMES, JSON))
def test_a_reply_of_any_shape_is_an_outcome_that_can_be_stored(vendor, status, body):
    wire = Wire(status, body)

    outcome = offline_adapter(CONFIGS[vendor], ManualClock()).read_reply(wire.reply)

    assert msgspec.json.decode(msgspec.json.encode(outcome), type=type(outcome)) == outcome
    assert outcome.status == status
    is_sure = (vendor, status) == ("messagebird", 201) and not wire.reply.body.lstrip().startswith(b"<")
    assert (outcome.kind == "accepted") == (is_sure or bool(outcome.vendor_id))


async def test_allowed_overrides_reach_the_vendor(line, vendor):
    overrides, as_sent = OVERRIDES[vendor]
    settings_class(vendor).check_overrides(overrides)

    await line.send(overrides=overrides)

    assert line.twin.received[0].message.items() >= (overrides | as_sent).items()


def test_an_override_of_the_route_or_of_the_wrong_type_is_refused_by_name(vendor):
    refused = dict.fromkeys(NOT_OVERRIDABLE[vendor], "x") | dict.fromkeys(OVERRIDES[vendor][0], 1.5)

    for name, value in refused.items():
        with pytest.raises(Refusal) as refusal:
            settings_class(vendor).check_overrides({name: value})
        assert refusal.value.field == name


def test_placeholder_credentials_load_and_the_provider_gives_receipts(vendor):
    settings = settings_for(CONFIGS[vendor])

    assert (settings.serves("sms"), settings.can_report) == (True, True)


@pytest.mark.parametrize("value", ["", " ", "hunter2\r\nx: y"])
def test_a_blank_or_broken_setting_is_refused_by_name_without_its_value(vendor, value):
    for field in CONFIGS[vendor].keys() - {"type", "private_key"}:
        with pytest.raises(msgspec.ValidationError, match=f"^{field}: must not") as error:
            settings_for(CONFIGS[vendor] | {field: value})
        assert "hunter2" not in str(error.value)

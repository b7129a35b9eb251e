"""What holds for the receipts of every SMS vendor, and for the twins that send them."""

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.adapters import receipts_of
from tests.support.clock import ManualClock
from tests.support.sms import CALLBACK_URL, CONFIGS, PUBLIC_URL, SMS_VENDORS, offline_adapter, open_line
from tidings.model.delivery import Callback
from tidings.model.errors import Forbidden
from tidings.sandbox.reporting_vendor import is_loopback

STOP_CODE = {"twilio": "21610", "plivo": "200", "messagebird": "103", "vonage": "1240"}
SIGNING_SECRET = {
    "twilio": "auth_token",
    "plivo": "auth_token",
    "messagebird": "signing_key",
    "vonage": "signature_secret",
}
SIGNATURE_HEADERS = [
    "x-twilio-signature",
    "x-plivo-signature-v2",
    "x-plivo-signature-v2-nonce",
    "x-plivo-signature-v3",
    "x-plivo-signature-v3-nonce",
    "messagebird-signature-jwt",
    "authorization",
]


@pytest.fixture(params=SMS_VENDORS)
def vendor(request):
    return request.param


@pytest.fixture
async def line(vendor, clock):
    async with open_line(vendor, clock) as line:
        yield line


def news_in(line, callback):
    return [(receipt.kind, receipt.vendor_id) for receipt in receipts_of(line.adapter, callback)]


async def test_each_report_becomes_its_receipt(line, vendor):
    for status, code, kind, fault in [
        ("sent", None, "accepted", None),
        ("delivered", None, "delivered", None),
        ("failed", None, "failed", "vendor"),
        ("failed", STOP_CODE[vendor], "unsubscribed", "opted_out"),
        ("failed", "77777", "failed", "unreachable"),
    ]:
        [receipt] = receipts_of(line.adapter, await line.callback_for(status, code))

        assert (receipt.kind, receipt.fault, receipt.vendor_id) == (kind, fault, line.twin.received[-1].id)
        assert code in (None, receipt.code)


@pytest.mark.parametrize("query", ["?w=O'Dea", "?w=O%27Dea&a=b+c&blank="])
async def test_a_query_verifies_as_it_was_written(line, query):
    callback = await line.callback_for(url=CALLBACK_URL + query)

    assert callback.url.startswith(CALLBACK_URL + query)
    assert news_in(line, callback) == [("delivered", line.twin.received[0].id)]


@pytest.mark.parametrize("vendor", ["twilio", "plivo", "messagebird"])  # Vonage signs no URL.
async def test_a_signature_holds_only_for_the_public_url_of_its_own_call(line):
    callback = await line.callback_for()

    for old, new in [(PUBLIC_URL, "http://app:8000"), ("/hub", ""), ("https", "http"), ("tok_1", "tok_2")]:
        with pytest.raises(Forbidden):
            receipts_of(line.adapter, replace(callback, url=callback.url.replace(old, new)))


async def test_a_callback_that_is_unsigned_or_signed_by_another_account_is_forbidden(line, vendor, clock):
    callback = await line.callback_for()
    other_account = offline_adapter(line.twin.provider_config() | {SIGNING_SECRET[vendor]: "x" * 32}, clock)

    with pytest.raises(Forbidden):
        receipts_of(line.adapter, replace(callback, headers={}))
    with pytest.raises(Forbidden):
        receipts_of(other_account, callback)


ANY_TEXT = st.text(st.characters() | st.sampled_from("\udcff%&=?.,:[]@"), max_size=20)


@pytest.mark.parametrize("vendor", SMS_VENDORS)
@given(
    url=st.builds(str.__add__, st.sampled_from(["", "https://", "https://h:", f"{CALLBACK_URL}?"]), ANY_TEXT),
    headers=st.dictionaries(st.sampled_from(SIGNATURE_HEADERS), ANY_TEXT),
    body=st.binary() | st.sampled_from([b"a=%ff", b"a=1&" * 5000]),
)
def test_garbage_is_forbidden_and_nothing_else(vendor, url, headers, body):
    adapter = offline_adapter(CONFIGS[vendor], ManualClock())

    with pytest.raises(Forbidden):
        receipts_of(adapter, Callback(method="POST", url=url, headers=headers, body=body))


async def test_with_no_callback_url_no_receipt_is_asked_for(line):
    await line.send()

    [received] = line.twin.received
    assert not received.message.keys() & {"StatusCallback", "url", "reportUrl", "reference", "webhook_url"}
    assert await line.twin.report(received) is None


async def test_a_twin_can_report_on_each_message_by_itself(line):
    line.twin.auto_report = "delivered"

    outcome = await line.send(callback_url=CALLBACK_URL)

    assert news_in(line, await line.callbacks.get()) == [("delivered", outcome.vendor_id)]


async def test_a_receipt_can_beat_the_reply(line):
    line.twin.auto_report, line.twin.report_before_reply = "delivered", True

    outcome = await line.send(callback_url=CALLBACK_URL)

    assert news_in(line, line.callbacks.get_nowait()) == [("delivered", outcome.vendor_id)]


@pytest.mark.parametrize("before", [False, True])
async def test_a_message_whose_reply_was_lost_is_still_reported(line, before):
    line.twin.auto_report, line.twin.report_before_reply = "delivered", before
    line.twin.misbehave("lose_reply")

    assert (await line.send(callback_url=CALLBACK_URL)).kind == "unknown"

    assert receipts_of(line.adapter, await line.callbacks.get())[0].kind == "delivered"


async def test_a_twin_follows_no_redirect(line):
    await line.send(callback_url=CALLBACK_URL)
    line.answers.append(web.Response(status=307, headers={"Location": "/moved"}))

    assert await line.twin.report(line.twin.received[0]) == 307
    assert line.callbacks.qsize() == 1


async def test_a_twin_sends_nothing_to_a_host_that_is_not_plainly_loopback(line):
    await line.send(callback_url=CALLBACK_URL)
    # Were it requested, this address would reach the test's own server.
    line.twin.deliver_to = lambda url: url.replace(PUBLIC_URL, f"http://0.0.0.0:{line.port}")

    assert await line.twin.report(line.twin.received[0]) is None
    assert line.callbacks.empty()


def test_only_loopback_addresses_and_localhost_count_as_loopback():
    hosts = ["127.0.0.1:8000", "127.8.0.1", "[::1]:8000", "localhost"]
    others = [
        "n.example",
        "192.0.2.1",
        "127.0.0.1.example",
        "127.0.0.1@n.example",
        "localhost.example",
        "[",
        "",
    ]

    assert [host for host in hosts + others if is_loopback(f"http://{host}/x")] == hosts

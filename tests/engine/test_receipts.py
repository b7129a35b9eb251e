"""Receipts are repeated, late, out of order, and can beat the reply to the send."""

from itertools import permutations

import pytest

from tests.support.marks import only_sqlite
from tests.support.world import HOUR, MINUTE

CONFIRM = {"confirm_within": "60s"}
VENDORS = ["twilio", "plivo", "messagebird"]


@pytest.mark.parametrize("name", VENDORS)
async def test_a_receipt_makes_it_delivered_however_often_and_in_whatever_order_it_comes(world, name):
    await world.start(name, receipts=True)
    vendor = world.vendors[name]

    for order in permutations(["sent", "delivered", "delivered"]):
        sent = await world.notify()
        for status in order:
            assert await vendor.report(vendor.received[-1], status) == 200
        (attempt,) = (await world.history(sent))["attempts"]
        assert (attempt["status"], len(attempt["calls"][0]["receipts"])) == ("delivered", 2)


async def test_a_receipt_that_beats_the_reply_counts(world):
    await world.start("twilio plivo smtp", CONFIRM | {"until": "delivered", "within": "2m"}, receipts=True)
    world.twilio.auto_report, world.twilio.report_before_reply = "delivered", True

    sent = await world.notify()
    await world.advance(HOUR)

    assert (await world.status(sent), await world.calls(sent)) == ("delivered", ["twilio accepted"])


async def test_a_failure_receipt_that_beats_the_reply_starts_the_failover(world):
    await world.start("twilio plivo", receipts=True)
    world.twilio.auto_report, world.twilio.report_before_reply = "failed", True

    assert await world.calls(await world.notify()) == ["twilio accepted", "plivo accepted"]


async def test_a_failure_receipt_moves_on_to_the_next_vendor_once(world):
    await world.start("twilio plivo messagebird", receipts=True)
    sent = await world.notify()

    for _ in range(2):
        await world.twilio.report(world.twilio.received[0], "failed", "30007")
        await world.settle()

    assert await world.calls(sent) == ["twilio accepted", "plivo accepted"]


async def test_a_phone_that_is_off_goes_to_the_next_channel_and_not_the_next_vendor(world):
    await world.start("twilio plivo smtp", receipts=True)
    sent = await world.notify()

    await world.twilio.report(world.twilio.received[0], "failed", "30003")
    await world.settle()

    assert await world.calls(sent) == ["twilio accepted", "smtp accepted"]
    assert (await world.call("GET", "/v1/suppressions"))["items"] == []


async def test_a_stop_that_comes_by_receipt_is_not_routed_around(world):
    await world.start("twilio plivo", CONFIRM, receipts=True)
    sent = await world.notify()

    await world.twilio.report(world.twilio.received[0], "failed", "21610")
    await world.advance(HOUR)

    assert (await world.status(sent), await world.status(await world.notify())) == (
        "dead: opted_out",
        "suppressed: opted_out",
    )
    assert world.plivo.requests == 0


async def test_silence_past_confirm_within_moves_on_and_the_vendors_queue_time_is_capped(world):
    await world.start("twilio plivo", CONFIRM, receipts=True)
    sent = await world.notify()
    await world.twilio.report(world.twilio.received[0], "sent")

    await world.advance(59)
    assert world.plivo.requests == 0
    await world.advance(1)

    assert (await world.history(sent))["done"]
    assert int(world.twilio.received[0].message["ValidityPeriod"]) == 60
    assert int(world.plivo.received[0].message["message_expiry"]) > 60  # Nothing follows it.


async def test_a_receipt_in_time_calls_off_the_fallback(world):
    await world.start("twilio plivo", CONFIRM, receipts=True)
    sent = await world.notify()

    await world.advance(59)
    await world.twilio.report(world.twilio.received[0])
    await world.advance(10 * MINUTE)

    assert (await world.status(sent), world.plivo.requests) == ("delivered", 0)


async def test_a_late_success_calls_off_a_fallback_that_has_not_been_sent(world):
    await world.start("twilio plivo", CONFIRM, receipts=True)
    await world.call("POST", "/v1/providers/plivo/pause")
    sent = await world.notify()
    await world.advance(2 * MINUTE)

    await world.twilio.report(world.twilio.received[0])
    await world.call("POST", "/v1/providers/plivo/resume")
    await world.advance(HOUR)

    assert (await world.status(sent), world.plivo.requests) == ("delivered", 0)


async def test_what_was_never_confirmed_by_any_vendor_goes_to_the_next_channel(world):
    await world.start("twilio plivo smtp", CONFIRM, receipts=True)

    sent = await world.notify()
    await world.advance(HOUR)

    assert await world.calls(sent) == ["twilio accepted", "plivo accepted", "smtp accepted"]
    assert await world.dead_letters() == []


async def test_after_it_is_done_a_failure_receipt_is_recorded_and_sends_nothing(world):
    await world.start("twilio plivo", receipts=True)
    sent = await world.notify()
    assert not (await world.history(sent))["done"]
    await world.advance(10 * MINUTE)
    assert (await world.history(sent))["done"]

    await world.twilio.report(world.twilio.received[0], "failed", "30007")
    await world.advance(HOUR)
    assert (await world.status(sent), world.plivo.requests, len(await world.dead_letters())) == (
        "dead: exhausted",
        0,
        1,
    )

    await world.twilio.report(world.twilio.received[0], "delivered")
    assert (await world.status(sent), await world.dead_letters()) == ("delivered", [])


@pytest.mark.parametrize(
    ("receipt", "calls"), [("sent", ["twilio unknown"]), (None, ["twilio unknown", "plivo accepted"])]
)
async def test_a_lost_reply_waits_for_a_receipt_before_it_risks_a_duplicate(world, receipt, calls):
    await world.start("twilio plivo", receipts=True)
    world.twilio.misbehave("lose_reply")
    sent = await world.notify()

    await world.advance(29)
    assert world.plivo.requests == 0
    if receipt:
        await world.twilio.report(world.twilio.received[0], receipt)
    await world.advance(HOUR)

    assert (await world.status(sent), await world.calls(sent)) == ("accepted", calls)


@only_sqlite
@pytest.mark.parametrize("name", VENDORS)
@pytest.mark.parametrize("forwarded_path", ["", "/hub"])
async def test_signatures_verify_behind_a_proxy_and_under_a_sub_path(world, name, forwarded_path):
    public = "https://notify.example/hub"
    await world.start(name, public_url=public)
    vendor = world.vendors[name]
    vendor.deliver_to = lambda url: url.replace(public, world.url + forwarded_path)
    sent = await world.notify()

    assert await vendor.report(vendor.received[0]) == 200
    assert await world.status(sent) == "delivered"


@only_sqlite
@pytest.mark.parametrize("name", VENDORS)
async def test_a_receipt_aimed_at_another_message_is_refused_and_changes_nothing(world, name):
    await world.start(name, receipts=True)
    vendor, urls = world.vendors[name], []
    await world.notify()
    victim = await world.notify()
    vendor.deliver_to = lambda url: urls.append(url) or url
    await vendor.report(vendor.received[1], "sent")
    victims_path = urls[0].partition("?")[0].partition("#")[0]

    vendor.deliver_to = lambda url: victims_path + "".join(url.partition("?")[1:])

    assert await vendor.report(vendor.received[0], "delivered") == 403
    assert await world.status(victim) == "accepted"


async def test_a_removed_providers_late_receipt_still_verifies(world):
    await world.start("twilio plivo", receipts=True)
    sent = await world.notify()
    del world.config["providers"]["twilio"]
    await world.restart()

    assert await world.twilio.report(world.twilio.received[0]) == 200
    assert await world.status(sent) == "delivered"


async def test_a_vendor_that_accepts_but_has_stopped_confirming_is_warned_of(world, caplog):
    await world.start("twilio", receipts=True)
    await world.post_many([{}] * 10)

    async def warnings():
        return (await world.call("GET", "/v1/providers"))["items"][0]["warnings"]

    await world.advance(MINUTE)
    assert await warnings() == []
    await world.advance(3 * MINUTE)
    assert "confirmed none" in (await warnings())[0]
    assert "confirmed none" in caplog.text

    await world.twilio.report(world.twilio.received[0])
    assert await warnings() == []

"""The third layer of recovery: another channel. And what stops a chain."""

import pytest

from tests.support.world import DAY, HOUR, MINUTE

CHAIN = "apns twilio smtp"
INVOICE = {"until": {"event": "invoice.paid", "match": ["invoice_id"]}, "within": "2d"}


def sent_by(world):
    return [name for name, vendor in world.vendors.items() for _ in vendor.received]


async def report(world, name, **fields):
    return (await world.call("POST", "/v1/events", {"name": name} | fields))["stopped"]


async def test_fallback_stops_at_the_first_channel_that_is_accepted(world):
    await world.start(CHAIN)

    await world.notify()
    await world.advance(DAY)

    assert sent_by(world) == ["apns"]


async def test_fallback_passes_over_a_channel_with_no_destination_and_one_that_fails(world):
    await world.start(CHAIN)
    await world.add("ada", devices=[])
    world.twilio.misbehave()

    sent = await world.notify()
    await world.advance(2)

    assert (await world.status(sent), sent_by(world), await world.dead_letters()) == ("accepted", ["smtp"], [])


async def test_with_no_destination_on_any_channel_it_is_a_dead_letter(world):
    await world.start(CHAIN)
    await world.add("ada", devices=[], phone=None, email=None)

    assert await world.status(await world.notify()) == "dead: no_destination"


async def test_within_is_spread_over_the_chain_and_an_unmet_until_is_no_dead_letter(world):
    await world.start(CHAIN, {"until": "seen", "within": "2m"})
    sent = await world.notify()

    seen = []
    for _ in range(4):
        await world.advance(30)
        seen.append(len(sent_by(world)))

    assert seen == [1, 2, 2, 3]
    assert (await world.status(sent), (await world.history(sent))["done"]) == ("accepted", True)


@pytest.mark.parametrize(("name", "stopped"), [("delivered", 0), ("seen", 1), ("interacted", 1), ("unrelated", 0)])
async def test_the_applications_report_stops_the_chain_when_it_reaches_until(world, name, stopped):
    await world.start(CHAIN, {"until": "seen", "within": "2m"})
    sent = await world.notify()

    assert await report(world, name, notification_id=sent) == stopped
    await world.advance(HOUR)

    assert len(sent_by(world)) == (1 if stopped else 3)


async def test_a_login_code_is_not_retried_after_its_success_was_reported(world):
    await world.start("twilio", {"until": {"event": "login.done"}, "expires_in": "5m"})
    world.twilio.misbehave(times=4)
    sent = await world.notify()
    await world.advance(5)

    assert await report(world, "login.done", recipient_id="ada") == 1
    await world.advance(HOUR)

    assert (await world.status(sent), sent_by(world)) == ("cancelled: succeeded", [])
    assert await world.status(await world.notify()) == "accepted"  # The next login is its own matter.


async def test_seen_for_a_recipient_does_not_stop_what_has_not_been_sent_yet(world):
    await world.start("smtp")
    await world.notify(send_at=world.time_in(DAY))

    assert await report(world, "seen", recipient_id="ada") == 0
    await world.advance(DAY)

    assert sent_by(world) == ["smtp"]


async def test_paying_one_invoice_stops_its_chain_and_no_others(world):
    await world.start("smtp twilio", INVOICE)
    paid, unpaid = [await world.notify(data={"code": 1, "invoice_id": number}) for number in (41, 42)]

    assert await report(world, "invoice.paid", recipient_id="ada", data={"invoice_id": "41"}) == 1
    await world.advance(3 * DAY)

    assert (len(await world.calls(paid)), len(await world.calls(unpaid))) == (1, 2)


async def test_a_matched_event_that_arrives_first_still_counts(world):
    await world.start("smtp twilio", INVOICE)
    await report(world, "invoice.paid", recipient_id="ada", data={"invoice_id": 41})

    sent = await world.notify(data={"code": 1, "invoice_id": 41})

    assert (await world.status(sent), sent_by(world)) == ("cancelled: succeeded", [])


async def test_the_match_keys_are_required_of_both_the_envelope_and_the_event(world):
    await world.start("smtp twilio", INVOICE)

    envelope = await world.request("POST", "/v1/notifications", world.envelope())
    event = await world.request("POST", "/v1/events", {"name": "invoice.paid", "recipient_id": "ada"})

    assert [(reply.status, reply["field"]) for reply in (envelope, event)] == [(422, "data.invoice_id")] * 2


async def test_a_later_channels_success_calls_off_an_earlier_one_that_is_still_waiting(world):
    await world.start("twilio smtp", {"within": "1m"})
    world.twilio.misbehave("throttle", retry_after=90, times=1)

    await world.notify()
    await world.advance(HOUR)

    assert sent_by(world) == ["smtp"]


async def test_ten_minutes_of_throttling_moves_on_to_the_next_channel(world):
    await world.start("twilio smtp")
    world.twilio.misbehave("throttle", retry_after=60)
    await world.post_many([{}] * 30)

    await world.advance(9 * MINUTE - 1)
    assert sent_by(world) == []
    await world.advance(2 * MINUTE)

    assert sent_by(world) == ["smtp"] * 30


async def test_in_parallel_a_failed_channel_is_a_dead_letter_though_another_succeeded(world):
    await world.start("twilio smtp", {"mode": "parallel"})
    world.twilio.misbehave(code="21617")

    sent = await world.notify()

    assert await world.status(sent) == "accepted: rejected"
    assert [dead["channels"] for dead in await world.dead_letters()] == [["sms"]]


async def test_in_order_each_channel_waits_for_the_one_before(world):
    await world.start(CHAIN, {"mode": "ordered"})
    world.apns.misbehave(times=1)
    world.twilio.misbehave(code="21617")

    sent = await world.notify()
    await world.advance(HOUR)

    assert await world.calls(sent) == ["apns transient", "apns accepted", "twilio message", "smtp accepted"]


async def test_a_new_code_supersedes_the_unfinished_one_of_that_recipient_only(world):
    await world.start("twilio", {"supersede": True})
    await world.add("olu")
    await world.call("POST", "/v1/providers/twilio/pause")
    first = await world.notify(data={"code": "old"})
    await world.post_many([{"data": {"code": "older"}}, {"data": {"code": "new"}}, {"recipient_id": "olu"}])

    await world.call("POST", "/v1/providers/twilio/resume")
    await world.settle()

    assert await world.status(first) == "cancelled: superseded"
    assert {sms.message["Body"] for sms in world.twilio.received} == {"Your code is new", "Your code is 4821"}


async def test_a_cancel_stops_what_is_scheduled(world):
    await world.start("smtp")
    sent = await world.notify(send_at=world.time_in(HOUR))

    assert await world.call("POST", f"/v1/notifications/{sent}/cancel") == {
        "cancelled": 1,
        "dead_letters": 0,
        "in_flight": [],
    }
    await world.advance(DAY)

    assert (await world.status(sent), sent_by(world)) == ("cancelled: cancelled", [])


async def test_a_cancel_says_what_was_in_flight_and_that_is_not_retried(world):
    await world.start({"twilio": {"timeout": "2s"}, "smtp": {}})
    world.twilio.misbehave("hang")
    sent = await world.post()
    await world.settle(in_flight=1)

    reply = await world.call("POST", f"/v1/notifications/{sent}/cancel")
    await world.advance(DAY)

    assert [(call["channel"], call["provider"]) for call in reply["in_flight"]] == [("sms", "twilio")]
    assert await world.calls(sent) == ["twilio unknown"]


async def test_a_cancel_by_filter_takes_only_what_matches(world):
    await world.start("smtp")
    await world.add("olu")
    later = {"send_at": world.time_in(HOUR)}
    await world.post_many([later] * 450 + [later | {"recipient_id": "olu"}])

    reply = await world.call("POST", "/v1/notifications/cancel", {"recipient_id": "ada", "event_type": "event"})
    await world.advance(DAY)

    assert (reply["cancelled"], sent_by(world)) == (450, ["smtp"])
    assert (await world.request("POST", "/v1/notifications/cancel", {})).status == 422

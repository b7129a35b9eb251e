"""The first layer of recovery: the same provider again."""

from datetime import datetime
from itertools import pairwise

import pytest

from tests.support.world import DAY, HOUR, MINUTE


async def call_times(world, sent):
    (attempt,) = (await world.history(sent))["attempts"]
    return [datetime.fromisoformat(call["at"]).timestamp() for call in attempt["calls"]]


async def test_a_transient_failure_is_retried(world):
    await world.start("twilio")
    world.twilio.misbehave(times=3)

    sent = await world.notify()
    await world.advance(2)

    assert await world.calls(sent) == ["twilio transient"] * 3 + ["twilio accepted"]


async def test_quick_tries_give_way_to_slow_rounds_and_then_a_dead_letter_with_every_reply(world):
    await world.start("twilio")
    world.twilio.misbehave()

    sent = await world.notify()
    await world.advance(HOUR)

    waits = [later - earlier for earlier, later in pairwise(await call_times(world, sent))]
    limits = [(0, 0.25), (0, 0.5), (0, 1), (24, 36), (96, 144), (384, 576)]
    assert all(low <= wait <= high for wait, (low, high) in zip(waits, limits, strict=True))
    (dead,) = await world.dead_letters()
    assert (dead["reason"], dead["providers"], dead["event"]["data"]) == ("exhausted", ["twilio"], {"code": "4821"})
    assert [call["status_code"] for call in dead["attempts"][0]["calls"]] == [503] * 7


async def test_slow_rounds_can_be_turned_off(world):
    await world.start({"twilio": {"retry": {"tries": 2, "later": []}}})
    world.twilio.misbehave()

    sent = await world.notify()
    await world.advance(1)

    assert (await world.status(sent), world.twilio.requests) == ("dead: exhausted", 2)


async def test_a_webhook_is_retried_for_about_three_days_under_one_id(world):
    await world.start("webhook")
    world.webhook.misbehave("lose_reply")

    sent = await world.notify()
    await world.advance(2 * DAY)
    assert await world.status(sent) == "queued"
    await world.advance(2 * DAY)

    assert await world.status(sent) == "dead: exhausted"
    assert len(world.webhook.received) == 13
    assert len({(hook.id, str(hook.message)) for hook in world.webhook.received}) == 1


@pytest.mark.parametrize("count", [1, 40])
async def test_a_two_minute_outage_of_the_only_provider_makes_no_dead_letter(world, count):
    await world.start("twilio")
    world.twilio.misbehave()
    sent = await world.post_many([{}] * count)

    await world.advance(2 * MINUTE)
    world.twilio.recover()
    await world.advance(20 * MINUTE)

    assert {await world.status(each) for each in sent} == {"accepted"}
    assert len(world.twilio.received) == count


async def test_expiry_ends_the_retries(world):
    await world.start("twilio", {"expires_in": "1m"})
    world.twilio.misbehave()
    sent = await world.notify()

    await world.advance(MINUTE)
    world.twilio.recover()
    await world.advance(HOUR)

    assert (await world.status(sent), len(world.twilio.received)) == ("dead: expired", 0)


@pytest.mark.parametrize(
    ("code", "reason"),
    [("21211", "invalid_recipient"), ("21617", "rejected"), ("21610", "opted_out"), ("20003", "exhausted")],
)
async def test_a_permanent_failure_is_not_retried(world, code, reason):
    await world.start("twilio")
    world.twilio.misbehave(code=code)

    sent = await world.notify()
    await world.advance(HOUR)

    assert (await world.status(sent), world.twilio.requests) == (f"dead: {reason}", 1)


async def test_throttling_honours_retry_after_and_uses_no_try(world):
    await world.start({"twilio": {"retry": {"tries": 1, "later": []}}})
    world.twilio.misbehave("throttle", retry_after=20, times=6)

    sent = await world.notify()
    await world.advance(HOUR)

    assert await world.status(sent) == "accepted"
    assert [round(later - earlier) for earlier, later in pairwise(await call_times(world, sent))] == [20] * 6


async def test_a_throttled_provider_holds_its_other_work_too(world):
    await world.start("twilio")
    world.twilio.misbehave("throttle", retry_after=20, times=1)
    await world.notify()

    await world.notify()
    await world.advance(19)
    assert world.twilio.requests == 1

    await world.advance(1.1)
    assert len(world.twilio.received) == 2


async def test_one_devices_429_does_not_slow_the_others(world):
    await world.start("apns")
    await world.add("olu", devices=[{"platform": "apns", "token": "b2" * 32}])
    world.apns.misbehave(code="TooManyRequests", times=1)
    await world.notify()

    assert await world.status(await world.notify(recipient_id="olu")) == "accepted"


async def test_endless_throttling_ends_at_the_deadline_after_a_bounded_number_of_calls(world):
    await world.start("webhook", {"expires_in": "6h"})
    world.webhook.misbehave("throttle", retry_after=1)

    sent = await world.notify()
    await world.advance(6 * HOUR)

    assert await world.status(sent) == "dead: expired"
    assert world.webhook.requests < 70


async def test_mail_whose_fate_is_unknown_is_resent_a_bounded_number_of_times_under_one_message_id(world):
    await world.start({"smtp": {"timeout": "800ms"}})
    world.smtp.misbehave("lose_reply")

    sent = await world.notify()
    await world.advance(HOUR)

    assert await world.calls(sent) == ["smtp unknown"] * 5
    assert len({mail.headers["message-id"] for mail in world.smtp.received}) == 1


async def test_on_unknown_stop_prefers_a_loss_to_a_duplicate_on_any_channel(world):
    await world.start("twilio plivo smtp", {"on_unknown": "stop"})
    world.twilio.misbehave("lose_reply")

    sent = await world.notify()
    await world.advance(HOUR)

    assert (await world.status(sent), await world.calls(sent)) == ("dead: unknown_outcome", ["twilio unknown"])

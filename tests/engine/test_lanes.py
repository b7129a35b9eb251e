"""Limits hold, urgent work goes first, and one provider's or endpoint's trouble stays its own."""

import asyncio

from tests.support.marks import only_sqlite
from tests.support.world import eventually

LONG = {"timeout": "1m"}


def people(world, prefix, count):
    return [
        {"recipient": {"id": f"{prefix}{n}", "webhooks": [world.webhook.endpoint(f"{prefix}{n}")]}}
        for n in range(count)
    ]


def hang(world, envelopes):
    for envelope in envelopes:
        world.webhook.misbehave("hang", to=envelope["recipient"]["webhooks"][0]["url"])


async def test_a_rate_holds_in_every_second(world):
    await world.start({"twilio": {"rate": "10/s"}})
    await world.post_many([{}] * 35)

    await world.advance(3.45)

    times = [sms.at for sms in world.twilio.received]
    assert len(times) == 35
    assert min(later - earlier for earlier, later in zip(times, times[10:], strict=False)) > 0.999


async def test_a_login_code_goes_next_past_a_backlog_and_under_the_rate_limit(world):
    await world.start({"twilio": {"rate": "1/s"}})
    await world.post_many([{"priority": "low"}] * 2000)
    await world.advance(1.5)

    await world.notify(priority="critical", data={"code": "urgent"})
    assert len(world.twilio.received) == 2
    await world.advance(0.6)

    assert [sms.message["Body"] for sms in world.twilio.received][2:] == ["Your code is urgent"]


async def test_concurrency_holds_and_some_room_is_kept_for_critical(world):
    await world.start({"twilio": LONG | {"concurrency": 10}})
    world.twilio.misbehave("hang", times=9)
    await world.post_many([{}] * 30)
    await eventually(lambda: world.twilio.requests == 9)

    urgent = await world.post(priority="critical")
    await world.settle(in_flight=9)

    assert (await world.status(urgent), world.twilio.requests) == ("accepted", 10)


async def test_a_hung_vendor_does_not_hold_up_another_channel(world):
    await world.start({"twilio": LONG, "smtp": {}}, {"mode": "parallel"})
    world.twilio.misbehave("hang")

    await world.post_many([{}] * 150)

    await world.settle(in_flight=90)
    assert len(world.smtp.received) == 150


async def test_a_vendor_that_goes_silent_is_passed_over_before_any_timeout(world):
    await world.start({"twilio": LONG, "plivo": {}})
    world.twilio.misbehave("hang")
    await world.post_many([{}] * 10)
    await world.advance(1, in_flight=10)

    await world.post_many([{}] * 20)

    await world.settle(in_flight=10)
    assert len(world.plivo.received) == 20


@only_sqlite
async def test_200_hung_endpoints_with_backlogs_leave_the_others_their_room(world):
    await world.start({"webhook": LONG})
    hung = people(world, "hung", 200)
    hang(world, hung)
    await world.post_many(hung * 10)
    await world.settle(in_flight=400)

    await world.post_many(people(world, "well", 50) * 10)

    await world.settle(in_flight=400)
    assert len(world.webhook.received) == 500


async def test_endpoints_that_earned_wide_windows_and_then_hang_leave_the_others_room(world):
    await world.start({"webhook": LONG | {"concurrency": 100}})
    turned = people(world, "turned", 10)
    for one in turned:
        await world.post_many([one] * 60)
        await world.settle()
    hang(world, turned)
    await world.post_many(turned * 30)
    await eventually(lambda: world.engine.idle and world.engine.calls_in_flight > 50)

    assert world.engine.calls_in_flight <= 75
    await world.post_many(people(world, "well", 20))
    await eventually(lambda: len(world.webhook.received) == 620)


async def test_an_endpoints_window_starts_small_and_grows_with_success(world):
    await world.start({"webhook": LONG})
    await world.post_many([{}] * 100)
    await world.settle()
    world.webhook.misbehave("hang")

    await world.post_many([{}] * 100)

    await eventually(lambda: world.engine.idle and world.engine.calls_in_flight > 20)
    assert len(world.webhook.received) == 100


async def test_an_endpoint_that_keeps_timing_out_trips_alone_and_its_backlog_arrives_later(world):
    await world.start({"webhook": {"timeout": "500ms"}})
    (slow,) = people(world, "slow", 1)
    hang(world, [slow])
    await world.post_many([slow] * 20)
    await world.settle()
    assert world.webhook.requests <= 6

    assert await world.status(await world.notify()) == "delivered"
    world.webhook.recover()
    await world.advance(31)
    assert len(world.webhook.received) == 21


async def test_failing_endpoints_together_hold_at_most_half_of_the_pool(world):
    await world.start({"webhook": LONG | {"concurrency": 20}})
    suspects = people(world, "suspect", 30)
    world.webhook.misbehave(times=30)
    await world.post_many(suspects)
    await world.settle()
    hang(world, suspects)

    world.clock.advance(1)
    await world.settle(in_flight=10)
    well = await world.post()
    await world.settle(in_flight=10)

    assert await world.status(well) == "delivered"


async def test_a_webhook_rate_is_for_each_endpoint(world):
    await world.start({"webhook": {"rate": "1/s"}})
    await world.post_many(people(world, "shop", 3) * 5)

    await world.advance(2.5)

    assert len(world.webhook.received) == 9


@only_sqlite
async def test_requests_that_arrive_together_share_commits(world):
    await world.start("webhook")
    statements = []
    world.store._connection.set_trace_callback(statements.append)

    await asyncio.gather(*(world.post() for _ in range(100)))
    await world.settle()

    assert len(world.webhook.received) == 100
    assert 0 < statements.count("COMMIT") < 100

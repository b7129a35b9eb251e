"""The second layer of recovery: another provider."""

import pytest

from tests.support.world import HOUR, MINUTE

THREE = "twilio plivo messagebird"


async def health(world, name):
    return next(each for each in (await world.call("GET", "/v1/providers"))["items"] if each["name"] == name)


async def test_a_message_goes_down_a_chain_of_three_vendors(world):
    await world.start(THREE)
    world.twilio.misbehave()
    world.plivo.misbehave(status=401)

    sent = await world.notify()
    await world.advance(2)

    assert await world.calls(sent) == ["twilio transient"] * 4 + ["plivo vendor", "messagebird accepted"]
    assert "account" in (await health(world, "plivo"))["warnings"][0]


async def test_a_stop_is_never_routed_around_and_holds_for_every_vendor(world):
    await world.start(
        THREE, {"priority": "critical", "category": "security"}, categories={"security": {"required": True}}
    )
    world.twilio.misbehave(code="21610", times=1)

    first, second = await world.notify(), await world.notify()
    await world.replay()
    await world.advance(HOUR)

    assert (await world.status(first), await world.status(second)) == ("suppressed: opted_out",) * 2
    assert [vendor.requests for vendor in world.vendors.values()] == [1, 0, 0]
    (stop,) = (await world.call("GET", "/v1/suppressions"))["items"]
    assert (stop["channel"], stop["reason"], stop["source"]) == ("sms", "opted_out", "twilio")


async def test_cost_order_tries_the_cheapest_first(world):
    await world.start({"twilio": {"cost": 0.008}, "plivo": {"cost": 0.005}}, channels={"sms": {"order": "cost"}})

    assert await world.calls(await world.notify()) == ["plivo accepted"]


@pytest.mark.parametrize(
    ("when", "profile", "envelope"),
    [
        ({"country": ["GB", "NO"]}, {"phone": "+442079460958"}, {}),
        ({"region": "eu"}, {"region": "eu"}, {}),
        ({"tenant": ["acme"]}, {}, {"tenant": "acme"}),
    ],
)
async def test_when_limits_a_provider_to_some_traffic(world, when, profile, envelope):
    await world.start({"plivo": {"when": when}, "twilio": {}})
    await world.add("olu", **profile)

    assert await world.calls(await world.notify(recipient_id="olu", **envelope)) == ["plivo accepted"]
    assert await world.calls(await world.notify()) == ["twilio accepted"]


async def test_a_destination_that_no_provider_takes_is_a_dead_letter(world):
    await world.start({"twilio": {"when": {"country": "GB"}}})

    assert await world.status(await world.notify()) == "dead: no_provider"


async def test_a_throttled_message_takes_the_next_provider_at_once(world):
    await world.start("twilio plivo")
    world.twilio.misbehave("throttle", retry_after=30)

    assert await world.calls(await world.notify()) == ["twilio throttled", "plivo accepted"]


async def test_the_breaker_opens_sends_one_probe_backs_off_and_closes(world):
    await world.start("twilio plivo")
    world.twilio.misbehave()
    for _ in range(10):
        await world.notify()
    assert (world.twilio.requests, (await health(world, "twilio"))["breaker"]) == (10, "open")

    await world.advance(29)
    assert await world.calls(await world.notify()) == ["plivo accepted"]

    await world.advance(1)
    await world.post_many([{}] * 5)
    await world.advance(59)
    await world.notify()
    assert world.twilio.requests == 11

    world.twilio.recover()
    await world.advance(1)
    assert await world.calls(await world.notify()) == ["twilio accepted"]
    assert (await health(world, "twilio"))["breaker"] == "closed"
    assert len(world.plivo.received) == 17


async def test_faults_of_single_recipients_or_routes_do_not_open_the_breaker(world):
    await world.start("twilio")
    for code in ("21617", "21408"):
        world.twilio.misbehave(code=code, times=25)

    await world.post_many([{}] * 50)
    await world.settle()

    assert (world.twilio.requests, (await health(world, "twilio"))["breaker"]) == (50, "closed")


async def test_with_the_breaker_open_work_takes_the_next_channel_at_once(world):
    await world.start("twilio smtp")
    world.twilio.misbehave()
    await world.post_many([{}] * 10)
    await world.settle()

    assert await world.calls(await world.notify()) == ["smtp accepted"]


async def test_with_the_breaker_open_and_nothing_else_work_waits_out_a_long_outage(world):
    await world.start("twilio smtp")
    await world.add("ada", email=None)
    world.twilio.misbehave()
    sent = await world.post_many([{}] * 12)

    await world.advance(2 * HOUR)
    world.twilio.recover()
    await world.advance(6 * MINUTE)

    assert {await world.status(each) for each in sent} == {"accepted"}


async def test_a_provider_that_recovers_is_used_although_the_other_stays_down(world):
    await world.start("twilio plivo")
    await world.call("POST", "/v1/providers/twilio/pause")
    world.plivo.misbehave(times=4)

    sent = await world.notify()
    await world.advance(MINUTE)

    assert await world.calls(sent) == ["plivo transient"] * 4 + ["plivo accepted"]


async def test_a_pause_survives_a_restart_and_a_resume_sends_what_waited(world):
    await world.start("twilio")
    await world.call("POST", "/v1/providers/twilio/pause")
    sent = await world.notify()

    await world.restart()
    await world.advance(HOUR)
    assert (world.twilio.requests, (await health(world, "twilio"))["paused"]) == (0, True)

    await world.call("POST", "/v1/providers/twilio/resume")
    await world.settle()
    assert await world.status(sent) == "accepted"


async def test_a_deadline_is_kept_while_the_lane_has_no_room(world):
    await world.start("twilio", {"expires_in": "5m"})
    await world.call("POST", "/v1/providers/twilio/pause")
    sent = await world.notify()

    await world.advance(5 * MINUTE)

    assert await world.status(sent) == "dead: expired"


@pytest.mark.parametrize("keep_the_first", [True, False])
async def test_a_provider_that_is_added_takes_over_the_backlog(world, keep_the_first):
    await world.start("twilio plivo")
    plivo = world.config["providers"].pop("plivo")
    await world.restart()
    await world.call("POST", "/v1/providers/twilio/pause")
    sent = await world.notify()

    world.config["providers"] = (world.config["providers"] if keep_the_first else {}) | {"plivo": plivo}
    await world.restart()

    assert await world.calls(sent) == ["plivo accepted"]


async def test_work_whose_last_provider_was_removed_is_a_dead_letter(world):
    await world.start("twilio webhook", {"channels": ["sms"]})
    await world.call("POST", "/v1/providers/twilio/pause")
    sent = await world.notify()

    del world.config["providers"]["twilio"], world.config["workflows"]
    await world.restart()

    assert await world.status(sent) == "dead: no_provider"


async def test_costs_are_by_segment_and_only_for_what_a_vendor_took(world):
    await world.start({"twilio": {"cost": 0.008}, "plivo": {"cost": 0.005}})
    await world.notify(data={"code": "9" * 200})
    world.twilio.misbehave(code="20003")
    await world.notify(event_type="other", channels=["sms"], template_id="code")

    costs = await world.call("GET", "/v1/costs")

    assert (costs["by_provider"], costs["total"]) == ({"twilio": 0.016, "plivo": 0.005}, 0.021)
    assert costs["by_workflow"] == {"event": 0.016, "other": 0.005}
    assert (await world.call("GET", "/v1/costs", params={"since": world.time_in(MINUTE)}))["total"] == 0


async def test_a_provider_whose_when_is_widened_takes_over_the_backlog(world):
    await world.start({"twilio": {}, "plivo": {"when": {"country": "GB"}}})
    await world.call("POST", "/v1/providers/twilio/pause")
    sent = await world.notify()

    world.config["providers"]["plivo"]["when"] = {"country": ["GB", "US"]}
    await world.restart()

    assert await world.calls(sent) == ["plivo accepted"]

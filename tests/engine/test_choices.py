"""Preferences and quiet hours are checked before each call."""

from datetime import UTC, datetime

import pytest

from tests.support.world import DAY, HOUR

NIGHT = {"quiet_hours": {"start": "22:30", "end": "06:30"}, "timezone": "Asia/Tokyo"}


async def switch(world, on):
    await world.call("PATCH", "/v1/recipients/ada/preferences", {"channels": {"sms": on}})


def ten_past_midnight_in_tokyo(clock):
    clock.time = datetime.fromtimestamp(clock.time + DAY, UTC).replace(hour=15, minute=10, second=0).timestamp()


async def test_a_channel_that_is_switched_off_is_suppressed_and_no_dead_letter(world):
    await world.start("twilio")
    await switch(world, False)

    assert await world.status(await world.notify(priority="critical")) == "suppressed: preference"
    assert (world.twilio.requests, await world.dead_letters()) == (0, [])


async def test_a_required_category_cannot_be_switched_off(world):
    await world.start("twilio", {"category": "security"}, categories={"security": {"required": True}})
    await switch(world, False)

    assert await world.status(await world.notify()) == "accepted"


@pytest.mark.parametrize("scheduled", [True, False])
async def test_an_opt_out_stops_what_is_scheduled_or_retrying(world, scheduled):
    await world.start("twilio smtp")
    world.twilio.misbehave(times=1)
    sent = await world.notify(**{"send_at": world.time_in(HOUR)} if scheduled else {})

    await switch(world, False)
    await world.advance(DAY)

    assert (len(world.twilio.received), (await world.calls(sent))[-1]) == (0, "smtp accepted")


async def test_quiet_hours_hold_a_text_until_morning_but_not_mail_or_a_login_code(world, clock):
    ten_past_midnight_in_tokyo(clock)
    await world.start("twilio smtp", {"mode": "parallel"})
    await world.add("ada", **NIGHT)

    await world.notify()
    assert (world.twilio.requests, world.smtp.requests) == (0, 1)
    await world.notify(priority="critical")
    await world.advance(6 * HOUR + 20 * 60 - 1)
    assert world.twilio.requests == 1

    await world.advance(1)
    assert world.twilio.requests == 2


async def test_a_channel_that_would_expire_during_quiet_hours_is_passed_over(world, clock):
    ten_past_midnight_in_tokyo(clock)
    await world.start("twilio smtp", {"expires_in": "1h"})
    await world.add("ada", **NIGHT)

    assert await world.calls(await world.notify()) == ["smtp accepted"]


async def test_a_chain_that_quiet_hours_held_keeps_its_spacing_in_the_morning(world, clock):
    ten_past_midnight_in_tokyo(clock)
    await world.start("apns twilio", {"until": "seen", "within": "30m"})
    await world.add("ada", **NIGHT)
    await world.notify()

    await world.advance(6 * HOUR + 49 * 60)
    assert (world.apns.requests, world.twilio.requests) == (1, 0)

    await world.advance(60)
    assert world.twilio.requests == 1


async def test_a_channel_that_quiet_hours_rule_out_does_not_cut_short_the_retries_of_another(world, clock):
    ten_past_midnight_in_tokyo(clock)
    await world.start("smtp twilio", {"expires_in": "1h"})
    await world.add("ada", **NIGHT)
    world.smtp.misbehave(times=4)

    sent = await world.notify()
    await world.advance(HOUR)

    assert await world.status(sent) == "accepted"


async def test_failures_that_run_into_quiet_hours_make_a_dead_letter(world, clock):
    ten_past_midnight_in_tokyo(clock)
    await world.start("twilio", {"expires_in": "1h"})
    await world.add("ada", **NIGHT | {"quiet_hours": {"start": "00:11", "end": "06:30"}})
    world.twilio.misbehave()

    sent = await world.notify()
    await world.advance(HOUR)

    assert await world.status(sent) == "dead: expired"

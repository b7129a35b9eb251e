"""`explain` says what a send would do, and does nothing."""

from random import Random

import pytest

from tests.support.marks import only_sqlite
from tests.support.world import HOUR, PHONE


async def explain(world, **fields):
    (recipient,) = (await world.call("POST", "/v1/explain", world.envelope(**fields)))["recipients"]
    return recipient


def verdicts(recipient):
    return {
        each["channel"]: ": ".join(filter(None, (each["verdict"], each["reason"]))) for each in recipient["channels"]
    }


async def test_it_gives_the_route_the_cost_the_content_and_each_skipped_channels_reason(world):
    providers = {"apns": {}, "webhook": {}, "twilio": {"cost": 0.008}, "plivo": {"cost": 0.005}, "smtp": {"cost": 1}}
    await world.start(providers, {"until": "delivered", "within": "3m"})
    await world.add("ada", devices=[], preferences={"channels": {"webhook": False}})

    found = await explain(world, data={"code": "9" * 200})

    assert verdicts(found) == {
        "push": "skip: no_destination",
        "webhook": "skip: preference",
        "sms": "send",
        "email": "fallback",
    }
    _, _, sms, email = found["channels"]
    assert (sms["routes"][0]["destination"], sms["routes"][0]["providers"]) == (PHONE, ["twilio", "plivo"])
    assert (sms["segments"], found["cost"], sms["content"]["body"][:14]) == (2, 0.016, "Your code is 9")
    assert email["routes"][0]["at"] == world.time_in(60).replace("+00:00", "Z")


async def test_it_stores_and_sends_nothing_not_even_an_inline_recipient(world):
    await world.start("twilio")

    found = await explain(world, recipient={"id": "new", "phone": PHONE})
    await world.advance(HOUR)

    assert (verdicts(found), world.twilio.requests) == ({"sms": "send"}, 0)
    assert (await world.request("GET", "/v1/recipients/new")).status == 404
    assert (await world.call("GET", "/v1/notifications"))["items"] == []


async def test_it_tells_of_quiet_hours_a_paused_provider_and_a_missing_variable(world):
    await world.start("twilio plivo")
    await world.call("POST", "/v1/providers/twilio/pause")
    await world.add("ada", quiet_hours={"start": world.time_in(-HOUR)[11:16], "end": world.time_in(HOUR)[11:16]})

    (sms,) = (await explain(world))["channels"]
    assert (sms["reason"], sms["routes"][0]["providers"]) == ("quiet_hours", ["plivo", "twilio"])
    assert sms["routes"][0]["at"][:16] == world.time_in(HOUR)[:16]

    (broken,) = (await explain(world, data={}))["channels"]
    assert (broken["reason"], "`code` is undefined" in broken["detail"]) == ("bad_template", True)


async def test_it_refuses_what_a_send_would_and_hides_sensitive_content(world):
    await world.start("twilio", {"sensitive": True})

    refused = await world.request("POST", "/v1/explain", world.envelope(recipient_id="nobody"))

    assert (refused.status, refused["field"]) == (422, "recipient_id")
    assert "4821" not in str(await explain(world))


@only_sqlite
@pytest.mark.parametrize("seed", range(3))
async def test_what_it_says_is_what_a_send_then_does(world, seed):
    random, channels = Random(seed), ["push", "sms", "email", "webhook"]
    await world.start("apns twilio plivo smtp webhook")
    for number in range(20):
        lacking = dict(
            random.sample([("devices", []), ("phone", None), ("email", None), ("webhooks", [])], random.randint(0, 3))
        )
        await world.add(f"p{number}", **lacking, preferences={"channels": {random.choice(channels): False}})
        fields = {
            "recipient_id": f"p{number}",
            "channels": random.sample(channels, random.randint(1, 4)),
            "mode": random.choice(["fallback", "parallel", "ordered"]),
        }

        said = [each for each in (await explain(world, **fields))["channels"] if each["verdict"] == "send"]
        made = [call.split()[0] for call in await world.calls(await world.notify(**fields))]

        assert sorted(made) == sorted(route["providers"][0] for each in said for route in each["routes"])


async def test_it_does_not_hand_out_the_persons_own_links(world):
    await world.start("smtp", receipts=True)

    (email,) = (await explain(world))["channels"]
    link = email["content"]["headers"]["List-Unsubscribe"].strip("<>")

    assert (await world.request("POST", link.removeprefix(world.url), key=None)).status == 404

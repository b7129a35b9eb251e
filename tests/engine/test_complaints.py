"""The complaint guard."""

from tests.support.world import DAY, HOUR, MINUTE
from tidings.model.events import Signalled
from tidings.model.outcome import Receipt

LIMITS = {"warn_at": 0.05, "hold_at": 0.1, "min_volume": 20}
OTHERS = {name: {"template": "code", "channels": ["email"], "category": name} for name in ("security", "general")}


async def start(world, category="news"):
    categories = {"news": {}, "security": {"required": True}}
    await world.start("smtp twilio", {"category": category}, categories=categories, complaints=LIMITS, workflows=OTHERS)


async def mail(world, count, complaints):
    people = [
        {"recipient": {"id": f"p{n}", "email": f"p{n}.{world.clock.now():.0f}@example.com"}} for n in range(count)
    ]
    await world.post_many(people)
    await world.settle()
    rows = await world.store.fetch("SELECT id FROM notifications ORDER BY id DESC LIMIT $1", complaints)
    for _ in range(2):  # Vendors repeat themselves.
        await world.engine.record((row[0], Signalled(0, 0, "smtp", Receipt("complaint"))) for row in rows)
    await world.advance(MINUTE)
    await world.settle()
    return await world.call("GET", "/v1/complaints")


async def test_a_rate_is_not_acted_on_below_the_minimum_volume(world):
    await start(world)

    report = await mail(world, 19, 10)

    assert (report["held"], report["rates"][0]["state"]) == ({}, "too_few")


async def test_it_warns_before_it_holds(world, caplog):
    await start(world)

    report = await mail(world, 20, 1)

    assert report == {
        "held": {},
        "rates": [
            {"provider": "smtp", "category": "news", "sent": 20, "complaints": 1, "rate": 0.05, "state": "warning"}
        ],
    }
    assert "1 complaints in 20 emails" in caplog.text


async def test_held_mail_waits_and_says_why_while_other_mail_goes_and_a_resume_sends_it(world):
    await start(world)
    assert list((await mail(world, 20, 2))["held"]) == ["news"]
    await world.restart()

    held = await world.notify(priority="critical")
    await world.advance(HOUR)
    (attempt,) = (await world.history(held))["attempts"]
    assert (attempt["status"], world.twilio.requests) == ("queued", 0)
    assert "2 complaints in 20 emails through smtp (10.00%)" in attempt["waiting_for"]
    assert [await world.status(await world.notify(event_type=name)) for name in OTHERS] == ["accepted"] * 2

    await world.call("POST", "/v1/complaints/news/resume")
    await world.advance(HOUR)
    assert (await world.status(held), (await world.call("GET", "/v1/complaints"))["held"]) == ("accepted", {})

    assert list((await mail(world, 20, 2))["held"]) == ["news"]


async def test_required_mail_is_never_held(world):
    await start(world, "security")

    report = await mail(world, 20, 10)

    assert (report["held"], report["rates"][0]["state"]) == ({}, "too_high")


async def test_held_mail_that_expires_is_a_dead_letter(world):
    await start(world)
    await mail(world, 20, 2)
    held = await world.notify(channels=["email"])

    await world.advance(DAY)

    assert await world.status(held) == "dead: expired"

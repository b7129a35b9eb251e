"""No request, retry, fallback or replay gets round a person's choice."""

from random import Random

import pytest

from tests.support.marks import only_sqlite
from tests.support.world import DAY, EMAIL, HOUR, MINUTE, PHONE
from tidings.model.words import PRIORITIES

ADA = "/v1/recipients/ada"
CATEGORIES = {"marketing": {"consent": "opt_in"}, "news": {}, "security": {"required": True}}
GRANT = {"category": "marketing", "source": "signup form"}


async def start_marketing(world, providers="smtp", **workflow):
    await world.start(providers, {"category": "marketing"} | workflow, categories=CATEGORIES)


async def test_an_opt_in_category_sends_nothing_without_a_consent_and_a_preference_is_not_one(world):
    await start_marketing(world)
    await world.call("PATCH", f"{ADA}/preferences", {"categories": {"marketing": {"email": True}}})
    assert await world.status(await world.notify(priority="critical")) == "suppressed: no_consent"

    await world.call("POST", f"{ADA}/consents", GRANT)
    assert await world.status(await world.notify()) == "accepted"

    await world.call("POST", f"{ADA}/consents", GRANT | {"granted": False})
    assert await world.status(await world.notify()) == "suppressed: consent_withdrawn"


async def test_a_consent_for_one_channel_is_not_one_for_another(world):
    await start_marketing(world, "twilio smtp")
    await world.call("POST", f"{ADA}/consents", GRANT | {"channel": "email"})

    assert await world.calls(await world.notify()) == ["smtp accepted"]


async def test_naming_a_channel_template_or_content_is_no_way_round_the_category(world):
    await start_marketing(world, "smtp twilio")
    content = {"sms": {"body": "Sale"}}

    for fields in (
        {"channels": ["sms"]},
        {"template_id": "code"},
        {"channels": ["sms"], "content": content},
        {"to": {"email": "other@example.com"}},
    ):
        assert await world.status(await world.notify(**fields)) == "suppressed: no_consent"
    assert (await world.request("POST", "/v1/notifications", world.envelope(category="security"))).status == 422


async def test_neither_a_put_nor_an_inline_recipient_nor_older_evidence_undoes_a_withdrawal(world):
    await start_marketing(world)
    long_ago = world.time_in(-DAY)
    await world.call("POST", f"{ADA}/consents", GRANT | {"granted": False})
    await world.advance(MINUTE)

    await world.add("ada", consents=[GRANT])
    await world.call("POST", f"{ADA}/consents", GRANT | {"at": long_ago})

    sent = await world.notify(recipient={"id": "ada", "consents": [GRANT | {"channel": "email"}]})
    assert await world.status(sent) == "suppressed: consent_withdrawn"


async def test_a_fresh_consent_lifts_an_unsubscribe_and_a_backdated_one_does_not(world):
    await start_marketing(world)
    await world.call("PATCH", f"{ADA}/preferences", {"categories": {"marketing": {"email": False}}})

    await world.call("POST", f"{ADA}/consents", GRANT | {"at": world.time_in(-DAY)})
    assert await world.status(await world.notify()) == "suppressed: preference"

    await world.call("POST", f"{ADA}/consents", GRANT)
    assert await world.status(await world.notify()) == "accepted"


async def test_the_history_holds_each_change_once_with_its_source_and_time(world):
    await start_marketing(world)
    signed_up = world.time_in(-DAY)
    for _ in range(2):
        await world.notify(
            recipient={
                "id": "ada",
                "consents": [GRANT | {"at": signed_up}],
                "preferences": {"channels": {"sms": False}},
            }
        )
    await world.call("PATCH", f"{ADA}/preferences", {"channels": {"sms": True}})

    history = (await world.call("GET", f"{ADA}/history"))["items"]

    assert [(each["kind"], each["category"], each["channel"], each["allowed"], each["source"]) for each in history] == [
        ("preference", None, "sms", True, "api"),
        ("preference", None, "sms", False, "inline"),
        ("consent", "marketing", None, True, "signup form"),
    ]
    assert history[-1]["at"] == signed_up.replace("+00:00", "Z")


@pytest.mark.parametrize(
    ("reason", "required_goes"),
    [("complaint", True), ("unsubscribed", True), ("opted_out", False), ("invalid_address", False)],
)
async def test_only_a_complaint_or_an_unsubscribe_lets_a_password_reset_through(world, reason, required_goes):
    await world.start(
        "smtp",
        categories=CATEGORIES,
        workflows={"reset": {"template": "code", "channels": ["email"], "category": "security"}},
    )
    await world.call("POST", "/v1/suppressions", {"channel": "email", "address": EMAIL.title(), "reason": reason})

    assert await world.status(await world.notify()) == f"suppressed: {reason}"
    assert (await world.status(await world.notify(event_type="reset")) == "accepted") == required_goes


async def test_a_suppression_for_one_category_leaves_the_others_and_is_listed_and_lifted_by_reason(world):
    await world.start(
        "twilio",
        categories=CATEGORIES,
        workflows={"news": {"template": "code", "channels": ["sms"], "category": "news"}},
    )
    await world.call("POST", "/v1/suppressions", {"channel": "sms", "address": PHONE, "category": "news"})
    assert [await world.status(await world.notify(event_type=name)) for name in ("news", "event")] == [
        "suppressed: opted_out",
        "accepted",
    ]

    await world.call("POST", "/v1/suppressions", {"channel": "sms", "address": PHONE, "reason": "invalid_address"})
    first = await world.call("GET", "/v1/suppressions", params={"limit": 1})
    second = await world.call("GET", "/v1/suppressions", params={"limit": 1, "cursor": first["next_cursor"]})
    assert ([page["items"][0]["reason"] for page in (first, second)], second["next_cursor"]) == (
        ["invalid_address", "opted_out"],
        None,
    )

    await world.call("DELETE", f"/v1/suppressions/sms/{PHONE}", params={"reason": "invalid_address"})
    assert [each["reason"] for each in (await world.call("GET", "/v1/suppressions"))["items"]] == ["opted_out"]


@pytest.mark.parametrize("where", ["workflow", "config"])
async def test_default_quiet_hours_defer_and_an_opt_out_meanwhile_stops_it(world, where):
    hours = {"quiet_hours": {"start": world.time_in(-HOUR)[11:16], "end": world.time_in(HOUR)[11:16]}}
    await world.start("twilio", hours if where == "workflow" else {}, **hours if where == "config" else {})
    await world.add("olu")
    await world.add("owl", quiet_hours={"start": "00:00", "end": "00:00"})
    ada, olu, owl = [await world.notify(recipient_id=name) for name in ("ada", "olu", "owl")]
    assert [await world.status(each) for each in (ada, olu, owl)] == ["queued", "queued", "accepted"]

    await world.call("PATCH", f"{ADA}/preferences", {"channels": {"sms": False}})
    await world.advance(HOUR)

    assert [await world.status(each) for each in (ada, olu)] == ["suppressed: preference", "accepted"]


@only_sqlite
@pytest.mark.parametrize("seed", range(8))
async def test_no_mix_of_priority_channels_fallback_and_replay_reaches_someone_who_opted_out(world, seed):
    random, vendors = Random(seed), {"push": "apns", "sms": "twilio", "email": "smtp", "webhook": "webhook"}
    workflows = {
        name: {"template": "code", "channels": list(vendors), "category": name, "until": "seen", "within": "3m"}
        for name in ("marketing", "news")
    }
    slow = {"retry": {"tries": 3, "base": "5m", "cap": "5m", "later": ["5m"]}}  # So that much is waiting.
    await world.start(dict.fromkeys(vendors.values(), slow), categories=CATEGORIES, workflows=workflows)
    await world.call("POST", f"{ADA}/consents", GRANT)
    forbidden = {}  # By channel and category: how many requests its vendor had accepted when the person said no.

    async def opt_out():
        channel, category = random.choice(list(vendors)), random.choice(list(workflows))
        ways = [
            ("PATCH", f"{ADA}/preferences", {"channels": {channel: False}}, list(workflows)),
            ("PATCH", f"{ADA}/preferences", {"categories": {category: {channel: False}}}, [category]),
            (
                "POST",
                f"{ADA}/consents",
                GRANT | {"category": category, "channel": channel, "granted": False},
                [category],
            ),
        ]
        if address := {"sms": PHONE, "email": EMAIL}.get(channel):
            ways.append(("POST", "/v1/suppressions", {"channel": channel, "address": address}, list(workflows)))
        *request, covered = random.choice(ways)
        await world.call(*request)
        for name in covered:
            forbidden.setdefault((channel, name), len(world.vendors[vendors[channel]].received))

    async def send():
        category = random.choice(list(workflows))
        stale_copy = {"id": "ada", "preferences": {"channels": dict.fromkeys(vendors, True)}, "consents": [GRANT]}
        await world.post(
            event_type=category,
            data={"code": f"<{category}>"},
            priority=random.choice(PRIORITIES),
            mode=random.choice(["fallback", "parallel", "ordered"]),
            channels=random.sample(list(vendors), random.randint(1, 4)),
            send_at=world.time_in(random.choice([0, 0, 200])),
            **random.choice([{}, {"recipient": stale_copy}]),
        )

    async def make_trouble():
        world.vendors[random.choice(list(vendors.values()))].misbehave(times=random.randint(1, 6))

    for step in random.choices([opt_out, send, make_trouble, world.replay], [1, 6, 3, 1], k=50):
        await step()
        await world.advance(random.choice([0, 1, 40]))
    await world.replay()
    await world.advance(HOUR)

    assert forbidden
    assert sum(len(vendor.received) for vendor in world.vendors.values()) > 10
    for (channel, category), before in forbidden.items():
        later = list(world.vendors[vendors[channel]].received)[before:]
        assert [each for each in later if f"<{category}>" in str(each.message)] == [], (channel, category)


async def test_a_withdrawal_in_a_profile_outweighs_an_earlier_grant_and_not_a_later_one(world):
    await start_marketing(world)
    withdrawal, first = GRANT | {"granted": False}, world.time_in(0)
    await world.add("ada", consents=[withdrawal | {"at": first}])
    await world.advance(MINUTE)
    await world.call("POST", f"{ADA}/consents", GRANT | {"channel": "email"})
    await world.advance(MINUTE)

    await world.add("ada", consents=[withdrawal | {"at": first}])
    assert await world.status(await world.notify()) == "accepted"

    await world.add("ada", consents=[withdrawal | {"at": world.time_in(0)}])
    assert await world.status(await world.notify()) == "suppressed: consent_withdrawn"


async def test_removing_a_category_or_its_workflow_does_not_free_its_work_from_consent(world):
    await start_marketing(world, "twilio")
    await world.call("POST", f"{ADA}/consents", GRANT)
    world.twilio.misbehave(code="21408", times=1)
    dead = await world.notify(channels=["sms"], content={"sms": {"body": "Sale"}})
    await world.call("POST", f"{ADA}/consents", GRANT | {"granted": False})
    await world.add("olu")
    scheduled = await world.notify(recipient_id="olu", send_at=world.time_in(HOUR))

    del world.config["categories"], world.config["workflows"]
    await world.restart()
    await world.replay()
    await world.advance(HOUR)

    assert [await world.status(each) for each in (dead, scheduled)] == [
        "suppressed: consent_withdrawn",
        "suppressed: no_consent",
    ]

"""Dead letters, their replay, and retention."""

import pytest

from tests.support.world import DAY, HOUR, MINUTE


async def kill(world, count=1, **fields):
    """Make dead letters at Twilio, by a fault that does not open its breaker."""
    world.twilio.misbehave(code="21408", times=count)
    sent = await world.post_many([fields] * count)
    await world.advance(1)
    return sent


async def progress(world, job):
    return await world.call("GET", f"/v1/dead-letters/replays/{job['id']}")


async def test_dead_letters_are_filtered_and_grouped_by_what_failed(world):
    await world.start("twilio smtp", {"mode": "parallel"})
    await kill(world, 3)
    since = world.time_in(0)
    world.smtp.misbehave(status=552, code="5.3.4 Too big", times=1)
    mail = await world.notify()

    for criteria in (
        {"channel": "email"},
        {"provider": "smtp"},
        {"reason": "rejected"},
        {"ids": mail},
        {"since": since},
    ):
        assert [dead["notification_id"] for dead in await world.dead_letters(**criteria)] == [mail]
    assert len(await world.dead_letters(until=since, event_type="event")) == 3
    groups = (await world.call("GET", "/v1/dead-letters/groups"))["items"]
    assert [(group["count"], group["reason"], group["providers"], group["code"]) for group in groups] == [
        (3, "exhausted", ["twilio"], "21408"),
        (1, "rejected", ["smtp"], "5.3.4"),
    ]


async def test_a_preview_counts_and_sends_nothing(world):
    await world.start("twilio")
    await kill(world, 2)
    await kill(world, expires_at=world.time_in(MINUTE))
    await world.advance(HOUR)

    preview = await world.replay(dry_run=True)
    await world.advance(HOUR)

    assert (preview["total"], preview["replayed"], preview["skipped"]) == (3, 2, {"expired": 1})
    assert (len(world.twilio.received), len(await world.dead_letters())) == (0, 3)


async def test_an_unknown_filter_key_is_refused_rather_than_replaying_everything(world):
    await world.start("twilio")

    reply = await world.request("POST", "/v1/dead-letters/replay", {"filter": {"provder": "twilio"}})

    assert (reply.status, reply["field"]) == (422, "filter.provder")


async def test_a_replay_keeps_its_pace_across_a_restart_and_sends_each_once(world):
    await world.start("twilio")
    await kill(world, 60)

    job = await world.replay(rate="2/s")
    await world.advance(10)
    assert len(world.twilio.received) == pytest.approx(20, abs=1)
    await world.restart()
    await world.advance(10)
    assert len(world.twilio.received) == pytest.approx(40, abs=1)
    await world.advance(11)

    assert (len(world.twilio.received), await world.dead_letters()) == (60, [])
    assert {key: (await progress(world, job))[key] for key in ("status", "replayed")} == {
        "status": "done",
        "replayed": 60,
    }


@pytest.mark.parametrize("still_failing", [False, True])
async def test_two_replays_at_once_send_each_item_once(world, still_failing):
    await world.start("twilio")
    await kill(world, 20)
    await world.call("POST", "/v1/providers/twilio/pause")
    if still_failing:
        world.twilio.misbehave(code="21408")

    await world.replay(rate="20/s")
    await world.replay(rate="1/s")
    await world.advance(0.01)
    await world.call("POST", "/v1/providers/twilio/resume")
    await world.advance(MINUTE)

    assert world.twilio.requests == 40


async def test_a_replay_can_be_stopped(world):
    await world.start("twilio")
    await kill(world, 10)
    job = await world.replay(rate="1/s")
    await world.advance(2.5)

    await world.call("POST", f"/v1/dead-letters/replays/{job['id']}/cancel")
    await world.advance(MINUTE)

    assert (len(world.twilio.received), (await progress(world, job))["status"]) == (3, "cancelled")


async def test_a_replay_redoes_only_the_channel_that_failed(world):
    await world.start("twilio smtp", {"mode": "parallel"})
    (sent,) = await kill(world)

    await world.replay()
    await world.advance(MINUTE)

    assert (len(world.twilio.received), len(world.smtp.received), await world.status(sent)) == (1, 1, "accepted")


async def test_each_webhook_endpoint_needs_its_own_copy_and_a_replay_keeps_the_id(world):
    await world.start("webhook")
    good, bad = world.webhook.endpoint("good"), world.webhook.endpoint("bad")
    await world.add("ada", webhooks=[good, bad])
    world.webhook.misbehave(status=401, to=bad["url"], times=1)
    sent = await world.notify()
    keys = [attempt["key"] for attempt in (await world.history(sent))["attempts"]]
    assert await world.status(sent) == "delivered: exhausted"

    await world.replay()
    await world.advance(MINUTE)

    assert [hook.to for hook in world.webhook.received] == [good["url"], bad["url"]]
    assert [attempt["key"] for attempt in (await world.history(sent))["attempts"]] == keys


async def test_a_replay_uses_the_present_config_and_is_not_barred_by_the_default_expiry(world):
    await world.start("twilio")
    sent = await world.notify(data={"pin": "77"})
    assert await world.status(sent) == "dead: bad_template"
    world.config["templates"] = {"code": {"sms": {"body": "PIN {{ pin }}"}}}
    await world.restart()
    await world.advance(3 * DAY)

    await world.replay()
    await world.advance(MINUTE)

    assert [sms.message["Body"] for sms in world.twilio.received] == ["PIN 77"]


async def test_a_replay_skips_what_has_succeeded_or_was_cancelled_or_discarded_since(world):
    await world.start("twilio", {"until": {"event": "done"}})
    succeeded, cancelled, discarded = await kill(world, 3)
    await world.call("POST", "/v1/events", {"name": "done", "notification_id": succeeded})
    assert (await world.call("POST", f"/v1/notifications/{cancelled}/cancel"))["dead_letters"] == 1
    await world.call("POST", "/v1/dead-letters/discard", {"filter": {"ids": [discarded]}})

    job = await world.replay()
    await world.advance(MINUTE)

    assert (await progress(world, job))["skipped"] == {"succeeded": 1, "cancelled": 1}
    assert (len(world.twilio.received), await world.status(discarded)) == (0, "dead: exhausted")


async def test_on_request_a_replay_takes_what_was_accepted_and_never_confirmed(world):
    await world.start("twilio", receipts=True)
    _, unconfirmed = await world.notify(), await world.notify(data={"code": "again"})
    await world.twilio.report(world.twilio.received[0])
    await world.advance(HOUR)

    assert (await world.replay())["total"] == 0
    await world.replay(unconfirmed=True)
    await world.advance(MINUTE)

    assert [sms.message["Body"] for sms in world.twilio.received][2:] == ["Your code is again"]
    assert await world.status(unconfirmed) == "accepted"


async def test_retention_purges_bodies_too_and_spares_dead_letters_and_unfinished_work(world):
    await world.start("twilio", retention="7d", dead_letter_retention="20d")
    big = {"data": {"code": "1", "padding": "x" * 5000}}
    await world.post_many([big | {"notification_id": f"old_{n}"} for n in range(250)])
    await world.settle()
    (dead,) = await kill(world, **big)
    scheduled = await world.notify(send_at=world.time_in(60 * DAY), **big)

    async def kept():
        ids = {row[0] for row in await world.store.fetch("SELECT notification_id FROM notifications")}
        assert len(await world.store.fetch("SELECT id FROM payloads")) == len(ids)
        return ids

    await world.advance(6 * DAY)
    assert len(await kept()) == 252
    await world.advance(2 * DAY)
    assert await kept() == {dead, scheduled}
    await world.advance(13 * DAY)
    assert await kept() == {scheduled}


async def test_a_superseded_code_is_not_replayed_although_it_had_already_ended(world):
    await world.start("twilio", {"supersede": True}, receipts=True)
    await world.notify(data={"code": "old"})
    await world.notify(data={"code": "new"})
    await world.twilio.report(world.twilio.received[0], "failed")
    await world.twilio.report(world.twilio.received[1])

    job = await world.replay(unconfirmed=True)
    await world.advance(MINUTE)

    assert ((await progress(world, job))["skipped"], len(world.twilio.received)) == ({"cancelled": 1}, 2)

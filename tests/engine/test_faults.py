"""Restarts, a failing store, and notifications that break the code."""

import asyncio

import pytest

from tests.support.marks import only_postgres, only_sqlite
from tests.support.world import HOUR, MINUTE, eventually
from tidings.engine import ledger
from tidings.store import notifications, work
from tidings.store.session import Contention

LONG = {"timeout": "1m"}


async def crash_and_restart(world):
    """Nothing that the old process still knew is written."""
    await world.engine.crash()
    world.engine.stop = lambda: asyncio.sleep(0)
    await world.restart()


async def test_a_call_is_on_record_before_it_is_made(world):
    await world.start({"twilio": LONG})
    world.twilio.misbehave("hang")

    sent = await world.post()
    await eventually(lambda: world.twilio.requests)

    assert await world.calls(sent) == ["twilio sending"]


async def test_after_a_crash_the_call_in_flight_is_unknown_and_is_made_again(world):
    await world.start({"twilio": LONG | {"retry": {"tries": 1, "later": []}}, "plivo": {}})
    world.twilio.misbehave("hang", times=1)
    sent = await world.post()
    await eventually(lambda: world.twilio.requests)

    await crash_and_restart(world)
    await world.advance(11 if world.store.shared else 0)

    assert await world.calls(sent) == ["twilio unknown", "twilio accepted"]


async def test_a_clean_stop_waits_for_the_calls_in_flight_and_repeats_none(world):
    await world.start("webhook")
    await world.post_many([{}] * 300)
    await eventually(lambda: world.webhook.received)

    await world.restart()

    assert len(world.webhook.received) == len({hook.id for hook in world.webhook.received}) == 300


async def test_a_notification_that_breaks_policy_goes_to_the_dead_letters_alone(world, monkeypatch):
    await world.start("webhook")
    decide = ledger.decide

    def fragile(event, notification, facts):
        if notification.notification_id == "poison":
            raise ZeroDivisionError
        decide(event, notification, facts)

    monkeypatch.setattr(ledger, "decide", fragile)
    await world.post_many([{}, {"notification_id": "poison"}, {}])
    await world.settle()
    assert (await world.status("poison"), len(world.webhook.received)) == ("dead: internal_error", 2)

    monkeypatch.undo()
    await world.replay()
    await world.advance(1)
    assert await world.status("poison") == "delivered"


async def test_a_notification_that_breaks_its_adapter_goes_to_the_dead_letters_alone(world):
    await world.start("webhook")
    adapter = world.engine.outlets["webhook"].adapter
    send = adapter.send
    adapter.send = lambda delivery: 1 / 0 if delivery.notification_id == "poison" else send(delivery)

    await world.post_many([{}, {"notification_id": "poison"}, {}])
    await world.settle()

    assert (await world.status("poison"), len(world.webhook.received)) == ("dead: internal_error", 2)


@pytest.mark.parametrize("status", ["queued", "delivered"])
async def test_a_notification_that_cannot_be_written_does_not_take_its_batch_with_it(world, monkeypatch, status):
    await world.start("webhook")
    columns = notifications._changing_columns

    def fragile(notification):
        if (notification.notification_id, notification.state.status) == ("poison", status):
            raise ZeroDivisionError
        return columns(notification)

    monkeypatch.setattr(notifications, "_changing_columns", fragile)
    envelopes = [world.envelope(notification_id=name) for name in ("a", "b", "poison", "c")]
    results = (await world.call("POST", "/v1/notifications/batch", {"notifications": envelopes}))["results"]
    await world.settle()

    assert [result["status"] for result in results] == [202, 202, 500 if status == "queued" else 202, 202]
    assert [await world.status(name) for name in "abc"] == ["delivered"] * 3
    assert len(world.webhook.received) == (3 if status == "queued" else 4)
    if status != "queued":
        assert await world.status("poison") == "dead: internal_error"


@pytest.mark.parametrize(("table", "column"), [("notifications", "state"), ("recipients", "document")])
async def test_a_row_that_cannot_be_read_fails_alone(world, table, column):
    await world.start("webhook")
    broken = await world.notify(send_at=world.time_in(HOUR))
    await world.store.write(lambda db: db.execute(f"UPDATE {table} SET {column} = $1", b"{broken"))
    await world.add("olu")
    sound = await world.notify(recipient_id="olu", send_at=world.time_in(HOUR))

    await world.advance(2 * HOUR)

    assert (await world.status(broken), await world.status(sound)) == ("dead: internal_error", "delivered")
    assert await world.store.fetch("SELECT 1 FROM work") == []


@only_sqlite
async def test_on_a_full_disk_intake_answers_503_and_all_resumes_by_itself(world):
    await world.start("webhook")
    connection = world.store._connection
    connection.execute(f"PRAGMA max_page_count = {connection.execute('PRAGMA page_count').fetchone()[0]}")
    envelope = world.envelope(notification_id="big", data={"padding": "x" * 100_000})

    refused = await world.request("POST", "/v1/notifications", envelope)
    assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
    assert (await world.request("GET", "/v1/notifications/big")).status == 404

    connection.execute("PRAGMA max_page_count = 100000")
    assert (await world.request("POST", "/v1/notifications", envelope)).status == 202
    await world.settle()
    assert len(world.webhook.received) == 1


@only_postgres
async def test_while_the_database_restarts_outcomes_are_kept_and_written_later(world, cluster):
    await world.start("webhook")
    adapter, release = world.engine.outlets["webhook"].adapter, asyncio.Event()
    send = adapter.send

    async def held(delivery):
        await release.wait()
        return await send(delivery)

    adapter.send = held
    sent = await world.post()
    await world.settle(in_flight=1)

    await asyncio.to_thread(cluster.stop)
    try:
        release.set()
        await eventually(lambda: world.webhook.received)
        assert (await world.request("POST", "/v1/notifications", world.envelope())).status == 503
        assert (await world.request("GET", "/readyz")).status == 503
        world.clock.advance(MINUTE)
    finally:
        await asyncio.to_thread(cluster.start)
    await world.settle()

    assert (await world.calls(sent), (await world.request("GET", "/readyz")).status) == (["webhook delivered"], 200)


@only_postgres
async def test_a_turn_that_is_run_again_after_contention_sends_once(world, monkeypatch):
    await world.start({"twilio": {}})
    save, failures = work.save, [Contention()]

    async def contended(db, rows):
        if rows and failures:
            raise failures.pop()
        await save(db, rows)

    monkeypatch.setattr(work, "save", contended)
    sent = await world.notify()

    assert (failures, world.twilio.requests, await world.calls(sent)) == ([], 1, ["twilio accepted"])


async def test_reads_that_hang_hold_up_no_send(world):
    await world.start("webhook")
    release, fetch = asyncio.Event(), world.store.fetch

    async def stuck(*args):
        await release.wait()
        return await fetch(*args)

    world.store.fetch = stuck
    world.clock.advance(HOUR)  # Upkeep and every chore fall due.
    try:
        await world.post()
        await eventually(lambda: world.webhook.received)
        assert world.engine.chores.running
    finally:
        release.set()

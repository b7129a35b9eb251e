"""Two nodes on one PostgreSQL database."""

import asyncio
import copy
import sys
from contextlib import AsyncExitStack
from datetime import datetime
from random import Random

import pytest

from tests.support.marks import only_postgres
from tests.support.world import SECRET_KEY, eventually
from tidings.app import Surroundings, running
from tidings.model.envelope import Envelope
from tidings.services.accept import accept
from tidings.store import notifications, open_store

pytestmark = only_postgres


@pytest.fixture
async def second_node(world):
    async with AsyncExitStack() as stack:

        async def start(role="all"):
            store = await open_store(world.db_url)
            stack.push_async_callback(store.close)
            surroundings = Surroundings(clock=world.clock, random=Random(8))
            node = running(world.checked, store, secret_key=SECRET_KEY, role=role, surroundings=surroundings)
            return (await stack.enter_async_context(node)).engine

        yield start


async def settle_both(world, other):
    other.wake()
    await eventually(lambda: all(each.idle and not each.calls_in_flight for each in (world.engine, other)))


async def test_two_nodes_share_a_backlog_and_send_each_once(world, second_node):
    await world.start("twilio")
    other = await second_node()
    await world.post_many([{"send_at": world.time_in(10)}] * 600)

    world.clock.advance(10)
    world.engine.wake()
    await settle_both(world, other)
    await world.advance(1)

    assert len(world.twilio.received) == 600
    assert all(engine.outlets["twilio"].gate.used_at for engine in (world.engine, other))


async def test_one_envelope_posted_to_both_nodes_at_once_is_stored_once(world, second_node):
    await world.start("twilio")
    other = await second_node()

    def post(engine, n):
        return accept(engine, Envelope("event", f"evt_{n}", "ada", data={"code": 1}))

    results = await asyncio.gather(*(post(engine, n) for n in range(50) for engine in (world.engine, other)))
    await settle_both(world, other)

    assert (sum(result.duplicate for result in results), len(world.twilio.received)) == (50, 50)


async def test_an_api_node_sends_nothing_and_a_worker_picks_its_work_up(world, second_node):
    await world.start("twilio")
    api = await second_node("api")

    await accept(api, Envelope("event", "evt", "ada", data={"code": 1}))
    await settle_both(world, api)
    assert world.twilio.requests == 0

    await world.advance(1)
    assert await world.status("evt") == "accepted"


@pytest.mark.parametrize(("trouble", "expected"), [(None, "accepted"), ("21617", "unknown")])
async def test_a_node_that_froze_past_its_lease_can_report_a_success_and_nothing_else(
    world, second_node, trouble, expected
):
    await world.start("twilio")
    frozen, thaw = await second_node(), asyncio.Event()
    adapter, step = frozen.outlets["twilio"].adapter, frozen._step
    send = adapter.send

    async def when_thawed(work):
        await thaw.wait()
        return await work()

    adapter.send = lambda delivery: when_thawed(lambda: send(delivery))
    await accept(frozen, Envelope("event", "evt", "ada", data={"code": 1}))
    await eventually(lambda: frozen.idle and frozen.calls_in_flight)
    frozen._step = lambda: when_thawed(step)

    await world.advance(11)
    assert await world.calls("evt") == ["twilio unknown", "twilio accepted"]
    if trouble:
        world.twilio.misbehave(code=trouble)
    thaw.set()
    await settle_both(world, frozen)

    assert (await world.calls("evt"), await world.status("evt")) == (
        [f"twilio {expected}", "twilio accepted"],
        "accepted",
    )


async def test_nodes_that_start_together_on_an_empty_database_migrate_it_once(db_url):
    program = f"import asyncio, tidings.store as s; asyncio.run(s.open_store({db_url!r}))"
    nodes = [await asyncio.create_subprocess_exec(sys.executable, "-c", program) for _ in range(3)]

    assert [await node.wait() for node in nodes] == [0, 0, 0]


async def test_of_two_codes_posted_to_two_nodes_at_once_one_supersedes_the_other(world, second_node):
    await world.start("twilio", {"supersede": True})
    other, later = await second_node(), datetime.fromisoformat(world.time_in(10))
    for n in range(10):
        await world.add(f"p{n}")
        posts = (
            accept(each, Envelope("event", None, f"p{n}", data={"code": 1}, send_at=later))
            for each in (world.engine, other)
        )
        await asyncio.gather(*posts)

    assert len((await world.call("GET", "/v1/notifications", params={"status": "queued"}))["items"]) == 10


async def test_a_worker_on_the_old_config_leaves_work_that_only_the_new_one_can_send(world, second_node):
    await world.start("twilio smtp", {"channels": ["sms"]})
    new_config = copy.deepcopy(world.config)
    del world.config["providers"]["smtp"]
    await world.restart()
    old_worker = await second_node()
    world.config = new_config
    await world.shut_down()
    await world.boot(role="api")
    sent = await world.notify(channels=["email"])

    world.clock.advance(1)
    await settle_both(world, old_worker)
    assert await world.status(sent) == "queued"

    await old_worker.stop()
    await world.restart()
    await world.advance(5)
    assert await world.status(sent) == "accepted"


async def test_an_erasure_waits_for_an_envelope_that_another_node_is_storing(world, second_node, monkeypatch):
    await world.start("twilio")
    other, storing, go_on = await second_node("api"), asyncio.Event(), asyncio.Event()
    insert = notifications.insert

    async def slow_insert(db, fresh):
        if fresh:
            storing.set()
            await go_on.wait()
        await insert(db, fresh)

    monkeypatch.setattr(notifications, "insert", slow_insert)
    posting = asyncio.create_task(accept(other, Envelope("event", "evt", "ada", data={"code": 1})))
    await storing.wait()
    erasing = asyncio.create_task(world.call("DELETE", "/v1/recipients/ada"))
    await eventually(lambda: world.store.fetch("SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"))
    go_on.set()
    await asyncio.gather(posting, erasing)

    assert await world.store.fetch("SELECT 1 FROM notifications") == []

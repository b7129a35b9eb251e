"""What a store does, on SQLite and PostgreSQL alike."""

import asyncio
from functools import partial

import pytest

from tests.support.marks import only_sqlite
from tidings.model.errors import CannotStart
from tidings.model.recipient import Recipient
from tidings.model.work import Lane
from tidings.store import gates, open_store, recipients, work
from tidings.store.vault import open_vault


@pytest.fixture
async def store(db_url):
    store = await open_store(db_url)
    yield store
    await store.close()


async def pause(name, db, *, then_fail=False):
    await gates.set_paused(db, name, 1)
    if then_fail:
        raise ZeroDivisionError


async def test_a_write_that_fails_leaves_nothing_and_spares_those_beside_it(store):
    writes = (store.write(partial(pause, name, then_fail=name == "b")) for name in "abc")

    results = await asyncio.gather(*writes, return_exceptions=True)

    assert [type(result) for result in results] == [type(None), ZeroDivisionError, type(None)]
    assert await gates.paused(store) == {"a", "c"}


async def test_a_reader_sees_nothing_of_an_open_transaction(store):
    async def write_and_look(db):
        await pause("a", db)
        return await gates.paused(store)

    assert (await store.write(write_and_look), await gates.paused(store)) == (set(), {"a"})


async def test_lanes_are_found_with_their_first_due_time(store):
    lanes = [Lane(0, "sms", (), False), Lane(2, "sms", ("a", "b"), True), Lane(2, "webhook", (), False, "f00d")]
    rows = [(n, 0, lanes[n % 3].name, 100.0 + n, None, None) for n in range(30)] + [(99, 0, None, None, None, 1)]
    await store.write(lambda db: work.save(db, rows))

    assert await work.lanes(store) == {lane: 100 + n for n, lane in enumerate(lanes)}


async def test_sealed_data_opens_only_under_the_same_secret_key(store):
    sealed = (await store.write(lambda db: open_vault(db, "first"))).seal(b"hush")

    assert (await store.write(lambda db: open_vault(db, "first"))).unseal(sealed) == b"hush"
    with pytest.raises(CannotStart, match="secret key"):
        await store.write(lambda db: open_vault(db, "second"))


async def test_a_schema_from_a_newer_version_is_refused(db_url):
    store = await open_store(db_url)
    await store.write(lambda db: db.execute("UPDATE tidings_version SET version_num = '9999'"))
    await store.close()

    with pytest.raises(CannotStart, match="newer"):
        await open_store(db_url)


@only_sqlite
async def test_sqlite_syncs_every_commit_and_refuses_a_second_server(store, db_url):
    async def pragmas(db):
        return [(await db.fetch(f"PRAGMA {name}"))[0][0] for name in ("journal_mode", "synchronous")]

    assert await store.write(pragmas) == ["wal", 2]
    with pytest.raises(CannotStart, match="another Tidings server"):
        await open_store(db_url)


@only_sqlite
async def test_no_query_of_the_engine_scans_history_or_the_queue(world):
    await world.start(
        "twilio webhook", {"mode": "parallel", "supersede": True, "until": {"event": "e", "match": ["code"]}}
    )
    connection, statements = world.store._connection, set()
    connection.set_trace_callback(statements.add)
    world.twilio.misbehave(times=1)
    await world.notify(recipient={"id": "ada", "devices": [{"platform": "fcm", "token": "t"}]})
    await world.advance(3600)
    connection.set_trace_callback(None)

    queries = [sql for sql in statements if "WHERE" in sql and "x'" not in sql.lower()]
    steps = {row[3] for sql in queries for row in connection.execute(f"EXPLAIN QUERY PLAN {sql}")}

    assert len(queries) > 15
    small = ("json_each", "gates", "holds", "names")
    assert [step for step in steps if step.startswith("SCAN") and step.split()[1] not in small] == []
    assert [step for step in steps if "TEMP B-TREE" in step] == []


async def test_writers_that_race_to_create_one_row_all_succeed(store):
    async def create_or_update(number, db):
        found = (await recipients.lock(db, ["ada"])).get("ada")
        attributes = (found.attributes if found else {}) | {str(number): True}
        await recipients.save(db, [(found, Recipient("ada", attributes=attributes))], "test", 0)

    for _ in range(2):  # The first round opens the connections, so that the second really races.
        await store.write(lambda db: db.execute("DELETE FROM recipients"))
        await asyncio.gather(*(store.write(partial(create_or_update, number)) for number in range(8)))

    assert len((await recipients.read(store, "ada")).attributes) == 8

"""Live sends are timed while a backlog past retention is purged. Under steady load, the database stops growing."""

import asyncio
import math
import sqlite3
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from datetime import UTC, datetime

from bench.drills.findings import Findings
from bench.rig.load import Load, envelopes
from bench.rig.processes import Failure, reach
from bench.rig.server import WEBHOOKS, Server, open_server
from bench.rig.sink import open_sink
from bench.rig.stopwatch import Stopwatch, open_stopwatch, percentile
from tidings.model.ids import NODE_SPACE, first_id_at
from tidings.store import open_store, sqlite_path
from tidings.store.session import Store

RECIPIENTS = ORIGINALS = 1000
AGE = 40 * 86400  # Past the default retention of 30 days.
MILESTONES = 100
IDLE_LAPS, LAP_GAP = 200, 0.02
MOST_MS = 100
SHORT_RETENTION = 5
LEAST_SECONDS = 6 * SHORT_RETENTION
LEAST_SECONDS_ON_POSTGRES = 240  # Space is reused only after autovacuum, which comes once a minute.
MOST_GROWTH = 0.1
MB = 1e6

# Each copy of the originals is a second younger than the one before, with a row a microsecond.
COPY = f"""
    INSERT INTO notifications (
        id, notification_id, created_at, done_at,
        recipient_id, event_type, request_hash, config_version, status, channels, providers, payload, state)
    SELECT $1 + {NODE_SPACE} * row_number() OVER (ORDER BY id), CAST($2 AS TEXT) || notification_id, $3, $3,
        recipient_id, event_type, request_hash, config_version, status, channels, providers, payload, state
    FROM notifications WHERE id > $4 AND done_at IS NOT NULL ORDER BY id LIMIT $5
"""


async def backlog(db_url: str, size: int) -> Findings:
    findings = Findings(f"purge: live sends while {size:,} notifications past retention are deleted")
    started = time.time()
    oldest, copies = int(started - AGE), math.ceil(size / ORIGINALS)
    async with open_sink() as sink, open_stopwatch() as stopwatch:
        async with open_server(db_url) as server:
            profiles = sink.profiles(f"user_{n}" for n in range(RECIPIENTS))
            await server.add_recipients(profiles | stopwatch.profiles)
            await Load.batches(envelopes("real", ORIGINALS, list(profiles))).send(server.port)
            await reach(server.recorded, ORIGINALS)
        await _copy(db_url, size, oldest, started)
        findings.note(f"the database holds {await _bytes_held(db_url) / MB:,.0f} MB")

        async with open_server(db_url, WEBHOOKS | {"retention": "365d"}) as server:
            idle = [await _lap(server, stopwatch) for _ in range(IDLE_LAPS)]
        async with open_server(db_url) as server, asyncio.TaskGroup() as group:
            purge = group.create_task(_watch_purge(server, oldest, copies))
            busy = [await _lap(server, stopwatch)]
            while not purge.done():
                busy.append(await _lap(server, stopwatch))

    async with _opened(db_url) as store:
        old, total = await _rows_before(store, started), await _rows_before(store, time.time())
    live = ORIGINALS + len(idle) + len(busy)
    head_start, seconds = purge.result()
    findings.promise(not old, f"{old:,} were left after {seconds:.1f} s")
    findings.promise(head_start < 1, f"{head_start:.0%} had gone before sends could be timed (not all)")
    findings.promise(total - old == live, f"{total - old:,} of the {live:,} within retention were kept")
    for when, laps in (("when idle", idle), ("meanwhile", busy)):
        findings.note(
            f"sends {when}: p50 {percentile(laps, 0.5):.1f} ms, p99 {percentile(laps, 0.99):.1f} ms,"
            f" slowest {max(laps):.1f} ms, of {len(laps):,}"
        )
    added = percentile(busy, 0.99) - percentile(idle, 0.99)
    findings.promise(added <= MOST_MS, f"the purge changed p99 by {added:+.1f} ms (at most {MOST_MS} ms)")
    return findings


async def steady(db_url: str, size: int, rate: int) -> Findings:
    seconds = max(size // rate, LEAST_SECONDS if sqlite_path(db_url) else LEAST_SECONDS_ON_POSTGRES)
    findings = Findings(f"purge: {rate:,} sends a second for {seconds:,} s, kept for {SHORT_RETENTION} s")
    async with open_sink() as sink, open_server(db_url, WEBHOOKS | {"retention": f"{SHORT_RETENTION}s"}) as server:
        profiles = sink.profiles(f"user_{n}" for n in range(RECIPIENTS))
        await server.add_recipients(profiles)
        sizes, start = [await _bytes_held(db_url)], time.monotonic()
        for second in range(1, seconds + 1):
            sent = envelopes(f"steady-{second:06}", rate, list(profiles))
            await Load.batches(sent).send(server.port)
            await sink.check(sent)
            sizes.append(await _bytes_held(db_url))
            await asyncio.sleep(max(start + second - time.monotonic(), 0))
        findings.note(f"the pace was {seconds * rate / (time.monotonic() - start):,.0f}/s")
        if path := sqlite_path(db_url):
            findings.note(
                f"the write-ahead log ended at {path.with_name(f'{path.name}-wal').stat().st_size / MB:.1f} MB"
            )

    third = seconds // 3
    findings.note("size: " + ", ".join(f"{sizes[at] / MB:.1f} MB at {at} s" for at in (0, third, 2 * third, seconds)))
    unpurged = third * (sizes[SHORT_RETENTION] - sizes[0]) / SHORT_RETENTION
    grown = max(sizes) - max(sizes[:-third])
    findings.promise(
        grown <= MOST_GROWTH * unpurged,
        f"the last third added {grown / MB:.1f} MB, against {unpurged / MB:.1f} MB at the pace before the first purge"
        f" (at most {MOST_GROWTH:.0%} of that)",
    )
    return findings


async def _copy(db_url: str, size: int, oldest: int, originals_since: float) -> None:
    copies = [
        (first_id_at(oldest + n), f"copy-{n:06}-", float(oldest + n), first_id_at(originals_since), size - done)
        for n, done in enumerate(range(0, size, ORIGINALS))
    ]
    async with _opened(db_url) as store:
        for start in range(0, len(copies), 50):
            await store.write(lambda db, some=copies[start : start + 50]: db.many(COPY, some))
        if (made := await _rows_before(store, originals_since)) != size:
            raise Failure(f"{made:,} old notifications were made, and not {size:,}")


async def _watch_purge(server: Server, oldest: int, copies: int) -> tuple[float, float]:
    """The share that went as the server started, and the seconds until the rest had gone or the purge stalled."""
    start, step, cleared = time.monotonic(), math.ceil(copies / MILESTONES), 0

    async def progress() -> int:
        nonlocal cleared
        while cleared < copies:
            since, until = (datetime.fromtimestamp(oldest + at, UTC).isoformat() for at in (cleared, cleared + step))
            if (await server.get("/v1/notifications", since=since, until=until, limit=1))["items"]:
                break
            cleared += step
        return cleared

    head_start = min(await progress() / copies, 1)
    await reach(progress, copies, every=0.25)
    return head_start, time.monotonic() - start


async def _lap(server: Server, stopwatch: Stopwatch) -> float:
    await asyncio.sleep(LAP_GAP)
    return await stopwatch.lap(server.port)


async def _rows_before(store: Store, at: float) -> int:
    return int((await store.fetch("SELECT count(*) FROM notifications WHERE id < $1", first_id_at(at)))[0][0])


async def _bytes_held(db_url: str) -> int:
    """For SQLite, the size of the file once its log is checkpointed, free pages included."""
    if path := sqlite_path(db_url):
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
            return int(
                db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
            )
    async with _opened(db_url) as store:
        return int((await store.fetch("SELECT pg_database_size(current_database())"))[0][0])


@asynccontextmanager
async def _opened(db_url: str) -> AsyncIterator[Store]:
    store = await open_store(db_url)
    try:
        yield store
    finally:
        await store.close()

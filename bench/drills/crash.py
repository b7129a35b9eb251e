"""A server is stopped again and again while it takes and sends notifications."""

import asyncio
import signal
import time
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass

import aiohttp

from bench.drills.findings import Findings
from bench.drills.ledger import Arrivals
from bench.rig.load import CONNECTIONS, Json, envelopes
from bench.rig.processes import Failure, reach
from bench.rig.server import Server, open_server
from tidings.sandbox import open_sandbox

RECIPIENTS = 200
RETRY_PAUSE = 0.05


@dataclass(frozen=True)
class Ledger:
    accepted: Set[str]
    arrived: Set[str]
    delivered: Set[str]  # As the server tells it.
    repeats: Mapping[str, int]
    unknown_calls: Mapping[str, int]  # In the timelines of those that were repeated.


class Producer:
    """Sends a request that was not answered again, with the same id."""

    def __init__(self, server: Server, notifications: list[Json]) -> None:
        self.accepted: set[str] = set()
        self.recognised = 0
        self._server = server
        self._unsent: Iterator[Json] = iter(notifications)

    async def work(self) -> None:
        for notification in self._unsent:
            while (status := await self._post(notification)) is None:
                await asyncio.sleep(RETRY_PAUSE)
            if status not in (200, 202):
                raise Failure(f"a notification was answered with {status}")
            self.accepted.add(notification["notification_id"])
            self.recognised += status == 200

    async def _post(self, notification: Json) -> int | None:
        with suppress(aiohttp.ClientError):
            async with self._server.http.post("/v1/notifications", json=notification) as response:
                await response.read()
                return response.status
        return None


async def drill(db_url: str, how: signal.Signals, size: int, stops: int) -> Findings:
    findings = Findings(f"crash: {stops} x {how.name} during {size:,} sends")
    async with open_sandbox(["webhook"]) as vendors, open_server(db_url) as server:
        arrivals = Arrivals(vendors["webhook"])
        profiles = {f"user_{n}": {"webhooks": [vendors["webhook"].endpoint(f"user_{n}")]} for n in range(RECIPIENTS)}
        await server.add_recipients(profiles)
        producer, start = Producer(server, envelopes("crash", size, list(profiles))), time.monotonic()

        async def reach_accepted(count: int) -> None:
            if not await reach(lambda: len(producer.accepted), count, every=0.002):
                raise Failure("the server stopped accepting notifications")

        async with asyncio.TaskGroup() as group:
            for _ in range(CONNECTIONS):
                group.create_task(producer.work())
            for number in range(1, stops + 1):
                await reach_accepted(number * size // (stops + 1))
                await server.restart(how)
            await reach_accepted(size)
        await reach(server.recorded, size, every=0.1)
        findings.note(f"it took {time.monotonic() - start:.0f} s")
        findings.note(f"{producer.recognised:,} retried requests were recognised as already accepted")
        delivered, repeats = await _delivered(server), arrivals.repeats()
        unknown_calls = {name: await _unknown_calls(server, name) for name in repeats}
    judge(Ledger(producer.accepted, arrivals.times().keys(), delivered, repeats, unknown_calls), how, findings)
    return findings


def judge(ledger: Ledger, how: signal.Signals, findings: Findings) -> None:
    lost, unfinished = ledger.accepted - ledger.arrived, ledger.accepted - ledger.delivered
    findings.promise(not lost, f"{len(lost):,} of {len(ledger.accepted):,} accepted were lost")
    findings.promise(not unfinished, f"{len(unfinished):,} do not have the status `delivered`")
    repeats = sum(ledger.repeats.values())
    if how == signal.SIGKILL:
        unmatched = sum(max(count - ledger.unknown_calls[name], 0) for name, count in ledger.repeats.items())
        findings.promise(not unmatched, f"{unmatched:,} of {repeats:,} repeats have no `unknown` call in the timeline")
    else:
        findings.promise(not repeats, f"{repeats:,} were repeated")


async def _delivered(server: Server) -> set[str]:
    ids, cursor = set(), {}
    while True:
        page = await server.get("/v1/notifications", status="delivered", limit=1000, **cursor)
        ids.update(item["notification_id"] for item in page["items"])
        if page["next_cursor"] is None:
            return ids
        cursor = {"cursor": page["next_cursor"]}


async def _unknown_calls(server: Server, notification_id: str) -> int:
    (history,) = (await server.get(f"/v1/notifications/{notification_id}"))["recipients"]
    return sum(entry["event"] == "unknown" for entry in history["timeline"])

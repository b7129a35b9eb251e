"""Replays dead letters, as a paced job whose cursor moves in the same commit as its items."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from tidings.engine.core import SHARED_UPKEEP, Engine
from tidings.engine.ledger import Ledger
from tidings.engine.parts import Parts
from tidings.engine.people import People
from tidings.model.clock import moment
from tidings.model.decoding import from_json
from tidings.model.envelope import Envelope
from tidings.model.errors import NotFound, Refusal
from tidings.model.events import Replay
from tidings.model.filters import DeadFilter
from tidings.model.state import Notification
from tidings.model.units import Rate
from tidings.policy.planning import plan_for
from tidings.policy.replay import replay_bar
from tidings.services.batches import BATCH, id_batches
from tidings.store import jobs, notifications, search
from tidings.store.session import Reader, Session

KIND = "replay"
STEP_SECONDS = 0.02  # A step's items are sent together, so a login code may wait for that many.
CATCH_UP_SECONDS = 0.1
RECENT_JOBS = 50


class ReplayRequest(Struct, forbid_unknown_fields=True):
    filter: DeadFilter
    rate: Annotated[
        str | int | float, Meta(description="Such as `100/s`, which is the default, or a number a second.")
    ] = "100/s"
    dry_run: Annotated[bool, Meta(description="Only count what would be replayed and skipped.")] = False
    unconfirmed: Annotated[bool, Meta(description="Also take what a vendor accepted and never confirmed.")] = False


class Progress(Struct):
    """`total` matched when it began. `skipped` counts, by reason, those that may not be sent again.

    In a preview, `replayed` is how many would be.
    """

    id: str | None
    status: Literal["preview", "running", "done", "cancelled"]
    filter: DeadFilter
    rate: str
    unconfirmed: bool
    created_at: datetime
    total: int
    replayed: int
    skipped: dict[str, int]


class _Job(Struct):
    id: str
    progress: Progress
    started_at: float
    due_at: float
    cursor: int = 0


class Replays:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._parts = engine.parts
        self.due_at = 0.0
        self._started = 0

    async def start(self, request: ReplayRequest) -> Progress:
        parts, now = self._parts, self._parts.clock.now()
        rate = _rate(request.rate)
        total = await search.dead_count(parts.store, request.filter, unconfirmed=request.unconfirmed)
        progress = Progress(None, "preview", request.filter, str(rate), request.unconfirmed, moment(now), total, 0, {})
        job = _Job(parts.ids.public_id("rpl"), progress, now, now)
        if request.dry_run:
            await self._preview(job)
            return progress
        progress.id, progress.status = job.id, "running" if total else "done"
        await parts.store.write(lambda db: _save(db, job))
        self.due_at, self._started = now, self._started + 1
        self._engine.wake()
        return progress

    async def progress(self, job_id: str) -> Progress:
        return _decode(await jobs.read(self._parts.store, KIND, job_id)).progress

    async def recent(self) -> list[Progress]:
        return [_decode(document).progress for document in await jobs.newest(self._parts.store, KIND, RECENT_JOBS)]

    async def cancel(self, job_id: str) -> Progress:
        async def stop(db: Session) -> Progress:
            job = _decode(await jobs.lock(db, KIND, job_id))
            if job.progress.status == "running":
                job.progress.status = "cancelled"
                await _save(db, job)
            return job.progress

        return await self._parts.store.write(stop)

    async def step(self) -> None:
        store, now, started = self._parts.store, self._parts.clock.now(), self._started
        due_at, document = await jobs.next_due(store, KIND) or (math.inf, b"")
        if due_at <= now:
            job = _decode(document)
            count = min(max(int(Rate.parse(job.progress.rate) * STEP_SECONDS), 1), BATCH)
            ids = await self._find(job, job.cursor, count)
            await self._engine.transact(partial(_advance, job, ids, len(ids) < count))
        if store.shared:  # Another node may start a job, or die in the middle of one.
            due_at = min(due_at, now + 2 * SHARED_UPKEEP)
        self.due_at = due_at if started == self._started else now

    async def _find(self, job: _Job, after: int, limit: int) -> list[int]:
        progress = job.progress
        return await search.dead_ids(self._parts.store, progress.filter, after, limit, unconfirmed=progress.unconfirmed)

    async def _preview(self, job: _Job) -> None:
        store = self._parts.store
        async for ids in id_batches(partial(self._find, job)):
            found = await notifications.read(store, ids)
            people = People(store, self._parts, job.started_at)
            await people.load_for(found)
            await _sort_out(job, found, store, people, self._parts)


async def forget(db: Session, recipient_id: str) -> None:
    """Delete the replays that were for this one recipient, and so name them."""
    for job in map(_decode, await jobs.lock_all(db, KIND)):
        if job.progress.filter.recipient_id == recipient_id:
            await jobs.delete(db, job.id)


async def _advance(seen: _Job, ids: list[int], last: bool, ledger: Ledger) -> None:
    job = _decode(await jobs.lock(ledger.db, KIND, seen.id))
    if job.progress.status != "running" or job.cursor != seen.cursor:
        return  # It was cancelled, or another node took this step.
    allowed = await _sort_out(job, await ledger.lock(ids), ledger.db, ledger.people, ledger.parts)
    for notification, event in allowed:
        ledger.apply(notification, event)
    job.cursor = max(ids, default=job.cursor)
    job.due_at = max(job.due_at, ledger.now - CATCH_UP_SECONDS) + len(allowed) / Rate.parse(job.progress.rate)
    if last:
        job.progress.status = "done"
    await _save(ledger.db, job)


async def _sort_out(
    job: _Job, found: Sequence[Notification], db: Reader, people: People, parts: Parts
) -> list[tuple[Notification, Replay]]:
    """Count each as replayed or skipped, and return those that may go."""
    payloads = await notifications.payloads_of(db, found)
    allowed, skipped = [], Counter(job.progress.skipped)
    for notification in found:
        try:
            event = _replay_event(job, notification, payloads[notification.id], parts)
            bar: str | None = replay_bar(event, notification.state, people.facts(notification, []))
        except ValueError:
            bar = "unreadable"
        if bar:
            skipped[bar] += 1
        else:
            allowed.append((notification, event))
    job.progress.replayed += len(allowed)
    job.progress.skipped = dict(skipped)
    return allowed


def _replay_event(job: _Job, notification: Notification, payload: bytes, parts: Parts) -> Replay:
    try:
        envelope = from_json(payload, Envelope)
        plan, version = (
            plan_for(envelope, parts.config, notification.created_at, parts.vault.fingerprint),
            parts.config_version,
        )
    except Refusal:  # Its workflow, template or payload has gone, so it keeps the one that it had.
        plan, version = notification.state.plan, notification.config_version
    if notification.event_type not in parts.config.workflows:
        plan = notification.state.plan  # With no workflow it would be planned as `general`, and so escape its category.
    return Replay(job.started_at, plan, version, job.progress.unconfirmed)


def _rate(given: object) -> Rate:
    try:
        return Rate.parse(f"{given}/s" if isinstance(given, int | float) else given)
    except ValueError as error:
        raise Refusal("rate", str(error)[-200:]) from error


def _decode(document: bytes | None) -> _Job:
    if document is None:
        raise NotFound("replay_id", "no replay has this id")
    return msgspec.json.decode(document, type=_Job)


async def _save(db: Session, job: _Job) -> None:
    await jobs.save(
        db, job.id, KIND, msgspec.json.encode(job), job.due_at if job.progress.status == "running" else None
    )

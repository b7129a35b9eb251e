"""The producer and the operator. They try until they are answered, and write down what was acknowledged."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec

from tidings.config.settings import Config, UntilEvent
from tidings.model.clock import Clock
from tidings.model.decoding import from_json
from tidings.model.envelope import read_envelope
from tidings.model.errors import Overloaded, Unavailable
from tidings.model.filters import DeadFilter
from tidings.model.profile import Profile
from tidings.model.recipient import Preferences
from tidings.model.words import LEVELS, Channel
from tidings.services import choices, providers, recipients
from tidings.services.accept import accept
from tidings.services.bundle import Services
from tidings.services.cancel import cancel_by_id
from tidings.services.replay import ReplayRequest
from tidings.services.success import AppEvent, report_event
from tidings.simulation.journal import Journal, ReplayAsked, Sent, Span
from tidings.simulation.server import Server

T = TypeVar("T")

FIRST_RETRY, LONGEST_RETRY = 0.5, 30.0


class Client:
    def __init__(self, server: Server, config: Config, journal: Journal, clock: Clock) -> None:
        self._server = server
        self._config = config
        self._journal = journal
        self._clock = clock
        self._series: dict[tuple[str, str], list[Sent]] = {}  # What a later notification would supersede.

    async def register(self, profile: dict[str, Any]) -> None:
        body, key = msgspec.json.encode(profile), profile["id"]
        await self._insist(lambda services: recipients.write(services.parts, key, from_json(body, Profile), "replace"))
        self._journal.destinations[key] = [
            *(device["token"] for device in profile.get("devices", ())),
            *(endpoint["url"] for endpoint in profile.get("webhooks", ())),
        ]

    async def send(self, fields: dict[str, Any]) -> Sent:
        """Send an envelope, or repeat one."""
        key, workflow = fields["notification_id"], self._config.workflows[fields["event_type"]]
        earlier: list[Sent] = []
        if (sent := self._journal.sent.get(key)) is None:
            recipient_id = fields.get("recipient_id") or fields["recipient"]["id"]
            send_at, expires_at = (fields.get(name) and fields[name].timestamp() for name in ("send_at", "expires_at"))
            sent = Sent(key, recipient_id, fields["event_type"], self._clock.now(), send_at, expires_at)
            self._journal.sent[key] = sent
            if workflow.supersede:
                earlier = self._join_series(sent)
        body = msgspec.json.encode(fields)
        admitted = await self._insist(lambda services: accept(services.engine, read_envelope(body)))
        now = self._clock.now()
        sent.acked_at = min(sent.acked_at, now)
        sent.row_ids.update(admitted.row_ids)
        for older in earlier:
            older.stop(now, f"it was superseded by {key}")
        return sent

    async def cancel(self, sent: Sent) -> None:
        sent.stop_asked = True
        await self._insist(lambda services: cancel_by_id(services.engine, sent.notification_id, None))
        sent.stop(self._clock.now(), "it was cancelled")

    async def report_success(self, sent: Sent, data: dict[str, Any]) -> None:
        """Report what the workflow's `until` waits for, where only the application can know it."""
        workflow = self._config.workflows[sent.event_type]
        until = workflow.until
        if until == "accepted" or (until == "delivered" and workflow.mode != "fallback"):
            return
        if isinstance(until, UntilEvent):
            event = AppEvent(until.event, sent.notification_id, data=data)
        else:
            event, sent.reported = AppEvent(until, sent.notification_id), LEVELS[until]
        sent.stop_asked = True
        await self._insist(lambda services: report_event(services.engine, event))
        sent.stop(self._clock.now(), "its success was reported")

    async def switch_off(self, recipient_id: str, channel: Channel, category: str | None, seconds: float) -> None:
        def switch(on: bool) -> Callable[[Services], Awaitable[object]]:
            given = Preferences(categories={category: {channel: on}}) if category else Preferences({channel: on})
            return lambda services: choices.set_preferences(services.parts, recipient_id, given)

        await self._insist(switch(False))
        span = self._journal.switched_off[recipient_id, channel, category] = Span(self._clock.now())
        await asyncio.sleep(seconds)
        span.until = self._clock.now()
        await self._insist(switch(True))

    async def pause(self, provider: str, seconds: float | None) -> None:
        await self._insist(lambda services: providers.set_paused(services.engine, provider, paused=True))
        span = self._journal.paused[provider] = Span(self._clock.now())
        if seconds is not None:
            await asyncio.sleep(seconds)
            span.until = self._clock.now()
            await self._insist(lambda services: providers.set_paused(services.engine, provider, paused=False))

    async def replay(self, rate: str, *, unconfirmed: bool) -> None:
        """Replay all dead letters, and wait for the job to end."""

        async def start(services: Services) -> str:
            self._journal.replays.append(asked := ReplayAsked(self._clock.now(), unconfirmed))
            progress = await services.replays.start(ReplayRequest(DeadFilter(), rate, unconfirmed=unconfirmed))
            asked.acked = True
            return progress.id or ""

        job = await self._insist(start)
        while (await self._insist(lambda services: services.replays.progress(job))).status == "running":  # noqa: ASYNC110
            await asyncio.sleep(LONGEST_RETRY)

    def _join_series(self, sent: Sent) -> list[Sent]:
        """Returns those that are sure to have been stored first. Any of the others might supersede this one."""
        series = self._series.setdefault((sent.recipient_id, sent.event_type), [])
        earlier = [each for each in series if each.acked_at < sent.asked_at]
        sent.stop_asked = len(earlier) < len(series)
        for each in series:
            each.stop_asked = True
        series.append(sent)
        return earlier

    async def _insist(self, use: Callable[[Services], Awaitable[T]]) -> T:
        wait = FIRST_RETRY
        while True:
            try:
                return await self._server.request(use)
            except (Unavailable, Overloaded):
                await asyncio.sleep(wait)
                wait = min(2 * wait, LONGEST_RETRY)

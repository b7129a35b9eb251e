"""Runs a scenario against a config."""

import asyncio
from collections.abc import Callable
from random import Random
from typing import Any

import phonenumbers

from tidings.model.words import PHONE_CHANNELS, Channel
from tidings.services.check import Checked
from tidings.simulation.evidence import Evidence
from tidings.simulation.faults import share_of
from tidings.simulation.journal import Seen
from tidings.simulation.scenario import Replay, Scenario, Stream
from tidings.simulation.virtual_time import START, run_virtually
from tidings.simulation.world import World

ENDPOINTS = 20  # Webhooks go to few receivers, each with its own breaker.

OnProgress = Callable[[int, float], None]  # Notifications sent, and simulated seconds.


def rehearse(scenario: Scenario, checked: Checked, seed: int, on_progress: OnProgress = lambda *_: None) -> Evidence:
    async def main() -> Evidence:
        world = World(checked, seed, scenario.faults, scenario.vendors)
        audience = _Audience(world, Random(seed))
        for stream in scenario.traffic:
            world.tell(audience.produce(stream))
        for replay in scenario.replays:
            world.tell(_replay(replay, world))
        return await world.run(lambda: on_progress(len(world.journal.sent), world.clock.now() - START))

    return run_virtually(main())


async def _replay(replay: Replay, world: World) -> None:
    await world.clock.sleep_until(replay.at)
    await world.client.replay(str(replay.rate), unconfirmed=replay.unconfirmed)


class _Audience:
    """Makes up a person for each notification, and has some of them respond to it."""

    def __init__(self, world: World, random: Random) -> None:
        self._world = world
        self._random = random
        self._count = 0
        self._responding: dict[str, Stream] = {}
        providers = (world.config.providers[name] for name in world.config.routes["push"])
        self._platforms = sorted({each.platform for each in providers if each.platform})
        world.on_arrival = self._notice

    async def produce(self, stream: Stream) -> None:
        world, draw = self._world, self._random.random
        channels = world.config.workflows[stream.event_type].channels
        reach = {channel: share_of(stream.reachable.get(channel, "100%"), channel) for channel in channels}
        responds, phone = share_of(stream.responds, "responds"), _example_phone(stream.country)
        common = {"event_type": stream.event_type, "data": stream.variables(), "tenant": stream.tenant}
        for index in range(stream.count):
            await world.clock.sleep_until(stream.at + index / stream.rate)
            self._count += 1
            key = f"n{self._count}"
            person = {"id": f"p{self._count}", "name": "Ada", "country": stream.country, "region": stream.region}
            for channel, share in reach.items():
                if draw() < share:
                    person |= self._destination(channel, phone)
            if draw() < responds:
                self._responding[key] = stream
            world.tell(world.client.send(common | {"notification_id": key, "recipient": person}))

    def _destination(self, channel: Channel, phone: str) -> dict[str, Any]:
        number = self._count
        if channel in PHONE_CHANNELS:
            return {"phone": f"{phone[:-4]}{number % 10_000:04}"}
        if channel == "email":
            return {"email": f"p{number}@example.com"}
        if channel == "push":
            platform = self._random.choice(self._platforms)
            browser = {"token": f"https://push.example.com/{number}", "keys": {"p256dh": "B" * 87, "auth": "A" * 22}}
            return {
                "devices": [
                    {"platform": platform} | (browser if platform == "webpush" else {"token": f"{number:064x}"})
                ]
            }
        if channel == "chat":
            config = self._world.config
            return {
                "chat": {name: str(number) for name in config.routes["chat"] if config.providers[name].needs_chat_id}
            }
        return {"webhooks": [{"url": f"https://receiver{number % ENDPOINTS}.example.com/"}]}

    def _notice(self, call: Seen) -> None:
        if stream := self._responding.pop(call.notification_id, None):
            self._world.tell(self._respond(call, stream))

    async def _respond(self, call: Seen, stream: Stream) -> None:
        world = self._world
        await asyncio.sleep(call.arrived_at - call.at + self._random.expovariate(1) * stream.responds_in)
        await world.client.report_success(world.journal.sent[call.notification_id], stream.variables())


def _example_phone(country: str) -> str:
    kinds = phonenumbers.PhoneNumberType
    number = phonenumbers.example_number_for_type(country, kinds.MOBILE) or phonenumbers.example_number(country)
    assert number
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)

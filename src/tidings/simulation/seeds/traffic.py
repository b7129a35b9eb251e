"""Random people, and a producer that sends to them, repeats itself and changes its mind."""

import asyncio
from random import Random
from typing import Any

from tidings.model.clock import moment
from tidings.model.outcome import Fault
from tidings.model.words import PRIORITIES, Channel
from tidings.simulation.seeds.config import CHANNELS
from tidings.simulation.vendors import Trouble
from tidings.simulation.virtual_time import START
from tidings.simulation.world import World

_TROUBLES: dict[Channel, tuple[Fault, ...]] = {
    "sms": ("opted_out", "opted_out", "opted_out", "destination", "unreachable", "message", "transient", "throttled"),
    "email": ("destination", "message", "transient"),
    "push": ("destination", "destination", "throttled", "message"),
    "webhook": ("destination", "transient", "throttled", "vendor", "unknown"),
}


class Traffic:
    def __init__(self, world: World, span: float, random: Random) -> None:
        self._world = world
        self._span = span
        self._random = random

    async def run(self) -> None:
        world, random = self._world, self._random
        people = [self._person(index) for index in range(random.randint(2, 12))]
        await asyncio.gather(*map(world.client.register, people))
        for person in people:
            if random.random() < 0.3:
                world.tell(self._opt_out(person["id"]))
        offset = 0.0
        for index in range(random.randint(10, 50)):
            if random.random() < 0.7:  # The others come in a burst with the one before.
                offset = random.uniform(0, self._span)
            world.tell(self._notify(f"n{index}", random.choice(people)["id"], offset))

    def _person(self, index: int) -> dict[str, Any]:
        random = self._random
        person: dict[str, Any] = {"id": f"p{index}"}
        if random.random() < 0.9:  # Now and then two people share a phone, and so its STOP.
            line = 0 if random.random() < 0.15 else index
            person["phone"] = self._address("sms", f"+4474001234{line:02}" if line % 3 == 2 else f"+141555501{line:02}")
        if random.random() < 0.9:
            person["email"] = self._address("email", f"p{index}@example.com")
        person["devices"] = [
            {"platform": random.choice(["apns", "fcm"]), "token": self._address("push", f"{index:04x}{number:04x}")}
            for number in range(random.randint(0, 3))
        ]
        person["webhooks"] = [
            {"url": self._address("webhook", f"https://p{index}.example.com/{number}")}
            for number in range(random.randint(0, 2))
        ]
        return person

    def _address(self, channel: Channel, address: str) -> str:
        random = self._random
        if random.random() < 0.25:
            fault, since = random.choice(_TROUBLES[channel]), random.uniform(-self._span, self._span)
            vendor = random.choice(self._world.config.routes[channel]) if fault == "opted_out" else None
            until = since + random.choice([self._span, 600])
            self._world.troubles[address] = Trouble(fault, since, until, vendor, random.random() < 0.5)
        return address

    async def _opt_out(self, recipient_id: str) -> None:
        random = self._random
        await self._world.clock.sleep_until(random.uniform(0, self._span))
        channel, category = random.choice([*CHANNELS, "sms"]), random.choice([None, None, "news", "general"])
        await self._world.client.switch_off(recipient_id, channel, category, random.choice([5, 60, 900]))

    async def _notify(self, key: str, recipient_id: str, offset: float) -> None:
        world, random = self._world, self._random
        data = {"code": key}
        fields: dict[str, Any] = {
            "notification_id": key,
            "recipient_id": recipient_id,
            "event_type": random.choice(list(world.config.workflows)),
            "data": data,
        }
        due_at = START + offset
        if random.random() < 0.15:
            due_at += random.choice([-5, 3, 90])
            fields["send_at"] = moment(due_at)
        if random.random() < 0.1:
            fields["expires_at"] = moment(due_at + random.choice([0.01, 2, 40]))
        if random.random() < 0.15:
            fields["priority"] = random.choice(PRIORITIES)
        if random.random() < 0.02:
            world.journal.poisoned.add(key)
        await world.clock.sleep_until(offset)
        if random.random() < 0.15:
            world.tell(self._repeat(fields))
        sent = await world.client.send(fields)
        if (draw := random.random()) < 0.35:
            await asyncio.sleep(self._soon())
            await (world.client.cancel(sent) if draw < 0.12 else world.client.report_success(sent, data))

    async def _repeat(self, fields: dict[str, Any]) -> None:
        await asyncio.sleep(self._soon())
        await self._world.client.send(fields)

    def _soon(self) -> float:
        return self._random.random() * self._random.choice([0, 0.3, 5, 60])

"""Random faults of the vendors, the server and the database, and what an operator does meanwhile."""

from collections.abc import Sequence
from random import Random

from tidings.config.settings import Config
from tidings.model.units import Duration
from tidings.simulation.faults import VENDOR_FAULTS, Fault, FaultKind, Pace
from tidings.simulation.world import Story, World


def random_paces(config: Config, random: Random) -> dict[str, Pace]:
    return {
        name: Pace(latency=Duration(random.choice([0.005, 0.2, 1])), delivers_in=Duration(random.choice([0.3, 2, 15])))
        for name in config.providers
    }


def random_faults(config: Config, span: float, random: Random) -> list[Fault]:
    def fault(kinds: Sequence[FaultKind], provider: str | None, lengths: list[float], shares: list[str]) -> Fault:
        return Fault(
            kind=random.choice(kinds),
            provider=provider,
            at=Duration(max(random.uniform(-span / 3, span), 0)),
            lasts=Duration(random.choice(lengths)),
            share=random.choice(["100%", *shares]),
            delay=Duration(random.choice([1, 8, 45, 700])),
        )

    faults = [
        fault(VENDOR_FAULTS, name, [span / 4, span, span + 100, 900], ["100%", "60%", "20%"])
        for name, settings in config.providers.items()
        for _ in range(random.randint(0, 5 if settings.gives_receipts else 3))
    ]
    faults += [fault(["database_down"], None, [0.2, 5, span, 90], ["40%", "10%"]) for _ in _a_few(random)]
    return faults + [fault(["restart"], None, [0.1, 3, 60], []) for _ in _a_few(random)]


def _a_few(random: Random) -> range:
    return range(random.choice([0, 0, 1, 2, 4]))


def tell_mishaps(world: World, span: float, random: Random) -> None:
    async def at(offset: float, story: Story) -> None:
        await world.clock.sleep_until(offset)
        await story

    async def crash(steps: int, downtime: float) -> None:
        world.server.crash_after(steps, downtime)

    world.database.contention = random.choice([0, 0, 0, 0.05])
    for _ in _a_few(random):
        world.tell(at(random.uniform(0, span + 10), crash(random.randrange(25), random.choice([0.1, 3, 45]))))
    for name in world.config.providers:
        if random.random() < 0.1:
            # One that is never resumed leaves work to wait out its whole day.
            seconds = None if random.random() < 0.02 else random.choice([2, span, 300])
            world.tell(at(random.uniform(0, span), world.client.pause(name, seconds)))
    for _ in range(random.choice([0, 1, 2])):
        offset = random.uniform(0, span + random.choice([30, 1000]))
        for _ in range(random.randint(1, 2)):
            replay = world.client.replay(random.choice(["1/s", "100/s"]), unconfirmed=random.random() < 0.25)
            world.tell(at(offset + random.choice([0, 0.5]), replay))

"""Random runs. A seed fixes the config, the traffic and the faults, so it replays exactly."""

from random import Random

from tidings.config.document import Document
from tidings.services.check import check
from tidings.simulation.evidence import Evidence
from tidings.simulation.seeds.config import random_config
from tidings.simulation.seeds.mishaps import random_faults, random_paces, tell_mishaps
from tidings.simulation.seeds.traffic import Traffic
from tidings.simulation.virtual_time import run_virtually
from tidings.simulation.world import World


def run_seed(seed: int) -> Evidence:
    return run_virtually(_run(seed))


async def _run(seed: int) -> Evidence:
    random = Random(seed)
    checked = check(Document(random_config(random)), {})
    span = random.choice([5, 30, 120, 600])  # Short ones crowd the traffic together.
    world = World(checked, seed, random_faults(checked.config, span, random), random_paces(checked.config, random))
    tell_mishaps(world, span, random)
    world.tell(Traffic(world, span, random).run())
    return await world.run()

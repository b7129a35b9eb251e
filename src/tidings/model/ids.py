"""Ids that sort by time, so that new rows go to the end of an index and a period is a range of ids."""

from random import Random

from tidings.model.clock import Clock

NODE_SPACE = 1024


def first_id_at(seconds: float) -> int:
    """No row that was made before this time has an id as high, give or take a batch of microseconds."""
    return min(max(int(seconds * 1e6), 0) * NODE_SPACE, 2**63 - 1)


class Ids:
    def __init__(self, clock: Clock, random: Random) -> None:
        self._clock = clock
        self._random = random
        self._last = 0

    def row_id(self, node: int, now: float) -> int:
        """Microseconds, then the node. Should two nodes ever meet, the primary key makes one try again."""
        self._last = max(self._last + NODE_SPACE, first_id_at(now))
        return self._last + node % NODE_SPACE

    def public_id(self, prefix: str) -> str:
        return f"{prefix}_{int(self._clock.now() * 1000):011x}{self._random.getrandbits(80):020x}"

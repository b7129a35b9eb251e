"""The services that keep state, in one place for the ways in."""

from dataclasses import dataclass

from tidings.engine.core import Engine
from tidings.engine.parts import Parts
from tidings.services.complaints import ComplaintGuard
from tidings.services.keys import Keys
from tidings.services.receipts import Receipts
from tidings.services.replay import Replays


@dataclass(frozen=True, slots=True)
class Services:
    parts: Parts
    engine: Engine
    keys: Keys
    complaints: ComplaintGuard
    receipts: Receipts
    replays: Replays

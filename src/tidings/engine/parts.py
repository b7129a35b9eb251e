"""What the engine and the services are handed."""

from dataclasses import dataclass
from random import Random

from tidings.config.settings import Config
from tidings.model.clock import Clock
from tidings.model.ids import Ids
from tidings.store.session import Store
from tidings.store.vault import Vault


@dataclass(frozen=True, slots=True)
class Parts:
    store: Store
    config: Config
    config_version: int
    clock: Clock
    random: Random
    ids: Ids
    vault: Vault

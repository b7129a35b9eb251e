"""What policy is told of the world beyond the notification."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from tidings.config.settings import Config
from tidings.model.events import Effect
from tidings.model.recipient import Recipient, Suppression


class Facts(Struct, gc=False):
    now: float
    draw: Callable[[], float]  # Uniform in [0, 1).
    config: Config
    config_version: int
    recipient: Recipient
    suppressions: Mapping[tuple[str, str], list[Suppression]]  # By channel and address key.
    succeeded: bool  # The workflow's own success event is on record.
    effects: list[Effect]  # Policy adds what it wants done.

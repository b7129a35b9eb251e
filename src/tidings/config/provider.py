"""The settings that every provider takes. Each adapter extends them with its own."""

import ssl
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from tidings.model.errors import Refusal
from tidings.model.units import Duration, Rate
from tidings.model.words import Channel, Platform

Price = Annotated[float, Meta(ge=0)]
Count = Annotated[int, Meta(ge=1)]


def require_positive(**durations: float | None) -> None:
    for field, duration in durations.items():
        if duration == 0:
            raise Refusal(field, "must be longer than zero")


class Section(Struct, kw_only=True, forbid_unknown_fields=True, frozen=True, omit_defaults=True):
    pass


class Retry(Section, kw_only=True, frozen=True):
    """Quick tries with full jitter, then slow rounds when nothing else is left."""

    tries: Annotated[int, Meta(ge=1, le=100)] = 4
    base: Duration = Duration(0.25)
    cap: Duration = Duration(30)
    later: tuple[Duration, ...] | None = None  # Unset, the provider type's own schedule.


class BreakerSettings(Section, kw_only=True, frozen=True):
    failure_rate: Annotated[float, Meta(gt=0, le=1)] = 0.5
    window: Duration = Duration(30)
    min_calls: Count = 10
    cooldown: Duration = Duration(30)
    max_cooldown: Duration = Duration(300)

    def __post_init__(self) -> None:
        require_positive(window=self.window, cooldown=self.cooldown)


class When(Section, kw_only=True, frozen=True):
    """Limits a provider to some traffic. Every key that is given must match."""

    country: tuple[str, ...] | str = ()
    region: tuple[str, ...] | str = ()
    tenant: tuple[str, ...] | str = ()


class ProviderSettings(Section, kw_only=True, frozen=True, tag_field="type"):
    channels: ClassVar[tuple[Channel, ...]]
    platform: ClassVar[Platform | None] = None
    gives_receipts: ClassVar[bool] = False
    drops_repeats: ClassVar[bool] = False  # The receiver recognises a repeat, so resending is safe.
    per_endpoint: ClassVar[bool] = False  # Each destination has its own rate, window and breaker.
    default_later: ClassVar[tuple[float, ...]] = (30, 120, 480)

    rate: Rate | None = None
    concurrency: Count = 100
    timeout: Duration = Duration(15)
    cost: Price | dict[Channel, Price] = 0
    retry: Retry = Retry()
    breaker: BreakerSettings = BreakerSettings()
    when: When | None = None

    def __post_init__(self) -> None:
        require_positive(timeout=self.timeout)

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def later(self) -> tuple[float, ...]:
        return self.default_later if self.retry.later is None else self.retry.later

    def serves(self, channel: Channel) -> bool:
        return channel in self.channels

    def cost_on(self, channel: Channel) -> float:
        return self.cost.get(channel, 0) if isinstance(self.cost, dict) else self.cost

    @property
    def can_report(self) -> bool:
        """Whether receipts can come, given a public URL. Some vendors need a signing secret to be set first."""
        return self.gives_receipts

    def endpoint_of(self, address: str) -> str:
        """With `per_endpoint`, what the destinations that share a rate, window and breaker have in common."""
        return address

    @property
    def needs_chat_id(self) -> bool:
        """A chat provider that reaches only recipients who have an id under its name."""
        return False

    def check_chat_id(self, chat_id: str) -> None:
        """Raise `Refusal` for an id that this provider could not safely use."""

    @property
    def realm(self) -> str | None:
        """Names the environment that this provider's device tokens belong to, where there are several."""
        return None

    @classmethod
    def check_overrides(cls, overrides: Mapping[str, Any]) -> None:
        """Raise `Refusal` for vendor fields that a producer may not set, such as the destination."""
        raise Refusal(None, "this provider type takes no overrides")


class HttpSettings(ProviderSettings, kw_only=True, frozen=True):
    base_url: str | None = None
    ca_file: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ca_file(self.ca_file)
        if self.base_url is not None:
            check_base_url("base_url", self.base_url)


def check_base_url(field: str, url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
        raise Refusal(field, "expected a URL such as https://host/path, with no query")


def check_ca_file(path: str | None) -> None:
    if path is not None:
        try:
            ssl.create_default_context(cafile=path)
        except OSError as error:
            raise Refusal("ca_file", f"cannot read PEM certificates from {path}: {error}") from error

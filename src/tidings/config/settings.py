"""The config file, as types."""

import zlib
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from tidings.config.data_schema import DataSchema
from tidings.config.provider import Count, ProviderSettings, Section, check_base_url, require_positive
from tidings.config.templates import Catalog, Template, normal_locale
from tidings.model.errors import Refusal
from tidings.model.profile import check_country, check_timezone
from tidings.model.recipient import QuietHours
from tidings.model.units import SECONDS, Duration
from tidings.model.words import CHANNELS, GENERAL_CATEGORY, LEVELS, Channel, Id, Milestone, Mode, OnUnknown, Priority


class ChannelSettings(Section, kw_only=True, frozen=True):
    providers: Annotated[tuple[str, ...], Meta(min_length=1)] | None = None  # Unset, all that serve it.
    order: Literal["priority", "cost"] = "priority"
    confirm_within: Duration | None = None
    receipt_window: Duration = Duration(600)  # How long a failure receipt can still start a fallback.
    trust_opens: bool = False  # Count an email open as `seen`, unless its vendor marks it as a machine's.

    def __post_init__(self) -> None:
        require_positive(confirm_within=self.confirm_within)


class Category(Section, kw_only=True, frozen=True):
    required: bool = False
    consent: Literal["opt_out", "opt_in"] = "opt_out"
    title: str | None = None  # What the preference page calls it, and says of it.
    description: str | None = None

    def __post_init__(self) -> None:
        if self.required and self.consent == "opt_in":
            raise Refusal("consent", "a `required` category cannot also wait for consent")


class ComplaintSettings(Section, kw_only=True, frozen=True):
    """Gmail asks for a spam rate under 0.1%, and turns mail away at 0.3%."""

    warn_at: Annotated[float, Meta(gt=0, le=1)] = 0.001
    hold_at: Annotated[float, Meta(gt=0, le=1)] = 0.0025
    min_volume: Count = 1000
    window: Duration = Duration(SECONDS["d"])

    def __post_init__(self) -> None:
        require_positive(window=self.window)


class UntilEvent(Section, kw_only=True, frozen=True):
    event: Id
    match: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.event in LEVELS:
            raise Refusal("event", f"`{self.event}` is a built-in milestone; write `until: {self.event}`")


class Workflow(Section, kw_only=True, frozen=True):
    channels: Annotated[tuple[Channel, ...], Meta(min_length=1)]
    template: str | None = None
    category: str = GENERAL_CATEGORY
    mode: Mode = "fallback"
    until: Milestone | UntilEvent = "accepted"
    within: Duration | None = None
    priority: Priority = "normal"
    expires_in: Duration | None = None
    confirm_within: Duration | None = None
    supersede: bool = False
    on_unknown: OnUnknown = "resend"
    quiet_hours: QuietHours | None = None
    sensitive: bool = False
    schema: dict[str, Any] | None = None  # A JSON Schema for `data`.

    def __post_init__(self) -> None:
        require_positive(within=self.within, expires_in=self.expires_in, confirm_within=self.confirm_within)
        if len(set(self.channels)) < len(self.channels):
            raise Refusal("channels", "names a channel twice")


class Config(Section, kw_only=True, frozen=True, dict=True):
    public_url: str | None = None
    retention: Duration = Duration(30 * SECONDS["d"])
    dead_letter_retention: Duration = Duration(90 * SECONDS["d"])
    default_region: str | None = None
    default_timezone: str = "UTC"
    default_locale: str | None = None
    quiet_hours: QuietHours | None = None
    complaints: ComplaintSettings = ComplaintSettings()
    providers: dict[str, ProviderSettings] = {}
    channels: dict[Channel, ChannelSettings] = {}
    categories: dict[str, Category] = {}
    workflows: dict[str, Workflow] = {}
    templates: dict[str, Template] = {}
    partials: dict[str, str] = {}

    def __post_init__(self) -> None:
        require_positive(retention=self.retention, dead_letter_retention=self.dead_letter_retention)
        check_timezone("default_timezone", self.default_timezone)
        if self.default_locale is not None:
            normal_locale(self.default_locale, "default_locale")
        if self.public_url is not None:
            check_base_url("public_url", self.public_url)
        if self.default_region is not None:
            check_country("default_region", self.default_region)

    def channel(self, channel: Channel) -> ChannelSettings:
        return self.channels.get(channel) or _DEFAULT_CHANNEL

    def category(self, name: str) -> Category:
        return self.categories.get(name) or _DEFAULT_CATEGORY

    @cached_property
    def routes(self) -> dict[Channel, tuple[str, ...]]:
        """Each channel's providers, in the order in which they are tried."""
        routes = {}
        for channel in CHANNELS:
            settings = self.channel(channel)
            serving = [name for name, provider in self.providers.items() if provider.serves(channel)]
            names = [name for name in settings.providers or serving if name in serving]
            if settings.order == "cost":
                names.sort(key=lambda name: self.providers[name].cost_on(channel))
            routes[channel] = tuple(names)
        return routes

    @property
    def catalog(self) -> Catalog:
        return Catalog(self.templates, self.partials, self.default_locale, self.default_timezone)

    def data_schema(self, event_type: str) -> DataSchema | None:
        """Each is compiled once, at its first use, which is in the check of the config."""
        workflow = self.workflows.get(event_type)
        if workflow is None or workflow.schema is None:
            return None
        if event_type not in self._data_schemas:
            self._data_schemas[event_type] = DataSchema(workflow.schema)
        return self._data_schemas[event_type]

    @cached_property
    def _data_schemas(self) -> dict[str, DataSchema]:
        return {}

    @cached_property
    def lane_names(self) -> dict[str, str]:
        """What a lane calls each provider. It changes with `when`, so a backlog stops excluding one that is widened."""
        return {
            name: f"{name}~{zlib.crc32(msgspec.json.encode(provider.when)):x}" if provider.when else name
            for name, provider in self.providers.items()
        }

    def gets_receipts(self, provider: str) -> bool:
        return self.public_url is not None and self.providers[provider].can_report


_DEFAULT_CHANNEL = ChannelSettings()
_DEFAULT_CATEGORY = Category()

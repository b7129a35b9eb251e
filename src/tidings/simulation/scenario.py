"""A scenario file, as types: traffic, faults, and what is expected of the outcome."""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, field

from tidings.config.document import BadConfig, Document
from tidings.config.provider import Section, require_positive
from tidings.config.settings import Config
from tidings.model.decoding import from_json, from_text_fields
from tidings.model.envelope import Envelope
from tidings.model.errors import Refusal, suggestion
from tidings.model.limits import check_data
from tidings.model.profile import check_country
from tidings.model.units import Duration, Rate
from tidings.model.words import Channel, Id
from tidings.policy.planning import plan_for
from tidings.simulation.faults import Fault, Pace, Percent, share_of
from tidings.simulation.virtual_time import START

MOST_NOTIFICATIONS = 1_000_000  # Each takes a few kilobytes until the run has been checked.
LATEST = Duration.parse("30d")

Limit = Annotated[int, Meta(ge=0)]


class Stream(Section, kw_only=True, frozen=True):
    """Steady traffic of one event type, each notification to a new person."""

    event_type: Id
    rate: Rate
    at: Duration = Duration(0)
    lasts: Duration = field(name="for")
    data: dict[str, Any] | str = {}  # A mapping's values are text; JSON keeps its types.
    tenant: Id | None = None
    country: str = "US"
    region: Id | None = None
    reachable: dict[Channel, Percent] = {}  # The people who have a destination there. Unset, all do.
    responds: Percent = "0%"  # The people who, once it has arrived, do what `until` waits for.
    responds_in: Duration = Duration(20)

    def __post_init__(self) -> None:
        require_positive(**{"for": self.lasts})
        check_country("country", self.country)
        check_data("data", self.variables())
        share_of(self.responds, "responds")
        for channel, share in self.reachable.items():
            share_of(share, f"reachable.{channel}")

    @property
    def count(self) -> int:
        return max(round(self.rate * self.lasts), 1)

    def variables(self) -> dict[str, Any]:
        try:
            return from_json(self.data.encode(), dict[str, Any]) if isinstance(self.data, str) else self.data
        except Refusal as refusal:
            raise Refusal("data", "expected a mapping, or the text of a JSON object") from refusal


class Replay(Section, kw_only=True, frozen=True):
    at: Duration
    rate: Rate = Rate(100)
    unconfirmed: bool = False


class Expectations(Section, kw_only=True, frozen=True):
    """`delivered` is the least that will do, and the others are the most."""

    delivered: Percent | None = None
    duplicates: Limit | None = None
    dead_letters: Limit | None = None
    p50: Duration | None = None
    p99: Duration | None = None
    cost: Annotated[float, Meta(ge=0)] | None = None

    def __post_init__(self) -> None:
        if self.delivered is not None:
            share_of(self.delivered, "delivered")


class Scenario(Section, kw_only=True, frozen=True):
    name: str | None = None
    config: str | None = None  # Relative to the scenario's file.
    traffic: Annotated[tuple[Stream, ...], Meta(min_length=1)]
    vendors: dict[str, Pace] = {}
    faults: tuple[Fault, ...] = ()
    replays: tuple[Replay, ...] = ()
    expect: Expectations = Expectations()

    def __post_init__(self) -> None:
        if self.count > MOST_NOTIFICATIONS:
            raise Refusal("traffic", f"comes to {self.count:,} notifications; the limit is {MOST_NOTIFICATIONS:,}")
        for key in ("traffic", "faults", "replays"):
            for index, entry in enumerate(getattr(self, key)):
                if entry.at + getattr(entry, "lasts", 0) > LATEST:
                    raise Refusal(f"{key}[{index}]", f"must be over within {LATEST}")

    @property
    def count(self) -> int:
        return sum(stream.count for stream in self.traffic)


def read_scenario(document: Document) -> Scenario:
    try:
        return from_text_fields(document.values, Scenario)
    except Refusal as refusal:
        raise BadConfig([document.problem(refusal)]) from None


def check_fit(scenario: Scenario, document: Document, config: Config) -> None:
    """Raises `BadConfig` for whatever the scenario asks of the config that it does not have."""
    if problems := [document.problem(refusal) for refusal in _misfits(scenario, config)]:
        raise BadConfig(problems)


def _misfits(scenario: Scenario, config: Config) -> Iterator[Refusal]:
    named = {f"vendors.{name}": name for name in scenario.vendors}
    named |= {f"faults[{index}].provider": each.provider for index, each in enumerate(scenario.faults) if each.provider}
    for path, name in named.items():
        if name not in config.providers:
            yield Refusal(path, f"no provider is named `{name}`{suggestion(name, config.providers)}")
    for index, stream in enumerate(scenario.traffic):
        name = stream.event_type
        try:
            if name not in config.workflows:
                raise Refusal("event_type", f"no workflow is named `{name}`{suggestion(name, config.workflows)}")
            plan_for(Envelope(name, data=stream.variables()), config, START, str)
        except Refusal as refusal:
            yield refusal.under(f"traffic[{index}]")

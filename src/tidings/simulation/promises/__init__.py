"""The promises, as checks on a finished run. Each yields a line for every breach that it finds."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tidings.simulation.evidence import Evidence
from tidings.simulation.promises import consent, endings, limits, repeats

CHECKS: tuple[Callable[[Evidence], Iterator[str]], ...] = (
    endings.every_notification_ends,
    endings.statuses_say_what_is_known,
    endings.failures_stay_alone,
    repeats.calls_are_recorded,
    repeats.repeats_have_a_cause,
    repeats.success_stops_the_chain,
    repeats.replays_take_each_once,
    consent.stopped_means_stopped,
    consent.times_are_kept,
    consent.preferences_hold,
    consent.barred_addresses_get_nothing,
    consent.good_addresses_are_kept,
    limits.limits_hold,
)


class Breach(NamedTuple):
    promise: str
    detail: str

    def __str__(self) -> str:
        return f"{self.promise}: {self.detail}"


def breaches(evidence: Evidence) -> list[Breach]:
    return [Breach(check.__name__, detail) for check in CHECKS for detail in check(evidence)]

"""No call starts that somebody was told would not. One that was already on record may still go out."""

from collections.abc import Iterator
from math import inf

from tidings.simulation.evidence import Evidence
from tidings.simulation.journal import BARRING
from tidings.simulation.promises.wording import named, when


def stopped_means_stopped(evidence: Evidence) -> Iterator[str]:
    for case in evidence.cases:
        for call in case.calls:
            if call.began_at > case.sent.stopped_at:
                yield f"{named(call.seen)} began after {case.sent.stopped_by} at {when(case.sent.stopped_at)}"


def times_are_kept(evidence: Evidence) -> Iterator[str]:
    for case in evidence.cases:
        for call in case.calls:
            if call.seen.at > case.expires_at:
                yield f"{named(call.seen)} began after its expiry at {when(case.expires_at)}"
            if case.sent.send_at and call.seen.at < case.sent.send_at:
                yield f"{named(call.seen)} began before its `send_at` of {when(case.sent.send_at)}"


def preferences_hold(evidence: Evidence) -> Iterator[str]:
    for case in evidence.cases:
        category = evidence.config.categories.get(case.workflow.category)
        if category and category.required:
            continue
        for call in case.calls:
            for scope in (None, case.workflow.category):
                span = evidence.journal.switched_off.get((case.sent.recipient_id, call.seen.channel, scope))
                if span and span.since < call.began_at < span.until:
                    yield f"{named(call.seen)} began after {call.seen.channel} was switched off at {when(span.since)}"


def barred_addresses_get_nothing(evidence: Evidence) -> Iterator[str]:
    """A STOP or a dead address that one vendor reported holds for every vendor and notification."""
    calls = [call for case in evidence.cases for call in case.calls]
    barred_at: dict[str, float] = {}
    for call in calls:
        if (at := call.known_fault_at(*BARRING)) < barred_at.get(call.seen.address, inf):
            barred_at[call.seen.address] = at
    for call in calls:
        if call.began_at > (at := barred_at.get(call.seen.address, inf)):
            yield f"{named(call.seen)} began after its address was reported dead or opted out at {when(at)}"


def good_addresses_are_kept(evidence: Evidence) -> Iterator[str]:
    reported = evidence.journal.barred_addresses()
    for suppression in evidence.suppressions:
        if suppression.address not in reported:
            yield f"{suppression.address} is suppressed, and no vendor reported it"
    for key, addresses in evidence.journal.destinations.items():
        kept = []
        if recipient := evidence.recipients[key]:
            kept += [device.token for device in recipient.devices if not device.refused_in]
            kept += [endpoint.url for endpoint in recipient.webhooks if not endpoint.disabled]
        for address in addresses:
            if address not in kept and address not in reported:
                yield f"{key} has lost {address}, and no vendor reported it"

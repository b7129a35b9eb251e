"""Every call is on record, and nothing is sent twice without a cause."""

from collections.abc import Iterator
from itertools import combinations, pairwise, permutations
from math import inf

from tidings.model.words import ACCEPTED, DELIVERED, LEVELS
from tidings.simulation.evidence import Case, Evidence, Traced
from tidings.simulation.journal import Seen
from tidings.simulation.promises.wording import named, when

WRITE_LAG = 0.1  # A reply is on disk this soon.
STORE_RETRY = 2.5  # A store that has failed is tried again this soon.


def calls_are_recorded(evidence: Evidence) -> Iterator[str]:
    """Before they are made, and with their reply, unless the process died first."""
    tokens = set()
    for case in evidence.cases:
        for call in case.calls:
            seen, record = call.seen, call.record
            if record is None or seen.token in tokens:
                yield f"{named(seen)} has no record of its own"
            elif record.lost and not _could_be_lost(seen, evidence):
                yield f"{named(seen)} is recorded as lost, though there was time to record its reply"
            elif not record.lost and (record.outcome and record.outcome.kind) != seen.reply:
                yield f"{named(seen)} was answered `{seen.reply}`, which is not what was recorded"
            tokens.add(seen.token)


def _could_be_lost(seen: Seen, evidence: Evidence) -> bool:
    ended_at = seen.life.ended_at
    if seen.life.killed.done() and seen.ended_at > ended_at - WRITE_LAG:
        return True
    return any(ended_at - STORE_RETRY < at <= ended_at for at in evidence.journal.store_errors)


def repeats_have_a_cause(evidence: Evidence) -> Iterator[str]:
    for case in evidence.cases:
        for first, second in combinations(case.calls, 2):
            same = (first.seen.channel, first.seen.address) == (second.seen.channel, second.seen.address)
            if same and (objection := _objection(first, second, case, evidence)):
                yield f"{named(second.seen)} repeats the one at {when(first.seen.at)}, which {objection}"


def _objection(first: Traced, second: Traced, case: Case, evidence: Evidence) -> str | None:
    if first.seen.ended_at > second.seen.at:
        return "was still in flight"
    if _standing(first, second, case, evidence):
        return "had gone through"
    if any(first.seen.at < replay.at < second.seen.at for replay in evidence.journal.replays):
        return None
    if first.known_fault_at("destination", "unreachable", "message", "opted_out") < second.began_at:
        return "had failed for good"
    doubtful = (first.lost or first.seen.reply == "unknown") and not any(
        news.sent_at < second.seen.at for news in first.seen.news
    )
    risky = not evidence.config.providers[first.seen.provider].drops_repeats
    return (
        "may have arrived, under `on_unknown: stop`"
        if doubtful and risky and case.workflow.on_unknown == "stop"
        else None
    )


def _standing(call: Traced, later: Traced, case: Case, evidence: Evidence) -> int:
    """How far a call was known to have come as a later one began, leaving out acceptances that were in doubt."""
    if call.known_at(DELIVERED) < later.began_at:
        return DELIVERED
    seen, at = call.seen, later.seen.at
    if call.known_at(ACCEPTED) >= later.began_at or call.failure_posted_at < at:
        return 0
    if seen.wants_receipts:
        limit = case.workflow.confirm_within or evidence.config.channel(seen.channel).confirm_within or inf
        if at >= seen.at + limit or any(
            each.unconfirmed and seen.at < each.at < at for each in evidence.journal.replays
        ):
            return 0
    return ACCEPTED


def success_stops_the_chain(evidence: Evidence) -> Iterator[str]:
    """Once `until` is reached, only the other destinations of a channel that reached it are still sent to."""
    for case in evidence.cases:
        until = case.workflow.until
        if case.workflow.mode != "fallback" or not isinstance(until, str):
            continue
        for success, call in permutations(case.calls, 2):
            channel = call.seen.channel
            if success.seen.channel != channel and _standing(success, call, case, evidence) >= LEVELS[until]:
                siblings = (each.seen for each in case.calls if each.seen.channel == channel)
                if not any(each.reply in LEVELS and each.ended_at < call.seen.at for each in siblings):
                    yield f"{named(call.seen)} began after it was {until} by {success.seen.provider}"


def replays_take_each_once(evidence: Evidence) -> Iterator[str]:
    """Between two replays of a notification another must have been asked for, and none is passed over."""
    asked = evidence.journal.replays
    last_at = max((each.at for each in asked if each.acked), default=-inf)
    for case in evidence.cases:
        if case.stored is None:
            continue
        key, state = case.sent.notification_id, case.stored.state
        for previous, at in pairwise([case.sent.asked_at, *case.replayed_at]):
            if not any(previous <= each.at <= at for each in asked):
                yield f"{key} was replayed at {when(at)}, with no new replay asked for since {when(previous)}"
        barred = case.sent.stop_asked or case.expires_at < evidence.ended_at
        if state.dead_at is not None and state.dead_at < last_at and not barred:
            yield f"{key} died at {when(state.dead_at)}, and the replay at {when(last_at)} passed it over"

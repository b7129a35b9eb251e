"""What a run leaves behind: the journal, beside what the store holds."""

import hashlib
from dataclasses import dataclass
from math import inf

import msgspec

from tidings.config.settings import Config, Workflow
from tidings.engine.tokens import read_call_token
from tidings.model.filters import SearchFilter
from tidings.model.outcome import Fault
from tidings.model.recipient import Recipient, Suppression
from tidings.model.state import Call, Notification
from tidings.model.units import SECONDS
from tidings.model.words import LEVELS
from tidings.simulation.database import LATENCY
from tidings.simulation.journal import Journal, Seen, Sent
from tidings.store import recipients, search, suppressions, work
from tidings.store.session import Store, Where
from tidings.store.vault import open_vault

EVERYTHING = 2**62
LAUNCH_LAG = LATENCY + 0.001  # From a call's commit to its start.
HEARING_LAG = 2 * LATENCY + 0.001  # A transaction that has already begun knows nothing of a reply.


@dataclass(slots=True)
class Traced:
    """A call that a vendor saw, with the engine's record of it."""

    seen: Seen
    record: Call | None

    @property
    def began_at(self) -> float:
        """From when it was too late to call it off. The engine's word counts only against it."""
        return max(self.seen.at - LAUNCH_LAG, self.record.at if self.record else 0)

    @property
    def lost(self) -> bool:
        return self.record is None or self.record.lost

    @property
    def heard_at(self) -> float:
        return inf if self.lost else self.seen.ended_at + HEARING_LAG

    def known_at(self, level: int) -> float:
        """When the engine is sure to have known that it came this far."""
        times = [news.acked_at for news in self.seen.news if LEVELS.get(news.receipt.kind, 0) >= level]
        return min([*times, self.heard_at if LEVELS.get(self.seen.reply or "", 0) >= level else inf])

    def known_fault_at(self, *faults: Fault) -> float:
        times = [news.acked_at for news in self.seen.news if news.receipt.fault in faults]
        return min([*times, self.heard_at if self.seen.reply in faults else inf])

    @property
    def failure_posted_at(self) -> float:
        return min((news.sent_at for news in self.seen.news if news.receipt.fault), default=inf)


@dataclass(slots=True)
class Case:
    """One notification from every side."""

    sent: Sent
    workflow: Workflow
    stored: Notification | None
    calls: list[Traced]

    @property
    def due_at(self) -> float:
        """A 202 can be lost, so it may have been stored before the producer knew."""
        return max(self.sent.send_at or 0, min(self.sent.acked_at, self.stored.created_at if self.stored else inf))

    @property
    def expires_at(self) -> float:
        lasts = self.workflow.expires_in
        return self.sent.expires_at or (self.due_at + lasts if lasts else inf)

    @property
    def replayed_at(self) -> list[float]:
        return [note.at for note in self.stored.state.notes if note.event == "replayed"] if self.stored else []


@dataclass
class Evidence:
    config: Config
    journal: Journal
    cases: list[Case]
    stored_count: int
    recipients: dict[str, Recipient | None]
    suppressions: list[Suppression]
    work_is_left: bool
    ended_at: float

    def fingerprint(self) -> str:
        """Of every call and every stored state. Tokens are left out, since their key is random."""
        calls = [
            (each.provider, each.notification_id, each.address, each.at, each.reply) for each in self.journal.calls
        ]
        return hashlib.sha256(msgspec.json.encode([calls, [case.stored for case in self.cases]])).hexdigest()[:16]


def longest_life(workflow: Workflow, config: Config) -> float:
    """Each channel has a day, or as long as its slow rounds need."""
    total = (workflow.within or 0) + (workflow.expires_in or 0)
    for channel in workflow.channels:
        rounds = max(sum(config.providers[name].later) for name in config.routes[channel])
        total += max(SECONDS["d"], 1.2 * rounds + SECONDS["h"])
    return total


async def has_work(store: Store) -> bool:
    if await work.lanes(store) or await work.next_deadline(store, 0) is not None:
        return True
    return bool(await store.write(lambda db: work.orphaned(db, 1)))


async def gather_evidence(config: Config, journal: Journal, store: Store, secret_key: str, now: float) -> Evidence:
    vault = await store.write(lambda db: open_vault(db, secret_key))
    rows = await search.newest(store, SearchFilter(), None, EVERYTHING)
    stored = {each.notification_id: each for each in rows}
    cases = {
        key: Case(sent, config.workflows[sent.event_type], stored.get(key), []) for key, sent in journal.sent.items()
    }
    for seen in journal.calls:
        case = cases[seen.notification_id]
        case.calls.append(Traced(seen, _record(seen, case.stored, read_call_token(seen.token, vault))))
    return Evidence(
        config,
        journal,
        list(cases.values()),
        len(rows),
        {key: await recipients.read(store, key) for key in journal.destinations},
        [each for _, each in await suppressions.page(store, Where(), None, EVERYTHING)],
        await has_work(store),
        now,
    )


def _record(seen: Seen, stored: Notification | None, place: tuple[int, int, int] | None) -> Call | None:
    if stored is None or place is None or place[0] != stored.id:
        return None
    _, slot, index = place
    for attempt in stored.state.attempts[slot : slot + 1]:
        for call in attempt.calls[index : index + 1]:
            if (attempt.address, call.provider) == (seen.address, seen.provider) and call.at <= seen.at:
                return call
    return None

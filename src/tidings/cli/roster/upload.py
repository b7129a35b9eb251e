"""Hands rows to the server in batches. One is on its way while the next is read, so their order holds."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import msgspec

from tidings.cli.connection import Connection
from tidings.cli.roster.rejects import Rejects
from tidings.cli.roster.sources import Source
from tidings.model.errors import Refusal
from tidings.model.limits import IMPORT_ITEMS, REQUEST_BYTES

VERDICTS = ("created", "updated", "unchanged")
BATCH_BYTES = REQUEST_BYTES // 4

_encode = msgspec.json.Encoder().encode


@dataclass
class Batch:
    profiles: list[msgspec.Raw] = field(default_factory=list)
    rows: list[tuple[int, Any]] = field(default_factory=list)  # One for each profile, with its line.
    refused: list[tuple[int, Any, str | None, str]] = field(default_factory=list)


class Upload:
    def __init__(self, connection: Connection, rejects: Rejects, region: str | None, *, dry_run: bool) -> None:
        self.counts = Counter(dict.fromkeys(VERDICTS, 0))
        self._connection = connection
        self._rejects = rejects
        self._options = {"default_region": region, "dry_run": dry_run}

    def run(self, source: Source, on_progress: Callable[[int], None]) -> None:
        with ThreadPoolExecutor(1) as pool:
            sending: Future[None] | None = None
            try:
                for batch in _batches(source):
                    if sending:
                        sending.result()
                    on_progress(self.counts.total() + self._rejects.count)
                    sending = pool.submit(self._send, batch)
            finally:
                if sending:
                    sending.result()

    def _send(self, batch: Batch) -> None:
        body = _encode({"recipients": batch.profiles} | self._options)
        reply = self._connection.call("POST", "/v1/recipients/import", body)
        self.counts.update({verdict: reply[verdict] for verdict in VERDICTS})
        for each in reply["rejected"]:
            reason = each["reason"].replace("set `default_region`", "give --region or a country column")
            batch.refused.append((*batch.rows[each["index"]], each["field"], reason))
        for refused in sorted(batch.refused, key=lambda each: each[0]):
            self._rejects.add(*refused)


def _batches(source: Source) -> Iterator[Batch]:
    batch, size = Batch(), 0
    for numbered in source.rows:
        try:
            profile = _encode(source.profile(numbered[1]))
            if len(profile) > BATCH_BYTES:
                raise Refusal(None, "is too large")
        except Refusal as refusal:
            batch.refused.append((*numbered, refusal.field, refusal.detail))
        except (UnicodeError, RecursionError):
            batch.refused.append((*numbered, None, "holds half a character, or JSON that is nested too deeply"))
        else:
            batch.profiles.append(msgspec.Raw(profile))
            batch.rows.append(numbered)
            size += len(profile)
        if len(batch.rows) + len(batch.refused) == IMPORT_ITEMS or size > BATCH_BYTES:
            yield batch
            batch, size = Batch(), 0
    yield batch

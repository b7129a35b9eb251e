"""Opens a file of recipients, finds its header, and streams its rows."""

import csv
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec

from tidings.cli import Failure
from tidings.cli.roster.headings import Hints, squeezed
from tidings.cli.roster.layout import Json, Layout
from tidings.model.errors import Refusal

HEADER_WITHIN = 50  # Lines.
SEPARATORS = ",;\t|"
CELL_LIMIT = 2**20
KEYS_SHOWN = 200

Rows = Iterator[tuple[int, Any]]  # Each with the line on which it starts.


@dataclass
class Source:
    form: str
    rows: Rows
    profile: Callable[[Any], Json]  # Of a row. Raises `Refusal`.
    headings: list[str] | None = None  # JSON Lines has none, so its `readings` grow as its keys are met.
    readings: list[tuple[str, str]] = field(default_factory=list)
    share_read: Callable[[], float | None] = lambda: None


@contextmanager
def open_source(path: Path, hints: Hints) -> Iterator[Source]:
    with ExitStack() as stack:
        try:
            file = stack.enter_context(open(sys.stdin.fileno() if str(path) == "-" else path, "rb"))
        except OSError as error:
            raise Failure(f"cannot read {path}: {error.strerror}") from error
        signature = file.peek(4)[:4]
        if signature == b"\xd0\xcf\x11\xe0":
            raise Failure("the file is an old .xls workbook, or has a password; save it as .xlsx or CSV")
        if signature == b"PK\x03\x04":
            yield _workbook(file, hints, stack)
            return
        if hints.sheet:
            raise Failure("--sheet is for an .xlsx workbook, and the file is not one")
        source = _text(_lines(file, hints.encoding, stack), hints)
        if file.seekable() and (size := os.fstat(file.fileno()).st_size):
            source.share_read = lambda: file.tell() / size
        yield source


def _lines(file: io.BufferedReader, encoding: str, stack: ExitStack) -> Iterator[str]:
    try:
        yield from stack.enter_context(io.TextIOWrapper(file, encoding, newline=""))
    except LookupError:
        raise Failure(f"--encoding: `{encoding}` is not an encoding such as cp1252 or utf-16") from None
    except UnicodeError:
        name = "UTF-8" if encoding == Hints.encoding else encoding
        raise Failure(
            f"the file is not {name}. Save it as CSV UTF-8, or give its --encoding, such as cp1252 or utf-16"
        ) from None


def _text(lines: Iterator[str], hints: Hints) -> Source:
    head = list(islice(lines, HEADER_WITHIN))
    opening = "".join(head).lstrip()
    if not opening:
        raise Failure("the file is empty")
    if "\0" in head[0]:
        raise Failure("the file holds NUL bytes, so it is not UTF-8 text; give its --encoding, such as utf-16-le")
    if re.match(r"\[\s*[{\]]|\{\s*\n", opening):
        raise Failure("the file is JSON, not JSON Lines, which has one object on each line; `jq -c '.[]'` makes it")
    if any(line.lstrip().startswith('{"') for line in head[:2]) or opening.startswith("{"):
        return _json_lines(chain(head, lines), hints)
    csv.field_size_limit(CELL_LIMIT)
    declared = re.match(r'(?i)"?sep=(.)', opening)
    candidates = [
        (hints.likeness(row), -start, separator, row)
        for separator in (declared[1] if declared else SEPARATORS)
        for start, row in _opening_rows(head, separator)
    ]
    (has_id, _), before, separator, header = max(candidates, key=lambda each: each[:2], default=((False, 0), 0, "", []))
    if not has_id:
        raise _no_header(header, hints)
    rows = _records(chain(head[-before:], lines), separator, 1 - before)
    return _table("CSV", next(rows)[1], rows, hints)


def _opening_rows(head: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    reader, start = csv.reader(head, delimiter=separator, skipinitialspace=True), 0
    with suppress(csv.Error):
        for row in reader:
            yield start, row
            start = reader.line_num


def _records(lines: Iterable[str], separator: str, line: int) -> Rows:
    taken: list[str] = []

    def recorded() -> Iterator[str]:
        for each in lines:
            taken.append(each)
            yield each

    try:
        for row in csv.reader(recorded(), delimiter=separator, skipinitialspace=True):
            if len(taken) > 1:  # A stray quote would swallow the people after it.
                list(csv.reader(taken, delimiter=separator, skipinitialspace=True, strict=True))
            yield line, row
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        raise Failure(f"line {line} opens a quote that is not closed, or has a cell over 1 MiB ({error})") from None


def _workbook(file: io.BufferedReader, hints: Hints, stack: ExitStack) -> Source:
    from tidings.cli.roster.workbook import open_sheets

    sheets = open_sheets(file, stack)
    named = [each for each in sheets if each.name == hints.sheet] if hints.sheet else [e for e in sheets if e.visible]
    if not named:
        raise Failure(f"--sheet must be one of: {', '.join(each.name for each in sheets)}")
    headers = []
    for sheet in named:
        opening = islice(sheet.rows(), HEADER_WITHIN)
        headers.append((sheet, *max(opening, key=lambda each: hints.likeness(each[1]), default=(0, []))))
    found = [each for each in headers if hints.likeness(each[2])[0]]
    if not found:
        raise _no_header(max((header for _, _, header in headers), key=hints.likeness), hints)
    if len(found) > 1:
        names = ", ".join(f"`{sheet.name}`" for sheet, _, _ in found)
        raise Failure(f"several sheets could be the recipients: {names}. Choose one with --sheet")
    ((sheet, line, header),) = found
    source = _table(f"sheet {sheet.name}", header, islice(sheet.rows(), line, None), hints)
    source.share_read = sheet.share_read
    return source


def _table(form: str, header: list[str], rows: Rows, hints: Hints) -> Source:
    layout = Layout(header, hints)
    if absent := hints.columns.keys() - set(map(squeezed, header)):
        raise Failure(f"--column names `{min(absent)}`, but the headings are: {_listing(header)}")
    # Files that were joined end to end repeat their header.
    people = ((line, row) for line, row in rows if row != header and "".join(row).strip())
    return Source(form, people, layout.profile, layout.headings, layout.readings())


def _no_header(likeliest: Sequence[str], hints: Hints) -> Failure:
    wanted = f"`{hints.id_column}`" if hints.id_column else "such as `id` or `User ID`"
    return Failure(
        f"the first {HEADER_WITHIN} lines have no header with an id column {wanted}; the likeliest is:"
        f" {_listing(likeliest)}. Add a header, or name the column with --id-column"
    )


def _listing(row: Sequence[str]) -> str:
    return ", ".join(filter(None, map(str.strip, row)))[:300]


def _json_lines(lines: Iterable[str], hints: Hints) -> Source:
    readings: list[tuple[str, str]] = []

    @lru_cache(maxsize=256)
    def layout_for(keys: tuple[str, ...]) -> Layout:
        try:
            layout = Layout(keys, hints, typed=True)
        except Failure as failure:
            raise Refusal(None, str(failure)) from None
        readings.extend([each for each in layout.readings() if each not in readings][: KEYS_SHOWN - len(readings)])
        return layout

    def profile(line: str) -> Json:
        try:
            fields = msgspec.json.decode(line, type=dict)
        except (ValueError, RecursionError) as error:
            raise Refusal(None, f"is not one JSON object: {error}") from None
        return layout_for(tuple(fields)).profile(list(fields.values()))

    rows = ((number, line) for number, line in enumerate(lines, 1) if not line.isspace())
    return Source("JSON Lines", rows, profile, readings=readings)

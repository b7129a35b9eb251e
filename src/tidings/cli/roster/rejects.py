"""The file of rejected rows, which can be mended and imported in its turn."""

import csv
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

import msgspec

from tidings.cli import Failure
from tidings.cli.roster import cells
from tidings.cli.roster.headings import REJECTED_COLUMNS

SHOWN = 10


class Rejects:
    """With no `headings`, a row is a line of JSON. The file is made when the first row comes."""

    def __init__(self, path: Path, headings: list[str] | None, stack: ExitStack) -> None:
        self.path = path
        self.count = 0
        self.first: list[dict[str, Any]] = []
        self._headings = headings
        self._stack = stack
        self._file: TextIO | None = None

    def add(self, line: int, row: Any, field: str | None, reason: str) -> None:
        self.count += 1
        if len(self.first) < SHOWN:
            self.first.append({"line": line, "field": field, "reason": reason})
        why = f"{field}: {reason}" if field else reason
        try:
            self._file = self._file or self._open()
            if self._headings is None:
                self._file.write(_annotated(row, line, why) + "\n")
            else:
                csv.writer(self._file).writerow([line, cells.write(why), *self._own(row)])
        except OSError as error:
            raise Failure(f"cannot write {self.path}: {error.strerror}; choose another place with --rejected") from None

    def _open(self) -> TextIO:
        encoding = "utf-8" if self._headings is None else "utf-8-sig"
        file = self._stack.enter_context(open_private(self.path, encoding))
        if self._headings is not None:
            csv.writer(file).writerow([*REJECTED_COLUMNS, *self._own(self._headings)])
        return file

    def _own(self, row: list[str]) -> list[str]:
        """Safe in a spreadsheet, and without the line and reason of an earlier import."""
        earlier = {index for index, name in enumerate(self._headings or ()) if name in REJECTED_COLUMNS}
        texts = (cells.read(cell) for index, cell in enumerate(row) if index not in earlier)
        return ["" if text is None else cells.write(text) for text in texts]


def open_private(path: Path, encoding: str) -> TextIO:
    """It will hold people's addresses, so only its owner may read it."""
    return open(path, "w", encoding=encoding, newline="", opener=lambda name, flags: os.open(name, flags, 0o600))


def _annotated(row: str, line: int, why: str) -> str:
    try:
        fields = msgspec.json.decode(row, type=dict)
    except (ValueError, RecursionError):
        fields = {}
    notes = dict(zip(REJECTED_COLUMNS, (line, why), strict=True))
    if fields:
        return msgspec.json.encode(fields | notes).decode()
    # Broken JSON is kept as it was, after the notes, so that mending it in place gives one object.
    return f"{msgspec.json.encode(notes).decode()[:-1]},{row.strip().removeprefix('{')}"

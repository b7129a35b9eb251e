"""An XLSX workbook's cells, as the text that they show."""

import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import date, datetime, time, timedelta
from typing import IO, Any

import openpyxl

from tidings.cli import Failure

EXACT_BELOW = 10**15  # A spreadsheet keeps fifteen digits.
_DIGIT_PATTERN = re.compile(r"[^0#?.,]*0[^#?.,]*")
_FORMAT_PIECE = re.compile(r'"([^"]*)"|\\(.)|\[[^\]]*\]|[_*].|(.)')


class Sheet:
    def __init__(self, sheet: Any) -> None:
        self.name: str = sheet.title
        self.visible: bool = sheet.sheet_state == "visible"
        self._sheet, self._claimed_rows, self._line = sheet, sheet.max_row, 0
        sheet.reset_dimensions()  # Some programs state too small a size, which would hide the rest.

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        with _readable():
            for line, row in enumerate(self._sheet.iter_rows(), 1):
                self._line = line
                yield line, [_text(cell) for cell in row]

    def share_read(self) -> float | None:
        return min(self._line / self._claimed_rows, 1) if self._claimed_rows else None


def open_sheets(file: IO[bytes], stack: ExitStack) -> list[Sheet]:
    if not file.seekable():
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(file, copy)
        file = copy
    warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles and extensions that it would not save.
    with _readable():
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        stack.callback(workbook.close)
        return [Sheet(sheet) for sheet in workbook.worksheets]


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The library lets through whatever its zip and XML readers raise.
        raise Failure(
            f"the file is not an .xlsx workbook that can be read ({error}); save it as .xlsx or CSV"
        ) from None


def _text(cell: Any) -> str:
    match value := cell.value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return str(value).lower()
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
        case timedelta():
            return str(value)
    if abs(value) >= EXACT_BELOW:
        return f"{value:.14E}"
    return _patterned(int(value), cell.number_format) if value == int(value) else f"{value:.15g}"


def _patterned(number: int, pattern: str) -> str:
    """Under a format such as `00000`, `+0` or `"C-"0000`, what people see is the id or the phone number."""
    if number < 0 or "0" not in pattern:
        return str(number)
    pieces = _FORMAT_PIECE.findall(pattern.partition(";")[0])
    if not _DIGIT_PATTERN.fullmatch(codes := "".join(code for _, _, code in pieces)) or "%" in codes or "E" in codes:
        return str(number)
    digits, places = list(str(number).zfill(codes.count("0"))), codes.count("0")
    digits[: len(digits) - places + 1] = ["".join(digits[: len(digits) - places + 1])]
    return "".join(digits.pop(0) if code == "0" else quoted + escaped + code for quoted, escaped, code in pieces)

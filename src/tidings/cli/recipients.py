"""`tidings recipients`."""

import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, TextIO

from cyclopts import App, Parameter

from tidings.cli import Failure
from tidings.cli.connection import DEFAULT_CONNECTION, Connection, segment
from tidings.cli.output import plain, print_json, print_table
from tidings.cli.roster import exporting
from tidings.cli.roster.headings import Hints, chosen_columns
from tidings.cli.roster.rejects import Rejects, open_private
from tidings.cli.roster.sources import Source, open_source
from tidings.cli.roster.upload import Upload
from tidings.cli.roster.values import DateOrder, country
from tidings.model.addresses import is_country

app = App(name="recipients", help="Import, export or erase recipients.")

PATH = "/v1/recipients"
PAGE = 1000

Flag = Annotated[bool, Parameter(negative="", show_default=False)]


@app.command(name="import")
def import_file(
    file: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    dry_run: Flag = False,
    region: str | None = None,
    rejected: Path | None = None,
    column: Annotated[list[str] | None, Parameter(negative="")] = None,
    id_column: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    date_order: DateOrder | None = None,
    consent_source: str | None = None,
    connection: Connection = DEFAULT_CONNECTION,
) -> None:
    """Create or update recipients from a file. A blank cell changes nothing, and no opt-out is lifted.

    Parameters
    ----------
    file
        CSV, XLSX or JSON Lines, or - for standard input.
    dry_run
        Check and count, and store nothing.
    region
        The country of phone numbers with no country code, such as US. A row's country comes first.
    rejected
        Where to write rejected rows. The default is beside the file, as NAME.rejected.csv.
    column
        How to read a column, such as 'Work phone=phone', 'Fax=attribute' or 'Notes=ignore'. Repeat it for each.
    id_column
        The heading of the column that holds the ids.
    sheet
        The workbook's sheet, when several hold recipients.
    encoding
        For a file that is not UTF-8, such as cp1252 or utf-16.
    date_order
        Whether 01/02/2027 has its day or its month first.
    consent_source
        Where consents were given, for rows that do not say.
    """
    hints = Hints(
        encoding or Hints.encoding, sheet, id_column, chosen_columns(column or ()), date_order, consent_source
    )
    if region and not is_country(region := country(region).upper()):
        raise Failure("--region takes a country, such as US or GB")
    if rejected and rejected.exists() and file.exists() and rejected.samefile(file):
        raise Failure("--rejected must not be the file that is imported")
    with _plain_failures(), ExitStack() as stack:
        source = stack.enter_context(open_source(file, hints))
        rejects = Rejects(rejected or _beside(file, source), source.headings, stack)
        upload = Upload(connection, rejects, region or None, dry_run=dry_run)
        if source.headings and not connection.json:
            _print_readings(source)
        try:
            with _progress("Checking" if dry_run else "Importing") as show:
                upload.run(source, lambda rows: show(rows, source.share_read()))
        except (Failure, KeyboardInterrupt) as error:
            cause = str(error).rstrip(".") or "interrupted"
            if upload.counts.total() and not dry_run:
                cause += f". {upload.counts.total():,} rows were imported first; it is safe to run it again"
            raise Failure(cause) from None
    _report(source, upload, rejects, dry_run=dry_run, as_json=connection.json)
    if rejects.count:
        raise Failure(plain(f"{rejects.count:,} rejected. Mend them in {rejects.path}, and import that file."))


@app.command
def export(
    recipient_id: str | None = None,
    /,
    *,
    output: Path | None = None,
    form: Annotated[Literal["csv", "jsonl"] | None, Parameter(name="--format")] = None,
    connection: Connection = DEFAULT_CONNECTION,
) -> None:
    """Write all recipients in a form that imports again or, with an id, everything that is held of one person.

    Parameters
    ----------
    recipient_id
        The person. Their export is JSON.
    output
        A file, in place of standard output.
    form
        The default is csv, or jsonl with --json or an output that ends in .jsonl.
    """
    if recipient_id is not None:
        if form:
            raise Failure("one person's export is JSON, so it takes no --format")
        person = connection.call("GET", f"{PATH}/{segment(recipient_id)}/export")
        with _writing(output) as file:
            exporting.write_person(person, file)
        return
    suffix = output.suffix.lower() if output else ""
    if suffix == ".xlsx":
        raise Failure("an export is CSV, which a spreadsheet opens, or JSON Lines; name the output .csv or .jsonl")
    as_lines = form == "jsonl" if form else connection.json or suffix in (".jsonl", ".ndjson")
    left_out = 0

    def profiles(show: Callable[[int, None], None]) -> Iterator[dict[str, Any]]:
        nonlocal left_out
        cursor, count = "", 0
        while cursor is not None:
            page = connection.call("GET", PATH, query={"limit": PAGE, "cursor": cursor or None})
            cursor, count = page["next_cursor"], count + len(page["items"])
            left_out += sum(map(exporting.left_out, page["items"]))
            show(count, None)
            yield from map(exporting.profile_of, page["items"])

    with _progress("Exporting", wanted=bool(output) or not sys.stdout.isatty()) as show, _writing(output) as file:
        (exporting.write_json_lines if as_lines else exporting.write_csv)(profiles(show), file)
    if left_out:
        print(f"Left out, as their secrets are never shown: {left_out:,} webhooks or browsers.", file=sys.stderr)


@app.command
def erase(recipient_id: str, /, *, yes: Flag = False, connection: Connection = DEFAULT_CONNECTION) -> None:
    """Erase a person and their history, for good. Their opt-outs stay in force.

    Parameters
    ----------
    recipient_id
        The person.
    yes
        Do not ask first.
    """
    if not yes:
        if not sys.stdin.isatty():
            raise Failure("an erasure cannot be undone, and there is no terminal to ask on; give --yes")
        print(plain(f"Erase {recipient_id} and their history, for good? [y/N] "), end="", file=sys.stderr, flush=True)
        try:
            answer = sys.stdin.readline()
        except KeyboardInterrupt:
            answer = ""
        if answer.strip().lower() not in ("y", "yes"):
            raise Failure("Nothing was erased.")
    connection.call("DELETE", f"{PATH}/{segment(recipient_id)}")
    if connection.json:
        print_json({"erased": recipient_id})
    else:
        print(plain(f"Erased {recipient_id}."))


def _beside(file: Path, source: Source) -> Path:
    name = "rejected.csv" if source.headings else "rejected.jsonl"
    return file.with_name(f"{file.stem}.{name}") if file.is_file() else Path(name)


def _print_readings(source: Source) -> None:
    print_table((plain(f"Column ({source.form})"), "Read as"), source.readings)
    print(flush=True)


def _report(source: Source, upload: Upload, rejects: Rejects, *, dry_run: bool, as_json: bool) -> None:
    counts = {**upload.counts, "rejected": rejects.count}
    if as_json:
        print_json(
            {
                "dry_run": dry_run,
                **counts,
                "rejected_file": str(rejects.path) if rejects.count else None,
                "first_rejected": rejects.first,
                "columns": [{"heading": heading, "read_as": reading} for heading, reading in source.readings],
            }
        )
        return
    if not source.headings:
        _print_readings(source)
    if rejects.first:
        print_table(("Line", "Field", "Rejected because"), (list(each.values()) for each in rejects.first))
        print(f"and {rejects.count - len(rejects.first):,} more\n" if rejects.count > len(rejects.first) else "")
    summary = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    print(f"Dry run, nothing stored: {summary}." if dry_run else f"{summary}.")


@contextmanager
def _plain_failures() -> Iterator[None]:
    """They quote the file, which is other people's text."""
    try:
        yield
    except Failure as failure:
        raise Failure(plain(failure)) from None


@contextmanager
def _writing(output: Path | None) -> Iterator[Any]:
    if output is None:
        with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as file:
            yield file
        return
    try:
        with _replacing(output) as private:
            yield private
    except OSError as error:
        raise Failure(f"cannot write {output}: {error.strerror}") from error


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    """The file that was there stays until the new one is whole."""
    if path.exists() and not path.is_file():  # A pipe or a device.
        with open_private(path, "utf-8") as file:
            yield file
        return
    target = path.resolve()
    draft = target.with_name(f".tidings-{secrets.token_hex(8)}.part")
    try:
        with open_private(draft, "utf-8") as file:
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _progress(doing: str, *, wanted: bool = True) -> Iterator[Callable[[int, float | None], None]]:
    """Gives a function that takes the rows done, and the share of the whole if that is known."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda rows, share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        bar = progress.add_task(doing, total=None)
        yield lambda rows, share: progress.update(
            bar, description=f"{doing}: {rows:,} rows", total=None if share is None else 1, completed=share
        )

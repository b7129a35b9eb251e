"""`tidings dlq`."""

import time
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from cyclopts import App, Parameter

from tidings.cli import Failure
from tidings.cli.connection import DEFAULT_CONNECTION, Connection, segment
from tidings.cli.output import plain, print_history, print_json, print_table, short_time
from tidings.model.units import Duration

app = App(name="dlq", help="List, show, replay or discard dead letters.")

PATH = "/v1/dead-letters"
POLL_SECONDS = 0.25

Flag = Annotated[bool, Parameter(negative="", show_default=False)]
Everything = Annotated[Flag, Parameter(name="--all", help="Take every dead letter, with no filter.")]


@Parameter(name="*", group="Filter")
@dataclass(frozen=True, kw_only=True)
class Criteria:
    ids: Annotated[
        list[str] | None, Parameter(name="--id", negative="", help="A notification id. Repeat it for each.")
    ] = None
    recipient_id: Annotated[str | None, Parameter(name="--recipient", help="A recipient's id.")] = None
    event_type: Annotated[str | None, Parameter(help="A workflow's name.")] = None
    channel: Annotated[str | None, Parameter(help="A channel that failed.")] = None
    provider: Annotated[str | None, Parameter(help="A provider that failed.")] = None
    reason: Annotated[str | None, Parameter(help="Such as exhausted, expired or bad_template.")] = None
    since: Annotated[str | None, Parameter(help="Died since this RFC 3339 time, or this long ago: 4h.")] = None
    until: Annotated[str | None, Parameter(help="Died before this time, or this long ago.")] = None

    def fields(self) -> dict[str, Any]:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return given | {name: _instant(given[name]) for name in ("since", "until") if name in given}

    def chosen(self, everything: bool) -> dict[str, Any]:
        if not (self.fields() or everything):
            raise Failure("give a filter, such as --reason or --since, or --all for every dead letter")
        return self.fields()


NO_CRITERIA = Criteria()


def _instant(text: str) -> str:
    try:
        return (datetime.now(UTC) - timedelta(seconds=Duration.parse(text))).isoformat()
    except ValueError:
        return text


@app.command(name="list")
def list_dead(
    *,
    group: Flag = False,
    limit: int = 20,
    criteria: Criteria = NO_CRITERIA,
    connection: Connection = DEFAULT_CONNECTION,
) -> None:
    """List dead letters, newest first.

    Parameters
    ----------
    group
        Count them by cause instead.
    limit
        The most to show.
    """
    path, query = (f"{PATH}/groups", {}) if group else (PATH, {"limit": limit})
    reply = connection.call("GET", path, query=query | criteria.fields())
    if connection.json:
        print_json(reply)
    elif not reply["items"]:
        print("No dead letters.")
    elif group:
        keys = ("count", "reason", "channels", "providers", "code")
        rows = (
            (*(item[key] for key in keys), short_time(item["first_at"]), short_time(item["last_at"]))
            for item in reply["items"]
        )
        print_table(("Count", "Reason", "Channels", "Providers", "Code", "First (UTC)", "Last (UTC)"), rows)
    else:
        keys = ("notification_id", "recipient_id", "event_type", "reason", "detail")
        rows = ((short_time(item["dead_at"]), *(item[key] for key in keys)) for item in reply["items"])
        print_table(("Died (UTC)", "Id", "Recipient", "Event type", "Reason", "Detail"), rows)
        print(f"{len(reply['items']):,} of {reply['total']:,}")


@app.command
def show(notification_id: str, /, *, recipient: str | None = None, connection: Connection = DEFAULT_CONNECTION) -> None:
    """Show a dead letter: its event, every vendor reply, and why it ended.

    Parameters
    ----------
    notification_id
        The id that `list` shows.
    recipient
        Only this recipient's.
    """
    reply = connection.call("GET", f"{PATH}/{segment(notification_id)}", query={"recipient_id": recipient})
    if connection.json:
        print_json(reply)
        return
    for item in reply["items"]:
        print_history(item)
        print_json(item["event"])


@app.command
def discard(
    *,
    everything: Everything = False,
    criteria: Criteria = NO_CRITERIA,
    connection: Connection = DEFAULT_CONNECTION,
) -> None:
    """Discard dead letters.

    They keep their timeline, but are no longer listed or replayed.
    """
    reply = connection.call("POST", f"{PATH}/discard", {"filter": criteria.chosen(everything)})
    if connection.json:
        print_json(reply)
    else:
        print(f"Discarded {reply['discarded']:,}.")


@app.command
def replay(
    *,
    rate: str = "100/s",
    dry_run: Flag = False,
    unconfirmed: Flag = False,
    detach: Flag = False,
    resume: str | None = None,
    cancel: str | None = None,
    everything: Everything = False,
    criteria: Criteria = NO_CRITERIA,
    connection: Connection = DEFAULT_CONNECTION,
) -> None:
    """Replay dead letters.

    The server does the work, so it goes on if this command or the server is restarted.

    Parameters
    ----------
    rate
        The pace, such as 100/s or 500/m.
    dry_run
        Only count what would be replayed and skipped.
    unconfirmed
        Also take what a vendor accepted and never confirmed.
    detach
        Start it, and do not wait.
    resume
        Follow a replay that has already begun, by its id.
    cancel
        Stop a replay where it is, by its id.
    """
    if dry_run and (cancel or resume):
        raise Failure("--dry-run previews a new replay, so it cannot go with --resume or --cancel")
    if cancel:
        job = connection.call("POST", f"{PATH}/replays/{segment(cancel)}/cancel")
    elif resume:
        job = connection.call("GET", f"{PATH}/replays/{segment(resume)}")
    else:
        chosen = criteria.chosen(everything or dry_run)
        pace = f"{rate}/s" if rate.isdigit() else rate
        job = connection.call(
            "POST",
            f"{PATH}/replay",
            {"filter": chosen, "rate": pace, "dry_run": dry_run, "unconfirmed": unconfirmed},
        )
    if job["status"] == "running" and not detach:
        job = _follow(job, connection)
    if connection.json:
        print_json(job)
    else:
        print(_summary(job))
    if job["status"] == "cancelled" and not cancel:
        raise Failure("the replay was cancelled before it had finished")


def _summary(job: dict[str, Any]) -> str:
    skipped = plain([f"{count:,} {reason}" for reason, count in job["skipped"].items()])
    done = "Would replay" if job["status"] == "preview" else f"{job['id']} is {job['status']}: replayed"
    return f"{done} {job['replayed']:,} of {job['total']:,}" + (f"; skipped {skipped}." if skipped else ".")


def _follow(job: dict[str, Any], connection: Connection) -> dict[str, Any]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console, job_id = Console(stderr=True), job["id"]
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    try:
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
            bar = progress.add_task(job_id, total=job["total"])
            while job["status"] == "running":
                time.sleep(POLL_SECONDS)
                job = connection.call("GET", f"{PATH}/replays/{job_id}")
                progress.update(bar, completed=job["replayed"] + sum(job["skipped"].values()))
    except (Failure, KeyboardInterrupt) as error:
        raise Failure(
            f"{error}\nThe replay goes on. Follow it with `tidings dlq replay --resume {job_id}`.".strip()
        ) from None
    return job

"""`tidings send`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, NoReturn

from cyclopts import Parameter

from tidings.cli import Failure
from tidings.cli.connection import DEFAULT_CONNECTION, Connection
from tidings.cli.output import plain, print_json

Several = Annotated[list[str] | None, Parameter(negative="")]


def send(
    event_type: str | None = None,
    recipient: Several = None,
    *,
    data: str | None = None,
    file: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    notification_id: Annotated[str | None, Parameter(name="--id")] = None,
    template: str | None = None,
    channel: Several = None,
    priority: str | None = None,
    provider: str | None = None,
    wait: str | None = None,
    connection: Connection = DEFAULT_CONNECTION,
) -> None:
    """Send a notification, such as `tidings send payment.cleared user_142 --data '{"order_id": "o_1"}'`.

    Parameters
    ----------
    event_type
        The workflow's name.
    recipient
        One or more recipient ids.
    data
        The template's variables, as a JSON object.
    file
        A JSON envelope, or - for standard input. Other options override its fields.
    notification_id
        Makes it safe to run the command again.
    template
        In place of the workflow's template.
    channel
        In place of the workflow's channels. Repeat it for each.
    priority
        critical, high, normal or low.
    provider
        Use only this provider, with no failover, to try out its account.
    wait
        Wait this long for the first outcome, such as 5s, and fail if it is a dead letter.
    """
    envelope = _object(_read(file), str(file)) if file else {}
    options = {
        "event_type": event_type,
        "recipient_id": recipient[0] if recipient and len(recipient) == 1 else None,
        "recipients": recipient if recipient and len(recipient) > 1 else None,
        "data": None if data is None else _object(data, "--data"),
        "notification_id": notification_id,
        "template_id": template,
        "channels": channel,
        "priority": priority,
        "provider": provider,
    }
    if recipient:
        envelope = {key: value for key, value in envelope.items() if not key.startswith("recipient")}
    envelope |= {key: value for key, value in options.items() if value is not None}
    if not envelope:
        raise Failure("give an event type and a recipient, or --file")
    reply = connection.call("POST", "/v1/notifications", envelope, {"wait": wait})
    if connection.json:
        print_json(reply)
    else:
        verdict = "is a repeat, so nothing new is sent" if reply["duplicate"] else "is stored"
        print(plain(f"{reply['notification_id']} {verdict}" + (f": {reply['status']}" if "status" in reply else "")))
    if reply.get("status") == "dead":
        raise Failure(plain(f"it is a dead letter; `tidings status {reply['notification_id']}` says why"))


def _read(file: Path) -> bytes:
    try:
        return sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
    except OSError as error:
        raise Failure(f"cannot read {file}: {error.strerror}") from error


def _object(text: str | bytes, source: str) -> dict[str, Any]:
    try:
        value = json.loads(text, parse_constant=_no_number)
    except (ValueError, RecursionError) as error:
        raise Failure(f"{source} is not valid JSON: {error}") from error
    if not isinstance(value, dict):
        raise Failure(f"{source} must be a JSON object")
    return value


def _no_number(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a JSON number; write null")

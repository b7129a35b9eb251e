"""`tidings send`."""

import json
import sys
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any, NoReturn

from cyclopts import Parameter

from tidings.cli import Failure
from tidings.cli.connection import DEFAULT_CONNECTION, Connection
from tidings.cli.output import plain, print_json

Several = Annotated[list[str] | None, Parameter(negative="")]


@Parameter(name="*")
@dataclass(frozen=True)
class EnvelopeArguments:
    """What `send` and `explain` both take.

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
    """

    event_type: str | None = None
    recipient: Several = None
    _: KW_ONLY
    data: str | None = None
    file: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None
    notification_id: Annotated[str | None, Parameter(name="--id")] = None
    template: str | None = None
    channel: Several = None
    priority: str | None = None
    provider: str | None = None

    def envelope(self) -> dict[str, Any]:
        envelope = _object(_read(self.file), str(self.file)) if self.file else {}
        options = {
            "event_type": self.event_type,
            "recipient_id": self.recipient[0] if self.recipient and len(self.recipient) == 1 else None,
            "recipients": self.recipient if self.recipient and len(self.recipient) > 1 else None,
            "data": None if self.data is None else _object(self.data, "--data"),
            "notification_id": self.notification_id,
            "template_id": self.template,
            "channels": self.channel,
            "priority": self.priority,
            "provider": self.provider,
        }
        if self.recipient:
            envelope = {key: value for key, value in envelope.items() if not key.startswith("recipient")}
        envelope |= {key: value for key, value in options.items() if value is not None}
        if not envelope:
            raise Failure("give an event type and a recipient, or --file")
        return envelope


NO_ARGUMENTS = EnvelopeArguments()


def send(
    arguments: EnvelopeArguments = NO_ARGUMENTS, *, wait: str | None = None, connection: Connection = DEFAULT_CONNECTION
) -> None:
    """Send a notification, such as `tidings send payment.cleared user_142 --data '{"order_id": "o_1"}'`.

    Parameters
    ----------
    wait
        Wait this long for the first outcome, such as 5s, and fail if it is a dead letter.
    """
    reply = connection.call("POST", "/v1/notifications", arguments.envelope(), {"wait": wait})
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

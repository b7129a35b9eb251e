"""The `tidings` command. Each subcommand's module is imported only when it runs, to start quickly."""

import os
import sys

from cyclopts import App

from tidings.model.errors import CannotStart

app = App(name="tidings", help="A self-hosted notification dispatcher.")

for _name, _target, _help in (
    ("dev", "dev:dev", "Run a server with sandbox vendors and example workflows."),
    ("init", "config:init", "Write a config to start from."),
    ("serve", "serve:serve", "Run the server."),
    ("check", "config:check", "Check a config and its templates, offline."),
    ("schema", "config:schema", "Print the config's JSON Schema."),
    ("send", "send:send", "Send a notification."),
    ("status", "status:status", "Show what became of a notification."),
    ("explain", "explain:explain", "Show what would be sent, when, by whom and at what cost."),
    ("recipients", "recipients:app", "Import, export or erase recipients."),
    ("dlq", "dlq:app", "List, show, replay or discard dead letters."),
    ("keys", "keys:app", "Make, list or revoke API keys."),
    ("simulate", "simulate:simulate", "Rehearse an outage against your config, on a virtual clock."),
):
    app.command(f"{__name__}.{_target}", name=_name, help=_help)


class Failure(Exception):
    """The command could not do its job. The message is for the person who ran it."""


def main() -> None:
    try:
        try:
            app()
        finally:
            sys.stdout.flush()
    except (CannotStart, Failure) as error:
        sys.exit(str(error))
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)

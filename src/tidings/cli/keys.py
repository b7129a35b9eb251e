"""`tidings keys`."""

from typing import Annotated, Literal

from cyclopts import App, Parameter

from tidings.cli.connection import DEFAULT_CONNECTION, Connection, segment
from tidings.cli.output import print_json, print_table, short_time

app = App(name="keys", help="Make, list or revoke API keys.")


@app.command
def create(
    name: str,
    /,
    *,
    scope: Annotated[tuple[Literal["send", "read", "admin"], ...], Parameter(negative="", show_default=False)] = (
        "send",
    ),
    connection: Connection = DEFAULT_CONNECTION,
) -> None:
    """Make a key, and print it. It cannot be shown again.

    Parameters
    ----------
    name
        What it is for.
    scope
        What it may do. Repeat it for each. The default is send.
    """
    reply = connection.call("POST", "/v1/keys", {"name": name, "scopes": scope})
    if connection.json:
        print_json(reply)
    else:
        print(reply["key"])


@app.command(name="list")
def list_keys(*, connection: Connection = DEFAULT_CONNECTION) -> None:
    """List the keys."""
    reply = connection.call("GET", "/v1/keys")
    if connection.json:
        print_json(reply)
    else:
        rows = ((key["id"], key["name"], key["scopes"], short_time(key["created_at"])) for key in reply["items"])
        print_table(("Id", "Name", "Scopes", "Made (UTC)"), rows)


@app.command
def revoke(key_id: str, /, *, connection: Connection = DEFAULT_CONNECTION) -> None:
    """Revoke a key.

    Parameters
    ----------
    key_id
        The id that `list` shows.
    """
    connection.call("DELETE", f"/v1/keys/{segment(key_id)}")
    if connection.json:
        print_json({"revoked": key_id})
    else:
        print(f"Revoked {key_id}.")

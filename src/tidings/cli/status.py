"""`tidings status`."""

from tidings.cli.connection import DEFAULT_CONNECTION, Connection, segment
from tidings.cli.output import plain, print_history, print_json, print_table, short_time


def status(
    notification_id: str | None = None,
    /,
    *,
    recipient: str | None = None,
    limit: int = 20,
    connection: Connection = DEFAULT_CONNECTION,
) -> None:
    """Show what became of a notification or, with no id, list the latest.

    Parameters
    ----------
    notification_id
        The id that it was sent with, or that the reply gave.
    recipient
        Only this recipient's.
    limit
        The most to show.
    """
    path = "/v1/notifications" + (f"/{segment(notification_id)}" if notification_id else "")
    reply = connection.call("GET", path, query={"recipient_id": recipient, "limit": limit})
    if connection.json:
        print_json(reply)
    elif not notification_id:
        keys = ("notification_id", "recipient_id", "event_type", "status", "reason")
        print_table(
            ("Time (UTC)", "Id", "Recipient", "Event type", "Status", "Reason"),
            ((short_time(item["created_at"]), *(item[key] for key in keys)) for item in reply["items"]),
        )
    else:
        for history in reply["recipients"]:
            print_history(history)
        if sum(reply["counts"].values()) > 1:
            print("In all:", plain([f"{count} {name}" for name, count in reply["counts"].items()]))

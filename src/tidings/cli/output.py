"""Tables for people, and JSON for scripts."""

import json
from collections.abc import Iterable, Sequence
from typing import Any


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def plain(value: Any) -> str:
    """Ids and vendors' replies are other people's text, so nothing in them may steer the terminal."""
    if isinstance(value, list):
        return ", ".join(map(plain, value))
    return "" if value is None else "".join(char if char.isprintable() else " " for char in str(value))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # A line for each row, for grep.
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def short_time(timestamp: str) -> str:
    return timestamp[:19].replace("T", " ")


def print_history(history: dict[str, Any]) -> None:
    why = f" ({history['reason']}: {history['detail']})" if history["reason"] else ""
    more = "" if history["done"] else ", not done"
    print(plain(f"{history['notification_id']} to {history['recipient_id']}: {history['status']}{more}{why}"))
    print_table(
        ("Time (UTC)", "Channel", "Provider", "Event", "Detail"),
        (
            (
                short_time(entry["at"]),
                entry.get("channel"),
                entry.get("provider"),
                entry["event"],
                entry["detail"],
            )
            for entry in history["timeline"]
        ),
    )

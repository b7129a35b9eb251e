"""`tidings explain`."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

from tidings.cli.connection import DEFAULT_CONNECTION, Connection
from tidings.cli.output import plain, print_json, print_table, short_time
from tidings.cli.send import NO_ARGUMENTS, EnvelopeArguments

SOON = timedelta(seconds=2)
SHOWN_CHARACTERS = 300

Json = dict[str, Any]


def explain(arguments: EnvelopeArguments = NO_ARGUMENTS, *, connection: Connection = DEFAULT_CONNECTION) -> None:
    """Show what `tidings send` would send, when, by whom and at what cost, and why not the rest. Nothing is sent."""
    reply = connection.call("POST", "/v1/explain", arguments.envelope())
    if connection.json:
        print_json(reply)
        return
    terms = f"category {reply['category']}, {reply['priority']} priority, {reply['mode']} until {reply['until']}"
    print(plain(f"{reply['event_type']}: {terms}"))
    for recipient in reply["recipients"]:
        print("\n" + plain(f"To {recipient['recipient_id']}"))
        print_table(
            ("Channel", "Would", "When (UTC)", "To", "By", "Cost", "Why"),
            (row for plan in recipient["channels"] for row in _rows(plan)),
        )
        if content := [row for plan in recipient["channels"] for row in _content(plan)]:
            print()
            print_table(("Channel", "Part", "Content"), content)
    print(f"\nIt would cost {_money(reply['cost'])}, before any fallback. Nothing was sent.")


def _rows(plan: Json) -> list[tuple[str, ...]]:
    why = ": ".join(filter(None, (plan["reason"], plan["detail"])))
    if not plan["routes"]:
        return [(plan["channel"], plan["verdict"], "", "", "", "", why)]
    segments = f"{plan['segments']} segments" if (plan["segments"] or 0) > 1 else ""
    return [
        (
            plan["channel"],
            plan["verdict"],
            "now" if datetime.fromisoformat(route["at"]) < datetime.now(UTC) + SOON else short_time(route["at"]),
            _shortened(route["destination"], 40),
            ", then ".join(route["providers"]),
            _money(route["cost"]),
            "; ".join(filter(None, (why, segments, route["waiting_for"]))),
        )
        for route in plan["routes"]
    ]


def _content(plan: Json) -> list[tuple[str, str, str]]:
    parts = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in (plan["content"] or {}).items()
        if value and name != "headers"
    }
    if "text" in parts:
        parts.pop("html", None)
    return [(plan["channel"], name, _shortened(value, SHOWN_CHARACTERS)) for name, value in parts.items()]


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def _money(cost: float) -> str:
    return f"{cost:,.6f}".rstrip("0").rstrip(".")

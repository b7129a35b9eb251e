"""Reads the page's form. Each control comes with how it was shown, and only the differences count."""

from urllib.parse import parse_qsl

from starlette.datastructures import ImmutableMultiDict

from tidings.model.decoding import from_text_fields
from tidings.model.errors import Refusal
from tidings.model.profile import check_timezone
from tidings.model.recipient import QuietHours
from tidings.services.preference_changes import Changes
from tidings.services.preference_page import PERSONAL_CHANNELS, Switch

Form = ImmutableMultiDict[str, str]


def switch_text(channel: str, category: str | None) -> str:
    return f"{channel}:{category or ''}"


def clock_text(time: str | None) -> str:
    return time.zfill(5) if time else ""


def read_form(body: bytes) -> Form:
    return ImmutableMultiDict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


def switch_changes(form: Form) -> Changes:
    ticked, shown_on, shown_off = set(_switches(form, "on")), _switches(form, "was_on"), _switches(form, "was_off")
    return Changes(
        on=[each for each in shown_off if each in ticked],
        off=[each for each in shown_on if each not in ticked],
        shown_off=shown_off,
    )


def add_time_changes(changes: Changes, form: Form) -> None:
    """Raises `Refusal`."""
    if _changed(form, "timezone"):
        check_timezone("timezone", form["timezone"])
        changes.timezone = form["timezone"]
    if _changed(form, "start") or _changed(form, "end"):
        start, end = form.get("start", ""), form.get("end", "")
        if start and start == end:
            raise Refusal("end", "must differ from the start")
        changes.quiet_hours = from_text_fields({"start": start, "end": end}, QuietHours) if start or end else None


def _changed(form: Form, name: str) -> bool:
    return name in form and form[name] != form.get(f"was_{name}")


def _switches(form: Form, name: str) -> list[Switch]:
    pairs = (text.partition(":") for text in dict.fromkeys(form.getlist(name)))
    return [
        Switch(channel, category or None)
        for named, _, category in pairs
        for channel in PERSONAL_CHANNELS
        if channel == named
    ]

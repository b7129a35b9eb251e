"""Writes recipients in a form that imports again to the same result."""

import csv
import json
from collections.abc import Iterable
from typing import Any, TextIO

from tidings.cli.roster import cells

Json = dict[str, Any]

COLUMNS = (
    *("id", "name", "email", "phone", "locale", "timezone", "country", "region", "quiet_hours"),
    *("attributes", "devices", "chat", "preferences", "consents"),
)


def profile_of(recipient: Json) -> Json:
    """Without webhooks and browser subscriptions: reads do not give their secrets, and they are no use without."""
    fields = recipient | {
        "devices": [
            {"platform": each["platform"], "token": each["token"]}
            for each in recipient["devices"]
            if each["platform"] != "webpush"
        ],
        "preferences": {key: value for key, value in recipient["preferences"].items() if value},
    }
    return {name: fields[name] for name in COLUMNS if fields[name] not in (None, [], {})}


def left_out(recipient: Json) -> int:
    return len(recipient["webhooks"]) + sum(each["platform"] == "webpush" for each in recipient["devices"])


def write_person(export: Json, file: TextIO) -> None:
    file.write(json.dumps(export, indent=2) + "\n")


def write_json_lines(profiles: Iterable[Json], file: TextIO) -> None:
    file.writelines(json.dumps(profile, ensure_ascii=False) + "\n" for profile in profiles)


def write_csv(profiles: Iterable[Json], file: TextIO) -> None:
    file.write("\ufeff")  # Without it, Excel does not take the file for UTF-8.
    writer = csv.writer(file)
    writer.writerow(COLUMNS)
    writer.writerows([_cell(name, profile) for name in COLUMNS] for profile in profiles)


def _cell(name: str, profile: Json) -> str:
    if (value := profile.get(name)) is None:
        return ""
    if name == "quiet_hours" and len(span := f"{value['start']}-{value['end']}") == len("22:00-07:00"):
        return cells.write(span)
    if not isinstance(value, str):
        return cells.as_json(value)
    if name == "id" and (
        cells.ROUNDED.fullmatch(value)
        or cells.FOOTER.fullmatch(value)
        or (len(profile) == 1 and cells.REMARK.match(value))
    ):
        return cells.exact(value)
    return cells.write(value)

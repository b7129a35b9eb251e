"""Turns the rows under one header into profiles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tidings.cli import Failure
from tidings.cli.roster import cells, values
from tidings.cli.roster.headings import EVERY, IGNORE, UNCLEAR, Hints, Target, attribute, squeezed
from tidings.model.errors import Refusal
from tidings.model.words import CHANNELS

Json = dict[str, Any]

_STRUCTURES = ("attributes", "chat", "preferences", "consents", "devices", "webhooks")
_NAME_PARTS = ("first_name", "last_name")
_READERS: dict[str, Callable[[str], Any]] = {
    "phone": values.phone,
    "country": values.country,
    "quiet_hours": values.quiet_hours,
    "quiet_hours.start": values.time_of_day,
    "quiet_hours.end": values.time_of_day,
    "devices.platform": values.platform,
    **dict.fromkeys(_STRUCTURES, values.structure),
}


@dataclass(frozen=True, slots=True)
class Column:
    index: int
    heading: str
    target: Target
    read: Callable[[str], Any]


class Layout:
    """With `typed`, a row holds JSON values, and its text is taken as it is."""

    def __init__(self, headings: Sequence[str], hints: Hints, *, typed: bool = False) -> None:
        self.headings = [heading.strip() for heading in headings]
        self._hints, self._typed = hints, typed
        self._width = max((index + 1 for index, heading in enumerate(self.headings) if heading), default=0)
        self._columns = [
            Column(index, self.headings[index], target, _reader(target, hints))
            for index, target in _targets(self.headings, hints)
        ]
        self._used = [column for column in self._columns if column.target != IGNORE]
        self._id = next((column for column in self._used if column.target == ("id",)), None)
        _check(self._used)

    def readings(self) -> list[tuple[str, str]]:
        """Each heading, with how it is read."""
        return [(column.heading, _describe(column.target)) for column in self._columns if column.heading]

    def profile(self, row: Sequence[Any]) -> Json:
        if len(row) > self._width and not self._typed and "".join(row[self._width :]).strip():
            raise Refusal(None, "has a value beyond the last heading; a cell that holds the separator needs quotes")
        profile: Json = {}
        nested: dict[Target, Any] = {}
        for column in self._used:
            if column.index >= len(row):
                break
            try:
                if self._typed:
                    value = _typed_value(column, row[column.index])
                else:
                    value = None if (text := cells.read(row[column.index])) is None else column.read(text)
            except ValueError as error:
                raise Refusal(column.heading, str(error)) from None
            if value is None:
                continue
            if len(column.target) == 1:
                profile[column.target[0]] = value
            else:
                nested[column.target] = value
        if self._id is None or "id" not in profile:
            raise Refusal("id", "is required")
        if not self._typed:
            _check_id(row[self._id.index].strip(), alone=len(profile) == 1 and not nested and len(self._used) > 1)
        if "first_name" in profile or "last_name" in profile:
            profile["name"] = " ".join(profile.pop(part) for part in _NAME_PARTS if part in profile)
        for target, value in nested.items():
            self._place(profile, target, value, nested)
        return profile

    def _place(self, profile: Json, target: Target, value: Any, nested: dict[Target, Any]) -> None:
        match target:
            case ("attribute" | "attributes", name):
                _within(profile, "attributes")[name] = value
            case ("chat" | "quiet_hours" as field, name):
                _within(profile, field)[name] = value
            case ("devices", "apns" | "fcm" | "token" as kind):
                platform = nested.get(("devices", "platform")) if kind == "token" else kind
                if platform is None:
                    raise Refusal("devices", "a device token needs its platform: apns or fcm")
                _listed(profile, "devices").append({"platform": platform, "token": value})
            case ("preferences" | "opt_outs" as kind, category, channel) if kind == "preferences" or not value:
                path = ("channels",) if category == EVERY else ("categories", category)
                switches = _within(profile, "preferences", *path)
                for each in CHANNELS if channel == EVERY else (channel,):
                    switches[each] = value and switches.get(each, True)  # Where two columns differ, no wins.
            case ("consents", category, channel) if channel not in ("source", "at"):
                source, at = (
                    nested.get(("consents", category, detail)) or nested.get(("consents", EVERY, detail))
                    for detail in ("source", "at")
                )
                source = source or self._hints.consent_source or (None if value else "import")
                if source is None:
                    raise Refusal("consents", "a consent needs its source: a `Consent source` cell or --consent-source")
                consent = {"category": category, "granted": value, "source": source, "at": at}
                # A yes for every channel goes before a no for one, which would otherwise bar it.
                consents = _listed(profile, "consents")
                consents.insert(
                    0 if value else len(consents), consent | ({} if channel == EVERY else {"channel": channel})
                )


def _targets(headings: Sequence[str], hints: Hints) -> list[tuple[int, Target]]:
    targets = [hints.target(heading) for heading in headings]
    has_tokens = ("devices", "token") in targets and ("devices", "platform") not in targets
    found: list[tuple[int, Target]] = []
    for index, (heading, target) in enumerate(zip(headings, targets, strict=True)):
        if hints.id_column and hints.is_id(heading):
            found.append((index, ("id",)))
            if target[0] in ("id", "attribute"):
                continue
        if (hints.id_column and target == ("id",)) or (target[0] in _NAME_PARTS and ("name",) in targets):
            target = attribute(heading)
        elif has_tokens and squeezed(heading) in ("platform", "os"):
            target = ("devices", "platform")
        found.append((index, target))
    return found


def _check(columns: Sequence[Column]) -> None:
    seen: dict[Target, Column] = {}
    for column in columns:
        heading = column.heading
        if column.target == UNCLEAR:
            raise Failure(
                f"the column `{heading}` looks like people's choice, but not of what. Say which, such as"
                f" --column '{heading}=email opt out', '{heading}=marketing consent' or '{heading}=attribute'"
            )
        if (first := seen.setdefault(column.target, column)) is not column:
            if squeezed(first.heading) == squeezed(heading):
                mend = "Rename or remove one"
            elif column.target == ("id",):
                mend = f"Choose one, such as --id-column '{first.heading}'"
            else:
                mend = f"Set one aside, such as --column '{heading}=attribute'"
            raise Failure(
                f"two columns are for {_describe(column.target)}: `{first.heading}` (column {first.index + 1})"
                f" and `{heading}` (column {column.index + 1}). {mend}"
            )


def _check_id(cell: str, *, alone: bool) -> None:
    try:
        values.unrounded(cell)
    except ValueError as error:
        raise Refusal("id", str(error)) from None
    if cells.FOOTER.fullmatch(cell) or (alone and cells.REMARK.match(cell)):
        raise Refusal(None, "looks like a total or a note, not a person")


def _reader(target: Target, hints: Hints) -> Callable[[str], Any]:
    match target:
        case ("consents", _, "source"):
            return str
        case ("consents", _, "at"):
            return partial(values.moment, order=hints.date_order)
        case (kind, _, _):
            return partial(values.allowed, asks_for_refusal=kind == "opt_outs")
    return _READERS.get(".".join(target), str)


def _typed_value(column: Column, value: Any) -> Any:
    if value is None or value == "":
        return None
    if isinstance(value, str):
        return column.read(value)
    if column.target[0] in ("attribute", "attributes"):
        return value
    if not isinstance(value, dict | list):
        return column.read(str(value))
    if column.read not in (values.structure, values.quiet_hours):
        raise ValueError("must be a single value")
    return value


def _within(parent: Json, *path: str) -> Json:
    for key in path:
        if not isinstance(parent := parent.setdefault(key, {}), dict):
            raise Refusal(key, "must be a JSON object")
    return parent


def _listed(profile: Json, key: str) -> list[Json]:
    if not isinstance(items := profile.setdefault(key, []), list):
        raise Refusal(key, "must be a JSON array")
    return items


def _describe(target: Target) -> str:
    match target:
        case ("ignore",):
            return "ignored"
        case ("attribute" | "attributes", name):
            return f"attributes.{name}"
        case ("consents", category, "source" | "at" as detail):
            return f"{'time' if detail == 'at' else detail} of consent" + (
                "" if category == EVERY else f" to {category}"
            )
        case (kind, category, channel):
            about = " by ".join(part for part in (category, channel) if part != EVERY)
            return {"consents": "consent to ", "opt_outs": "opt-out of ", "preferences": "preference for "}[
                kind
            ] + about
    return ".".join(target)

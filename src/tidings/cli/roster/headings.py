"""What a column's heading means, as a target: the path of a field in a profile."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tidings.cli import Failure
from tidings.cli.roster.values import DateOrder
from tidings.model.errors import suggestion
from tidings.model.words import CHANNELS

Target = tuple[str, ...]

IGNORE: Target = ("ignore",)
UNCLEAR: Target = ("unclear",)
EVERY = "*"  # In place of a category or a channel.
REJECTED_COLUMNS = ("rejected_line", "rejected_reason")

# Matched against a heading's letters and digits alone, in lower case.
_FIELDS = {
    "id": r"(user|recipient|customer|contact|member|subscriber|external)?id|uid",
    "name": r"(full|display|customer|contact|recipient)?name",
    "first_name": r"(first|given|fore)name",
    "last_name": r"(last|family|sur)name",
    "email": r"(user|contact|customer|primary)?e?mail(addr|address)?",
    "phone": r"((mobile|cell|tele|contact|primary)?phone|mobile|cell|tel|msisdn)(number|no|nr)?|smsnumber",
    "locale": r"locale|lang|(preferred)?language(code)?",
    "timezone": r"timezone|tz",
    "country": r"country(code)?",
    "region": r"region",
    "quiet_hours": r"quiethours",
    "quiet_hours.start": r"quiet(hours)?(start|from)",
    "quiet_hours.end": r"quiet(hours)?(end|to|until)",
    "devices.apns": r"(apns|ios)(device|push)?token|devicesapns",
    "devices.fcm": r"(fcm|android|firebase)(device|push|registration)?token|devicesfcm",
    "devices.token": r"(devices?|push)token",
    "devices.platform": r"(devices?|push)platform",
    **{name: name for name in ("attributes", "devices", "webhooks", "chat", "preferences", "consents")},
}
_CHANNEL = "|".join(CHANNELS)
_PATH = re.compile(
    rf"(attributes|chat)\.(.+)|(preferences|opt_outs)\.(.+)\.({_CHANNEL}|\*)"
    rf"|(consents)\.(.+)\.({_CHANNEL}|\*|source|at)"
)
_DETAILS = {"source": "source"} | dict.fromkeys(("at", "on", "date", "time", "timestamp"), "at")
_CHOICES = {
    "opt_outs": re.compile(r"\b(opt(ed)? ?out|unsubscribed?|do not( contact)?|disabled)\b"),
    "consents": re.compile(r"\b(consent(s|ed)?|opt(ed)? ?in)\b"),
    "preferences": re.compile(r"\b(allow(ed|s)?|accepts?|enabled|subscribed|pref(erence)?s?)\b"),
}


@dataclass(frozen=True)
class Hints:
    """What the user said of a file."""

    encoding: str = "utf-8-sig"
    sheet: str | None = None
    id_column: str | None = None
    columns: dict[str, Target] = field(default_factory=dict)  # By `squeezed` heading.
    date_order: DateOrder | None = None
    consent_source: str | None = None

    def target(self, heading: str) -> Target:
        return self.columns.get(squeezed(heading)) or _target(heading.strip())

    def is_id(self, heading: str) -> bool:
        return squeezed(heading) == squeezed(self.id_column) if self.id_column else self.target(heading) == ("id",)

    def likeness(self, row: Sequence[str]) -> tuple[bool, int]:
        """How much a row looks like the header: whether it names an id, and how many fields."""
        fields = {target for target in map(self.target, row) if ".".join(target) in _FIELDS}
        return any(map(self.is_id, row)), len(fields)


def squeezed(heading: str) -> str:
    return "".join(_words(heading))


def chosen_columns(options: Sequence[str]) -> dict[str, Target]:
    """From `--column HEADING=FIELD`."""
    chosen = {}
    for option in options:
        heading, _, name = option.rpartition("=")
        target = _target(name := name.strip())
        if name == "attribute":
            target = attribute(heading)
        elif name == "ignore":
            target = IGNORE
        elif not heading or target in (UNCLEAR, IGNORE, attribute(name)):
            known = suggestion(name, [*_FIELDS, "attribute", "ignore"])
            raise Failure(f"--column takes HEADING=FIELD, such as 'Work phone=phone' or 'Notes=ignore'{known}")
        chosen[squeezed(heading)] = target
    return chosen


def attribute(heading: str) -> Target:
    """Named so that a template can say it."""
    return "attribute", "_".join(_words(heading))


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+", heading.casefold())


def _target(heading: str) -> Target:
    if not squeezed(heading) or attribute(heading)[1] in REJECTED_COLUMNS:
        return IGNORE
    if match := _PATH.fullmatch(heading):
        kind, *rest = filter(None, match.groups())
        if kind == "preferences":
            rest[0] = EVERY if rest[0] == "channels" else rest[0].removeprefix("categories.")
        return kind, *rest
    bare = squeezed(re.sub(r"(?i)\((required|optional|e\.?164)\)", "", heading))
    for name, spellings in _FIELDS.items():
        if re.fullmatch(spellings, bare):
            return tuple(name.split("."))
    return _choice(heading) or attribute(heading)


def _choice(heading: str) -> Target | None:
    """Such as `SMS opt-out` or `Marketing email consent`."""
    phrase = " ".join(_words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)))
    phrase = re.sub(r"\be ?mails?\b", "email", phrase).replace("whats app", "whatsapp")
    if phrase in CHANNELS:
        return "preferences", EVERY, phrase
    kind = next((kind for kind, pattern in _CHOICES.items() if pattern.search(phrase)), None)
    if kind is None:
        return None
    words = _CHOICES[kind].sub("", phrase).split()
    detail = _DETAILS[words.pop()] if words and words[-1] in _DETAILS else None
    channel = next((word for word in words if word in CHANNELS), EVERY)
    category = "_".join(word for word in words if word not in (channel, "to", "from", "of", "for")) or EVERY
    if detail:
        # A date of unsubscribing may be all that says they did.
        return {"consents": (kind, category, detail), "opt_outs": UNCLEAR}.get(kind)
    if kind == "preferences" and channel == EVERY:
        return UNCLEAR if "subscribed" in phrase or "marketing" in phrase else None
    if category == EVERY and channel == EVERY:
        return UNCLEAR
    return "preferences" if kind == "consents" and category == EVERY else kind, category, channel

"""Durations and rates as people write them: `30s`, `100/s`."""

import re
from typing import Any, Self

SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,9})?"
_UNIT = "|".join(SECONDS)
LONGEST = 3650 * SECONDS["d"]


class Duration(float):
    """Seconds."""

    pattern = rf"^({_NUMBER}) ?({_UNIT})$"

    @classmethod
    def parse(cls, text: object) -> Self:
        if not (match := re.fullmatch(cls.pattern, str(text).strip())):
            raise ValueError(f"`{text}` is not a duration; write it like 250ms, 30s, 10m, 4h or 3d")
        seconds = float(match[1]) * SECONDS[match[2]]
        if seconds > LONGEST:
            raise ValueError(f"`{text}` is longer than ten years")
        return cls(seconds)

    def __str__(self) -> str:
        unit = next((unit for unit in "dhms" if self >= SECONDS[unit] and self % SECONDS[unit] == 0), "ms")
        return f"{_digits(self / SECONDS[unit], 3)}{unit}"


class Rate(float):
    """Events a second."""

    pattern = rf"^({_NUMBER}) ?/ ?([smhd])$"

    @classmethod
    def parse(cls, text: object) -> Self:
        match = re.fullmatch(cls.pattern, str(text).strip())
        if not match or not float(match[1]):
            raise ValueError(f"`{text}` is not a rate above zero; write it like 100/s, 20/m or 5/h")
        return cls(float(match[1]) / SECONDS[match[2]])

    def __str__(self) -> str:
        counts = {unit: _digits(self * SECONDS[unit], 9) for unit in ("smhd" if self < 1000 else "s")}
        whole = (unit for unit, count in counts.items() if count.isdigit() and count != "0")
        unit = next(whole, "s" if self >= 1 else "d")
        return f"{counts[unit]}/{unit}"


def _digits(number: float, places: int) -> str:
    return f"{number:.{places}f}".rstrip("0").removesuffix(".")


def decode_unit(kind: type, value: Any) -> Any:
    """msgspec's `dec_hook` for the types above."""
    if issubclass(kind, Duration | Rate):
        return kind.parse(value)
    raise NotImplementedError(kind)


def unit_schema(kind: type) -> dict[str, Any]:
    """msgspec's `schema_hook` for the types above."""
    if issubclass(kind, Duration | Rate):
        return {"type": "string", "pattern": kind.pattern}
    raise NotImplementedError(kind)

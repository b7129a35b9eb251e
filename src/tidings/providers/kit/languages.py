"""Finds the nearest of the languages that a vendor offers."""

from collections.abc import Mapping
from typing import Generic, TypeVar

_SYNONYMS = {"no": "nb", "nn": "nb", "iw": "he", "tl": "fil", "cmn": "zh"}
_REGION_OF_SCRIPT = {"hans": "cn", "hant": "tw"}

T = TypeVar("T")


class Languages(Generic[T]):
    """Something for each language tag. A language with no entry of its own gets that of its first region."""

    def __init__(self, offered: Mapping[str, T]) -> None:
        self._offered = {"-".join(_subtags(tag)): value for tag, value in offered.items()}
        for tag, value in offered.items():
            self._offered.setdefault(_subtags(tag)[0], value)

    def nearest(self, tag: str | None) -> T | None:
        language, *rest = _subtags(tag or "")
        tags = [*(f"{language}-{subtag}" for subtag in reversed(rest)), language]
        return next((self._offered[tag] for tag in tags if tag in self._offered), None)


def _subtags(tag: str) -> list[str]:
    language, *rest = tag.lower().replace("_", "-").split("-")
    return [_SYNONYMS.get(language, language), *(_REGION_OF_SCRIPT.get(subtag, subtag) for subtag in rest)]

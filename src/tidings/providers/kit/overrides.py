"""The vendor fields that a producer may set.

In an allow-list, a dict is an object with those fields, a pattern is a string, and the rest are types.
"""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from tidings.model.errors import Refusal, suggestion


def check_fields(fields: object, allowed: Mapping[str, Any]) -> None:
    """Refuse overrides that are not in the allow-list, or not of their listed type."""
    if not isinstance(fields, Mapping):
        raise Refusal(None, "expected an object")
    for name, value in fields.items():
        if name not in allowed:
            raise Refusal(name, f"cannot be overridden{suggestion(name, allowed)}")
        try:
            _check_field(value, allowed[name])
        except Refusal as refusal:
            raise refusal.under(name) from None


def _check_field(value: object, kind: Any) -> None:
    if isinstance(kind, dict):
        check_fields(value, kind)
    elif isinstance(kind, re.Pattern):
        if not isinstance(value, str) or not kind.fullmatch(value):
            raise Refusal(None, f"expected a string that matches {kind.pattern}")
    else:
        try:
            msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            raise Refusal(None, str(error)) from None


def overlay(ours: dict[str, Any], overrides: Mapping[str, Any]) -> None:
    """Lay the producer's fields over ours. Objects are merged, and `overrides` is left as it is."""
    for name, value in overrides.items():
        if isinstance(ours.get(name), dict):
            overlay(ours[name], value)
        else:
            ours[name] = value

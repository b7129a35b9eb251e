"""Checks and encodes the credentials in a provider's settings."""

import base64
from collections.abc import Mapping

from tidings.model.errors import Refusal


def basic_auth(user: str, password: str) -> str:
    return f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"


def require_text(values: Mapping[str, str | None]) -> None:
    """Refuse a setting that is given but blank, or that is not one line."""
    for field, value in values.items():
        if value is not None and not value.strip():
            raise Refusal(field, "must not be empty")
        if value is not None and not value.isprintable():
            raise Refusal(field, "must not hold line breaks or control characters")


def require_user_name(**names: str | None) -> None:
    require_text(names)
    for field, name in names.items():
        if name and ":" in name:
            raise Refusal(field, "must not hold a colon")

"""Callbacks whose signature is a JWT."""

from collections.abc import Sequence
from typing import TypeVar

import jwt
import msgspec

T = TypeVar("T")


def signed_claims(token: str, key: str, algorithms: Sequence[str], claims: type[T]) -> T | None:
    """The claims of a token that the key signed. Raises `ValueError` when they are not of the given type."""
    try:
        # The signature alone: PyJWT would judge the claims by the wall clock.
        payload = jwt.api_jws.decode(token, key, algorithms)
    except jwt.PyJWTError:
        return None
    return msgspec.json.decode(payload, type=claims)

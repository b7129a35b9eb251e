"""The OpenAPI document, made from the operations' own types."""

from collections.abc import Sequence
from typing import Any

from tidings.api.operation import Operation


def openapi_document(operations: Sequence[Operation]) -> dict[str, Any]:
    raise NotImplementedError

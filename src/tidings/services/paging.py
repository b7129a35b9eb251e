"""Cursor paging."""

import base64
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from msgspec import Meta, Struct

from tidings.model.errors import Refusal

T = TypeVar("T")

Limit = Annotated[int, Meta(ge=1, le=1000)]
Cursor = Annotated[str, Meta(max_length=2000, description="The `next_cursor` of the page before.")]
DEFAULT_LIMIT = 50

_RowId = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Text = Annotated[str, Meta(pattern=r"^[^\x00]*$")]


class Paging(Struct, forbid_unknown_fields=True, kw_only=True):
    limit: Limit = DEFAULT_LIMIT
    cursor: Cursor | None = None


class Page(Struct, Generic[T]):
    items: list[T]
    next_cursor: str | None


def row_id_in(cursor: str | None) -> int | None:
    position: int | None = _read(cursor, _RowId)
    return position


def text_in(cursor: str | None) -> str | None:
    position: str | None = _read(cursor, _Text)
    return position


def split(rows: Sequence[T], limit: int, position: Callable[[T], int | str]) -> tuple[Sequence[T], str | None]:
    """A page and its cursor, from rows that were fetched with one to spare."""
    if len(rows) <= limit:
        return rows, None
    return rows[:limit], base64.urlsafe_b64encode(msgspec.json.encode(position(rows[limit - 1]))).decode().rstrip("=")


def _read(cursor: str | None, kind: Any) -> Any:
    if not cursor:
        return None
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(cursor + "=="), type=kind)
    except ValueError:
        raise Refusal("cursor", "is not a cursor that this route gave out") from None

"""The pages behind a signed link, as HTML."""

import zoneinfo
from functools import cache
from typing import Any

from starlette.responses import HTMLResponse

from tidings.api.markup import Pages
from tidings.api.preference_page.form import clock_text, switch_text

# The address of each of these pages is a key to it.
PRIVATE = {
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-frame-options": "DENY",
    "x-robots-tag": "noindex, nofollow",
}
_HALF_HOURS = [f"{hour:02}:{minute:02}" for hour in range(24) for minute in (0, 30)]
_AREAS = ("Africa", "America", "Antarctica", "Arctic", "Asia", "Atlantic", "Australia", "Europe", "Indian", "Pacific")


def page(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    pages = _pages()
    return HTMLResponse(pages.render(template, **values), status, pages.headers | PRIVATE)


@cache
def _pages() -> Pages:
    return Pages(
        __name__, forms="self", switch_text=switch_text, clock_text=clock_text, times=_times_with, zones=_zones_with
    )


def _times_with(chosen: str) -> list[str]:
    return sorted({*_HALF_HOURS, chosen} - {""})


def _zones_with(chosen: str) -> list[tuple[str, list[str]]]:
    """By area. A zone outside the list is offered too, or else saving the page would change it."""
    areas = _zones_by_area()
    listed = any(chosen in names for _, names in areas)
    return [*areas, ("Other", sorted({"UTC"} if listed else {"UTC", chosen}))]


@cache
def _zones_by_area() -> list[tuple[str, list[str]]]:
    names = sorted(zoneinfo.available_timezones())
    return [(area, [name for name in names if name.startswith(f"{area}/")]) for area in _AREAS]

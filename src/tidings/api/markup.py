"""HTML pages that need no script, and nothing from any other host."""

import base64
import hashlib
from collections.abc import Callable
from importlib.resources import files
from typing import Any, Literal

import minijinja


class Pages:
    """A package's templates. They escape what they are given, and get its `page.css` as `style`."""

    def __init__(self, package: str, *, forms: Literal["none", "self"], **filters: Callable[..., Any]) -> None:
        folder = files(package)
        sheets = (files("tidings.api") / "base.css", folder / "page.css")
        self._style = "\n".join(sheet.read_text("utf-8") for sheet in sheets)
        templates = {each.name: each.read_text("utf-8") for each in folder.iterdir() if each.name.endswith(".html")}
        self._environment = minijinja.Environment(
            templates=templates, filters=filters, trim_blocks=True, lstrip_blocks=True
        )
        digest = base64.b64encode(hashlib.sha256(self._style.encode()).digest()).decode()
        self.headers = {
            "content-security-policy": f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:;"
            f" base-uri 'none'; form-action '{forms}'; frame-ancestors 'none'",
            "x-content-type-options": "nosniff",
        }

    def render(self, template: str, /, **values: Any) -> str:
        return self._environment.render_template(template, style=self._style, **values)

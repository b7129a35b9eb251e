"""The reference page: the OpenAPI document as HTML, with no script."""

import base64
import hashlib
import json
import re
import shlex
from importlib.resources import files
from typing import NamedTuple

import minijinja

from tidings.api.schemas import Json


class Rendered(NamedTuple):
    html: str
    policy: str  # The Content-Security-Policy, which allows its own style sheet and nothing else.


def render_page(document: Json) -> Rendered:
    template, style = (files(__name__).joinpath(name).read_text("utf-8") for name in ("page.html", "page.css"))
    operations = [
        operation | {"method": method.upper(), "path": path, "curl": _curl(method.upper(), path, operation)}
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    sections = [
        tag | {"operations": [each for each in operations if tag["name"] in each["tags"]]} for tag in document["tags"]
    ]
    environment = minijinja.Environment(
        templates={"page.html": template}, filters={"thousands": "{:,}".format}, trim_blocks=True, lstrip_blocks=True
    )
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return Rendered(
        environment.render_template("page.html", document=document, sections=sections, style=style),
        f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; base-uri 'none'; form-action 'none';"
        " frame-ancestors 'none'",
    )


def _curl(method: str, path: str, operation: Json) -> str:
    values = {each["name"]: each.get("example") for each in operation.get("parameters", ())}
    target = re.sub(r"\{(\w+)\}", lambda name: values[name[1]] or f"${name[1].upper()}", path)
    command = "curl" if method == "GET" else f"curl -X {method}"
    lines = [f'{command} "$TIDINGS_URL{target}"']
    if operation["security"]:
        lines.append('-H "Authorization: Bearer $TIDINGS_API_KEY"')
    if "requestBody" in operation:
        example = operation["requestBody"]["content"]["application/json"].get("example", {})
        body = json.dumps(example, indent=2).replace("\n", "\n  ")
        lines += ['-H "Content-Type: application/json"', f"-d {shlex.quote(body)}"]
    return " \\\n  ".join(lines)

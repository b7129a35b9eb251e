"""The reference page: the OpenAPI document as HTML, with no script."""

import json
import re
import shlex
from typing import NamedTuple

from tidings.api.markup import Pages
from tidings.api.schemas import Json


class Rendered(NamedTuple):
    html: str
    headers: dict[str, str]


def render_page(document: Json) -> Rendered:
    operations = [
        operation | {"method": method.upper(), "path": path, "curl": _curl(method.upper(), path, operation)}
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    sections = [
        tag | {"operations": [each for each in operations if tag["name"] in each["tags"]]} for tag in document["tags"]
    ]
    pages = Pages(__name__, forms="none", thousands="{:,}".format)
    return Rendered(pages.render("page.html", document=document, sections=sections), pages.headers)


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

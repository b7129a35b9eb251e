"""Reads a YAML file into plain values, and remembers the line of each.

Scalars stay text until their field's type is known. That keeps `+15005550006`, `NO` and `007` as typed.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import yaml

from tidings.model.errors import CannotStart, Refusal

_REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}")
_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_FREE_FORM = re.compile(r"templates\..+\.(push\.data|webhook\.body)[.\[]")
_FILE_PATH_KEY = re.compile(r"providers\.[^.]+\.ca_file")
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"


@dataclass(frozen=True)
class Problem:
    file: str
    line: int
    field: str | None
    detail: str

    def __str__(self) -> str:
        return ": ".join(filter(None, (f"{self.file}:{self.line}", self.field, self.detail)))


class BadConfig(CannotStart):
    def __init__(self, problems: list[Problem]) -> None:
        self.problems = sorted(problems, key=lambda problem: problem.line)
        super().__init__("\n".join(map(str, self.problems)))


@dataclass
class Document:
    """A config with its files read in, and its `${NAME}` references still references."""

    values: dict[str, Any]
    file: str = "config"
    lines: dict[str, int] = field(default_factory=dict)

    def problem(self, refusal: Refusal) -> Problem:
        """Place a refusal at its own line, or else at the nearest enclosing one."""
        path = refusal.field or ""
        while path and path not in self.lines:
            path = path[: max(path.rfind("."), path.rfind("["), 0)]
        return Problem(self.file, self.lines.get(path, 1), refusal.field, refusal.detail)


def read_document(path: Path) -> Document:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise CannotStart(
            f"cannot read {path}: {error.strerror}. `tidings init` writes a config to start from."
        ) from error
    return parse_document(source, str(path), path.parent)


def parse_document(source: bytes, file: str, folder: Path) -> Document:
    document = Document({}, file)
    try:
        root = yaml.compose(source, yaml.SafeLoader)
        values = _Walker(document, folder).value(root, "") if root else {}
    except yaml.MarkedYAMLError as error:
        raise BadConfig([_syntax_problem(error, source, file)]) from None
    except yaml.YAMLError as error:
        raise BadConfig([Problem(file, 1, None, f"is not UTF-8 text: {str(error).splitlines()[0]}")]) from None
    except RecursionError:
        raise BadConfig([Problem(file, 1, None, "an alias refers to itself")]) from None
    except Refusal as refusal:
        raise BadConfig([document.problem(refusal)]) from None
    if not isinstance(values, dict):
        raise BadConfig([Problem(file, 1, None, "expected keys such as `providers:` at the top level")])
    document.values = values
    return document


def _syntax_problem(error: yaml.MarkedYAMLError, source: bytes, file: str) -> Problem:
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else 1
    detail = f"not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line + 1 != line:
        detail += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    text = b"".join(source.splitlines()[line - 1 : line])
    if b"\t" in text:
        detail += "; indent with spaces, not tabs"
    elif b"${" in text or b"{{" in text:
        detail += "; put quotes round a value that holds ${...} or {{ ... }}"
    return Problem(file, line, None, detail)


class _Walker:
    def __init__(self, document: Document, folder: Path) -> None:
        self._lines = document.lines
        self._folder = folder

    def value(self, node: yaml.Node, path: str) -> Any:
        self._lines.setdefault(path, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, f"{path}[{index}]") for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            mapping = self._mapping(node, path)
            if mapping.keys() == {"file"} and not _FREE_FORM.match(f"{path}."):
                return self._file(mapping["file"], path)
            return mapping
        if node.tag == _NULL:
            return None
        assert isinstance(node, yaml.ScalarNode)
        if not node.style and _FREE_FORM.match(path) and _JSON_SCALAR.fullmatch(node.value):
            return msgspec.json.decode(node.value)
        if _FILE_PATH_KEY.fullmatch(path) and not node.value.startswith("$"):
            return str((self._folder / node.value).absolute())
        return node.value

    def _mapping(self, node: yaml.MappingNode, path: str) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, child in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise Refusal(path, "put quotes round a value that starts with {{")
            if key.tag == _MERGE:
                for source in child.value if isinstance(child, yaml.SequenceNode) else [child]:
                    if not isinstance(source, yaml.MappingNode):
                        raise Refusal(path, "`<<` takes a mapping or a list of mappings")
                    merged = self._mapping(source, path) | merged
                continue
            child_path = f"{path}.{key.value}" if path else key.value
            earlier = self._lines.get(child_path)
            self._lines[child_path] = key.start_mark.line + 1
            if key.value in own:
                raise Refusal(child_path, f"is already set on line {earlier}")
            own[key.value] = self.value(child, child_path)
        return merged | own

    def _file(self, name: object, path: str) -> str:
        file = self._folder / expand(str(name), os.environ, path)
        try:
            text = file.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise Refusal(path, f"cannot read {file}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise Refusal(path, f"{file} is not UTF-8 text") from error
        # A file is taken as it is, so whatever in it looks like a reference is escaped.
        return _REFERENCE.sub(r"$\g<0>", text.removesuffix("\n"))


def expand(value: Any, environment: Mapping[str, str], path: str) -> Any:
    """Replace each `${NAME}` from the environment. `$${NAME}` stands for the text `${NAME}`."""
    if isinstance(value, dict):
        return {key: expand(child, environment, f"{path}.{key}") for key, child in value.items()}
    if isinstance(value, list):
        return [expand(child, environment, f"{path}[{index}]") for index, child in enumerate(value)]
    if not isinstance(value, str):
        return value

    def substitute(reference: re.Match[str]) -> str:
        escaped, name = reference.groups()
        if escaped:
            return reference[0][1:]
        if name not in environment:
            raise Refusal(path, f"the environment variable {name} is not set")
        return environment[name]

    return _REFERENCE.sub(substitute, value)

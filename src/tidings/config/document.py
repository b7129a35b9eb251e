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

from tidings.model.decoding import QUOTED_LIMIT
from tidings.model.errors import CannotStart, Refusal

_REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)(:?[-?][^{}]*)?\}")
_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_SCHEMA_SCALAR = re.compile(rf"{_JSON_SCALAR.pattern}([eE][-+]?[0-9]{{1,2}})?")
_SCHEMA_TYPE = re.compile(r".*\.type(\[[0-9]+\])?")
_FREE_FORM = re.compile(r"templates\..+\.(push\.data|webhook\.body)[.\[]")
_FILE_PATH_KEY = re.compile(r"providers\.[^.]+\.ca_file")
_NAMED_BY_PARSER = re.compile(r"(alias|anchor|handle) '.*'")  # It may be a password that starts with *, & or !.
_STANDARD_TAG = "tag:yaml.org,2002:"
_NULL = f"{_STANDARD_TAG}null"
_MERGE = f"{_STANDARD_TAG}merge"
MOST_VALUES = 200_000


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
    walker = _Walker(document, folder)
    try:
        root = yaml.compose(source, yaml.SafeLoader)
        values = walker.value(root, "") if root else None
    except yaml.MarkedYAMLError as error:
        raise BadConfig([_syntax_problem(error, source, file)]) from None
    except yaml.reader.ReaderError as error:
        line = source.count(b"\n", 0, error.position) + 1
        raise BadConfig([Problem(file, line, None, f"{error.reason}; save the file as plain UTF-8 text")]) from None
    except (ValueError, OverflowError):
        raise BadConfig([Problem(file, 1, None, "a \\U escape names no character; use single quotes")]) from None
    except RecursionError:
        raise BadConfig([Problem(file, 1, None, "aliases or nesting go too deep; does one refer to itself?")]) from None
    if walker.problems:
        raise BadConfig(walker.problems)
    if not isinstance(values, dict | None):
        raise BadConfig([Problem(file, 1, None, "expected keys such as `providers:` at the top level")])
    document.values = values or {}
    return document


def _syntax_problem(error: yaml.MarkedYAMLError, source: bytes, file: str) -> Problem:
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else 1
    detail = f"not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line + 1 != line:
        detail += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    text = b"".join(source.splitlines()[line - 1 : line])
    if "'\\t'" in detail:
        detail += "; use spaces, not tabs"
    elif "\xa0".encode() in b"".join(source.splitlines()[max(line - 2, 0) : line]):
        detail += "; replace the no-break space on this line or the one before with a plain space"
    elif "escape" in detail:
        detail += "; put a value that holds a backslash in single quotes"
    elif re.search(rb"\$\{|\{[{%]", text):
        detail += "; put quotes round a value that holds ${...} or {{ ... }}"
    else:
        detail += "; check the indentation, and put quotes round a value that holds `: ` or starts with a symbol"
    return Problem(file, line, None, _NAMED_BY_PARSER.sub(r"\1", detail))


class _Walker:
    def __init__(self, document: Document, folder: Path) -> None:
        self.problems: list[Problem] = []
        self._file_name = document.file
        self._lines = document.lines
        self._folder = folder
        self._visited = 0
        self._workflows: set[str] = set()  # Their paths. A path alone does not tell, since a name may hold dots.
        self._in_schema = False

    def value(self, node: yaml.Node, path: str) -> Any:
        self._lines.setdefault(path, node.start_mark.line + 1)
        self._visited += 1
        if self._visited > MOST_VALUES:
            raise BadConfig([Problem(self._file_name, 1, None, f"its aliases make over {MOST_VALUES:,} values")])
        try:
            return self._value(node, path)
        except Refusal as refusal:
            self._note(node, path, refusal.detail)
            return None

    def _note(self, node: yaml.Node, path: str, detail: str) -> None:
        self.problems.append(Problem(self._file_name, node.start_mark.line + 1, path, detail))

    def _value(self, node: yaml.Node, path: str) -> Any:
        if not node.tag.startswith(_STANDARD_TAG):
            raise Refusal(path, "put quotes round a value that starts with !; ${NAME} reads the environment")
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, f"{path}[{index}]") for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            mapping = self._mapping(node, path)
            if mapping.keys() == {"file"} and not (self._in_schema or _FREE_FORM.match(f"{path}.")):
                return self._file(mapping["file"], path)
            return mapping
        if node.tag == _NULL:
            return "null" if self._in_schema and node.value and _SCHEMA_TYPE.fullmatch(path) else None
        assert isinstance(node, yaml.ScalarNode)
        typed = _SCHEMA_SCALAR if self._in_schema else _JSON_SCALAR if _FREE_FORM.match(path) else None
        if not node.style and typed and typed.fullmatch(node.value):
            return msgspec.json.decode(node.value)
        if _FILE_PATH_KEY.fullmatch(path) and not node.value.startswith("$"):
            return str((self._folder / node.value).absolute())
        try:
            return node.value.encode("utf-16", "surrogatepass").decode("utf-16")  # JSON writes an emoji as a pair.
        except UnicodeDecodeError:
            raise Refusal(path, "holds half of a \\u pair; type the character itself") from None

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
            if node.flow_style and child.tag == _NULL and not child.value:
                # The key is not named, since it may be the rest of a password.
                self._note(
                    key, path, "a key has no value; put a space after `:`, and quotes round a value with a comma"
                )
                continue
            child_path = f"{path}.{key.value}" if path else key.value
            earlier = self._lines.get(child_path)
            self._lines[child_path] = key.start_mark.line + 1
            if key.value in own:
                self._note(key, child_path, f"is already set on line {earlier}; remove one of the two")
            if path == "workflows":
                self._workflows.add(child_path)
            is_schema = key.value == "schema" and path in self._workflows
            own[key.value] = self._schema(child, child_path) if is_schema else self.value(child, child_path)
        return merged | own

    def _schema(self, node: yaml.Node, path: str) -> Any:
        """A JSON Schema, whose scalars keep their types. Its file is JSON or YAML."""
        outer, self._in_schema = self._in_schema, True
        try:
            schema = self.value(node, path)
            if not isinstance(schema, dict) or schema.keys() != {"file"}:
                return schema
            text = self._file(schema["file"], path)
            if schema["file"].lower().endswith(".json"):
                return msgspec.json.decode(text)
            lines, self._lines = self._lines, {}  # Lines of the other file would mislead.
            try:
                return self.value(root, path) if (root := yaml.compose(text, yaml.SafeLoader)) else {}
            finally:
                self._lines = lines
        except Refusal as refusal:
            self._note(node, path, refusal.detail)
        except (msgspec.DecodeError, yaml.YAMLError) as error:
            self._note(node, path, f"its file cannot be parsed: {' '.join(str(error).split())}")
        finally:
            self._in_schema = outer
        return None

    def _file(self, name: object, path: str) -> str:
        if not isinstance(name, str) or not name.isprintable():
            raise Refusal(path, "`file` takes a path, such as {file: AuthKey.p8}")
        name = expand(name, os.environ, path)
        if "PRIVATE KEY" in name:
            raise Refusal(path, "`file` is given a key in place of a path; write the value with no `file:`")
        file = self._folder / name
        try:
            text = file.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise Refusal(
                path, f"cannot read {file}: {error.strerror}; a path starts from the config's folder"
            ) from error
        except UnicodeDecodeError as error:
            raise Refusal(path, f"{file} is not UTF-8 text; save it as that") from error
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
        escaped, name, default = reference.groups()
        if escaped:
            return reference[0][1:]
        if default:
            raise Refusal(path, f"a reference takes no default; write ${{{name}}}, and set that variable")
        if name not in environment:
            raise Refusal(
                path, f"the environment variable {name} is not set; set it, or write $${{{name}}} for that text"
            )
        return environment[name]

    return _REFERENCE.sub(substitute, value)


def without_secrets(detail: str, value: Any, environment: Mapping[str, str]) -> str:
    """An error about `value`, less whatever it quotes from the environment or from a file of several lines."""
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            detail = without_secrets(detail, child, environment)
    elif isinstance(value, str):
        hidden = {environment.get(name, ""): f"${{{name}}}" for _, name, _ in _REFERENCE.findall(value)}
        for secret, stand_in in (hidden | ({value: "..."} if "\n" in value else {})).items():
            # An error may escape a value's line ends, and cut it short.
            for quoted in filter(None, (secret, secret[:QUOTED_LIMIT], repr(secret)[1:-1][:QUOTED_LIMIT])):
                # A short value, such as `s`, is also part of other words.
                detail = re.sub(rf"(?<!\w){re.escape(quoted)}(?!\w)", stand_in, detail)
    return detail

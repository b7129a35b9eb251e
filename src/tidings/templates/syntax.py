"""Splits a template into text and tags. MiniJinja does not show its own parse, so this follows one that it accepted."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_OPENING = re.compile(
    r"\{#.*?#\}|\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}|(?P<tag>\{[{%][-+]?)", re.DOTALL
)
_CLOSING = re.compile(r"\s*[-+]?[}%]\}")
_TOKEN = re.compile(r"""(\s*)("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\w+|[=!<>]=|.)""", re.DOTALL)
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_KEYWORDS = {"and", "or", "not", "in", "is", "if", "else", "recursive"}
NESTING = ("extends", "include", "import", "from")
_AFTER_A_NAME = ("", "as", "import", "ignore", "with", "without")
_CONSTANTS = {"true", "false", "none", "True", "False", "None"}


@dataclass(frozen=True)
class Token:
    """A word, a string, an operator, or an opening bracket with all that it holds."""

    text: str
    space: str = ""
    inside: tuple["Token", ...] = ()
    closing: str = ""

    @property
    def is_name(self) -> bool:
        return self.text.isidentifier() and self.text not in _KEYWORDS and self.text not in _CONSTANTS

    def __str__(self) -> str:
        return f"{self.space}{self.text}{written(self.inside)}{self.closing}"


@dataclass(frozen=True)
class Tag:
    opening: str
    tokens: tuple[Token, ...]
    closing: str
    line: int

    @property
    def statement(self) -> str | None:
        """Such as `if` or `for`. A tag that prints has none."""
        return self.tokens[0].text if self.opening.startswith("{%") else None

    @property
    def opens_set_block(self) -> bool:
        return self.statement == "set" and all(token.text != "=" for token in self.tokens)


def written(tokens: Sequence[Token]) -> str:
    return "".join(map(str, tokens))


def text_at(tokens: Sequence[Token], index: int) -> str:
    return tokens[index].text if 0 <= index < len(tokens) else ""


def names_a_test(tokens: Sequence[Token], index: int) -> bool:
    before = text_at(tokens, index - 1)
    return tokens[index].text != "not" and (before == "is" or (before == "not" and text_at(tokens, index - 2) == "is"))


def partial_named(tag: Tag) -> str | None:
    """The partial that a tag uses, if it gives its name as plain text."""
    name = text_at(tag.tokens, 1)
    literal = name.startswith(("'", '"')) and text_at(tag.tokens, 2) in _AFTER_A_NAME
    return name[1:-1] if tag.statement in NESTING and literal else None


def imported(tag: Tag) -> dict[str, str]:
    """What a tag imports, each with the name that it is given."""
    if tag.statement == "import":
        return {tag.tokens[1].text: text_at(tag.tokens, 3)}
    entries = [entry.split() for entry in written(tag.tokens[3:]).split(",")] if tag.statement == "from" else []
    return {words[0]: words[2] if words[1:2] == ["as"] else words[0] for words in entries if words}


def pieces(source: str) -> Iterator[str | Tag]:
    position, line = 0, 1
    while opening := _OPENING.search(source, position):
        if opening["tag"]:
            yield source[position : opening.start()]
            tokens, closing, end = _read(source, opening.end(), _CLOSING)
            yield Tag(opening[0], tokens, closing, line + source.count("\n", position, opening.start()))
        else:
            end = opening.end()
            yield source[position:end]
        position, line = end, line + source.count("\n", position, end)
    yield source[position:]


def _read(source: str, position: int, until: re.Pattern[str]) -> tuple[tuple[Token, ...], str, int]:
    tokens = []
    while not (closing := until.match(source, position)):
        match = _TOKEN.match(source, position)
        assert match
        space, text = match.groups()
        position = match.end()
        if text in _BRACKETS:
            inside, bracket, position = _read(source, position, re.compile(rf"\s*\{_BRACKETS[text]}"))
            tokens.append(Token(text, space, inside, bracket))
        else:
            tokens.append(Token(text, space))
    return tuple(tokens), closing[0], closing.end()

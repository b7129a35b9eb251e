"""Rewrites a template so that it checks its own values.

MiniJinja's strict mode stops an undefined value only where it is printed or tested: `tojson` makes it `null`, `join`
a blank. Its fuel does not count the growth of a list either. The filters and tests named here are in `renderer`.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from tidings.templates.captures import Captures, ends_in_safe
from tidings.templates.syntax import Tag, Token, names_a_test, partial_named, pieces, text_at, written
from tidings.templates.vocabulary import FUNCTIONS, PYTHON_METHODS, assigned

# `json` gives a value rather than text, so it may print null. `shape` is HTML, and like `markdown` it prints slots.
Kind = Literal["text", "json", "html", "shape", "markdown"]
ESCAPING = ("html", "shape", "markdown")

ABSENT = "\ufdd0"  # Stands for undefined on the way to Python, which is handed None for that and for null alike.

_UNDEFINED = "{}.nothing"
_DEFAULTING = ("default", "d")
_TAKING_NULL = ("tojson", "bool")
# These make a blank or a zero of an undefined value, such as what `first` or `map` found missing.
_LENIENT = ("join", "e", "escape", "urlencode", "length", "count")


def guarded(source: str, kind: Kind) -> str:
    found = list(pieces(source))
    captures = Captures([piece for piece in found if isinstance(piece, Tag)])
    return "".join(piece if isinstance(piece, str) else _tag(piece, kind, captures) for piece in found)


def _tag(tag: Tag, kind: Kind, captures: Captures) -> str:
    if name := partial_named(tag):  # A partial is compiled for each kind of string that uses it.
        own = json.dumps(f"{kind}/partials/{name}", ensure_ascii=False)
        return f"{tag.opening} {tag.statement} {own}{written(tag.tokens[2:])}{tag.closing}"
    texts = [token.text for token in tag.tokens]
    if tag.statement is None:
        start = 0
    elif tag.statement in ("if", "elif", "with", "do"):
        start = 1
    elif tag.statement == "for":
        start = texts.index("in") + 1
    elif tag.statement == "set" and "=" in texts:
        start = texts.index("=") + 1
    else:
        start = len(texts)
    printed = tag.statement is None and kind != "json"
    body = written(tag.tokens[:start]) + _expression(tag.tokens[start:], printed)
    if tag.statement is None and texts.count("if") > texts.count("else"):
        body += ' else ""'
    if names := assigned(tag):
        body += f" %}}{{% set _weight = [{', '.join(names)}] | _weigh"
    if printed and kind in ("shape", "markdown") and not (captures.is_printed_by(tag) or ends_in_safe(tag.tokens)):
        slot = f"{{{{ _value | string | _slot(_value, {kind == 'markdown'}) }}}}"
        return f"{{%{tag.opening[2:]} with _value = ({body}) %}}{slot}{{% endwith {tag.closing[:-2]}%}}"
    return tag.opening + body + tag.closing


def _expression(tokens: Sequence[Token], printed: bool = False) -> str:
    parts, index = [], 0
    while index < len(tokens):
        token, end = tokens[index], index + 1
        before, after = text_at(tokens, index - 1), text_at(tokens, end)
        if token.is_name and before not in ("|", ".") and after not in ("(", "=") and not names_a_test(tokens, index):
            end = _end_of_path(tokens, end)
            parts.append(token.space + _variable(tokens, index, end, printed and end - index == len(tokens)))
        elif token.text == "(" and before in _DEFAULTING and _end_of_path(token.inside, 1) == len(token.inside):
            parts.append(str(token))  # The fallback may itself be undefined where it is not needed.
        elif before == "|" and token.text in _LENIENT:
            parts.append(f' _filled("{token.text}") |{token}')
        elif before == "|" and token.text == "tojson":
            parts.append(f' default("{ABSENT}") | _present |{token}')
        else:
            parts.append(_within(token))
        index = end
    return "".join(parts)


def _within(token: Token) -> str:
    return f"{token.space}{token.text}{_expression(token.inside)}{token.closing}"


def _end_of_path(tokens: Sequence[Token], index: int) -> int:
    """Passes over each `.name` and `[key]`, up to a method call."""
    while True:
        if text_at(tokens, index) == "[":
            index += 1
        elif text_at(tokens, index) == "." and text_at(tokens, index + 2) != "(":
            index += 2
        else:
            return index


def _variable(tokens: Sequence[Token], start: int, end: int, printed: bool) -> str:
    path = [replace(token, space="") for token in tokens[start:end]]
    value, name, last = "".join(map(_within, path)), json.dumps(written(path), ensure_ascii=False), path[-1].text
    # Where a key is missing, MiniJinja finds the Python method of that name, such as `items`, or its own function.
    if last == "[" or last in (PYTHON_METHODS if len(path) > 1 else FUNCTIONS):
        value = f"({value} if {value} is string or {value} is not _builtin else {_UNDEFINED})"
    after = text_at(tokens, end)
    first_filter = text_at(tokens, end + 1) if after == "|" else None
    if after == "is" or first_filter in _DEFAULTING:
        return value
    refusal = f"{name} | _refuse({value} is defined)"
    if printed or "~" in (text_at(tokens, start - 1), after) or first_filter not in (None, *_TAKING_NULL):
        return f"({value} if {value} is defined and {value} is not none else {refusal})"
    return f"({value} if {value} is defined else {refusal})"

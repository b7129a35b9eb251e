"""The names that a template may use. MiniJinja looks them up only when it reaches them; this does so offline."""

import re
from collections.abc import Collection, Iterator, Sequence

from tidings.model.errors import suggestion
from tidings.templates.syntax import NESTING, Tag, Token, imported, names_a_test, text_at, written


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


LOCAL_FILTERS = _words("date datetime money number percent plural time")
FILTERS = LOCAL_FILTERS | _words(
    "abs batch bool capitalize chain count d default dictsort e escape filesizeformat first float format groupby"
    " indent int items join last length lines list lower map max min pluralize reject rejectattr replace reverse"
    " round safe select selectattr slice sort split string striptags sum title tojson trim truncate unique upper"
    " urlencode wordwrap zip"
)
TESTS = _words(
    "!= < <= == > >= boolean defined divisibleby endingwith eq equalto escaped even false filter float ge"
    " greaterthan gt in int integer iterable le lessthan lower lt mapping ne none number odd safe sameas sequence"
    " startingwith string test true undefined upper"
)
FUNCTIONS = _words("cycler dict joiner namespace range")
PYTHON_METHODS = frozenset({*dir(dict), *dir(list)})
_READING_METHODS = _words("count get index items keys values")

# Filters that take the name of a filter or a test: what it names, and its place among the argument's tokens.
_NAMING = {
    "map": ("filter", 0),
    "select": ("test", 0),
    "reject": ("test", 0),
    "selectattr": ("test", 2),
    "rejectattr": ("test", 2),
}
_SMALL_INDENT = re.compile(r"\s*((indent\s*=\s*)?([0-8]|[Tt]rue|[Ff]alse))?")
_KNOWN = {"filter": FILTERS, "test": TESTS}


def mistakes(tags: Sequence[Tag]) -> Iterator[tuple[str, int]]:
    """Each name that cannot work, with its line."""
    functions = {*FUNCTIONS, "caller", "loop", "super", *(name for tag in tags for name in assigned(tag))}
    functions.update(tag.tokens[1].text for tag in tags if tag.statement == "macro")
    functions.update(*(imported(tag).values() for tag in tags))
    for line in loose_namespaces(tags):
        yield "make a namespace with `set ns = namespace(...)`, and use it only as `ns.name`", line
    for tag in tags:
        if tag.statement == "filter":
            yield from ((each, tag.line) for each in _mistakes((Token("|"), *tag.tokens[1:]), functions))
        elif tag.statement not in NESTING:
            yield from ((each, tag.line) for each in _mistakes(tag.tokens[bool(tag.statement) :], functions))


def assigned(tag: Tag) -> list[str]:
    """The variables to which a tag gives a value. For `set a.b = 1`, that is `a`."""
    tokens = tag.tokens[1:]
    if tag.statement == "macro":
        parameters = tokens[1].inside
        return [token.text for index, token in enumerate(parameters) if text_at(parameters, index - 1) in ("", ",")]
    if tag.statement == "with":
        return [token.text for index, token in enumerate(tokens) if token.is_name and text_at(tokens, index + 1) == "="]
    texts = [token.text for token in tokens]
    if tag.statement == "set" and "=" in texts:
        targets = [each for token in tokens[: texts.index("=")] for each in token.inside or (token,)]
        return [each.text for index, each in enumerate(targets) if each.is_name and text_at(targets, index - 1) != "."]
    return []


def loose_namespaces(tags: Sequence[Tag]) -> Iterator[int]:
    """The lines that hand a namespace round."""
    namespaces = {tag.tokens[1].text for tag in tags if makes_namespace(tag)}
    for tag in tags:
        if _loose_namespace(tag.tokens[4:] if makes_namespace(tag) else tag.tokens, namespaces):
            yield tag.line


def makes_namespace(tag: Tag) -> bool:
    return tag.statement == "set" and [token.text for token in tag.tokens[2:]] == ["=", "namespace", "("]


def _loose_namespace(tokens: Sequence[Token], namespaces: Collection[str]) -> bool:
    """A namespace that can be handed round can be put inside itself, and printing that overflows the stack."""
    for index, token in enumerate(tokens):
        after = text_at(tokens, index + 1)
        loose = after not in (".", "=") if token.text in namespaces else (token.text, after) == ("namespace", "(")
        if (loose and text_at(tokens, index - 1) != ".") or _loose_namespace(token.inside, namespaces):
            return True
    return False


def _mistakes(tokens: Sequence[Token], functions: Collection[str]) -> Iterator[str]:
    for index, token in enumerate(tokens):
        name, before, called = token.text, text_at(tokens, index - 1), text_at(tokens, index + 1) == "("
        yield from _mistakes(token.inside, functions)
        if before == "|":
            yield from _unknown("filter", name, FILTERS)
            if called and name == "tojson" and not _SMALL_INDENT.fullmatch(written(tokens[index + 1].inside)):
                yield "`tojson` takes only an indent from 0 to 8"
            if name == "money" and not called:
                yield "`money` needs a currency, as in money('EUR')"
            if name == "plural" and not (called and any(each.text == "other" for each in tokens[index + 1].inside)):
                yield "`plural` needs `other`, as in plural(one='item', other='items')"
            if called and name in _NAMING:
                kind, place = _NAMING[name]
                arguments = tokens[index + 1].inside
                if text_at(arguments, place).startswith(("'", '"')) and text_at(arguments, place - 1) != "=":
                    yield from _unknown(kind, arguments[place].text[1:-1], _KNOWN[kind])
        elif names_a_test(tokens, index):
            yield from _unknown("test", name, TESTS)
        elif called and before == ".":
            if name in PYTHON_METHODS and name not in _READING_METHODS:
                yield f"`{name}()` is not supported: a template cannot change its data"
        elif called and token.is_name:
            yield from _unknown("function", name, functions)


def _unknown(kind: str, name: str, known: Collection[str]) -> Iterator[str]:
    if name not in known:
        yield f"unknown {kind} `{name}`{suggestion(name, known) or '; docs/templates.md lists them'}"

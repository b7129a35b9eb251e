"""The text part of an email that was written only as HTML.

It makes one pass and builds no tree: building one by HTML's rules takes quadratic time on deeply nested tags.
"""

import re
from collections.abc import Sequence
from html import unescape

from tidings.templates.slots import SLOT, Form, slot, slots_in

# Marks that survive the folding of white space. Unicode keeps these code points for such private use.
_LINE, _BREAK, _PARAGRAPH, _SPACE = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"
_MARKS = re.compile(f"[{_LINE}{_BREAK}{_PARAGRAPH}][ {_LINE}{_BREAK}{_PARAGRAPH}]*")
_BLANK = "".join(filter(str.isspace, map(chr, range(0x3001)))) + f"{_LINE}{_BREAK}{_PARAGRAPH}"
_PREFORMATTED = str.maketrans({"\n": _BREAK, " ": _SPACE})
_UNUSUAL = re.compile(f"[\0\u00ad\u034f\u200b\u200c\ufeff{_LINE}-{_SPACE}]")
_JOINED_SLOT = re.compile(f"{SLOT.pattern}\u200c")  # Whether that is padding depends on the value.
_PADDING = re.compile("[\u00ad\u034f\u200b\u200c\ufeff](?<!\\w\u200c)")  # Mail pads its preview text with these.

# Each alternative runs to the end of the input if it is not closed, so nothing is read twice.
MARKUP = re.compile(
    r"""<(?:
        (?:script|style|title)(?=[\s>]).*?(?:</(?:script|style|title)\s*+>|\Z)
      | (/?[a-z][^\s/>]*+) ((?:[^>=]*+=\s*+(?:"[^"]*+"?|'[^']*+'?)?+)*+[^>]*+) >?
      | !--.*?(?:-->|\Z)
      | [!?][^>]*+>?
    )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
ATTRIBUTE = re.compile(r"""([^\s=/]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|(\S*+)))?""")
_DECIMAL_REFERENCE = re.compile("&#0*([0-9]{1,8})[0-9]*")
_HIDING = re.compile(r"display\s*+:\s*+none", re.IGNORECASE)

_BLOCKS = (
    dict.fromkeys(("p", "h1", "h2", "h3", "h4", "h5", "h6", "table", "blockquote", "pre", "hr"), _PARAGRAPH)
    | dict.fromkeys(("div", "tr", "li", "dt", "dd", "section", "article", "header", "footer", "center"), _LINE)
    | {"td": " ", "th": " "}
)
_SPACING = _BLOCKS | {f"/{name}": mark for name, mark in _BLOCKS.items()} | {"br": _BREAK}
_SPECIAL = {"a", "/a", "img", "ul", "/ul", "ol", "/ol", "li", "pre", "/pre"}
_EMPTY = {"img", "br", "hr", "input", "meta", "link", "col"}


def plain_text(html: str) -> str:
    return _Reader().read(html)


def unescaped(html: str) -> str:
    """`int` refuses thousands of digits, and eight are already past the last character."""
    return unescape(_DECIMAL_REFERENCE.sub(r"&#\1", html)) if "&" in html else html


def is_ordinary(value: str, preformatted: bool) -> bool:
    """Whether a value has no effect on the text round it, so that a slot can stand for it."""
    if not value or value[0].isspace() or value[-1].isspace() or _UNUSUAL.search(value):
        return False
    return not preformatted or value == _folded(value)


class TextForm:
    """The text of HTML that has slots."""

    def __init__(self, html: str) -> None:
        self._first_link = max(slots_in(html), default=0) + 1
        reader = _Reader(self._first_link)
        self._form = Form(text := reader.read(html))
        self._joined = _JOINED_SLOT.search(text) is not None
        self._links = [(Form(words), Form(target)) for words, target in reader.undecided]

    def filled(self, values: Sequence[str]) -> str | None:
        """The values must be ordinary. There is no result where the text cannot be told from them alone."""
        targets = [_shown(words.filled(values), target.filled(values)) for words, target in self._links]
        if self._joined or not all(is_ordinary(target, preformatted=True) for target in targets if target):
            return None
        folded = [_folded(value) for value in values[: self._first_link]]
        return self._form.filled(folded + [f" ({target})" if target else "" for target in targets])


def _folded(text: str) -> str:
    return " ".join(text.split())


def _shown(words: str, target: str) -> str:
    """A link's target, unless it adds nothing. A link with no words, such as an icon with no `alt`, is left out."""
    target = target.removeprefix("mailto:").removeprefix("tel:")
    return target if words and not target.startswith("#") and words.rstrip("/") != target.rstrip("/") else ""


class _Reader:
    def __init__(self, first_link: int = 0) -> None:
        self.parts: list[str] = []
        self.undecided: list[tuple[str, str]] = []  # Links that hold slots. Each is given one, from `first_link`.
        self._first_link = first_link
        self._link: tuple[str, int] | None = None  # Its target, and where its text starts.
        self._lists: list[int | None] = []  # For each open list, the last number, if it has numbers.
        self._preformatted = False

    def read(self, html: str) -> str:
        found = iter(MARKUP.split(f"<html>{html}")[1:])
        hidden, depth = "", 0
        for name, attributes, text in zip(found, found, found, strict=True):
            name = name.lower() if name else ""
            if depth:
                depth += (name == hidden) - (name == f"/{hidden}")
            elif attributes and "none" in attributes.lower() and _HIDING.search(attributes):
                hidden, depth = name, name not in _EMPTY
            else:
                if name in _SPACING:
                    self.parts.append(_SPACING[name])
                if name in _SPECIAL:
                    self._special(name, attributes)
            if text and not depth:
                text = unescaped(text)
                self.parts.append(text.translate(_PREFORMATTED) if self._preformatted else text)
        folded = _folded(_PADDING.sub("", "".join(self.parts)))
        text = _MARKS.sub(lambda run: "\n\n" if _PARAGRAPH in run[0] or run[0].count(_BREAK) > 1 else "\n", folded)
        return text.replace(" \n", "\n").strip().replace(_SPACE, " ")

    def _special(self, name: str, attributes: str) -> None:
        if name == "a":
            self._link = (_attribute(attributes, "href").strip(), len(self.parts))
        elif name == "/a":
            self._end_link()
        elif name == "img":
            self.parts.append(f" {alt} " if (alt := _attribute(attributes, "alt")) else "")
        elif name == "li":
            number = self._lists[-1] if self._lists else None
            if number is not None:
                self._lists[-1] = number + 1
            self.parts.append("- " if number is None else f"{number + 1}. ")
        elif name in ("ul", "ol"):
            self.parts.append(_LINE if self._lists else _PARAGRAPH)
            self._lists.append(0 if name == "ol" else None)
        elif name in ("/ul", "/ol"):
            del self._lists[-1:]
            self.parts.append(_LINE if self._lists else _PARAGRAPH)
        else:
            self._preformatted = name == "pre"

    def _end_link(self) -> None:
        if self._link:
            (target, start), self._link = self._link, None
            content = _PADDING.sub("", "".join(self.parts[start:]))
            words, end = content.strip(_BLANK), len(content.rstrip(_BLANK))
            if words and SLOT.search(f"{words} {target}"):
                self.parts[start:] = [content[:end], slot(self._first_link + len(self.undecided)), content[end:]]
                self.undecided.append((words, target))
            elif target := _shown(words, target):
                self.parts[start:] = [f"{content[:end]} ({target}){content[end:]}"]


def _attribute(attributes: str, wanted: str) -> str:
    for name, *values in ATTRIBUTE.findall(attributes):
        if name.lower() == wanted:
            return _unescape_attribute("".join(values))
    return ""


def _unescape_attribute(value: str) -> str:
    """Only what ends in a semicolon, so that `&copy=1` in a URL stays as it is."""
    return re.sub(r"&#?\w++;", lambda reference: unescaped(reference[0]), value)

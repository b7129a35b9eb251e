"""The text part of an email that was written only as HTML.

It makes one pass and builds no tree: building one by HTML's rules takes quadratic time on deeply nested tags.
"""

import re
from html import unescape

# Marks that survive the folding of white space. Unicode keeps these code points for such private use.
_LINE, _BREAK, _PARAGRAPH, _SPACE = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"
_MARKS = re.compile(f"[{_LINE}{_BREAK}{_PARAGRAPH}][ {_LINE}{_BREAK}{_PARAGRAPH}]*")
_BLANK = f" \t\r\n\xa0{_LINE}{_BREAK}{_PARAGRAPH}"
_PREFORMATTED = str.maketrans({"\n": _BREAK, " ": _SPACE})
_PADDING = re.compile("[\u00ad\u034f\u200b\u200c\ufeff](?<!\\w\u200c)")  # Mail pads its preview text with these.

# Each alternative runs to the end of the input if it is not closed, so nothing is read twice.
_MARKUP = re.compile(
    r"""<(?:
        (?:script|style|title)(?=[\s>]).*?(?:</(?:script|style|title)\s*+>|\Z)
      | (/?[a-z][^\s/>]*+) ((?:[^>=]*+=\s*+(?:"[^"]*+"?|'[^']*+'?)?+)*+[^>]*+) >?
      | !--.*?(?:-->|\Z)
      | [!?][^>]*+>?
    )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"""([^\s=/]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|(\S*+)))?""")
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
    reader = _Reader()
    reader.read(html)
    folded = " ".join(_PADDING.sub("", "".join(reader.parts)).split())
    text = _MARKS.sub(lambda marks: "\n\n" if _PARAGRAPH in marks[0] or marks[0].count(_BREAK) > 1 else "\n", folded)
    return text.replace(" \n", "\n").strip().replace(_SPACE, " ")


class _Reader:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self._link: tuple[str, int] | None = None  # Its target, and where its text starts.
        self._lists: list[int | None] = []  # For each open list, the last number, if it has numbers.
        self._preformatted = False

    def read(self, html: str) -> None:
        found = iter(_MARKUP.split(f"<html>{html}")[1:])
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
                text = unescape(text) if "&" in text else text
                self.parts.append(text.translate(_PREFORMATTED) if self._preformatted else text)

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
        """A link with no words, such as an icon with no `alt`, is left out."""
        if self._link:
            (target, start), self._link = self._link, None
            content = "".join(self.parts[start:])
            words, end = content.strip(_BLANK), len(content.rstrip(_BLANK))
            target = target.removeprefix("mailto:").removeprefix("tel:")
            if words and target and not target.startswith("#") and words.rstrip("/") != target.rstrip("/"):
                self.parts[start:] = [f"{content[:end]} ({target}){content[end:]}"]


def _attribute(attributes: str, wanted: str) -> str:
    for name, *values in _ATTRIBUTE.findall(attributes):
        if name.lower() == wanted:
            return _unescape_attribute("".join(values))
    return ""


def _unescape_attribute(value: str) -> str:
    """Only what ends in a semicolon, so that `&copy=1` in a URL stays as it is."""
    return re.sub(r"&#?\w++;", lambda reference: unescape(reference[0]), value)

"""The text part of an email that was written only as HTML."""

import re

from selectolax.lexbor import LexborHTMLParser

_PARAGRAPHS = "p, h1, h2, h3, h4, h5, h6, ul, ol, table, blockquote, pre, hr"
_LINES = "div, tr, li, dt, dd, section, article, header, footer"

# Marks that survive the folding of white space. Unicode keeps these code points for such private use.
_LINE, _BREAK, _PARAGRAPH = "\ufdd0", "\ufdd1", "\ufdd2"
_MARKS = re.compile(f"[{_LINE}{_BREAK}{_PARAGRAPH}][ {_LINE}{_BREAK}{_PARAGRAPH}]*")


def plain_text(html: str) -> str:
    tree = LexborHTMLParser(html)
    tree.strip_tags(["head", "script", "style", "template"], recursive=True)
    for image in tree.css("img[alt]"):
        image.insert_after(image.attributes["alt"] or "")
    for link in tree.css("a[href]"):
        target = (link.attributes["href"] or "").removeprefix("mailto:")
        if target and not target.startswith("#") and target != link.text(strip=True):
            link.insert_after(f" ({target})")
    for selector, before, after in (
        (_PARAGRAPHS, _PARAGRAPH, _PARAGRAPH),
        (_LINES, _LINE, _LINE),
        ("li", "- ", ""),
        ("td, th", "", " "),
        ("br", "", _BREAK),
    ):
        for node in tree.css(selector):
            node.insert_before(before)
            node.insert_after(after)
    folded = " ".join(tree.text().split())
    text = _MARKS.sub(lambda marks: "\n\n" if _PARAGRAPH in marks[0] or marks[0].count(_BREAK) > 1 else "\n", folded)
    return text.replace(" \n", "\n").strip()

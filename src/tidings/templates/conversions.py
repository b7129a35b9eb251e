"""From Markdown, MJML and style sheets to the HTML of an email. None of them reads a file or a URL.

Each library is loaded at its first use, so a server that sends no such email does not pay for it.
"""

import re
from collections.abc import Callable
from functools import cache

from tidings.templates.errors import RenderError

_STYLE_SHEET = re.compile("<style", re.IGNORECASE)


def from_markdown(source: str) -> str:
    return _markdown()(source)


def from_mjml(source: str) -> str:
    import mrml

    try:
        return mrml.to_html(source.strip()).content  # With no loader, `mj-include` is an error.
    except OSError as error:
        what = str(error).partition(" in root template")[0]
        raise RenderError(f"bad MJML: {what}; close every tag, write < as &lt;, and use no mj-include") from None


def inlined(html: str) -> str:
    if not _STYLE_SHEET.search(html):
        return html
    import css_inline

    try:
        return css_inline.inline(html, link_tags="keep", keep_uninlined_css="all")
    except css_inline.InlineError:
        raise RenderError("its CSS cannot be read; look for a missing brace or colon") from None


@cache
def _markdown() -> Callable[[str], str]:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render

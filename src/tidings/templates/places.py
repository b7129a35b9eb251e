"""The places in an email where escaping does not keep a value harmless: CSS, and the start of a URL."""

import re
from collections.abc import Sequence

from tidings.templates.errors import RenderError
from tidings.templates.plain_text import ATTRIBUTE, MARKUP, unescaped
from tidings.templates.slots import PREFIX, Form

MJML_STYLE = re.compile(r"<mj-style.*?(?:</mj-style|\Z)", re.DOTALL)

_LINK_ATTRIBUTE = re.compile(r"(.*[-:])?href|(form)?action|src|data")
_IMAGE_ATTRIBUTE = re.compile(r"background|poster|srcset|.+-(url|src|icon)")
_IMAGE_TAGS = ("img", "mj-image", "mj-carousel-image", "mj-social-element", "v:fill", "v:image")
# MJML makes CSS of its other attributes.
_MJML_TEXT = re.compile(r"(.+-)?(alt|class)|title|name|rel|target|sizes|usemap|lang|dir|(aria|data)-.+")

_SCHEME_IS_SETTLED = re.compile("[:/?]")
_IGNORED_IN_SCHEME = re.compile(r"[\x00-\x20]+")
_ACTIVE_SCHEME = re.compile("(?i)(?:javascript|vbscript|data):")
_OPEN_CSS_URL = re.compile(r"(?i)url\([^()]*+\Z")
_LEAVES_CSS_URL = re.compile(r"""[()'"\\\s]""")
_HARMLESS_FUNCTION = re.compile(r"(?i)(?:rgba?|hsla?|calc|(?:linear|radial)-gradient)\(")
_LEAVES_CSS_VALUE = re.compile(r"[;:{}(\\@]|/\*")


class Places:
    """Found once for a shape, and checked for each message."""

    def __init__(self, shape: str) -> None:
        self._urls: list[tuple[str, Form, bool]] = []  # Where each is, its text, and whether it is an image's.
        self._css: list[tuple[str, int, bool]] = []  # Where each is, its slot, and whether it is inside `url(`.
        for sheet in MJML_STYLE.findall(shape):
            self._add_css("a style sheet", sheet)
        for markup in MARKUP.finditer(shape):
            if PREFIX not in markup[0]:
                continue
            if markup[0].lower().startswith("<style"):
                self._add_css("a style sheet", markup[0])
            elif markup[0].startswith("<!--["):  # Outlook reads the tags in a conditional comment.
                for inner in MARKUP.finditer(markup[0].replace("<!", "")):
                    self._add_tag(inner)
            else:
                self._add_tag(markup)

    def check(self, values: Sequence[str]) -> None:
        for where, form, is_image in self._urls:
            url = _IGNORED_IN_SCHEME.sub("", unescaped(form.filled(values)))
            if (scheme := _ACTIVE_SCHEME.match(url)) and not (is_image and url[:11].lower() == "data:image/"):
                raise RenderError(f"a value makes a `{scheme[0].lower()}` URL in {where}")
        for where, index, in_url in self._css:
            value = unescaped(values[index]).strip()
            if _LEAVES_CSS_URL.search(value) if in_url else _LEAVES_CSS_VALUE.search(_HARMLESS_FUNCTION.sub("", value)):
                raise RenderError(f"a value in {where} is more than one CSS value; mark CSS of your own `| safe`")

    def _add_tag(self, markup: re.Match[str]) -> None:
        tag = (markup[1] or "").lower()
        for written_name, *quoted in ATTRIBUTE.findall(markup[2] or ""):
            name, text = written_name.lower(), "".join(quoted)
            if PREFIX not in text:
                continue
            where = f"`{name}`"
            is_image = bool(_IMAGE_ATTRIBUTE.fullmatch(name)) or (name == "src" and tag in _IMAGE_TAGS)
            if is_image or _LINK_ATTRIBUTE.fullmatch(name):
                self._add_url(where, text, is_image)
            elif name == "style" or (tag.startswith("mj-") and not _MJML_TEXT.fullmatch(name)):
                self._add_css(where, text)

    def _add_url(self, where: str, text: str, is_image: bool) -> None:
        if not _SCHEME_IS_SETTLED.search(text.partition(PREFIX)[0]):
            self._urls.append((where, Form(text), is_image))

    def _add_css(self, where: str, css: str) -> None:
        in_url = False
        for before, index in Form(css).places():
            in_url = bool(_OPEN_CSS_URL.search(before)) or (in_url and ")" not in before)
            self._css.append((where, index, in_url))

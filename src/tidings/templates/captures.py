"""Finds where a template takes up text that it has already rendered, such as what a macro gives.

In an email that text holds slots in place of values, so it can be printed, but not measured, cut or changed.
"""

from collections.abc import Collection, Sequence

from tidings.templates.syntax import Tag, Token, imported, text_at

BODY = "content"  # What a layout calls the email that it goes round.
_JOINING = {"if", "or", "and", "~", "+", "*", "%", ","}


class Captures:
    def __init__(self, tags: Sequence[Tag]) -> None:
        self._tags = tags
        self._macros = {"caller", "super", "loop", *(tag.tokens[1].text for tag in tags if tag.statement == "macro")}
        self._macros.update(*(imported(tag).values() for tag in tags if tag.statement == "from"))
        self._modules = {"self"}.union(*(imported(tag).values() for tag in tags if tag.statement == "import"))

    def is_printed_by(self, tag: Tag) -> bool:
        """Whether all that a tag does is to print a macro or a block."""
        tokens = _less_safe(tag.tokens)
        return tag.statement is None and self._end_of_call(tokens, 0) == len(tokens)

    def first_reworked(self, variables: Collection[str] = ()) -> Tag | None:
        """The first tag that does more with such text than print it. `variables` hold more of it."""
        for tag in self._tags:
            tokens = _less_safe(tag.tokens)
            if tag.statement in ("filter", "autoescape") or tag.opens_set_block:
                return tag
            if tag.statement in ("macro", "call") or self.is_printed_by(tag):
                tokens = tokens[-1].inside
            elif tag.statement is None and len(tokens) == 1 and tokens[0].text in variables:
                continue
            if tag.statement not in ("block", "endblock") and self._uses(tokens, variables):
                return tag
        return None

    def _uses(self, tokens: Sequence[Token], variables: Collection[str]) -> bool:
        return any(
            self._uses(token.inside, variables)
            or (
                text_at(tokens, index - 1) not in (".", "|")
                and (token.text in variables or self._end_of_call(tokens, index))
            )
            for index, token in enumerate(tokens)
        )

    def _end_of_call(self, tokens: Sequence[Token], index: int) -> int | None:
        name, after = text_at(tokens, index), text_at(tokens, index + 1)
        if name in self._macros and after == "(":
            return index + 2
        return index + 4 if name in self._modules and (after, text_at(tokens, index + 3)) == (".", "(") else None


def ends_in_safe(tokens: Sequence[Token]) -> bool:
    """Whether `safe` covers the whole expression. In `name ~ own | safe` it does not cover `name`."""
    texts = [token.text for token in tokens]
    return texts[-2:] == ["|", "safe"] and _JOINING.isdisjoint(texts)


def _less_safe(tokens: Sequence[Token]) -> Sequence[Token]:
    return tokens[:-2] if ends_in_safe(tokens) else tokens

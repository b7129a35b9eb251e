"""Parses template strings, and follows them into the partials that they name."""

from collections.abc import Iterator, Mapping

import minijinja

from tidings.model.errors import suggestion
from tidings.templates.errors import described, placed
from tidings.templates.syntax import NESTING, Tag, imported, partial_named, pieces
from tidings.templates.vocabulary import assigned, loose_namespaces, makes_namespace, mistakes


class Partials:
    def __init__(self, sources: Mapping[str, str]) -> None:
        self.sources = sources
        self._parser = minijinja.Environment()
        self._parsed: dict[str, tuple[str | None, list[Tag]]] = {}

    def tags(self, source: str) -> list[Tag]:
        """There are none in a string that cannot be parsed."""
        return self._parse(source)[1]

    def reached_from(self, source: str) -> dict[str, str]:
        """Each partial that a string uses, itself or through others."""
        found: dict[str, str] = {}
        waiting = [source]
        while waiting:
            for name in filter(None, map(partial_named, self.tags(waiting.pop()))):
                if name in self.sources and name not in found:
                    found[name] = self.sources[name]
                    waiting.append(found[name])
        return found

    def family(self, source: str) -> list[str]:
        return [source, *self.reached_from(source).values()]

    def variables(self, source: str) -> set[str]:
        """Those that a sound string and its partials read."""
        return {name for each in self.family(source) for name in self._parser.undeclared_variables_in_str(each)}

    def mistakes(self, source: str) -> Iterator[str]:
        """What can be found with no data. A mistake that lies within a partial is that partial's."""
        error, tags = self._parse(source)
        if error:
            yield f"bad template syntax: {error}"
        yield from (placed(mistake, line) for mistake, line in mistakes(tags))
        for tag in tags:
            if tag.statement in NESTING:
                yield from (placed(mistake, tag.line) for mistake in self._nesting_mistakes(tag, source))
        family = [self.tags(each) for each in self.family(source)]
        sound_alone = not any(any(loose_namespaces(each)) for each in family)
        if sound_alone and any(loose_namespaces([tag for each in family for tag in each])):
            yield "it shares a namespace with a partial, and one of them does not use it only as `ns.name`"

    def unknown(self, name: str) -> str:
        return f"no partial is named `{name}`{suggestion(name, self.sources) or '; add it under `partials`'}"

    def _nesting_mistakes(self, tag: Tag, source: str) -> Iterator[str]:
        if (name := partial_named(tag)) is None:
            yield f"`{tag.statement}` takes only the name of a partial, in quotes"
        elif name not in self.sources:
            yield self.unknown(name)
        elif source in (family := self.family(self.sources[name])):
            yield f"`{name}` leads back here: partials cannot use each other in a circle"
        elif tag.statement in ("import", "from") and not self._parse(family[0])[0]:
            tags = [each for member in family for each in _outside_macros(self.tags(member))]
            if any(map(makes_namespace, tags)):
                yield f"`{name}` makes a namespace outside its macros, so it cannot be imported"
            offered = {each.tokens[1].text for each in tags if each.statement == "macro"}
            offered.update(*(assigned(each) for each in tags if each.statement == "set"))
            offered.update(each.tokens[1].text for each in tags if each.statement == "set")
            offered.update(*(imported(each).values() for each in tags))
            for wanted in imported(tag) if tag.statement == "from" else ():
                if wanted not in offered:
                    yield f"`{name}` has no macro `{wanted}`{suggestion(wanted, offered)}"

    def _parse(self, source: str) -> tuple[str | None, list[Tag]]:
        if source not in self._parsed:
            try:
                self._parser.undeclared_variables_in_str(source)
                self._parsed[source] = None, [piece for piece in pieces(source) if isinstance(piece, Tag)]
            except minijinja.TemplateError as error:
                self._parsed[source] = described(error), []
        return self._parsed[source]


def _outside_macros(tags: list[Tag]) -> Iterator[Tag]:
    depth = 0
    for tag in tags:
        if not depth:
            yield tag
        depth += (tag.statement == "macro") - (tag.statement == "endmacro")

"""What goes wrong in rendering. A message names the place in the template, and never quotes the data."""

import re

import minijinja

# An error within a partial reaches Python only as a line in the text of the error round it.
_CAUSE = re.compile(r"(?m)(?:\A|^caused by: )(?:[a-z ]+: )?(.*) \(in (?:\w+/partials/(.*)|.*):([0-9]+)\)$")


class RenderError(Exception):
    pass


def described(error: minijinja.TemplateError) -> str:
    """The innermost cause. The rest of the error's text holds the variables."""
    *_, (what, partial, line) = (error.detail or error.kind, "", "1"), *_CAUSE.findall(str(error))
    what = "it does too much work" if what == "engine ran out of fuel" else what
    return f"{what} (line {line} of the partial `{partial}`)" if partial else placed(what, int(line))


def placed(what: str, line: int) -> str:
    return f"{what} (line {line} of the template)" if line > 1 else what

"""Keeps text from users and models from acting on whatever shows it."""

import re
from collections.abc import Iterable

# Control characters, direction overrides, line separators, and what neither UTF-8 nor XML holds.
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
# A GitHub Actions runner obeys `::name` at the start of a line, and `##[name]` anywhere.
_RUNNER_COMMAND = r"(?m)^(\s*:)(?=:)|(##)(?=\[)"


def printable(text: str) -> str:
    return re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def for_log(text: str) -> str:
    return re.sub(_RUNNER_COMMAND, r"\1\2 ", printable(text))


def paragraphs(*sections: Iterable[str]) -> str:
    """Joins the lines of each section, with an empty line between those that have any."""
    return "\n\n".join(filter(None, map("\n".join, sections)))

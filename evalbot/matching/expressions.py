"""Regular expressions and JMESPath, within limits."""

import functools
import re
from typing import TYPE_CHECKING

import jmespath

from evalbot.limits import TOO_DEEP, TooCostly, is_too_deep, watched
from evalbot.values import Json

if TYPE_CHECKING:
    from regex import Pattern

MOST_REPEATS = 100_000

_PATTERN_PIECE = re.compile(r"\{(\d{1,12})(?:,\d*)?\}|\\.|\[(?:\\.|[^]\\])*+\]?|.", re.S)


@functools.lru_cache(maxsize=1024)
def compiled(pattern: str) -> "Pattern[str]":
    """Compiles a pattern. Raises a ValueError that says why not."""
    import regex

    if _repeats(pattern) > MOST_REPEATS + len(pattern):
        raise ValueError(f"its counts ask for more than {MOST_REPEATS:,} repeats in all")
    try:
        return regex.compile(pattern)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    # Flags that clash, and some slips in fuzzy matching, do not raise `regex.error`.
    except Exception as error:
        raise ValueError(str(error)) from None


def _repeats(pattern: str) -> int:
    """`regex` writes out `(a{1000}){1000}` in full as it compiles, and cannot be interrupted."""
    groups, last = [0], 0
    for piece in _PATTERN_PIECE.finditer(pattern):
        if piece[0] == "(":
            groups.append(0)
        elif piece[1]:
            groups[-1] += last * max(0, int(piece[1]) - 1)
        else:
            last = groups.pop() if piece[0] == ")" and groups[1:] else 1
            groups[-1] += last
    return sum(groups)


def search(path: str, data: Json) -> Json:
    """Evaluates a JMESPath. Raises `TooCostly`, beside what JMESPath raises."""
    try:
        return watched(_search, path, data)
    except RecursionError:
        raise TooCostly("is nested too deeply") from None


def _search(path: str, data: Json) -> Json:
    found = jmespath.search(path, data)
    # Only brackets build values. They can hold one many times over, which this walk runs into.
    if ("[" in path or "{" in path) and is_too_deep(found):
        raise TooCostly(f"gives a value that is {TOO_DEEP}")
    return found

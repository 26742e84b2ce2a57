"""Regular expressions and JMESPath, within limits."""

import functools
import re
from typing import TYPE_CHECKING

import jmespath
from jmespath.visitor import TreeInterpreter

from evalbot.limits import TOO_DEEP, TooCostly, is_too_deep, watched
from evalbot.values import Json, dig

if TYPE_CHECKING:
    from regex import Pattern

MOST_REPEATS = 100_000

# `jmespath.search` makes one for each call, and leaves it to the garbage collector.
_INTERPRETER = TreeInterpreter()

_NAMES = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*", re.ASCII)

_PATTERN_PIECE = re.compile(r"\{(\d{1,12})(?:,\d*)?\}|\\.|\[(?:\\.|[^]\\])*+\]?|.", re.S)
# Where a piece is not what it seems: verbose mode, nested sets, names and numbers of characters.
_INTRICATE = re.compile(r"\(\?[a-zA-Z]*x|\(\?#|\[\^?\]|\[:|\\[NpP]\{[^}]* |\\(x0|u000|0)")
_ONE_CHARACTER = re.compile(r"[\w ]|\\[dw.]|\[(?:[\w.,-]|\\[dw.])+\]")
_MAYBE_NONE = re.compile(r"[?*]|\{0?,|\{0\}")
_SPACES, _APOSTROPHES = " \xa0\u202f", "'\u2019"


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


def _pieces(pattern: str) -> list[re.Match[str]]:
    return [] if _INTRICATE.search(pattern) else list(_PATTERN_PIECE.finditer(pattern))


def stray_anchor(pattern: str) -> int | None:
    """Find a `$` that a character has to follow, or a `^` that has to follow one."""
    pieces = _pieces(pattern)
    for index, piece in enumerate(pieces):
        if piece[0] == "^" and index and _ONE_CHARACTER.fullmatch(pieces[index - 1][0]):
            return piece.start()
        if piece[0] == "$":
            after = next((p for p in pieces[index + 1 : index + 4] if p[0] != "("), piece)
            if _ONE_CHARACTER.fullmatch(after[0]) and not _MAYBE_NONE.match(pattern, after.end()):
                return piece.start()
    return None


@functools.lru_cache(maxsize=1024)
def in_any_typography(pattern: str) -> str:
    """Let a pattern's spaces, and its apostrophes after a letter, match those of any kind."""
    written, last = [], ""
    for piece in (match[0] for match in _pieces(pattern)):
        alike = next((marks for marks in (_SPACES, _APOSTROPHES) if piece in marks), None)
        is_in_words = last.isalnum() or piece == " "
        written.append(f"[{alike}]" if alike and is_in_words else piece)
        last = piece
    return "".join(written) or pattern


def search(path: str, data: Json) -> Json:
    """Evaluates a JMESPath. Raises `TooCostly`, beside what JMESPath raises."""
    # Most paths are only names, which need no limits.
    if _NAMES.fullmatch(path):
        return dig(data, *path.split("."))
    try:
        return watched(_search, path, data)
    except RecursionError:
        raise TooCostly("is nested too deeply") from None


def _search(path: str, data: Json) -> Json:
    found = _INTERPRETER.visit(jmespath.compile(path).parsed, data)
    # Only brackets build values. They can hold one many times over, which this walk runs into.
    if ("[" in path or "{" in path) and is_too_deep(found):
        raise TooCostly(f"gives a value that is {TOO_DEEP}")
    return found

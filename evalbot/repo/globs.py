"""Globs of paths: `*`, `**`, `?`, `[ab]` and `{a,b}`."""

import fnmatch
import functools
import posixpath
import re
from collections.abc import Iterable, Iterator

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_PIECE = re.compile(r"(\*\*/|\*\*|\*|\?|\[[^]/*?]+\])")


def matching(pattern: str, paths: Iterable[str]) -> Iterator[str]:
    """The paths that it matches. Brackets and braces also stand for themselves, as in `[id].ts`."""
    return filter(_regex(pattern).fullmatch, paths)


def folders_to_search(pattern: str) -> set[str]:
    starts = (_PIECE.split(alternative)[0] for alternative in _alternatives(pattern))
    return set(map(posixpath.dirname, starts))


def _alternatives(pattern: str) -> list[str]:
    if "{" not in pattern:
        return [pattern]
    import bracex

    try:
        expanded = bracex.expand(pattern, keep_escapes=True)
    except (bracex.ExpansionLimitException, RecursionError):
        # It then matches nothing, which is reported.
        return [pattern]
    return [pattern, *map(posixpath.normpath, expanded)]


@functools.cache
def _regex(pattern: str) -> re.Pattern[str]:
    return re.compile("|".join(map(_translate, _alternatives(pattern))), re.S)


def _translate(pattern: str) -> str:
    regex = ""
    for piece in _PIECE.split(pattern):
        if piece in _WILDCARDS:
            regex += _WILDCARDS[piece]
        elif _PIECE.fullmatch(piece):
            # Without the anchor that ends it.
            one_of = fnmatch.translate(piece)[:-2]
            regex += f"(?:(?!/){one_of}|{re.escape(piece)})"
        else:
            regex += re.escape(piece)
    # A folder that is named stands for everything in it.
    name = posixpath.basename(pattern)
    return regex if "*" in name or "?" in name else regex + "(?:/.*)?"

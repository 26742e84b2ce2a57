"""Texts, names and counts as they stand in a message."""

import difflib
from collections.abc import Iterable, Sequence

from evalbot.privacy.masker import safe_cut


def shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return text[: safe_cut(text, limit - 1)] + "…"


def gist(text: str, limit: int) -> str:
    """Its start, on one line."""
    return shorten(" ".join(text.split()), limit)


def quoted_names(names: Iterable[str], between: str = ", ") -> str:
    return between.join(f"`{name}`" for name in names)


def some_names(names: Sequence[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return quoted_names(names[:3]) + more


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, if any is near."""
    nearest = difflib.get_close_matches(word, list(known), n=1, cutoff=0.6)
    return f"; did you mean `{nearest[0]}`?" if nearest else ""

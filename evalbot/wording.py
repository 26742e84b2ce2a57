"""Texts, names and counts as they stand in a message."""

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
    return quoted_names(names[:3]) + f" and {len(names) - 3:,} more" * (len(names) > 3)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")

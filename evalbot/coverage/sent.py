"""Tells which texts of an app are in the requests that it sent to models."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, cached_property

from evalbot.coverage.outline import Outline, Passage, Piece, plain

# The fewest characters that a request is not taken to hold by chance.
TELLING = 12

_REPLACED = re.compile(r"""\.replace(?:All)?\(\s*(["'])(.{3,40}?)\1""")


class Sent:
    """Prompts often share sentences, so finding a line in a request does not show whose it is.

    A branch of a passage was sent if a phrase that it alone has was, and failing such, all of it.
    `outlines` gives all that the requests may have been made from.
    """

    def __init__(self, texts: Iterable[str], outlines: Callable[[], Iterable[Outline]]) -> None:
        self._texts, self._outlines = texts, cache(lambda: list(outlines()))
        self._branches: dict[Passage, dict[tuple[int, ...], bool | None]] = {}

    def has(self, piece: Piece, passage: Passage) -> bool | None:
        """None for a piece that has no words, in a branch that has none."""
        branches = self._branches_of(passage)
        if any(branches.get(piece.branch[:n]) is False for n in range(1, len(piece.branch))):
            return False
        return branches[piece.branch] and all(map(self._holds, piece.phrases))

    def has_some_of(self, passage: Passage) -> bool:
        return any(self._branches_of(passage).values())

    def has_own_words_of(self, passage: Passage) -> bool:
        """Whether a request has a phrase that no other text of the app could have given it."""
        return self._has_own([phrase for piece in passage.pieces for phrase in piece.phrases])

    def _branches_of(self, passage: Passage) -> dict[tuple[int, ...], bool | None]:
        if passage not in self._branches:
            phrases: defaultdict[tuple[int, ...], list[str]] = defaultdict(list)
            for piece in passage.pieces:
                phrases[piece.branch] += piece.phrases
            self._branches[passage] = {key: self._was_sent(own) for key, own in phrases.items()}
        return self._branches[passage]

    def _was_sent(self, phrases: list[str]) -> bool | None:
        if not phrases:
            return None
        return all(map(self._holds, phrases)) or self._has_own(phrases)

    def _has_own(self, phrases: list[str]) -> bool:
        own = "\n".join(phrases)
        return any(
            len(phrase) >= TELLING and self._written.count(phrase) <= own.count(phrase)
            for phrase in filter(self._holds, phrases)
        )

    def _holds(self, phrase: str) -> bool:
        if not self._sent:
            return False
        if phrase in self._sent:
            return True
        parts = self._placeholders.split(phrase) if self._placeholders else [phrase]
        return len(parts) > 1 and all(part.strip() in self._sent for part in parts)

    @cached_property
    def _sent(self) -> str:
        return "\n".join(map(plain, self._texts))

    @cached_property
    def _written(self) -> str:
        passages = (passage for outline in self._outlines() for passage in outline.passages)
        return "\n".join(passage.words for passage in passages)

    @cached_property
    def _placeholders(self) -> re.Pattern[str] | None:
        """The words for which the app puts in values with `replace`."""
        found = {plain(m[2]) for o in self._outlines() for m in _REPLACED.finditer(o.text)} - {""}
        names = sorted(found, key=len, reverse=True)
        return re.compile(rf"\b(?:{'|'.join(names)})\b") if names else None

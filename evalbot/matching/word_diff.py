"""Where two texts differ, word by word."""

import difflib
import itertools
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from evalbot.wording import shorten

CONTEXT_WORDS = 5
# Edits with no more words than this between them are one.
_GAP = 3
# Matching is quadratic. Longer passages count as replaced whole.
_MOST_WORDS = 2000
_LONGEST_PASSAGE = 600

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\[[\w-]+\]|[^\W{_UNSPACED}]+(?:['.:-][^\W{_UNSPACED}]+)*|\S")
_MARKED = re.compile(r"\[-(.*?)-\]|\{\+(.*?)\+\}")
_SPACING = {"\n": " ⏎ ", "\r": " ␍ ", "\t": " ⇥ "}

Mark = Literal["same", "removed", "added"]


class Edit(NamedTuple):
    """A passage that was replaced, and the words around it."""

    before: str
    removed: str
    added: str
    after: str

    @property
    def sides(self) -> tuple[str, str]:
        old, new = (
            f"{self.before}{passage}{self.after}".strip() for passage in (self.removed, self.added)
        )
        return old, new

    @property
    def marked(self) -> str:
        """On one line, as `git diff --word-diff` writes it."""
        removed, added = self.removed.strip(), self.added.strip()
        passage = self.added or self.removed
        space = " " if passage[:1].isspace() else ""
        marks = (f"[-{removed}-]" if removed else "") + (f"{{+{added}+}}" if added else "")
        return " ".join(f"{self.before}{space}{marks}{self.after}".split())


def words_of(text: str) -> list[str]:
    return _WORD.findall(text)


def edits(old: str, new: str) -> list[Edit]:
    if old != new and words_of(old) == words_of(new):
        old, new = _with_visible_spacing(old), _with_visible_spacing(new)
    olds, news = _pieces(old), _pieces(new)
    spans: list[list[int]] = []
    for start, end, new_start, new_end in _changed_spans(words_of(old), words_of(new)):
        if spans and start - spans[-1][1] <= _GAP:
            spans[-1][1], spans[-1][3] = end, new_end
        else:
            spans.append([start, end, new_start, new_end])
    found = []
    for number, (start, end, new_start, new_end) in enumerate(spans):
        first = max(start - CONTEXT_WORDS, spans[number - 1][1] if number else 0)
        last = min([end + CONTEXT_WORDS, *(span[0] for span in spans[number + 1 : number + 2])])
        removed, added = "".join(olds[start:end]), "".join(news[new_start:new_end])
        after = "".join(olds[end:last])
        if not start and after[:1].strip() and news[new_end][:1].isspace():
            after = f" {after}"
        removed, added = (shorten(passage, _LONGEST_PASSAGE) for passage in (removed, added))
        found.append(Edit("".join(olds[first:start]), removed, added, after))
    return found


def as_one_edit(old: str, new: str) -> Edit:
    """All that lies between the words that they start and end with alike."""
    olds, news = _pieces(old), _pieces(new)
    start, end = _alike_at_the_ends(words_of(old), words_of(new))
    return Edit(
        "".join(olds[:start]),
        "".join(olds[start : len(olds) - end]),
        "".join(news[start : len(news) - end]),
        "".join(
            max(olds[len(olds) - end :], news[len(news) - end :], key=lambda p: len("".join(p)))
        ),
    )


def with_shared_context(one: Edit, other: Edit) -> Edit:
    """The same edit was made in two texts. What differs around it is their data."""
    before = _alike_at_the_start(words_of(one.before)[::-1], words_of(other.before)[::-1])
    after = _alike_at_the_start(words_of(one.after), words_of(other.after))
    pieces = _pieces(one.before)
    return one._replace(
        before="".join(pieces[len(pieces) - before :]), after="".join(_pieces(one.after)[:after])
    )


def marks_in(line: str) -> Iterator[tuple[Mark, str]]:
    """Reads what `Edit.marked` wrote."""
    marks: tuple[Mark, ...] = ("same", "removed", "added")
    for place, text in enumerate(_MARKED.split(line)):
        if text:
            yield marks[place % 3], text


def _pieces(text: str) -> list[str]:
    """Each word, with the space before it."""
    ends = [0, *(word.end() for word in _WORD.finditer(text))]
    return [text[start:end] for start, end in itertools.pairwise(ends)]


def _alike_at_the_ends(olds: list[str], news: list[str]) -> tuple[int, int]:
    start = _alike_at_the_start(olds, news)
    return start, _alike_at_the_start(olds[start:][::-1], news[start:][::-1])


def _alike_at_the_start(olds: list[str], news: list[str]) -> int:
    pairs = zip(olds, news, strict=False)
    return sum(1 for _ in itertools.takewhile(lambda words: words[0] == words[1], pairs))


def _changed_spans(olds: list[str], news: list[str]) -> Iterator[tuple[int, int, int, int]]:
    start, end = _alike_at_the_ends(olds, news)
    olds, news = olds[start : len(olds) - end], news[start : len(news) - end]
    if max(len(olds), len(news)) > _MOST_WORDS:
        yield start, start + len(olds), start, start + len(news)
        return
    for kind, a, b, c, d in difflib.SequenceMatcher(None, olds, news, False).get_opcodes():
        if kind != "equal":
            yield start + a, start + b, start + c, start + d


def _with_visible_spacing(text: str) -> str:
    return re.sub(r"\s", lambda space: _SPACING.get(space[0], " · "), text)

"""What a change did to an outline. Comments and layout are no part of it."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from evalbot.coverage.outline import Outline, Passage, Piece, Statement

T = TypeVar("T")

# Pairing by likeness takes quadratic time, so only so many are tried for each.
MOST_TRIED = 40


@dataclass
class Parts:
    statements: list[Statement] = field(default_factory=list)
    pieces: list[tuple[Piece, Passage]] = field(default_factory=list)


class Difference:
    def __init__(self, old: Outline, new: Outline) -> None:
        self.added, self.deleted = Parts(), Parts()
        bare = [[line.strip() for line in outline.lines] for outline in (old, new)]
        self._blocks = list(_changed_blocks(*bare))
        self._last_line = max(1, len(new.text.rstrip("\n").split("\n")))
        edited = {line + 1 for _, come in self._blocks for line in come}

        changed, self.deleted.statements = _diff(old.statements, new.statements, lambda s: s.key)
        for statement in changed:
            self.added.statements += [
                replace(part, lines=lines)
                for part in statement.with_arms()
                if (lines := tuple(filter(edited.__contains__, part.lines)))
            ] or [replace(statement, lines=statement.lines[:1])]

        # What each edited passage was before.
        self.former: dict[Passage, Passage] = {}
        for was, now in _pairs(old.passages, new.passages):
            if was and now:
                self.former[now] = was
            if not (was and now and _content(was) == _content(now)):
                come, gone = _diff(was.pieces if was else (), now.pieces if now else (), _piece_key)
                self.added.pieces += [(piece, now) for piece in come if now]
                self.deleted.pieces += [(piece, was) for piece in gone if was]

    def where_it_stood(self, old_line: int) -> int:
        """The new line that has the place of an old one."""
        line = old_line
        for gone, come in self._blocks:
            if gone.start < old_line:
                line = come.start + 1 if old_line <= gone.stop else old_line + come.stop - gone.stop
        return min(line, self._last_line)


def _changed_blocks(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[range, range]]:
    """`difflib` takes quadratic time, so it gets only the stretches between fixed points."""
    i = j = 0
    for i_end, j_end in [*_fixed_points(old, new), (len(old), len(new))]:
        while i < i_end and j < j_end and old[i] == new[j]:
            i, j = i + 1, j + 1
        while i < i_end and j < j_end and old[i_end - 1] == new[j_end - 1]:
            i_end, j_end = i_end - 1, j_end - 1
        if (i, j) != (i_end, j_end):
            matcher = difflib.SequenceMatcher(None, old[i:i_end], new[j:j_end])
            for tag, a, a_end, b, b_end in matcher.get_opcodes():
                if tag != "equal":
                    yield range(i + a, i + a_end), range(j + b, j + b_end)
        i, j = i_end, j_end


def _fixed_points(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Where each has an item that it has only once."""
    counts = Counter(old), Counter(new)
    places = {item: j for j, item in enumerate(new) if counts[0][item] == counts[1][item] == 1}
    pairs = [(i, places[item]) for i, item in enumerate(old) if item in places]
    ranks = {j: rank for rank, j in enumerate(sorted(j for _, j in pairs))}
    found, highest = [], -1
    for rank, (i, j) in enumerate(pairs):
        # Nothing has moved across it.
        if ranks[j] == rank and j > highest:
            found.append((i, j))
        highest = max(highest, j)
    return found


def _diff(old: Sequence[T], new: Sequence[T], key: Callable[[T], str]) -> tuple[list[T], list[T]]:
    """What is new or changed, and what is gone with nothing in its place."""
    before, after = list(map(key, old)), list(map(key, new))
    blocks = list(_changed_blocks(before, after))
    # What moved, or is only indented otherwise, is judged where it stands now.
    moved = {after[index].partition(" ")[2] for _, come in blocks for index in come}
    added, deleted = [new[index] for _, come in blocks for index in come], []
    for gone, come in blocks:
        successors = after[come.start : come.stop][:MOST_TRIED]
        for index in gone if len(gone) > len(come) else ():
            is_kept = before[index].partition(" ")[2] in moved
            alike = [] if is_kept else difflib.get_close_matches(before[index], successors, 1, 0.8)
            if alike:
                successors.remove(alike[0])
            elif not is_kept:
                deleted.append(old[index])
    return added, deleted


def _piece_key(piece: Piece) -> str:
    return f"{len(piece.branch)} {piece.key}"


def _content(passage: Passage) -> str:
    """The same however it is wrapped."""
    return "".join("\n" * len(p.branch) + p.key.replace(" ", "") for p in passage.pieces)


def _pairs(
    old: list[Passage], new: list[Passage]
) -> Iterator[tuple[Passage | None, Passage | None]]:
    """Each passage that changed, with what it was or became."""
    gone, come = _without(old, new), _without(new, old)
    for passage in come:
        keys = {piece.key for piece in passage.pieces}
        likeness = {
            other: (other.name == passage.name, sum(piece.key in keys for piece in other.pieces))
            for other in gone[:MOST_TRIED]
        }
        best = max(likeness, key=likeness.__getitem__, default=None)
        if best and any(likeness[best]):
            gone.remove(best)
            yield best, passage
        else:
            yield None, passage
    yield from ((passage, None) for passage in gone)


def _without(passages: list[Passage], others: list[Passage]) -> list[Passage]:
    spare = Counter((other.name, _content(other)) for other in others)
    left = []
    for passage in passages:
        spare[key := (passage.name, _content(passage))] -= 1
        if spare[key] < 0:
            left.append(passage)
    return left

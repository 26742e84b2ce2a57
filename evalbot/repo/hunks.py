"""A change, cut into the smallest pieces that can be undone apart."""

import difflib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from evalbot.encoding import BadEncoding, decode
from evalbot.repo.edits import Edits
from evalbot.repo.patches import lines_of
from evalbot.repo.version import BadFile, Version

# Pairing a block's lines by likeness takes quadratic time.
MOST_PAIRS = 400
ALIKE = 0.6

# Lines of the old text, and the lines of the new one that took their place.
_Span = tuple[range, range]


@dataclass(frozen=True)
class Hunk:
    path: str
    # The new file's lines, counted from 0.
    lines: range
    # What stood in their place, without line endings; None if the file did not exist.
    before: tuple[str, ...] | None
    # Tells apart equal lines that were deleted at one place, and keeps their order.
    old_line: int = 0


def hunks_between(old: Version, new: Version, path: str) -> list[Hunk]:
    """The hunks of one file. A link has none, and neither has a file that is not text."""
    try:
        if old.resolve(path) != path or new.resolve(path) != path:
            return []
        was, now = (decode(v.read(path)).text if v.exists(path) else None for v in (old, new))
    except (BadFile, BadEncoding):
        return []
    if was == now or "\0" in f"{was}{now}":
        return []
    before, after = _bare_lines(was or ""), _bare_lines(now or "")
    if was is None or now is None:
        return [Hunk(path, range(len(after)), None if was is None else tuple(before))]
    return line_hunks(path, before, after)


def line_hunks(path: str, before: list[str], after: list[str]) -> list[Hunk]:
    changes = difflib.SequenceMatcher(None, before, after).get_opcodes()
    return [
        Hunk(path, come, tuple(before[gone.start : gone.stop]), gone.start)
        for tag, i, i_end, j, j_end in changes
        if tag != "equal"
        for gone, come in _split(before, after, range(i, i_end), range(j, j_end))
    ]


def undone(hunks: Iterable[Hunk], old: Version, new: Version) -> Edits:
    edits: Edits = {}
    in_order = sorted(hunks, key=lambda hunk: (hunk.path, hunk.lines.start, hunk.old_line))
    for path, group in itertools.groupby(in_order, lambda hunk: hunk.path):
        own = list(group)
        if not new.exists(path):
            edits[path] = old.read(path)
        elif own[0].before is None:
            edits[path] = None
        else:
            now = decode(new.read(path))
            try:
                edits[path] = now.encode(_restored(now.text, own))
            except BadEncoding:  # The change itself saved the file in a poorer encoding.
                edits[path] = old.read(path)
    return edits


def _restored(text: str, hunks: list[Hunk]) -> str:
    """In the file's present style: git may check it out with other line endings than it stores."""
    newline = "\r\n" if "\r\n" in text else "\n"
    lacking = newline if text and not text.endswith("\n") else ""
    lines = lines_of(text + lacking)
    for hunk in reversed(hunks):
        lines[hunk.lines.start : hunk.lines.stop] = [line + newline for line in hunk.before or ()]
    return "".join(lines).removesuffix(lacking)


def _bare_lines(text: str) -> list[str]:
    return [line.removesuffix("\n").removesuffix("\r") for line in lines_of(text)]


def _split(before: list[str], after: list[str], gone: range, come: range) -> Iterator[_Span]:
    if not gone:
        yield from ((gone, statement) for statement in _statements(after, come))
    elif not come:
        yield from ((statement, come) for statement in _statements(before, gone))
    elif pair := _most_alike(before, after, gone, come):
        i, j = pair
        yield from _split(before, after, range(gone.start, i), range(come.start, j))
        yield range(i, i + 1), range(j, j + 1)
        yield from _split(before, after, range(i + 1, gone.stop), range(j + 1, come.stop))
    elif len(gone) == len(come):
        yield from ((range(i, i + 1), range(j, j + 1)) for i, j in zip(gone, come, strict=True))
    else:
        yield gone, come


def _most_alike(
    before: list[str], after: list[str], gone: range, come: range
) -> tuple[int, int] | None:
    def likeness(pair: tuple[int, int]) -> float:
        was, now = before[pair[0]].strip()[:200], after[pair[1]].strip()[:200]
        return difflib.SequenceMatcher(None, was, now, autojunk=False).ratio()

    if len(gone) * len(come) > MOST_PAIRS:
        return None
    best = max(itertools.product(gone, come), key=likeness)
    return best if likeness(best) >= ALIKE else None


def _statements(lines: list[str], span: range) -> Iterator[range]:
    """Each line, together with what is indented under it and whatever closes it."""
    start, depth = span.start, None
    for number in span:
        line = lines[number].lstrip()
        indent = len(lines[number]) - len(line)
        if not line or line[0] in ")]}" or (depth is not None and indent > depth):
            continue
        if depth is not None:
            yield range(start, number)
            start = number
        depth = indent
    if span:
        yield range(start, span.stop)

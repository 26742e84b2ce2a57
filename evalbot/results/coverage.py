"""Which lines the evals reached, as a report holds it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

PROMPT = "prompt text"


@dataclass
class Mark:
    """What the replays showed of one statement, or of one line of text."""

    file: str
    lines: list[int]
    # Such as "code" or "deleted prompt text". None where it turned out not to count.
    what: str | None
    # None where it could not be observed.
    tested: bool | None
    why: str
    # Its first line as it is written, if it is a text or stands in a workflow's file.
    text: str
    # Those that can reach it, each with its workflow.
    steps: list[tuple[str, str]]
    # Tells it from the file's others, in every shard alike. Of two such, the weightier holds.
    key: str
    weight: int
    # The same for all lines of one text.
    passage: str | None = None

    @property
    def is_deleted(self) -> bool:
        return bool(self.what and self.what.startswith("deleted "))


@dataclass
class Coverage:
    """The lines of one file that have one result."""

    file: str
    tested: bool | None
    lines: list[int] = field(default_factory=list)
    what: str = ""


def weightiest(marks: Iterable[Mark]) -> list[Mark]:
    """One mark for each place, from those of several steps or shards."""
    best: dict[tuple[str, str], Mark] = {}
    for mark in marks:
        other = best.setdefault((mark.file, mark.key), mark)
        steps = list(dict.fromkeys([*other.steps, *mark.steps]))
        best[mark.file, mark.key] = replace(max(other, mark, key=lambda m: m.weight), steps=steps)
    return sorted(best.values(), key=lambda mark: (mark.file, mark.lines))


def rows_of(marks: Iterable[Mark]) -> list[Coverage]:
    """A line with several marks has the worst result among them."""
    by_file: defaultdict[str, list[Mark]] = defaultdict(list)
    for mark in marks:
        if mark.what:
            by_file[mark.file].append(mark)
    rows = []
    for file, own in sorted(by_file.items()):
        taken: set[int] = set()
        for tested in (False, None, True):
            alike = [m for m in own if m.tested is tested and not taken.issuperset(m.lines)]
            if lines := {line for mark in alike for line in mark.lines} - taken:
                rows.append(Coverage(file, tested, sorted(lines), kinds_of(alike)))
            taken |= lines
    return rows


def kinds_of(marks: Iterable[Mark]) -> str:
    *others, last = sorted({mark.what for mark in marks if mark.what})
    return f"{', '.join(others)} and {last}" if others else last


def spans(lines: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last line of each stretch."""
    found: list[tuple[int, int]] = []
    for line in sorted(set(lines)):
        first = found.pop()[0] if found and found[-1][1] == line - 1 else line
        found.append((first, line))
    return found


def spelt(lines: Iterable[int], most: int = 4) -> str:
    """Such as "3-5, 9"."""
    found = [str(first) if first == last else f"{first}-{last}" for first, last in spans(lines)]
    return ", ".join([*found[:most], "…"] if len(found) > most else found)

"""The confusion table of each dataset with a `classified_as` check, on the head."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from evalbot.checks.confusion import Confusion, Guess, guesses_in
from evalbot.results import Report

# With more, a column for each would be too wide to read.
MOST_COLUMNS = 8
MOST_ROWS = 20
_OTHER = "(no class)"


class Table(NamedTuple):
    eval: str
    # Such as "accuracy 90.0%, precision 91.2%, …".
    summary: str
    header: list[str]
    # The class comes first.
    rows: list[list[str]]
    left_out: int


def tables(report: Report) -> Iterator[Table]:
    guesses: defaultdict[tuple[str, str], list[Guess]] = defaultdict(list)
    for result in (result for result in report.evals if result.case is not None):
        for replay in result.counted:
            for name, guess in guesses_in(replay.scores).items():
                guesses[result.id, name].append(guess)
    cases = Counter(result.id for result in report.evals)
    for (eval_id, name), own in guesses.items():
        if len((confusion := Confusion(own)).expected) > 1:
            table, count = _table(eval_id, name, confusion), cases[eval_id]
            samples = f"; {len(own):,} samples of {count:,} cases" if len(own) > count else ""
            yield table._replace(summary=table.summary + samples)


def _table(eval_id: str, name: str, confusion: Confusion) -> Table:
    classes, counts = sorted(confusion.expected), confusion.counts
    accuracy = sum(counts[one, one] for one in classes) / counts.total()
    precision, recall, f1 = confusion.mean()
    summary = f"{name} {accuracy:.1%}, precision {precision:.1%}, recall {recall:.1%}, F1 {f1:.1%}"
    given: dict[str, Counter[str]] = {one: Counter() for one in classes}
    for (expected, said), count in counts.items():
        given[expected][said if said in given else _OTHER] += count
    if len(classes) <= MOST_COLUMNS:
        columns = [*classes, _OTHER] if any(own[_OTHER] for own in given.values()) else classes
        header = ["expected ↓, given →", *columns]
        cells = {one: [f"{given[one][column]:,}" for column in columns] for one in classes}
    else:
        classes.sort(key=lambda one: confusion.rates(one).f1)
        header = ["expected, worst first", "right", "most often taken for"]
        cells = {one: _right_and_wrong(one, given[one]) for one in classes}
    rows = [
        [one, *cells[one], *(f"{rate:.1%}" for rate in confusion.rates(one))]
        for one in classes[:MOST_ROWS]
    ]
    header += ["precision", "recall", "F1"]
    return Table(eval_id, summary, header, rows, len(classes) - len(rows))


def _right_and_wrong(name: str, given: Counter[str]) -> list[str]:
    wrong = (f"{other} ({count:,})" for other, count in given.most_common() if other != name)
    return [f"{given[name]:,}/{given.total():,}", next(wrong, "-")]

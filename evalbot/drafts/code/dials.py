"""Amounts in the fixtures that can be turned up or down, until a comparison just tips."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date

from evalbot.drafts.code.bench import FixtureTrial
from evalbot.drafts.code.fixtures import Data, contents, name_of, put
from evalbot.drafts.code.vocabulary import Vocabulary
from evalbot.values import Json, KeyPath, is_number

_AMOUNTS = re.compile(
    r"(?P<date>(?:19|20)\d\d-\d\d-\d\d)"
    r"|(?P<clock>(?:[01]\d|2[0-3]):[0-5]\d)(?::[\d.]+)?(?:[+-]\d\d:\d\d)?"
    r"|(?<![\w.@])(?P<digits>\d{1,9})(?![\d@])"
)
_IDENTIFIER = re.compile(r"(?:^|_)(?:id|sku|sha|uuid)$|[a-z]Id$")
MOST_IN_A_TEXT = 3
LONGEST_TEXT = 600


@dataclass(frozen=True, eq=False)
class Dial:
    path: KeyPath
    position: float
    # Where to try it first.
    probes: list[float]
    shown: Callable[[float], Json]
    lowest: float = 0
    highest: float = 10**12
    # The smallest turn.
    notch: float = 1

    def turned(self, data: Data, position: float) -> Data | None:
        fits = self.lowest <= position <= self.highest and position != self.position
        return put(data, self.path, self.shown(position)) if fits else None

    def around(self, position: float) -> list[float]:
        exact = round(position) if self.notch == 1 else round(position, 4)
        return [exact, round(exact + self.notch, 4), round(exact - self.notch, 4)]


def dials_of(data: Data, vocabulary: Vocabulary) -> Iterator[Dial]:
    for path, value in contents(data):
        if _IDENTIFIER.search(name_of(path)):
            continue
        if is_number(value):
            yield _number_dial(path, value, vocabulary)
        elif isinstance(value, str):
            amounts = list(_AMOUNTS.finditer(value))[:MOST_IN_A_TEXT]
            yield from filter(None, (_dial_in_text(path, found) for found in amounts))
            if value and not amounts and vocabulary.words & {"len", "length"}:
                yield _length_dial(path, value)


def tipping_points(
    dial: Dial, before: FixtureTrial, position: float, after: FixtureTrial
) -> Iterator[float]:
    """Where each comparison that the turn moved would be even, if it moves in a straight line."""
    earlier = _by_occurrence(before)
    for occurrence, gap in _by_occurrence(after).items():
        if (old := earlier.get(occurrence, gap)) != gap:
            point = position - gap * (position - dial.position) / (gap - old)
            yield from dial.around(point) if math.isfinite(point) else ()


def _by_occurrence(trial: FixtureTrial) -> dict[tuple[int, int], float]:
    times: Counter[int] = Counter()
    gaps = {}
    for site, gap in trial.gaps:
        times[site] += 1
        if gap is not None:
            gaps[site, times[site]] = gap
    return gaps


def _number_dial(path: KeyPath, value: float, vocabulary: Vocabulary) -> Dial:
    """It keeps to what the runs show: whole, not negative, or a share of one."""
    seen = [value, *filter(is_number, vocabulary.seen(path))]
    is_whole = all(isinstance(number, int) for number in seen)
    is_share = not is_whole and all(0 <= number <= 1 for number in seen)
    notch = 1 if is_whole else 0.01
    probes = [value + notch, value - notch, value * 2, value // 2, 0, 1, value * 10]
    probes += [n for n in vocabulary.numbers if isinstance(n, int) or not is_whole]
    lowest = 0 if min(seen) >= 0 else -(10**12)
    highest = 1 if is_share else max(10**12, 10 * value)
    return Dial(path, value, probes, _tidy, lowest, highest, notch)


def _tidy(number: float) -> float:
    return int(number) if number % 1 == 0 else round(number, 4)


def _dial_in_text(path: KeyPath, found: re.Match[str]) -> Dial | None:
    kind = found.lastgroup or ""
    head, tail = found.string[: found.start(kind)], found.string[found.end(kind) :]

    def dial(now: int, turns: list[int], shown: Callable[[int], str], *limits: int) -> Dial:
        probes: list[float] = [now + turn for turn in turns]
        return Dial(path, now, probes, lambda at: head + shown(int(at)) + tail, *limits)

    if kind == "digits":
        number = int(found[kind])
        width = len(found[kind]) if found[kind].startswith("0") else 0
        return dial(number, [1, -1], lambda n: str(n).zfill(width))
    if kind == "clock":
        minutes = 60 * int(found[kind][:2]) + int(found[kind][3:])
        return dial(minutes, [15, 60, -60], lambda m: f"{m // 60:02}:{m % 60:02}", 0, 24 * 60 - 1)
    try:
        day = date.fromisoformat(found[kind]).toordinal()
    except ValueError:
        return None
    turns, reach = [1, -1, 2, -2, 3, -3, 30, -30], 100 * 366
    return dial(day, turns, lambda d: date.fromordinal(d).isoformat(), day - reach, day + reach)


def _length_dial(path: KeyPath, value: str) -> Dial:
    def shown(length: float) -> str:
        unit = f"{value} " if " " in value else value
        repeated = unit * (int(length) // len(value) + 1)
        return re.sub(" $", ".", repeated[: int(length)])

    return Dial(path, len(value), [len(value) + 1, len(value) - 1], shown, 1, LONGEST_TEXT)

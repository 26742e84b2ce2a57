"""Where the marks of the three plots go."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from evalbot.records.analysis.trend import Point
from evalbot.report.tables import amount, percent

# In the units of the template's viewBox.
LEFT, RIGHT, TOP, BOTTOM = 74, 346, 20, 104


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    words: str
    # Such as "before", on a run that the page is about.
    name: str | None


@dataclass(frozen=True)
class Plot:
    title: str
    # Of the page's own run.
    value: str
    marks: list[Mark]
    # The height and label of each line of the grid.
    grid: list[tuple[float, str]]
    first: str
    last: str


def plots(points: Sequence[Point], names: Mapping[str, str]) -> list[Plot]:
    """The three plots. `names` are of the page's runs, by id, with the main one last."""
    points = sorted(points, key=lambda point: point.created)
    if len(points) < 2:
        return []
    rates: list[float | None] = [p.samples.passed / p.samples.taken for p in points]
    costs, times = [p.cost_usd for p in points], [p.seconds for p in points]
    return [
        _plot("Pass rate", points, rates, names, percent, top=1),
        _plot("Cost of a sample", points, costs, names, dollars),
        _plot("Time of a sample", points, times, names, duration),
    ]


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M}"


def dollars(cost: float) -> str:
    return amount(float(f"{cost:.2g}") if cost < 0.1 else cost, "cost_usd") if cost else "$0"


def duration(seconds: float) -> str:
    return (
        f"{amount(round(1000 * seconds, seconds < 0.01))} ms"
        if 0 < seconds < 0.9
        else f"{amount(round(seconds, 1))} s"
    )


def _plot(
    title: str,
    points: Sequence[Point],
    values: Sequence[float | None],
    names: Mapping[str, str],
    spell: Callable[[float], str],
    top: float | None = None,
) -> Plot:
    top = top or max(filter(None, values), default=0)

    def height(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / (top or 1), 1)

    marks, own = [], "unknown"
    for place, (point, value) in enumerate(zip(points, values, strict=True)):
        if value is None:
            continue
        passed = f"{point.samples.passed:,} of {point.samples.taken:,} samples passed"
        words = [spell(value), passed, point.label, point.id, f"{moment(point.created)} UTC"]
        x = round(LEFT + (RIGHT - LEFT) * place / (len(points) - 1), 1)
        marks.append(Mark(x, height(value), "\n".join(filter(None, words)), names.get(point.id)))
        own = spell(value) if point.id == list(names)[-1] else own
    grid = [(height(level), spell(level)) for level in sorted({0, top / 2, top})]
    return Plot(title, own, marks, grid, moment(points[0].created), moment(points[-1].created))

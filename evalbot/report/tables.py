"""Tables and figures for a terminal."""

from collections.abc import Iterable, Sequence

from evalbot.report.details import money
from evalbot.report.text import for_log, one_line, paragraphs
from evalbot.results.figures import Average, Metric, Passes, RunFacts, Spread
from evalbot.wording import plural, shorten

METRIC_NAMES: dict[Metric, str] = {
    "turns": "turns",
    "input_tokens": "input tokens",
    "cached_tokens": "  cached",
    "cache_write_tokens": "  cache-write",
    "output_tokens": "output tokens",
    "cost_usd": "cost",
    "seconds": "time",
}
DASH = "\N{EN DASH}"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[_cell(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _cell(text: str) -> str:
    return " " * (len(text) - len(text.lstrip(" "))) + shorten(one_line(text), 60)


def page(*sections: Iterable[str]) -> str:
    return for_log(paragraphs(*sections))


def warned(notes: Iterable[str]) -> list[str]:
    return [f"! {one_line(note)}" for note in notes]


def about(run: RunFacts) -> str:
    facts = [run.id, run.source, run.commit and run.commit[:7], run.label, ", ".join(run.models)]
    facts += [f"paid {money(run.totals.cost_usd)}" if run.totals else None]
    return one_line(" · ".join(filter(None, facts)))


def passes(counts: Passes) -> str:
    if counts.rate is None:
        return "-"
    errors = f", {plural(counts.error, 'error')}" if counts.error else ""
    return f"{counts.passed:,}/{counts.taken:,} ({percent(counts.rate)}){errors}"


def percent(rate: float) -> str:
    """A rate as a percentage. Only all and none read as 100% and 0%."""
    return f"{min(max(round(100 * rate), rate > 0), 99 + (rate == 1)):d}%"


def amount(value: float, metric: Metric | None = None) -> str:
    if metric == "cost_usd":
        return f"${value:,.2f}" if value >= 0.1 else f"${_trimmed(value, 8)}"
    return f"{value:,.2f} s" if metric == "seconds" else _trimmed(value, 3)


def _trimmed(value: float, places: int) -> str:
    return f"{value:,.{places}f}".rstrip("0").rstrip(".")


def signed(delta: float | None, metric: Metric | None = None) -> str:
    if not delta or (size := amount(abs(delta), metric)) == amount(0, metric):
        return ""
    return "+-"[delta < 0] + size


def spread(values: Spread | None, metric: Metric | None = None) -> str:
    if values is None:
        return "unknown"
    middle, low, high = (amount(v, metric) for v in (values.median, values.min, values.max))
    return middle if low == high else f"{middle} ({low.removesuffix(' s')}{DASH}{high})"


def average(score: Average | None) -> str:
    if score is None:
        return "-"
    mean = [] if score.mean is None else [amount(score.mean)]
    if score.count == 1:
        return "".join([*mean, *score.categories])
    counted = (f"{name} {count:,}" for name, count in score.categories.items())
    return ", ".join([*(f"{text} (of {score.count:,})" for text in mean), *counted])

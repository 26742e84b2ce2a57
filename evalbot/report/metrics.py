"""A report's metrics in words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalbot.results import Report
from evalbot.results.metrics import PASS_RATE, MetricResult, Unit
from evalbot.wording import plural, quoted_names

if TYPE_CHECKING:
    from evalbot.report.headline import Tone

MOST_FLIPS_NAMED = 10
# Fewer cases are better mended one by one.
_FEWEST_CASES_FOR_ADVICE = 10
_NAMES = {PASS_RATE: "pass rate", "cost_usd": "cost", "f1": "F1"}
_VERDICTS = {"better": "better", "worse": "worse", "noise": "within noise", "same": "no change"}


def by_eval(report: Report) -> list[tuple[str, list[MetricResult]]]:
    """Those that block come first."""
    found: dict[str, list[MetricResult]] = {}
    for row in report.metrics:
        found.setdefault(row.eval, []).append(row)
    return sorted(found.items(), key=lambda item: not any(row.blocks for row in item[1]))


def name_of(row: MetricResult) -> str:
    name = _NAMES.get(row.name, row.name)
    return name if row.stat == "mean" else f"{row.stat} {name}"


def tone_of(row: MetricResult) -> "Tone":
    if row.blocks:
        return "bad"
    if row.is_a_concern:
        return "doubtful"
    is_met = row.asked and row.slice is None and not (row.unmeasured and row.name == PASS_RATE)
    return "good" if is_met or row.verdict == "better" else "neutral"


def number(value: float | None, unit: Unit) -> str:
    if value is None:
        return "none"
    if unit == "share":
        # Only all and none read as 100% and 0%.
        return f"{min(max(value, 0.001), 0.999) if 0 < value < 1 else value:.1%}"
    if unit == "count":
        return f"{value:,.1f}".removesuffix(".0")
    text = f"{value:,.2f}" if abs(value) >= 0.1 or not value else _significant(value)
    return {"usd": f"${text}", "seconds": f"{text} s"}.get(unit, text)


def _significant(value: float) -> str:
    return f"{float(f'{value:.2g}'):.10f}".rstrip("0")


def _points(share: float) -> str:
    # The interval of a few cases can reach further than any share could move.
    points = 100 * min(share, 1)
    return _significant(points) if 1e-6 < points < 0.05 else f"{points:.1f}"


def _signed(value: float, unit: Unit) -> str:
    size = _points(abs(value)) if unit == "share" else number(abs(value), unit)
    return f"−{size}" if value < 0 else f"+{size}"  # noqa: RUF001


def values(row: MetricResult) -> str:
    """Such as "91.0% → 94.5%", with the counts of the cases that flipped."""
    text = number(row.head, row.unit)
    if row.base is not None:
        text = f"{number(row.base, row.unit)} → {text}"
    if row.gained or row.lost:
        text += f" (+{len(row.gained):,} −{len(row.lost):,})"  # noqa: RUF001
    return text


def interval(row: MetricResult) -> str:
    if row.interval is None or row.interval == (0, 0):
        return ""
    low, high = (_signed(end, row.unit) for end in row.interval)
    text = f"exactly {low}" if row.interval[0] == row.interval[1] else f"{low} to {high}"
    return f"{text} points" if row.unit == "share" else text


def verdict(row: MetricResult) -> str:
    """What it comes to, and which cases had no part in it."""
    parts = [row.why] if row.why else []
    if row.verdict in _VERDICTS and not (row.why or "").startswith(row.verdict):
        is_slight = row.is_slight and row.verdict in ("better", "worse")
        parts.insert(0, f"slightly {row.verdict}" if is_slight else _VERDICTS[row.verdict])
    measured = row.cases - row.unmeasured
    if row.unmeasured and row.name == PASS_RATE:
        parts.append(f"{plural(row.unmeasured, 'case')} without a result counted as not passed")
    elif row.unmeasured and measured:
        parts.append(f"measured on {measured:,} of {plural(row.cases, 'case')}")
    if 0 < row.paired < measured:
        parts.append(f"compared on {row.paired:,} of {plural(row.cases, 'case')}")
    return "; ".join(parts)


def remarks(row: MetricResult) -> str:
    """What follows the name and the values."""
    change = interval(row) and f"change {interval(row)}"
    return "".join(f" · {part}" for part in (verdict(row), change) if part)


def line(row: MetricResult) -> str:
    where = "" if row.slice is None else f" for `{row.slice}`"
    return f"{name_of(row)}{where} {values(row)}{remarks(row)}"


def flips(row: MetricResult, most: int = MOST_FLIPS_NAMED) -> Iterator[str]:
    for words, cases in (("Now failing", row.lost), ("Now passing", row.gained)):
        if cases and row.slice is None:
            more = f" and {len(cases) - most:,} more" if cases[most:] else ""
            yield f"{words}: {quoted_names(cases[:most])}{more}"


def advice(report: Report) -> Iterator[str]:
    """For each dataset that is gated case by case, although some fail on the base."""
    by_id = report.by_eval()
    for dataset in report.datasets:
        if dataset.metrics or dataset.cases < _FEWEST_CASES_FOR_ADVICE:
            continue
        bases = (result.samples.base for result in by_id.get(dataset.id, ()))
        if failing := sum(base.passed < base.taken for base in bases):
            yield (
                f"On the base too, `{dataset.id}` has {plural(failing, 'failing case')}. To judge "
                f"it as a whole, add `metrics: {{{PASS_RATE}: {{}}}}` to "
                f"`{report.directory}{dataset.file}`."
            )

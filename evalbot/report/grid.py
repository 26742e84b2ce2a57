"""A grid as rows and figures, which the terminal, the comment and the page all show."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalbot.report import details, metrics
from evalbot.report.headline import Headline, Tone
from evalbot.results import EvalResult, GridReport
from evalbot.results.figures import Passes, passes_of
from evalbot.results.grid import GridColumn
from evalbot.results.metrics import PASS_RATE, MetricResult
from evalbot.values import Json, to_text
from evalbot.wording import plural, shorten

# In the order in which rows are shown.
STANDINGS: dict[str, Tone] = {
    "differ": "bad",
    "error": "doubtful",
    "all fail": "doubtful",
    "all pass": "good",
}
KEY = "Better and worse are against the first column, and by more than noise (99% interval)."
_TONES: dict[str, Tone] = {"better": "good", "worse": "bad"}
_NAMES = {"cost_usd": "cost a case", "tokens": "tokens a case", "seconds": "latency"}


class Row(NamedTuple):
    standing: str
    # One for each column; None where it was not replayed.
    cells: list[EvalResult | None]

    @property
    def first(self) -> EvalResult:
        return next(cell for cell in self.cells if cell)


class Figure(NamedTuple):
    value: str
    # How it stands to the first column's.
    remark: str = ""
    tone: Tone = "neutral"
    interval: str = ""


def rows(report: GridReport) -> list[Row]:
    """Those in which the columns differ come first."""
    by_column = [{result.key: result for result in run.evals} for run in report.runs]
    found = []
    for key in by_column[0]:
        cells = [results[key] if results[key].counted else None for results in by_column]
        if any(cells):
            found.append(Row(_standing([passes(cell) for cell in cells if cell]), cells))
    return sorted(found, key=lambda row: list(STANDINGS).index(row.standing))


def passes(result: EvalResult) -> Passes:
    return passes_of(sample.outcome for sample in result.counted)


def _standing(cells: Sequence[Passes]) -> str:
    rates = {cell.rate for cell in cells if not cell.error}
    if len(rates) > 1:
        return "differ"
    if any(cell.error for cell in cells):
        return "error"
    return "all pass" if rates == {1} else "all fail"


def said(output: Json) -> Json:
    is_reply = isinstance(output, dict) and output.keys() == {"text", "data"}
    return output["text"] if is_reply else output


def given(value: Json) -> Json:
    """Most evals give one thing, such as `{trigger: {message: …}}`."""
    while isinstance(value, dict) and len(value) == 1:
        [inner] = value.values()
        if not isinstance(inner, dict | str):
            break
        value = inner
    return value


def fault(result: EvalResult) -> str:
    """What was wanted, since the output stands beside it."""
    told = []
    for check in details.bad_checks(result):
        claim = details.claim(check)
        named = check.name if claim[:20] in check.name else f"{check.name}: {claim}"
        how = "not met" if check.outcome == "failed" else "not judged"
        told.append(" · ".join(filter(None, [f"{how}: {named}", check.message])))
    return "\n".join(told) or result.reason or ""


def in_brief(result: EvalResult | None, width: int) -> str:
    """A cell as one line: how it went, and the start of its output."""
    if result is None:
        return "not replayed"
    counts = passes(result)
    mark = "!" if counts.error else "✓" if counts.rate == 1 else "✗"
    tally = f" {counts.passed}/{counts.taken}" if counts.taken > 1 else ""
    text = (result.reason or "") if result.output is None else to_text(said(result.output))
    return shorten(f"{mark}{tally} {' '.join(text[: 4 * width].split())}", width)


def figures(report: GridReport) -> list[tuple[str, list[Figure]]]:
    """A line for each metric, with a figure for each column."""
    columns, lines = report.columns, []
    for index, metric in enumerate(columns[0].metrics):
        name = _NAMES.get(metric.name) or metrics.name_of(
            metric.model_copy(update={"stat": "mean"})
        )
        name = name if metric.stat == "mean" else f"{name}, {metric.stat}"
        lines.append((name, [_figure(column, index) for column in columns]))
    # "May be noise" is not "as good", so every rendering says how far off it may be.
    name, rates = lines[0]
    lines[0] = name, [rate._replace(interval="") for rate in rates]
    if any(rate.interval for rate in rates):
        lines.insert(1, ("  change", [Figure("", rate.interval) for rate in rates]))
    totals = [run.totals for run in report.runs]
    if any(total.error for total in totals):
        errors = [Figure(f"{t.error:,}", tone="doubtful" if t.error else "neutral") for t in totals]
        lines.append(("errors (not passed)", errors))
    if any(total.tokens for total in totals):
        lines.append(("paid, with judges", [Figure(details.money(t.cost_usd)) for t in totals]))
    return lines


def _figure(column: GridColumn, index: int) -> Figure:
    own = column.metrics[index]
    value = "unknown" if own.head is None else metrics.number(own.head, own.unit)
    if not column.changes or own.head is None:
        return Figure(value)
    change = column.changes[index]
    words = {"noise": "may be noise", "same": "the same", "unknown": "not compared"}
    remark = words.get(change.verdict, change.verdict)
    if change.gained or change.lost:
        remark += f" (+{len(change.gained):,} −{len(change.lost):,} cases)"  # noqa: RUF001
    if 0 < change.paired < own.cases - own.unmeasured:
        remark += f", on {plural(change.paired, 'case')}"
    tone = "neutral" if change.is_slight else _TONES.get(change.verdict, "neutral")
    return Figure(value, remark, tone, metrics.interval(change))


def headline(report: GridReport) -> Headline:
    first, *others = report.columns
    by_verdict: dict[str, list[str]] = {}
    for column in others:
        by_verdict.setdefault(_of_passes(column).verdict, []).append(f"`{column.name}`")
    than = f"`{first.name}`"
    sentences = {
        "better": f"More cases pass with {{}} than with {than}",
        "worse": f"Fewer cases pass with {{}} than with {than}",
        "noise": f"Against {than}, the difference in passes may be noise for {{}}",
        "same": f"As many cases pass with {{}} as with {than}",
        "unknown": f"No case could be judged with both {than} and {{}}",
    }
    told = [
        " and ".join(by_verdict[verdict]).join(sentence.split("{}", 1))
        for verdict, sentence in sentences.items()
        if verdict in by_verdict
    ]
    if errors := sum(run.totals.error for run in report.runs):
        total = sum(len(run.evals) for run in report.runs)
        told.insert(0, f"Incomplete: {errors:,} of {total:,} results are errors")
    is_in_doubt = "unknown" in by_verdict or errors
    tones = {_TONES.get(verdict) for verdict in by_verdict}
    tone = tones.pop() if len(tones) == 1 else None
    return Headline("doubtful" if is_in_doubt else tone or "neutral", ". ".join(told))


def _of_passes(column: GridColumn) -> MetricResult:
    return next(change for change in column.changes if change.name == PASS_RATE)


def notes(report: GridReport) -> Iterator[str]:
    yield from dict.fromkeys(warning for run in report.runs for warning in run.warnings)
    for column, run in zip(report.columns, report.runs, strict=True):
        for outcome, words in (("error", "could not be judged"), ("skipped", "not replayed")):
            reasons = Counter(
                result.reason or "" for result in run.evals if result.outcome == outcome
            )
            for reason, count in reasons.most_common(3):
                yield f"`{column.name}`: {plural(count, 'case')} {words}: {shorten(reason, 300)}"
        if run is report.runs[0]:
            yield from (
                f"`{column.name}`: {metrics.line(row)}" for row in run.metrics if row.blocks
            )


def counts(found: Sequence[Row]) -> str:
    tally = Counter(row.standing for row in found)
    parts = (f"{standing}: {tally[standing]:,}" for standing in STANDINGS if tally[standing])
    return " · ".join([plural(len(found), "case"), *parts])

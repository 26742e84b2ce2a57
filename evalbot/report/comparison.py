"""Two runs side by side, for a terminal."""

from collections.abc import Iterator

from evalbot.records.analysis.findings import Forked
from evalbot.records.analysis.paired import LEVEL
from evalbot.report import tables
from evalbot.report.tables import METRIC_NAMES, page, signed, table, warned
from evalbot.report.text import one_line
from evalbot.results.figures import CaseChanges, Changes, Comparison, Metric
from evalbot.wording import plural

MOST_CASES = 20
MOST_COMMANDS = 3


def comparison(found: Comparison, every_case: bool = False) -> str:
    diverged = [case for case in found.cases if case.trace_diff]
    return page(
        _heading(found),
        *map(_in_full, found.cases if every_case else []),
        [] if every_case else _cases(found.cases),
        _totals(f"{plural(len(found.cases), 'case')}", found.total) if found.cases else [],
        warned([*found.notes, *left_out(found)]),
        [verdict(found)],
        [one_line(case.trace_diff or "") for case in diverged[:MOST_COMMANDS]],
    )


def forked(fork: Forked) -> str:
    found = fork.comparison
    advice = "neither run has a score; add `scorers` to the workflow"
    no_scores = [] if found.total.scores else [advice]
    return page(
        _heading(found),
        _totals("", found.total, [found.before.status or "", found.after.status or ""]),
        warned([*found.notes, *fork.warnings, *no_scores]),
        ["Each side is one sample, so a difference may be noise."],
        [f"evalbot trace diff {found.before.id} {found.after.id}"],
    )


def verdict(found: Comparison) -> str:
    chance = _chance(found.total.p_value)
    match found.verdict:
        case "unknown":
            return "No verdict: no case could be judged in both runs."
        case "same":
            return "Each case passes as often after as before, where both runs could be judged."
        case "noise" if not found.noisy or found.total.p_value <= LEVEL:
            return "Neither run is ahead: gains, losses and errors cancel out."
        case "noise":
            return f"The difference in passes may be noise ({chance}); take more samples."
    why = f"by more than noise ({chance})" if found.noisy else "and no model adds noise"
    return f"After is {found.verdict} than before, {why}."


def _chance(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def _heading(found: Comparison) -> list[str]:
    return [f"before  {tables.about(found.before)}", f"after   {tables.about(found.after)}"]


def _cases(cases: list[CaseChanges]) -> list[str]:
    if len(cases) < 2:
        return []
    metrics: list[Metric] = ["input_tokens", "output_tokens", "cost_usd", "seconds"]
    rows = [["case", "before", "after", "input", "output", "cost", "time"]]
    for case in cases[:MOST_CASES]:
        deltas = (signed(case.metrics[metric].delta, metric) for metric in metrics)
        rows.append([case.key, tables.passes(case.before), tables.passes(case.after), *deltas])
    more = len(cases) - MOST_CASES
    lines = table(rows)
    if more > 0:
        lines.append(f"… and {more:,} more; `evalbot diff --cases` shows all")
    return lines


def _in_full(case: CaseChanges) -> list[str]:
    return _totals(case.key, case)


def _totals(title: str, changes: Changes, endings: list[str] | None = None) -> list[str]:
    return table(total_rows(title, changes, endings))


def total_rows(title: str, changes: Changes, endings: list[str] | None = None) -> list[list[str]]:
    points = signed(round(100 * changes.delta, 1))
    passes = [tables.passes(changes.before), tables.passes(changes.after)]
    rows = [
        [title, "before", "after", "change", ""],
        ["ended", *endings, "", ""]
        if endings
        else ["passes", *passes, points and f"{points} points", ""],
    ]
    for name, score in changes.scores.items():
        sides = tables.average(score.before), tables.average(score.after)
        rows.append([f"score {name}", *sides, signed(score.delta), _if_real(score.p_value)])
    for metric, moved in changes.metrics.items():
        if any(side and side.max for side in (moved.before, moved.after)) or metric == "cost_usd":
            sides = tables.spread(moved.before, metric), tables.spread(moved.after, metric)
            delta = signed(moved.delta, metric)
            rows.append([METRIC_NAMES[metric], *sides, delta, delta and _if_real(moved.p_value)])
    return rows


def _if_real(p_value: float | None) -> str:
    return (
        f"more than noise ({_chance(p_value)})" if p_value is not None and p_value <= LEVEL else ""
    )


def left_out(found: Comparison) -> Iterator[str]:
    for side, keys in (("before", found.only_before), ("after", found.only_after)):
        if keys:
            some = ", ".join([*keys[:3], "…"] if len(keys) > 3 else keys)
            yield f"{plural(len(keys), 'case')} replayed only {side}, and left out: {some}"

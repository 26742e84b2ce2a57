"""A report's findings, each at its file and line."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from evalbot.bot.runner import Level, Runner
from evalbot.engine.gate import gaps
from evalbot.report import details, metrics
from evalbot.report.grouping import groups
from evalbot.report.headline import headline, standing
from evalbot.results import EvalResult, Report
from evalbot.results.coverage import kinds_of, spans

# GitHub shows a step's first ten of each. Two warnings are kept for the comment and the status.
MOST: dict[Level, int] = {"error": 10, "warning": 8}


class Annotation(NamedTuple):
    level: Level
    title: str
    message: str
    place: dict[str, object]


def annotate(runner: Runner, report: Report) -> None:
    room = dict(MOST)
    for level, title, message, place in _worst_first(report):
        if room[level]:
            room[level] -= 1
            runner.annotate(level, message, title, **place)


def _worst_first(report: Report) -> Iterator[Annotation]:
    def at(file: str, line: int) -> dict[str, object]:
        return {"file": report.directory + file, "line": line}

    if report.error:
        yield Annotation("error", "evalbot", headline(report).text, {})
    for problem in report.problems:
        yield Annotation("error", "Invalid file", problem.message, at(problem.file, problem.line))
    places = {dataset.id: at(dataset.file, dataset.line) for dataset in report.datasets}
    blocking = {result.id for result in report.evals if result.blocks}
    for row in (row for row in report.metrics if row.is_a_concern):
        if row.eval in blocking and not row.blocks:  # Its worst case says more.
            continue
        level, title = _level(row.blocks or row.head is None), f"{row.eval}: {row.name}"
        yield Annotation(level, title, metrics.line(row), places.get(row.eval, {}))
    # The worst case speaks for its eval, so that one dataset cannot take all the room.
    for result in (group.worst for group in groups(report) if not group.is_left_to_metrics):
        if result.outcome != "passed" and result.state == "on":
            level = _level(result.blocks or result.outcome == "error")
            case = f" ({result.case})" if result.case else ""
            title = f"{result.id}{case}: {standing(result)}"
            yield Annotation(level, title, _explanation(result), at(result.file, result.line))
    for gap in gaps(report):
        level = _level(gap.blocks)
        if not gap.marks:
            yield Annotation(level, f"{gap.subject}: {gap.kind}", gap.why, {})
        for file, group in itertools.groupby(gap.marks, lambda mark: mark.file):
            marks = list(group)
            title = f"{gap.subject}: {gap.kind}"
            if gap.kind == "untested":
                title = f"Untested {kinds_of(marks)}"
            for first, last in spans(line for mark in marks for line in mark.lines):
                yield Annotation(level, title, gap.why, at(file, first) | {"endLine": last})


def _level(fails_the_job: bool) -> Level:
    return "error" if fails_the_job else "warning"


def _explanation(result: EvalResult) -> str:
    checks = details.bad_checks(result)
    is_repeated = any(check.message == result.reason for check in checks)
    lines = [result.reason] if result.reason and not is_repeated else []
    for check in checks:
        lines.append(details.with_message(check))
        lines += details.comparison(check)
    return "\n".join(lines) or standing(result)

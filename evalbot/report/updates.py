"""What `update` did, and the offer of it in a red check."""

from collections.abc import Iterator

import click

from evalbot.report.text import for_log, one_line, paragraphs
from evalbot.results import CheckResult, EvalResult, Report
from evalbot.results.updates import NotUpdated, UpdateReport
from evalbot.wording import plural

_COLOURS = {"+": "green", "-": "red"}


def is_offered(report: Report) -> bool:
    """Whether the change broke something that `update` may mend."""
    swaps_tools = any(
        row.what == "tools_offered" and not row.about and row.base and row.head
        for row in report.behaviour
    )
    if swaps_tools and report.gate in ("failed", "error"):
        return True
    return report.command == "check" and any(
        result.blocks and _may_mend(result, report) for result in report.evals
    )


def _may_mend(result: EvalResult, report: Report) -> bool:
    changes = [step for step in report.steps if step.workflow == result.workflow]
    if result.fit == "orphaned":
        return any(step.renamed_from == result.step for step in changes)
    if result.fit == "stale":
        earlier = (step.step for step in changes if step.change in ("renamed", "changed"))
        return any(key in path for key in earlier for path in result.missing)
    failed = [check for check in result.checks if check.outcome == "failed"]
    return all(check.index is not None for check in failed) and any(map(_is_exact, failed))


def _is_exact(check: CheckResult) -> bool:
    has_arguments = check.kind == "called" and check.actual and "with" in check.expected
    return not check.negated and bool(
        has_arguments or (check.kind == "equals" and check.actual is not None)
    )


def summary(report: UpdateReport) -> str:
    if not report.files:
        return "Nothing could be updated." if report.exit_code else "There is nothing to update."
    return f"{'Updated' if report.applied else 'Would update'} {plural(len(report.files), 'file')}."


def line_for(left: NotUpdated) -> str:
    check = f", `{left.check}`" if left.check else ""
    return f"`{left.eval}`{check} (`{left.file}:{left.line}`): {left.why}"


def diff_lines(report: UpdateReport) -> list[str]:
    lines = report.diff.removesuffix("\n").split("\n")
    return [line.removesuffix("\r") for line in lines if line and not line.startswith("diff --git")]


def terminal(report: UpdateReport) -> str:
    diff = (click.style(for_log(line), fg=_COLOURS.get(line[0])) for line in diff_lines(report))
    done = (_line(f"✓ {phrase}", "green") for phrase in report.updated)
    closing = [_line(f"! warning: {warning}", "yellow") for warning in report.warnings]
    cost = f" The replays cost ${report.cost_usd:.4f}." if report.cost_usd else ""
    return paragraphs(diff, done, _left(report), [*closing, summary(report) + cost])


def _left(report: UpdateReport) -> Iterator[str]:
    if report.not_updated:
        yield "Not updated:"
    for left in report.not_updated:
        yield "  " + _line(f"✗ {line_for(left)}", None if left.already_failing else "red")


def _line(text: str, colour: str | None) -> str:
    return click.style(for_log(one_line(text)), fg=colour)

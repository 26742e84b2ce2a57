"""The changed code, prompts and settings of steps whose own file shows them as one long line."""

from collections.abc import Iterator

from evalbot.report.details import clipped
from evalbot.report.headline import Tone
from evalbot.results import SETTINGS, Report, StepChange

MOST_LINES = 60
DIFF_TONES: dict[str, Tone] = {"+": "good", "-": "bad"}


def worst_first(report: Report) -> list[StepChange]:
    """The steps that have a diff. Where not all fit, those whose evals fail are shown."""

    def rank(step: StepChange) -> tuple[bool, bool]:
        return not is_failing(step, report), all(d.part.endswith(SETTINGS) for d in step.diffs)

    return sorted((step for step in report.steps if step.diffs), key=rank)


def is_failing(step: StepChange, report: Report) -> bool:
    own = (r for r in report.evals if r.workflow == step.workflow and r.step in (step.step, None))
    return any(result.outcome == "failed" or result.blocks for result in own)


def lines_of(step: StepChange) -> list[str]:
    """One diff, in which each hunk's header names its part."""
    lines = [
        f"{line} {' '.join(diff.part.split())}" if line.startswith("@@") else line
        for diff in step.diffs
        for line in diff.lines
    ]
    return clipped(lines, MOST_LINES)


def terminal_lines(step: StepChange) -> Iterator[tuple[str, Tone]]:
    return ((f"    {line}", DIFF_TONES.get(line[:1], "neutral")) for line in lines_of(step))

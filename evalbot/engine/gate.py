"""The gate: what stands between a report and "Safe to merge", and which of that blocks.

It asks for evidence. An eval that did not pass is a concern, and a failure blocks unless its
verdict excuses it. So is each part of a change that no passing eval shows to work, and
each changed line that no eval reached.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from evalbot.engine.metrics import metrics_of
from evalbot.results import EvalResult, Evidence, Policies, Report, Uncovered
from evalbot.results.coverage import PROMPT, Mark, rows_of, spelt, weightiest

Kind = Literal[
    "failed", "metric", "error", "stale", "orphaned", "uncovered", "untested", "removed", "weakened"
]

ALL_SPARED = "none of its evals runs what changed"
# Of an eval that was replayed for want of a footprint, and passed.
UNTOUCHED = "it touches nothing that changed"
_WITHOUT_AN_EVAL = {
    "input": "its default for `inputs.{name}` changed, and each of its evals sets that itself",
    "artifact": "the artifact `{name}` changed, and each of its evals has its own text for that",
    "if": "its `if` changed, and no eval with `scope: workflow` tests that",
    "wire": "its wire from {name} changed, and no eval with `scope: workflow` tests that",
    "order": "it moved, and no eval with `scope: workflow` tests that",
    "removal": "no eval can show that nothing needed it",
    "request": "the request of the tool `{name}` changed, and no eval sends it",
    "unreplayed": "{name} changed, which no replay uses",
    "helper": "`{name}` changed, and no eval gets as far as asking it",
    "lock": "`{name}` changed, and no `sandbox.setup` in Docker installs from it",
    "step": "no runnable eval replays it",
}


class Concern(Struct, frozen=True):
    kind: Kind
    # An eval's key or id, `workflow:step`, or `file:lines`.
    subject: str
    why: str
    blocks: bool = False
    # The changed lines that it leaves untested.
    marks: tuple[Mark, ...] = ()


def note_coverage(report: Report, marks: Iterable[Mark]) -> None:
    """Adds the marks up, and keeps those that `merge`, the gate and the HTML page need."""
    marks = weightiest(marks)
    report.coverage = rows_of(marks)
    shown = (PROMPT,) if report.command == "run" else ()
    gating = report.command == "check"
    report.marks = [
        mark
        for mark in marks
        if report.shard or mark.what in shown or (gating and mark.what and mark.tested is False)
    ]


def close(report: Report) -> Report:
    """Decides what blocks, adds the report up, and sets its gate."""
    measured = {dataset.id for dataset in report.datasets if dataset.metrics}
    for result in report.evals:
        result.measured = result.id in measured and not result.must_pass
        result.blocks = _blocks(result, report)
    report.metrics = [] if report.estimate else metrics_of(report)
    if report.policies:
        _list_gaps(report, report.policies)
    if report.estimate:
        return report
    outcomes = Counter(result.outcome for result in report.evals)
    totals = report.totals
    totals.passed, totals.failed = outcomes["passed"], outcomes["failed"]
    totals.error, totals.skipped = outcomes["error"], outcomes["skipped"]
    found = concerns(report)
    if any(concern.blocks for concern in found):
        report.gate = "failed"
    elif any(concern.kind == "error" for concern in found):
        report.gate = "error"
    else:
        report.gate = "passed"
    return report


def concerns(report: Report) -> list[Concern]:
    of_evals = filter(None, map(_concern_of, report.evals))
    return [*_obstacles(report), *of_evals, *of_metrics(report), *gaps(report)]


def of_metrics(report: Report) -> Iterator[Concern]:
    """A metric that could not be measured at all is an error, or a slip in its name would pass."""
    for row in report.metrics:
        if row.is_a_concern:
            kind: Kind = "error" if row.head is None and row.slice is None else "metric"
            yield Concern(kind, row.eval, f"{row.name}: {row.why or row.verdict}", row.blocks)


def gaps(report: Report) -> list[Concern]:
    """The concerns that are about the tests of a change, and not about one replay."""
    untested = _untested(report)
    found = []
    # Where no eval shows a step to work, that is said once, and not for each of its lines.
    bare = {(p.workflow, p.step) for p in _not_shown(report) if p.kind == "step"}
    for step in (step for step in report.uncovered if step.file is None):
        own = (m for m in untested if (step.workflow, step.step) in m.steps)
        marks = tuple(mark for mark in own if bare.issuperset(mark.steps))
        name = f"{step.workflow}:{step.step}"
        found.append(Concern("uncovered", name, step.why, step.blocks, marks))
    if report.policies and report.policies.uncovered != "ignore":
        alike: defaultdict[tuple[str, str | None, str], list[Mark]] = defaultdict(list)
        for mark in (mark for mark in untested if not bare.issuperset(mark.steps)):
            alike[mark.file, mark.what, mark.why].append(mark)
        blocks = report.policies.uncovered == "fail"
        found += (
            Concern("untested", place_of(group, report), why, blocks, tuple(group))
            for (_, _, why), group in alike.items()
        )
        found += (
            Concern("removed", f"{part.workflow}:{part.step}", _why_not_shown(part))
            for part in _not_shown(report)
            if part.kind == "removal"
        )
    return found + [Concern("weakened", w.id, w.how, w.blocks) for w in report.weakened]


def place_of(marks: Sequence[Mark], report: Report) -> str:
    """Such as `app.py:3-5, 9`, for marks of one file."""
    return f"{report.directory}{marks[0].file}:{spelt(n for mark in marks for n in mark.lines)}"


def is_safe(report: Report) -> bool:
    """Whether every part of the change was shown to work, and nothing is in doubt."""
    is_shown = all(part.shown_by for part in report.evidence)
    is_shown = is_shown and all(row.tested is not False for row in report.coverage)
    return is_shown and report.totals.passed > 0 and not (report.shard or concerns(report))


def _obstacles(report: Report) -> Iterator[Concern]:
    for problem in report.problems:
        yield Concern("error", f"{problem.file}:{problem.line}", problem.message)
    was_replayed = any(result.outcome in ("passed", "failed") for result in report.evals)
    if report.error:
        yield Concern("error", "evalbot", report.error)
    # Another shard may have the evals; `merge` tells.
    elif report.command == "run" and not (was_replayed or report.shard or report.problems):
        yield Concern("error", "evalbot", "nothing was replayed")


def _concern_of(result: EvalResult) -> Concern | None:
    kind: Kind
    if result.outcome == "passed" or (result.outcome == "failed" and result.measured):
        return None
    if result.outcome == "failed":
        kind = "failed"
    elif result.outcome != "error" and result.state != "on":
        return None
    elif result.fit != "current":
        kind = result.fit
    else:
        kind = "error"
    return Concern(kind, result.key, result.reason or "", result.blocks)


def _blocks(result: EvalResult, report: Report) -> bool:
    if result.state != "on" or result.verdict == "ignored":
        return False
    if result.outcome == "failed":
        # Without a base to compare with, an old failure is a failure still.
        may_be_old = report.command == "check" and not result.must_pass
        excuses = ("flaky", "already_failing") if may_be_old else ("flaky",)
        return not result.measured and (result.under_pass_rate or result.verdict not in excuses)
    if result.newly_unfit and (policies := report.policies):
        return (policies.stale if result.fit == "stale" else policies.orphaned) == "fail"
    return False


def _list_gaps(report: Report, policies: Policies) -> None:
    if policies.weakened == "ignore":
        report.weakened = []
    for weakened in report.weakened:
        weakened.blocks = policies.weakened == "fail"
    steps: dict[tuple[str, str], Uncovered] = {}
    for part in _not_shown(report):
        if part.kind != "removal" and policies.uncovered != "ignore":
            step = Uncovered(workflow=part.workflow, step=part.step, why=_why_not_shown(part))
            step.blocks = policies.uncovered == "fail"
            steps.setdefault((part.workflow, part.step), step)
    for mark in _untested(report) if policies.uncovered != "ignore" else ():
        for name, key in (step for step in mark.steps if step not in steps):
            why = f"{mark.what} in `{place_of([mark], report)}` changed, and {mark.why}"
            blocks = policies.uncovered == "fail"
            steps[name, key] = Uncovered(
                workflow=name, step=key, why=why, blocks=blocks, file=mark.file
            )
    report.uncovered = list(steps.values())


def _untested(report: Report) -> list[Mark]:
    """Without those that an eval may reach once it no longer keeps the gate shut."""
    if report.shard or report.command != "check":
        return []
    loud = _loud(report)
    stopped = {(p.workflow, p.step) for p in report.evidence if loud.intersection(p.evals)}
    return [m for m in report.marks if m.tested is False and stopped.isdisjoint(m.steps)]


def _loud(report: Report) -> set[str]:
    return {row.eval for row in report.metrics if row.blocks} | {
        result.id
        for result in report.evals
        if result.outcome == "error" or (result.outcome == "failed" and result.blocks)
    }


def _not_shown(report: Report) -> Iterator[Evidence]:
    """Without the parts whose evals keep the gate shut, or have yet to be replayed."""
    is_partial = report.shard or report.estimate
    loud = _loud(report)
    # Their lines say more exactly what no eval runs.
    with_lines = {step for mark in _untested(report) for step in mark.steps}
    for part in report.evidence:
        if part.why == ALL_SPARED and (part.workflow, part.step) in with_lines:
            continue
        if not (part.shown_by or (is_partial and part.evals) or loud.intersection(part.evals)):
            yield part


def _why_not_shown(part: Evidence) -> str:
    return part.why or _WITHOUT_AN_EVAL[part.kind].format(name=part.name)

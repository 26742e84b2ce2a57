"""The one line that says whether to merge, and why."""

from collections import Counter
from typing import Literal

from msgspec import Struct

from evalbot.engine.gate import UNTOUCHED, gaps, is_safe, of_metrics
from evalbot.report import metrics
from evalbot.results import EvalResult, Report, Shard
from evalbot.results.coverage import PROMPT
from evalbot.wording import plural, quoted_names

Tone = Literal["good", "bad", "doubtful", "neutral"]

_GAPS = {"uncovered": "uncovered step", "removed": "removed step", "weakened": "weakened eval"}


class Headline(Struct, frozen=True):
    tone: Tone
    text: str


def headline(report: Report) -> Headline:
    if report.problems:
        problems = plural(len(report.problems), "problem")
        lead = "Do not merge" if report.command == "check" else "Invalid files"
        return Headline("bad", f"{lead}: {problems} in evalbot's files, so nothing was replayed")
    if report.error:
        return Headline("doubtful", f"Not tested: {report.error}")
    if report.estimate:
        return Headline("neutral", f"Dry run: {plural(report.estimate.replays, 'replay')} planned")
    if report.command != "check":
        return _of_run(report)
    return _of_shard(report, report.shard) if report.shard else _of_check(report)


def unit(report: Report) -> str:
    """What the totals count."""
    return "case" if any(result.case is not None for result in report.evals) else "eval"


def _of_run(report: Report) -> Headline:
    totals = report.totals
    counts = [
        f"{count:,} {words}"
        for count, words in (
            (totals.failed, "failed"),
            (totals.error, "could not be evaluated"),
            (totals.passed, "passed"),
            (totals.skipped, "skipped"),
        )
        if count
    ]
    if not totals.passed + totals.failed:
        return Headline("doubtful", f"Nothing was tested: {', '.join(counts) or 'no evals found'}")
    tone: Tone = "bad" if report.gate == "failed" else "doubtful"
    text = ", ".join(counts)
    missed = _of_metrics(report, blocking=True) + _of_metrics(report, blocking=False)
    if missed:
        text = f"{', '.join(missed)}; {text}"
    elif report.metrics and not totals.error:
        text = f"Metrics met: {text}" if report.gate == "passed" else text
    has_failed = any(r.outcome == "failed" and not r.measured for r in report.evals)
    return Headline(tone if has_failed or totals.error or missed else "good", text)


def _of_check(report: Report) -> Headline:
    totals = report.totals
    unknown = (
        f"{plural(totals.error, unit(report))} could not be evaluated" if totals.error else None
    )
    unknown = unknown or next(
        (f"`{c.subject}`, {c.why}" for c in of_metrics(report) if c.kind == "error"), None
    )
    if report.gate == "failed":
        reasons = filter(None, [*_findings(report, blocking=True), unknown])
        return Headline("bad", f"Do not merge: {', '.join(reasons)}")
    if unknown:
        secrets = quoted_names(report.missing_secrets, " and ")
        advice = f"; set {secrets}" if secrets else ""
        return Headline("doubtful", f"Not tested: {unknown}{advice}")
    is_touched = report.steps or report.evidence or report.coverage or report.weakened
    if not is_touched and all(result.reason == UNTOUCHED for result in report.evals):
        return Headline("neutral", f"Nothing to test: {_why_nothing(report)}")
    caveats = _findings(report, blocking=False)
    if not totals.passed:
        why = ", ".join(caveats) or "no eval replays this change"
        return Headline("doubtful", f"Not tested: {why}")
    passes = f"{plural(totals.passed, unit(report))} passed"
    if fixed := sum(result.verdict == "fixed" and not result.measured for result in report.evals):
        passes += f" ({fixed} fixed)"
    if measured := sum(result.outcome == "failed" and result.measured for result in report.evals):
        passes += f" and {measured:,} failed"
    if is_safe(report):
        met = "metrics met; " if any(row.asked for row in report.metrics) else ""
        return Headline("good", f"Safe to merge: {met}{passes}")
    lead = "Nothing blocks the merge:"
    if report.uncovered:
        lead = f"Not fully tested: {caveats.pop(0)};"
    rest = f", with {', '.join(caveats)}" if caveats else ""
    return Headline("doubtful", f"{lead} {passes}{rest}")


def _of_shard(report: Report, shard: Shard) -> Headline:
    """It can tell that a change is broken, and never that it is not."""
    if report.gate != "passed":
        return _of_check(report)
    passes = f"{plural(report.totals.passed, unit(report))} passed"
    part = f"Shard {shard.index} of {shard.count}"
    return Headline("neutral", f"{part}: {passes}; `evalbot merge` gives the verdict")


def _why_nothing(report: Report) -> str:
    if not report.same_commit:
        return "this change touches no step or eval"
    why = f"base and head are the same commit, {str(report.base)[:7]}"
    return why if report.head else f"{why}, and no uncommitted edit touches a step or eval"


def _findings(report: Report, blocking: bool) -> list[str]:
    """What blocks comes worst first. Of the rest, what was not tested comes first."""
    of_evals = [_noun(r) for r in sorted(report.evals, key=rank) if r.blocks == blocking]
    found = [gap for gap in gaps(report) if gap.blocks == blocking]
    of_gaps = [_GAPS.get(gap.kind) for gap in found]
    nouns = [*of_evals, *of_gaps] if blocking else [*of_gaps, *of_evals]
    counted = [plural(count, noun) for noun, count in Counter(filter(None, nouns)).items()]
    counted += _of_metrics(report, blocking)
    if not (untested := [gap for gap in found if gap.kind == "untested"]):
        return counted
    # A prompt is the likelier surprise.
    first = next((gap for gap in untested if gap.marks[0].what == PROMPT), untested[0])
    place = f"{first.marks[0].what} in `{first.subject}`"
    if len(untested) > 1:
        place += f" and {plural(len(untested) - 1, 'more place')}"
    return [*counted, f"untested {place}"] if blocking else [place, *counted]


def _of_metrics(report: Report, blocking: bool) -> list[str]:
    rows = [r for r in report.metrics if r.blocks == blocking and r.is_a_concern]
    if not rows:
        return []
    row = rows[0]
    where = f"`{row.eval}`" if row.slice is None else f"`{row.eval}` for `{row.slice}`"
    first = f"{metrics.name_of(row)} of {where}"
    if row.blocks:
        first += f" is {row.why}"
    else:
        first = f"worse {first}" if row.verdict == "worse" else f"{first} in doubt"
    return [f"{first} and {plural(len(rows) - 1, 'more metric')}" if rows[1:] else first]


def _noun(result: EvalResult) -> str | None:
    thing = "eval" if result.case is None else "case"
    if result.outcome == "failed" and result.measured:
        return None
    if result.outcome == "failed":
        blocking = result.verdict in ("regression", "new_failure")
        return standing(result) if blocking else f"{standing(result)} {thing}"
    return f"{result.fit} {thing}" if result.fit != "current" and result.state == "on" else None


def standing(result: EvalResult) -> str:
    """An eval's result in a word or two."""
    if result.outcome == "skipped":
        return result.fit if result.state == "on" else result.state
    return (result.verdict or result.outcome or "planned").replace("_", " ")


_WORST_FIRST = (
    *("regression", "new failure", "failed", "error", "stale", "orphaned", "flipped", "flaky"),
    *("already failing", "ignored", "planned", "draft", "off", "fixed", "passed"),
)


def rank(result: EvalResult) -> tuple[bool, int]:
    word = standing(result)
    # Where the metrics decide, a plain failure must not hide a case without a result.
    is_minor = result.measured and word == "failed"
    return not result.blocks, _WORST_FIRST.index("flaky" if is_minor else word)


def tone_of(result: EvalResult) -> Tone:
    if result.blocks:
        return "bad"
    if result.outcome == "passed":
        return "good"
    return "neutral" if standing(result) in ("planned", "draft", "off") else "doubtful"

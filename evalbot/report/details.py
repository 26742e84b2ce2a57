"""The pieces that every rendering of a result is made of."""

import difflib
import itertools
import shlex

from evalbot.checks import KINDS
from evalbot.checks.values import Equals
from evalbot.engine.gate import Concern, gaps, place_of
from evalbot.results import HIDDEN, CheckResult, EvalResult, Report, StepChange, ToolCall
from evalbot.results.coverage import kinds_of
from evalbot.values import Json, to_json, to_text
from evalbot.wording import plural, quoted_names, shorten, some_names

LONGEST_LINE = 400
MOST_LINES = 30


def bad_checks(result: EvalResult) -> list[CheckResult]:
    return [check for check in result.checks if check.outcome in ("failed", "error")]


def own_reason(result: EvalResult) -> str | None:
    """The eval's reason, unless one of its checks says the same."""
    return None if result.reason in (c.message for c in bad_checks(result)) else result.reason


def with_message(check: CheckResult) -> str:
    return f"{check.name}: {check.message}" if check.message else check.name


def comparison(check: CheckResult) -> list[str]:
    """Lines that start with `-` for what was expected and `+` for what came."""
    on_base = [f"  on the base: {check.on_base}"] if check.on_base else []
    if check.outcome == "error" or check.index is None:
        return clipped(on_base)
    expected, actual = check.expected, check.actual
    if check.kind == HIDDEN and isinstance(actual, dict):
        # A test runner sums up at the end.
        printed = str(actual.get("output", "")).rstrip().splitlines()
        cut = ["  …"] if len(printed) >= MOST_LINES else []
        return clipped(cut + [f"  {line}" for line in printed[1 - MOST_LINES :]])
    sides = _lines_of(expected), _lines_of(actual)
    is_large = len(to_json(expected)) > 60 and max(map(len, sides)) > 1
    if check.kind == "equals" and not check.negated and is_large and sides[0] != sides[1]:
        diff = list(difflib.unified_diff(*sides, n=2, lineterm=""))[3:]
        lines = [
            "- expected",
            "+ actual",
            *("  …" if d[0] == "@" else f"{d[0]} {d[1:]}" for d in diff),
        ]
    else:
        lines = [f"- expected: {claim(check)}", f"+ actual:   {to_json(actual)}"]
    return clipped(lines) + clipped(on_base)


def claim(check: CheckResult) -> str:
    if check.kind == HIDDEN:
        return "exit status 0"
    words = KINDS.get(check.kind, Equals).worded(check.rubric or check.expected)
    return f"not {words}" if check.negated else words


def _lines_of(value: Json) -> list[str]:
    text = value if isinstance(value, str) else to_json(_in_key_order(value), indent=2)
    # Diffing is quadratic, and only the first differences are shown.
    return text.split("\n")[:2000]


def _in_key_order(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _in_key_order(value[key]) for key in sorted(value)}
    return [_in_key_order(item) for item in value] if isinstance(value, list) else value


def clipped(lines: list[str], most: int = MOST_LINES) -> list[str]:
    rest = [f"  … and {len(lines) - most:,} more"] if len(lines) > most else []
    return [shorten(line, LONGEST_LINE) for line in lines[:most]] + rest


def call_lines(calls: list[ToolCall]) -> list[str]:
    return clipped([_call_line(call) for call in calls], 10)


def _call_line(call: ToolCall) -> str:
    answer = f"failed: {to_json(call.error)}" if call.error else to_json(call.answer)
    args = shorten(to_json(call.args), 200)
    return f"{' '.join(call.tool.split())}({args}) → {shorten(answer, 120)} [{call.source}]"


def input_lines(result: EvalResult) -> list[str]:
    if not isinstance(result.input, dict):
        return clipped([to_text(result.input)])
    return clipped([f"{name}: {to_json(part)}" for name, part in result.input.items()])


def words_and_log(reason: str) -> tuple[str, list[str]]:
    """A reason may end in what a build printed."""
    words, ending, log = reason.partition("log ends:\n")
    return words + ending.strip(), clipped(log.splitlines())


def log_lines(result: EvalResult) -> list[str]:
    return clipped(result.logs.splitlines()[-10:])


def change_line(step: StepChange) -> str:
    line = f"`{step.workflow}:{step.step}` {step.change}"
    if step.renamed_from:
        line += f" from `{step.renamed_from}`"
    elif step.change == "changed":
        more = f" and {plural(len(step.because) - 3, 'more file')}" if len(step.because) > 3 else ""
        line += f" in {quoted_names(step.because[:3])}{more}"
    return f"{line}; read by {quoted_names(step.read_by)}" if step.read_by else line


def gap_words(gap: Concern, report: Report) -> str:
    """What follows the name of the step, the eval or the lines."""
    if gap.kind == "untested":
        first = gap.marks[0]
        text = shorten(first.text, 100).replace("`", "'")
        quoted = f": `{text}`" if text else ""
        return f"{first.what} is untested, since {gap.why}{quoted}"
    words = f"{'is' if gap.kind == 'uncovered' else 'was'} {gap.kind}: {gap.why}"
    by_file = itertools.groupby(gap.marks, lambda mark: mark.file)
    places = [place_of(list(marks), report) for _, marks in by_file]
    return f"{words} ({kinds_of(gap.marks)} in {some_names(places)})" if places else words


def gap_lines(report: Report) -> list[tuple[str, bool]]:
    """What the change weakened or left uncovered, and whether each blocks."""
    return [(f"`{gap.subject}` {gap_words(gap, report)}", gap.blocks) for gap in gaps(report)]


def sample_counts(result: EvalResult) -> str | None:
    """How many samples passed on each side; None where each had one, which would say nothing."""
    head, base = result.samples.head, result.samples.base
    if max(head.taken, base.taken) < 2:
        return None
    on_base = f", {base.passed} of {base.taken} on the base" if base.taken else ""
    return f"{head.passed} of {head.taken} samples passed{on_base}"


def command_line(report: Report, *words: str) -> str:
    """The report's command, as it is typed at the top of the git repository."""
    folder = ["-C", report.directory.rstrip("/")] if report.directory else []
    return shlex.join(["evalbot", *folder, *words])


def reproduce_command(result: EvalResult, report: Report) -> str:
    selector = result.file if result.id.startswith("-") else result.key
    dataset = [f"--dataset={report.dataset}"] if report.dataset else []
    return command_line(report, "run", selector, *dataset)


def money(cost_usd: float | None) -> str:
    if cost_usd is None:
        return "unknown"
    return (
        f"${cost_usd:,.2f}" if cost_usd == 0 or cost_usd >= 0.1 else f"${max(cost_usd, 1e-4):.4f}"
    )


def _cost(cost_usd: float | None) -> str:
    if cost_usd is None:
        return "unknown, so only the token budget holds for a model without a price"
    return money(cost_usd)


def closing_facts(report: Report) -> list[str]:
    if estimate := report.estimate:
        calls = plural(estimate.model_calls, "model call")
        guess = f"about {calls} and {estimate.tokens:,} tokens without the cache"
        on_base = ["a failure takes further samples"] if report.steps else []
        return [f"Estimated cost: {_cost(estimate.cost_usd)}", guess, *on_base]
    totals = report.totals
    cached = sum(result.usage.cached_replies for result in report.evals)
    facts = [
        f"Cost: {_cost(totals.cost_usd)}",
        f"{money(totals.assistant_cost_usd)} for the assistant"
        if totals.assistant_tokens
        else None,
        plural(totals.tokens, "token") if totals.tokens else None,
        f"{cached:,} from the reply cache" if cached else None,
        f"{totals.seconds:.1f} s",
        f"{report.sandbox} sandbox" if report.sandbox else None,
    ]
    return [fact for fact in facts if fact]


def errors_by_reason(report: Report) -> dict[str, list[EvalResult]]:
    """An outage gives every eval the same reason, which is worth saying once."""
    groups: dict[str, list[EvalResult]] = {}
    for result in report.evals:
        if result.outcome == "error":
            groups.setdefault(result.reason or "", []).append(result)
    return groups


def misfits(report: Report) -> list[EvalResult]:
    """One for each eval and reason, since a dataset's cases mostly share theirs."""
    unfit = (r for r in reversed(report.evals) if r.fit != "current" and r.state == "on")
    return list({(result.id, result.reason): result for result in unfit}.values())[::-1]


def some_ids(results: list[EvalResult]) -> str:
    return some_names([result.key for result in results])

"""One run, and what was spent, for a terminal."""

import shlex
from collections.abc import Iterator

from evalbot.records.analysis.findings import Bill, Bills, Overview, UsageReport
from evalbot.report import details, tables
from evalbot.report.tables import METRIC_NAMES, page, table, warned
from evalbot.report.text import one_line
from evalbot.results import EvalResult
from evalbot.values import to_json
from evalbot.wording import plural, shorten

MOST_CHECKS = 30


def overview(found: Overview) -> str:
    more = len(found.checks) - MOST_CHECKS
    checks = [[c.eval, c.name, tables.passes(c.passes)] for c in found.checks[:MOST_CHECKS]]
    scores = [[n, tables.average(s), ", ".join(s.sources)] for n, s in found.scores.items()]
    rest = [f"… and {more:,} more"] if more > 0 else []
    return page(
        [tables.about(found.run), _standing(found)],
        _steps(found),
        _titled(["eval", "check", "passes"], checks) + rest,
        _titled(["score", "average", "source"], scores),
        [
            one_line(f"{s.name}, {s.eval or 'the run'}: {s.comment}")
            for s in found.given
            if s.comment
        ],
        table(
            [
                [METRIC_NAMES[m], tables.spread(v, m)]
                for m, v in found.metrics.items()
                if (v.max if v else m == "cost_usd")
            ]
        ),
        *(_flawed(result, found.run.id) for result in found.worst),
        warned(found.warnings),
    )


def _titled(titles: list[str], rows: list[list[str]]) -> list[str]:
    return table([titles, *rows]) if rows else []


def _standing(found: Overview) -> str:
    if found.run.kind == "recorded":
        error = f"; {found.error}" if found.error else ""
        return one_line(f"status: {found.run.status}{error}")
    skipped = f"; {found.skipped:,} skipped" if found.skipped else ""
    return f"{plural(found.cases, 'case')}, samples passed: {tables.passes(found.passes)}{skipped}"


def _steps(found: Overview) -> list[str]:
    rows = [
        [key, step.status, f"{step.usage.tokens:,}", step.error or to_json(step.output)]
        for key, step in found.steps.items()
        if not step.inferred
    ]
    return _titled(["step", "status", "tokens", "output"], rows)


def _flawed(result: EvalResult, run: str) -> Iterator[str]:
    yield one_line(f"✗ {result.key}: {details.sample_counts(result) or result.outcome}")
    if reason := details.own_reason(result):
        yield f"  {shorten(one_line(reason), details.LONGEST_LINE)}"
    for check in details.bad_checks(result):
        yield f"  {one_line(details.with_message(check))}"
        yield from (f"    {line}" for line in details.comparison(check))
    yield "  " + one_line(shlex.join(["evalbot", "trace", "show", run, f"--eval={result.key}"]))


def usage(found: UsageReport) -> str:
    sections = [*_bills(found, ""), *_bills(found.assistant, "assistant: ")]
    unknown = [b.name for b in (*found.by_model, *found.assistant.by_model) if b.cost_usd is None]
    notes = [
        f"the price of {name} is unknown; set its `price` in evalbot.yaml"
        for name in dict.fromkeys(unknown)
    ]
    lines = table([row for section in sections for row in (*section, [""] * 7)][:-1])
    when = f" in {found.month}" if found.month else ""
    nothing = f"Nothing was paid to a model from here{when}."
    return page(lines or [nothing], warned(notes + found.warnings))


def _bills(bills: Bills, whose: str) -> Iterator[list[list[str]]]:
    if not bills.by_model:
        return
    titles = ["calls", "input", "cached", "cache-write", "output", "cost"]
    groups = {
        "model": bills.by_model,
        "step": bills.by_step,
        "month": [*bills.by_month, bills.total],
    }
    for title, group in groups.items():
        if title != "step" or not whose:
            yield [[whose + title, *titles], *map(_bill, group)]


def _bill(bill: Bill) -> list[str]:
    role = f" ({bill.role})" if bill.role not in (None, "step") else ""
    tokens = bill.input_tokens, bill.cached_tokens, bill.cache_write_tokens, bill.output_tokens
    cost = tables.amount(bill.known_cost_usd, "cost_usd")
    if bill.cost_usd is None:
        cost = f"{cost} + unknown" if bill.known_cost_usd else "unknown"
    return [bill.name + role, *(f"{count:,}" for count in (bill.calls, *tokens)), cost]

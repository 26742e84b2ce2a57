"""How far judges agree with people, for a terminal."""

from collections.abc import Iterator

from evalbot.report import tables
from evalbot.report.details import money
from evalbot.report.text import one_line
from evalbot.results.agreement import Agreement, AgreementReport, RatedOutput
from evalbot.values import to_text
from evalbot.wording import plural, shorten, some_names

MOST_LISTED = 20


def agreement_text(report: AgreementReport) -> str:
    sections = [part for judge in report.judges for part in _sections(judge, report)]
    errors = report.errors[:5]
    if report.errors:
        errors.insert(0, f"left out for want of a verdict: {plural(len(report.errors), 'output')}")
    paid = f"Paid {money(report.totals.cost_usd)} for {plural(report.totals.tokens, 'token')}."
    return tables.page(*sections, tables.warned([*errors, *report.warnings]), [paid])


def _sections(judge: Agreement, report: AgreementReport) -> Iterator[list[str]]:
    def share(count: int) -> str:
        return f"{count:,}/{judge.outputs:,} ({tables.percent(count / judge.outputs)})"

    kappa = "unknown: it needs outputs that pass and outputs that fail"
    if judge.kappa is not None:
        kappa = f"{judge.kappa:.2f} (0 is chance, 1 is full agreement)"
    rows = [
        ["agrees with people", share(judge.outputs - len(judge.differing))],
        ["Cohen's kappa", kappa],
        ["passes what people fail", f"{judge.too_lenient:,}"],
        ["fails what people pass", f"{judge.too_strict:,}"],
    ]
    if judge.self_disagreement is not None:
        wavers = f"{share(len(judge.wavering))}, asked {report.repeat} times each"
        rows.append(["disagrees with itself", wavers])
    yield [one_line(f"{judge.name} · {report.eval}"), *tables.table(rows)]
    yield from map(_difference, judge.differing[:MOST_LISTED])
    if rest := judge.differing[MOST_LISTED:]:
        yield [f"…and {len(rest):,} more; --json has all."]
    if judge.wavering:
        yield [one_line(f"It gave both verdicts on {some_names([r.key for r in judge.wavering])}.")]


def _difference(rated: RatedOutput) -> list[str]:
    verdicts = "people pass it, the judge fails it"
    if not rated.people:
        verdicts = "people fail it, the judge passes it"
    said = {"output": to_text(rated.output), "judge": rated.reason, "people": rated.comment}
    lines = (f"  {who:6}  {shorten(one_line(text), 200)}" for who, text in said.items() if text)
    return [one_line(f"{rated.key}: {verdicts}"), *lines]

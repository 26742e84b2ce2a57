"""The plugin's work in evalbot's own process. pytest's process is spared these imports."""

from typing import TYPE_CHECKING, Literal, TypedDict

from evalbot.errors import UsageError
from evalbot.pytest_plugin.exchange import SELECTED, SUMMARY, Exchange

if TYPE_CHECKING:
    from evalbot.results import EvalResult, Report

Outcome = Literal["passed", "failed", "xfailed"]


class Listed(TypedDict):
    key: str
    # Its test's.
    name: str
    # Why its test is skipped.
    skip: str | None


async def cases_by_file() -> dict[str, list[Listed]]:
    """All that can be collected, by its eval's file from the root."""
    from evalbot import loading
    from evalbot.commands.invocation import open_repository
    from evalbot.report.text import printable

    with open_repository() as repository:
        project = loading.load(repository.working_tree())
    if not project.evals:
        raise UsageError(f"there is no eval in {repository.root}; `evalbot init` writes the first")
    found: dict[str, list[Listed]] = {}
    datasets: dict[str, Listed] = {}
    for case in project.evals.values():
        name = case.id if case.case_id is None else f"{case.id}[{case.case_id}]"
        skip = {"off": "it is turned off", "draft": "it is a draft"}.get(case.spec.state)
        listed = Listed(key=case.key, name=printable(name).replace("\n", "\\n"), skip=skip)
        found.setdefault(project.eval_sources[case.id].file, []).append(listed)
        if case.is_measured:
            datasets[case.id] = Listed(key=case.id, name=f"{case.id}[metrics]", skip=skip)
    for eval_id, listed in datasets.items():
        found[project.eval_sources[eval_id].file].append(listed)
    return found


async def replay(exchange: Exchange, most_failures: int) -> None:
    """Replays the selected evals as one run. After so many failures, unless 0, none is begun."""
    from evalbot import loading
    from evalbot.commands.invocation import open_repository
    from evalbot.commands.keeping import keep
    from evalbot.commands.run import choose
    from evalbot.commands.targets import Targets
    from evalbot.engine.evaluator import Evaluator
    from evalbot.engine.gate import close
    from evalbot.engine.options import Options
    from evalbot.engine.scheduling import for_each
    from evalbot.errors import InvalidFiles
    from evalbot.results import Report

    keys: list[str] = exchange.read(SELECTED)
    results: dict[str, EvalResult] = {}
    measured: dict[str, list[EvalResult]] = {}
    options, failures = Options(), 0
    with open_repository() as repository:
        project = loading.load(repository.working_tree())
        report, chosen = choose(repository, project, Targets(keys), options)
        if chosen is None:
            raise InvalidFiles(report.problems)
        runnable = {case.key for case in chosen.runnable}

        places = {key: place for place, key in enumerate(keys)}
        # A test of metrics needs all cases, also those whose own tests are left out.
        due = list(dict.fromkeys([*keys, *(case.key for case in chosen.evals)]))
        due = [key for key in due if key in project.evals]

        async def test(key: str) -> None:
            nonlocal failures
            if 0 < most_failures <= failures:
                return
            case, alone = project.evals[key], Report(command="run", datasets=report.datasets)
            replayed = {}
            if case.key in runnable:
                replayed[case.key] = await evaluator.run_one(case)
            chosen.only(case).finish(alone, replayed, options)
            [result] = close(alone).evals
            results[key] = result
            outcome = _outcome(result)
            if key in places:
                failures += outcome == "failed"
                explanation = "" if outcome == "passed" else _explained(alone)
                exchange.write(places[key], [outcome, explanation])
            if case.is_measured and case.id in places:
                own = measured.setdefault(case.id, [])
                own.append(result)
                if len(own) == case.dataset_size:
                    whole = Report(command="run", datasets=report.datasets, evals=own)
                    exchange.write(places[case.id], _of_metrics(close(whole)))

        evaluator = Evaluator(repository.root, project, options)
        try:
            async with evaluator:
                await for_each(due, test, project.settings.concurrency)
        finally:
            # Also what a stopped session got through, so that `evalbot decisions` knows of it.
            report.evals = [results[key] for key in due if key in results]
            evaluator.add_costs_to(report)
            if len(results) < len(due):
                report.error = f"pytest stopped after {len(results)} of {len(due)} evals"
            exchange.write(SUMMARY, _summary(keep(close(report), repository)))


def _outcome(result: "EvalResult") -> Outcome:
    """Only a pass passes. A failure that the gate excuses, as an ignored one, is expected."""
    if result.outcome == "passed":
        return "passed"
    return "xfailed" if result.outcome == "failed" and not result.blocks else "failed"


def _of_metrics(report: "Report") -> tuple[Outcome, str]:
    from evalbot.records.masking import masked_report
    from evalbot.report import metrics
    from evalbot.report.text import for_log

    rows = masked_report(report).metrics
    is_missed = any(row.blocks or (row.why and row.head is None) for row in rows)
    is_met = bool(rows) and not (report.totals.error or is_missed)
    return "passed" if is_met else "failed", "\n".join(for_log(metrics.line(r)) for r in rows)


def _explained(report: "Report") -> str:
    import click

    from evalbot.records.masking import masked_report
    from evalbot.report.headline import standing
    from evalbot.report.terminal import failure_lines

    [result] = masked_report(report).evals
    place, *details = map(click.unstyle, failure_lines(result, report))
    return "\n".join([f"{standing(result)}: {place[2:]}", *details])


def _summary(report: "Report") -> list[str]:
    from evalbot.report.details import closing_facts
    from evalbot.report.text import for_log

    lines = [f"warning: {warning}" for warning in report.warnings]
    lines.append(" · ".join([*closing_facts(report), f"evalbot show {report.id}"]))
    return [for_log(line) for line in lines]

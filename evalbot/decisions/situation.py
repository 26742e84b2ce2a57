"""What decisions are computed from: a version's files, its recorded runs, and reports on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from evalbot.decisions import fingerprints
from evalbot.records.freshness import runs_of
from evalbot.results import EvalResult, Report
from evalbot.results.recorded import RecordedRun
from evalbot.spec.evals import Case
from evalbot.spec.project import Project


@dataclass
class Situation:
    project: Project
    # Both newest first.
    runs: Sequence[RecordedRun]
    reports: Sequence[Report]

    def runs_of(self, workflow: str, step: str) -> list[RecordedRun]:
        return runs_of(step, self.project.workflows[workflow], self.project, self.runs)

    def last_pass(self, case: Case) -> EvalResult | None:
        results = (result for _, result in self._results.get(case.key, ()))
        return next((result for result in results if result.outcome == "passed"), None)

    def trouble_with(self, case: Case) -> tuple[Report, EvalResult] | None:
        """The newest result that failed or went stale on the eval and step as they are now."""
        passed_on: set[str | None] = set()
        for report, result in self._results.get(case.key, ()):
            if result.outcome == "passed":
                passed_on.add(report.head)
            elif result.fingerprint is None or passed_on & {None, report.head}:
                continue
            elif result.fingerprint == fingerprints.of_eval(case, self.project):
                return report, result
        return None

    @cached_property
    def by_file(self) -> dict[str, list[Case]]:
        """Each eval's cases, by its id."""
        cases: dict[str, list[Case]] = {}
        for case in self.project.evals.values():
            cases.setdefault(case.id, []).append(case)
        return cases

    @cached_property
    def _results(self) -> dict[str, list[tuple[Report, EvalResult]]]:
        by_key: dict[str, list[tuple[Report, EvalResult]]] = {}
        for report in self.reports:
            for result in report.evals:
                by_key.setdefault(result.key, []).append((report, result))
        return by_key

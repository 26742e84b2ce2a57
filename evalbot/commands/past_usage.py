"""What replays took in the latest stored runs, for a dry run to go by."""

import itertools
from collections import defaultdict
from collections.abc import Hashable
from pathlib import Path
from typing import NamedTuple

from evalbot.engine.metrics import judged
from evalbot.records.store.runs import Store
from evalbot.results import Report, Role, Usage
from evalbot.spec.evals import Case

MOST_RUNS = 10


class Typical(NamedTuple):
    """The mean of some replays, without their judges."""

    turns: float
    input_tokens: float
    output_tokens: float
    # None if it is unknown, or was that of a `--model`.
    cost_usd: float | None
    models: frozenset[str]


class PastUsage:
    def __init__(self, root: Path) -> None:
        # Newest first, by a case's key, an eval's id, and a step.
        self._typical: dict[Hashable, list[Typical]] = defaultdict(list)
        self._by_role: dict[Role, Usage] = defaultdict(Usage)
        for report in itertools.islice(Store(root).outlines("report", ()), MOST_RUNS):
            if isinstance(report, Report):
                self._learn(report)

    def of(self, case: Case, model: str | None) -> Typical | None:
        """Of this case, else of its eval or its step; best with this model, or else with a cost."""
        subjects = case.key, case.id, (case.workflow, case.spec.step)
        known = [typical for subject in subjects for typical in self._typical.get(subject, ())]
        alike = (t for t in known if (model in t.models if model else t.cost_usd is not None))
        return next(itertools.chain(alike, known), None)

    def reply_of(self, role: Role) -> int | None:
        """How many tokens a judge or a simulated person wrote for each call."""
        usage = self._by_role[role]
        return round(usage.output_tokens / usage.turns) if usage.turns else None

    def _learn(self, report: Report) -> None:
        columns = report.grid.columns if report.grid else []
        is_forced = any(column.run == report.id and column.model for column in columns)
        usages: dict[Hashable, list[Usage]] = defaultdict(list)
        models: dict[Hashable, set[str]] = defaultdict(set)
        for result in report.evals:
            for sample in (s for s in result.counted if judged([s])):
                for name in {result.key, result.id, (result.workflow, result.step)}:
                    usages[name].append(sample.usage)
                    models[name].update(sample.models)
        for subject, own in usages.items():
            total, count = sum(own[1:], own[0]), len(own)
            cost = None if is_forced or total.cost_usd is None else total.cost_usd / count
            sizes = total.turns / count, total.input_tokens / count, total.output_tokens / count
            self._typical[subject].append(Typical(*sizes, cost, frozenset(models[subject])))
        for line in report.spending:
            self._by_role[line.role] += line.usage

"""Either kind of run as samples of cases. A recorded run is one sample of its workflow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from evalbot.records.store.codec import Record
from evalbot.records.store.scores import GivenScore
from evalbot.results import Event, Outcome, SampleResult, Score, Usage
from evalbot.results.figures import RunFacts
from evalbot.results.recorded import RecordedRun
from evalbot.values import JsonObject

BY_PEOPLE = " (people)"
_OUTCOMES: dict[str, Outcome] = {"succeeded": "passed", "failed": "failed", "error": "error"}


@dataclass(frozen=True)
class Sampled:
    record: Record
    given: Sequence[GivenScore] = ()

    @cached_property
    def cases(self) -> dict[str, list[SampleResult]]:
        """Those that were replayed; of a check, on its head and without its further samples."""
        if isinstance(self.record, RecordedRun):
            return {self.record.workflow: [_as_sample(self.record)]}
        return {result.key: samples for result in self.record.evals if (samples := result.counted)}

    @property
    def samples(self) -> list[SampleResult]:
        return [sample for samples in self.cases.values() for sample in samples]

    @property
    def scores(self) -> list[Score]:
        return [*(score for sample in self.samples for score in sample.scores), *self._peoples]

    def scores_of(self, key: str | None) -> list[Score]:
        """None stands for those that people gave the run as a whole."""
        own = [score for sample in self.cases.get(key or "", ()) for score in sample.scores]
        return own + self._given_by_key.get(key, [])

    @cached_property
    def _peoples(self) -> list[GivenScore]:
        """Under names that keep them out of the averages of a judge or of code."""
        taken = {score.name for sample in self.samples for score in sample.scores}
        return [
            s.model_copy(update={"name": s.name + BY_PEOPLE}) if s.name in taken else s
            for s in self.given
        ]

    @cached_property
    def _given_by_key(self) -> dict[str | None, list[Score]]:
        whole = self.record.workflow if isinstance(self.record, RecordedRun) else None
        by_key: dict[str | None, list[Score]] = {}
        for score in self._peoples:
            by_key.setdefault(score.eval or whole, []).append(score)
        return by_key

    @cached_property
    def facts(self) -> RunFacts:
        run = self.record
        models = sorted({model for sample in self.samples for model in sample.models})
        shared: JsonObject = {"id": run.id, "created": run.created, "models": models}
        if isinstance(run, RecordedRun):
            label = run.fork.change if run.fork else None
            return RunFacts(
                kind="recorded", source=run.source, status=run.status, label=label, **shared
            )
        own: JsonObject = {"label": run.label, "commit": run.head, "totals": run.totals}
        return RunFacts(kind="report", source=run.command, status=run.gate, **own, **shared)


def _as_sample(run: RecordedRun) -> SampleResult:
    steps = {key: step for key, step in run.steps.items() if step.ran}
    trace: list[Event] = []
    for key, step in steps.items():
        trace += (replace(event, step=key) for event in step.trace or step.trace_with([]))
    models = {event.model for event in trace} | {step.model for step in steps.values()}
    return SampleResult(
        outcome=_OUTCOMES[run.status],
        reason=run.error or next((step.error for step in steps.values() if step.error), None),
        usage=sum((step.usage for step in steps.values()), Usage()),
        models=sorted(filter(None, models)),
        scores=run.scores,
        trace=trace + ([Event(kind="failure", text=run.error)] if run.error else []),
    )

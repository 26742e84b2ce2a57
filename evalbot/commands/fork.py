"""`fork`: a recorded run again from one step, with one change and no side effects."""

import dataclasses
from dataclasses import dataclass, field

from msgspec import structs

from evalbot import templates
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.options import Options
from evalbot.errors import InvalidFiles, UsageError
from evalbot.matching.requests import HTTP_TOOL
from evalbot.privacy.masker import masked
from evalbot.records.analysis.diff import compare
from evalbot.records.analysis.findings import Forked
from evalbot.records.analysis.history import History
from evalbot.records.analysis.sampled import Sampled
from evalbot.records.executing import Executor
from evalbot.records.freshness import behaviour_of, lacking
from evalbot.records.requests import is_a_request, stubs_of
from evalbot.records.scorers import apply_scorers
from evalbot.results.recorded import Fork, RecordedRun
from evalbot.spec.evals import Stub
from evalbot.spec.project import Project
from evalbot.spec.step import Step
from evalbot.spec.workflow import Workflow
from evalbot.values import JsonObject, to_json
from evalbot.wording import shorten, suggestion


@dataclass(frozen=True)
class Change:
    """Exactly one of these."""

    model: str | None = None
    prompt: str | None = None
    params: JsonObject = field(default_factory=dict)

    def __post_init__(self) -> None:
        if sum(map(bool, [self.model, self.prompt, self.params])) != 1 or len(self.params) > 1:
            raise UsageError("a fork makes one change: give one of --model, --prompt and --param")
        try:
            templates.check(self.prompt or "", templates.STEP_NAMES)
        except templates.BadTemplate as error:
            raise UsageError(f"`--prompt`, line {error.line}: {error}") from None

    def __str__(self) -> str:
        kind, value = next((k, v) for k, v in dataclasses.asdict(self).items() if v)
        return f"{kind} {shorten(to_json(value), 60)}"

    def made_to(self, step: Step) -> Step:
        old = step.traits.prompt
        assert old is not None
        changed = {"model": self.model or old.model, "prompt": self.prompt or old.text}
        return step.model_copy(update=changed | {"params": old.params | self.params})


async def fork(
    history: History, address: str, key: str, change: Change, options: Options
) -> Forked:
    project = history.project
    if project.problems:
        raise InvalidFiles(project.problems)
    original = history.store.find(address, "recorded", project)
    workflow = project.workflow_named(original.workflow)
    step = change.made_to(_step_to_change(key, original, workflow))
    changed = dataclasses.replace(workflow, steps=workflow.steps | {key: step})
    if missing := lacking(original, key, changed):
        raise UsageError(f"`{key}` reads `{missing[0]}`, which {original.id} does not hold")
    forked = structs.replace(project, workflows=project.workflows | {workflow.name: changed})
    warnings = _drift(original, key, workflow, project)
    fresh = structs.replace(options, cache=False)
    async with Evaluator(history.root, project, fresh) as evaluator:
        services = evaluator.services

        async def score(run: RecordedRun) -> None:
            # The original may be older than a scorer.
            for each in (original, run):
                warnings.extend(await apply_scorers(each, project, services))

        stubs = _recorded_answers(original)
        executor = Executor(changed, forked, services, stubs, live=False, score=score)
        executor.stub_advice = "the recorded run holds no answer to this call"
        run = await executor.execute(original.trigger, original.inputs, (original, key))
    warnings += evaluator.warnings
    run.source, run.fork = "fork", Fork(run=original.id, step=key, change=masked(str(change)))
    try:
        history.store.save(run)
    except OSError as error:
        warnings.append(f"{run.id} was not stored: {error}")
    comparison = compare(history.sampled(original), Sampled(run))
    return Forked(run=run, comparison=comparison, warnings=warnings + history.warnings)


def _step_to_change(key: str, run: RecordedRun, workflow: Workflow) -> Step:
    if (step := workflow.steps.get(key)) is None:
        raise UsageError(f"`{workflow.name}` has no step `{key}`{suggestion(key, workflow.steps)}")
    if step.traits.prompt is None:
        raise UsageError(f"`{key}` is a `{step.kind}` step; a fork changes an `llm` or an `agent`")
    if key not in run.steps or not run.steps[key].ran:
        raise UsageError(f"`{key}` did not run in {run.id}")
    return step


def _drift(run: RecordedRun, key: str, workflow: Workflow, project: Project) -> list[str]:
    upstream, fork = workflow.upstream_of(key), run.fork
    lost = []
    if fork and fork.step not in upstream:
        upstream = [*upstream, fork.step]
        lost = [
            f"{run.id} is itself a fork, and its change ({fork.change}) is not kept; "
            f"fork {fork.run} to compare with the original"
        ]
    return lost + [
        f"`{name}` was edited since {run.id}, so the fork differs by more than its one change"
        for name, step in run.steps.items()
        if name in workflow.steps and name not in upstream and step.fingerprint
        if step.fingerprint != behaviour_of(name, workflow, project)
    ]


def _recorded_answers(run: RecordedRun) -> dict[str, list[Stub]]:
    """A call that the run made gets the answer that it got then."""
    stubs: dict[str, list[Stub]] = {}
    calls = [call for step in run.steps.values() for call in step.calls]
    answered = [call for call in calls if call.source in ("stub", "live")]
    if requests := stubs_of(filter(is_a_request, answered)):
        stubs[HTTP_TOOL] = [Stub(**stub) for stub in requests]
    for call in answered:
        if isinstance(call.args, dict) and not is_a_request(call):
            answer = {"fails": call.error} if call.error else {"returns": call.answer}
            stubs.setdefault(call.tool, []).append(Stub(when=call.args, **answer))
    return stubs

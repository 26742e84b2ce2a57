"""`exec`: runs a workflow, to have a run to make evals from."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import structs
from pydantic import TypeAdapter, ValidationError

from evalbot.engine.evaluator import Evaluator
from evalbot.engine.options import Options
from evalbot.errors import UsageError
from evalbot.plan.paths import show
from evalbot.plan.selectors import split_address
from evalbot.privacy.masker import masked
from evalbot.records.executing import Executor
from evalbot.records.scorers import apply_scorers
from evalbot.records.store.codec import first_fault
from evalbot.records.store.runs import Store
from evalbot.repo.edits import Edits
from evalbot.results.recorded import RecordedRun
from evalbot.spec.evals import Stub, StubsByTool
from evalbot.spec.project import Project
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, JsonObject

_Stubs = dict[str, list[Stub]]


@dataclass(frozen=True)
class Start:
    """What a workflow starts with.

    Without `trigger` and `inputs`, each of the workflow's `examples` is run.
    """

    trigger: Json = None
    inputs: JsonObject | None = None
    stubs: Json = None
    live: bool = False


@dataclass
class Executed:
    runs: list[RecordedRun] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # The artifacts that a live run wrote.
    edits: Edits = field(default_factory=dict)
    all_stored: bool = True

    @property
    def exit_code(self) -> int:
        statuses = {run.status for run in self.runs}
        return 1 if "failed" in statuses else 3 if "error" in statuses or not self.all_stored else 0


async def execute(
    root: Path, project: Project, name: str, start: Start, options: Options
) -> Executed:
    """`name` may be `workflow:step`, where a run can start at several."""
    name, key = split_address(name, project)
    workflow = project.workflow_named(name)
    outputs = workflow.start_with(start.trigger, key)
    if outputs and start.live:
        raise UsageError(f"only n8n has the credentials of `{name}`, so `--live` cannot run it")
    if outputs:
        start = dataclasses.replace(start, trigger={})
    starts, stubs = _starts(workflow, start), _stubs(start.stubs)
    store, done = Store(root), Executed()
    # A recording is of what the model says now.
    fresh = structs.replace(options, cache=False)
    async with Evaluator(root, project, fresh, len(starts)) as evaluator:
        services = evaluator.services

        async def score(run: RecordedRun) -> None:
            done.warnings += masked(await apply_scorers(run, project, services))

        executor = Executor(workflow, project, services, stubs, start.live, done.edits, score)
        for trigger, inputs, own_stubs in starts:
            executor.stubs = own_stubs | stubs
            done.runs.append(run := await executor.execute(trigger, inputs, starts=outputs))
            try:
                store.save(run)
            except OSError as error:
                done.all_stored = False
                done.warnings.append(f"{run.id} was not stored: {error}")
            evaluator.on_done()
    store.prune(project.settings.retention_days)
    done.warnings += evaluator.warnings + ([] if outputs else _held_back(done.runs, start.live))
    return done


def _starts(workflow: Workflow, start: Start) -> list[tuple[Json, JsonObject, _Stubs]]:
    if not isinstance(start.inputs, dict | None):
        raise UsageError('`--inputs` takes a mapping, such as {"team": "support"}')
    if start.trigger is not None or start.inputs is not None:
        return [({} if start.trigger is None else start.trigger, start.inputs or {}, {})]
    if workflow.examples:
        return [(example.trigger, example.inputs, example.stubs) for example in workflow.examples]
    first = next(iter(workflow.steps.values())).reads()
    if needed := sorted(show(path) for path in first.required if path[0] == "trigger"):
        raise UsageError(
            f"`{workflow.name}` reads `{needed[0]}`; give `--trigger`, or add `examples` to it"
        )
    return [({}, {}, {})]


def _stubs(given: Json) -> _Stubs:
    try:
        return TypeAdapter(StubsByTool).validate_python({} if given is None else given)
    except ValidationError as error:
        raise UsageError(f"`--stubs`: {first_fault(error)}") from None


def _held_back(runs: list[RecordedRun], live: bool) -> list[str]:
    calls = (call for run in runs for step in run.steps.values() for call in step.calls)
    tools = sorted({call.tool for call in calls if call.source == "default" and not call.error})
    why = "side effects need `--live`, a tool with `http`, and a caller other than your own app"
    if live:
        why = "it has no `http`, or your own app called it"
    return [f"`{tool}` was held back: {why}" for tool in tools]

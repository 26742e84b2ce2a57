"""Runs every step of a workflow, and notes what each gave."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from evalbot import templates
from evalbot.errors import CannotEvaluate, StepFailed
from evalbot.models.client import Account
from evalbot.n8n.replay.items import Flow
from evalbot.n8n.steps import NodeStep, obstacle
from evalbot.plan.fit import fixtures_of
from evalbot.plan.reads import condition_reads
from evalbot.privacy.masker import with_stand_ins
from evalbot.records.freshness import behaviour_of
from evalbot.replay.broker import Broker, ToolFailed
from evalbot.replay.context import Replay, Services, Stale
from evalbot.replay.live_tools import LiveTools
from evalbot.replay.steps import load_artifacts, run_steps
from evalbot.repo.edits import Edits
from evalbot.repo.version import BadFile
from evalbot.results import ToolCall
from evalbot.results.recorded import RecordedRun, RecordedStep
from evalbot.spec.evals import Eval, EvalFile, Fixture, Stub
from evalbot.spec.project import Project
from evalbot.spec.step import Step
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, JsonObject
from evalbot.wording import quoted_names

_NO_STUB = "; give it an answer in an example's `stubs`, or with `exec --stubs`"
_NOT_RECORDED = "; the recorded run holds no answer to this call"


@dataclass
class Executor:
    """With `live`, mutating tools really run, and artifacts to be written gather in `edits`."""

    workflow: Workflow
    project: Project
    services: Services
    stubs: dict[str, list[Stub]]
    live: bool
    edits: Edits = field(default_factory=dict)
    # Is given the finished run while that still has its secrets.
    score: Callable[[RecordedRun], Awaitable[None]] | None = None
    _written: JsonObject = field(default_factory=dict)

    async def execute(
        self, trigger: Json, inputs: JsonObject, fork: tuple[RecordedRun, str] | None = None
    ) -> RecordedRun:
        """Stops at the first step that fails, or that cannot be run.

        With `fork`, goes on from a step of an earlier run, at that run's time.
        """
        workflow, services, settings = self.workflow, self.services, self.project.settings
        run = RecordedRun(
            workflow=workflow.name, source="exec", trigger=trigger, inputs=workflow.inputs | inputs
        )
        tools = LiveTools(services.http, settings.egress, services.environ)
        broker = (
            _LiveBroker(self.stubs, tools, self)
            if self.live
            else Broker(self.stubs, settings, tools)
        )
        account = services.models.account()
        variables: JsonObject = {}
        keys, began = list(workflow.steps), fork[0].created if fork else run.created
        first = keys.index(fork[1]) if fork else 0
        if fork:
            run.steps = {key: fork[0].steps[key] for key in keys[:first] if key in fork[0].steps}
            kept = {name for step in run.steps.values() for name in step.scored}
            run.scores = [score for score in fork[0].scores if score.name in kept]
        for key, step in list(workflow.steps.items())[first:]:
            checked = self._as_eval(key, run, began)
            variables = variables or fixtures_of(checked, workflow)
            if fork and isinstance(step, NodeStep):
                variables["steps"] = _as_the_node_saw(key, run, fork[0], keys[:first])
            variables["artifacts"] |= self._written
            replay = self._replay(checked, account, broker, variables)
            try:
                recorded = run.steps[key] = await self._take(key, step, replay)
            except CannotEvaluate as error:
                advice = _NOT_RECORDED if fork else _NO_STUB
                run.error = f"`{key}`: " + re.sub(r"; add a stub to the eval.*", advice, str(error))
                break
            run.scores += replay.scores
            if recorded.status == "failed":
                break
        if self.score:
            await self.score(run)
        return with_stand_ins(run)

    def _as_eval(self, key: str, run: RecordedRun, began: datetime) -> Eval:
        # The clock stands still as in an eval, so that one made from this run gives the same.
        now = began.astimezone(UTC).isoformat(timespec="seconds")
        done = {
            k: Fixture(output=s.output, status=s.status, error=s.error)
            for k, s in run.steps.items()
        }
        spec = EvalFile.model_construct(
            step=key,
            trigger=run.trigger,
            inputs=run.inputs,
            steps=done,
            stubs=self.stubs,
            now=now,
            expect=[],
        )
        return Eval(run.id, run.workflow, self.workflow.document, spec)

    def _replay(
        self, checked: Eval, account: Account, broker: Broker, variables: JsonObject
    ) -> Replay:
        session = self.services.models.session(account)
        return Replay(checked, self.project, self.services, session, broker, 0, variables)

    async def _take(self, key: str, step: Step, replay: Replay) -> RecordedStep:
        earlier_calls = len(replay.calls)
        try:
            if not self._is_due(step, replay):
                skipped = {"output": None, "status": "skipped", "error": None}
                replay.variables["steps"][key] = skipped
                return RecordedStep(status="skipped")
            await run_steps(replay)
        except Stale as stale:
            missing = quoted_names(stale.fitting.missing)
            replay.failure = StepFailed(f"it reads {missing}, which this run does not have")
        except StepFailed as failure:
            replay.failure = failure
        asks = step.traits.prompt and replay.asked_a_model
        return RecordedStep(
            output=replay.output,
            status="failed" if replay.failure else "succeeded",
            error=str(replay.failure) if replay.failure else None,
            calls=replay.calls[earlier_calls:],
            fingerprint=behaviour_of(key, self.workflow, self.project),
            usage=replay.session.usage.model_copy(update={"seconds": round(replay.seconds, 4)}),
            model=self._model_of(step) if asks else None,
            trace=replay.tracer.events,
            scored=[score.name for score in replay.scores],
            logs=replay.logs,
        )

    def _model_of(self, step: Step) -> str | None:
        named = step.traits.prompt.model if step.traits.prompt else None
        return named if isinstance(step, NodeStep) else self.project.settings.model(named).model

    def _is_due(self, step: Step, replay: Replay) -> bool:
        if isinstance(step, NodeStep):
            return not obstacle(step) and bool(Flow.of(replay).batches(step.node))
        variables = replay.variables
        load_artifacts(condition_reads(step), self.project, variables)
        try:
            return step.condition is None or templates.is_true(step.condition, variables)
        except templates.MissingField as missing:
            raise StepFailed(f"in its `if`, {missing}") from None

    def write_artifact(self, args: Json) -> Json:
        slug, content = (
            args.get(k) if isinstance(args, dict) else None for k in ("slug", "content")
        )
        if not (isinstance(slug, str) and isinstance(content, str)):
            raise ToolFailed("builtin.write_artifact takes a `slug` and a `content`, both text")
        if not re.fullmatch(r"\w[\w.-]{0,99}", slug):
            raise ToolFailed("an artifact's slug has only letters, digits, `.`, `_` and `-`")
        path = self.project.artifact_files.get(slug, [f"artifacts/{slug}.md"])[0]
        try:
            if not self.project.version.resolve(path).startswith("artifacts/"):
                raise BadFile(f"`{path}` leads outside artifacts/")
        except BadFile as error:
            raise ToolFailed(str(error)) from None
        self._written[slug], self.edits[path] = content, content.encode(errors="replace")
        return {"ok": True, "path": path}


def _as_the_node_saw(
    key: str, run: RecordedRun, original: RecordedRun, kept: list[str]
) -> JsonObject:
    """Of the steps that a fork keeps, only the items that this node's own came from."""
    saw = original.steps[key].saw if key in original.steps else {}
    steps = run.steps | {name: step for name, step in saw.items() if name in kept}
    return {name: s.model_dump(include={"output", "status", "error"}) for name, s in steps.items()}


class _LiveBroker(Broker):
    """Makes the calls that a replay would hold back."""

    def __init__(self, stubs: dict[str, list[Stub]], tools: LiveTools, executor: Executor) -> None:
        super().__init__(stubs, executor.project.settings, tools)
        self._tools, self._executor = tools, executor

    async def _answer(self, call: ToolCall) -> Json:
        answer = await super()._answer(call)
        tool = self._executor.project.settings.tools.get(call.tool)
        if call.source == "default" and call.tool == "builtin.write_artifact":
            call.source = "live"
            return self._executor.write_artifact(call.args)
        if call.source == "default" and tool and tool.http:
            call.source = "live"
            return await self._tools(call.tool, tool.http, call.args)
        return answer

"""Runs every step of a workflow, and notes what each gave."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC
from typing import Literal

from evalbot.errors import CannotEvaluate, NeedsStub
from evalbot.privacy.masker import with_stand_ins
from evalbot.records.freshness import behaviour_of
from evalbot.replay import runner
from evalbot.replay.broker import Broker, ToolFailed
from evalbot.replay.context import Replay, Services, Stale
from evalbot.replay.live_tools import LiveTools
from evalbot.repo.edits import Edits
from evalbot.repo.version import BadFile
from evalbot.results import StepRun, ToolCall
from evalbot.results.recorded import RecordedRun, RecordedStep
from evalbot.spec.evals import Stub
from evalbot.spec.project import Project
from evalbot.spec.step import Step
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, JsonObject
from evalbot.wording import quoted_names


@dataclass
class Executor:
    """Runs a workflow.

    With `live`, mutating tools really run, and artifacts to be written gather in `edits`.
    """

    workflow: Workflow
    project: Project
    services: Services
    stubs: dict[str, list[Stub]]
    live: bool
    edits: Edits = field(default_factory=dict)
    # Is given the finished run while that still has its secrets.
    score: Callable[[RecordedRun], Awaitable[None]] | None = None
    # What the command's user can do about a call that has no answer.
    stub_advice: str = "give it an answer in an example's `stubs`, or with `exec --stubs`"
    # Those that were read or written so far. A later example sees what an earlier one wrote.
    _artifacts: JsonObject = field(default_factory=dict)

    async def execute(
        self,
        trigger: Json,
        inputs: JsonObject,
        fork: tuple[RecordedRun, str] | None = None,
        starts: JsonObject | None = None,
    ) -> RecordedRun:
        """Stops at the first step that fails, or that cannot be run.

        With `fork`, goes on from a step of an earlier run, at that run's time. `starts` are the
        outputs of the steps from which wires lead to the rest.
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
        keys, began = list(workflow.steps), run.created
        saw: dict[str, JsonObject] = {}
        run.steps = {key: RecordedStep(output=output) for key, output in (starts or {}).items()}
        if fork:
            original, first = fork[0], keys.index(fork[1])
            kept, keys, began = keys[:first], keys[first:], original.created
            run.steps = {key: original.steps[key] for key in kept if key in original.steps}
            scored = {name for step in run.steps.values() for name in step.scored}
            run.scores = [score for score in original.scores if score.name in scored]
            for key, step in original.steps.items():
                saw[key] = {name: seen.as_seen() for name, seen in step.saw.items() if name in kept}
        session = services.models.session(services.models.account())
        # The clock stands still as in an eval, so that one made from this run gives the same.
        clock = began.astimezone(UTC).replace(microsecond=0)
        given = keys, run.variables(workflow.inputs) | {"artifacts": self._artifacts}, clock
        scope: Literal["workflow", "recording"] = "workflow" if starts else "recording"
        replay = Replay(self.project, services, session, broker, workflow, scope, *given, saw=saw)
        await self._record(replay, run)
        if starts:
            run.calls = [event for event in replay.tracer.events if event.call]
        if self.score:
            await self.score(run)
        return with_stand_ins(run)

    async def _record(self, replay: Replay, run: RecordedRun) -> None:
        try:
            await runner.run(replay)
        except Stale as stale:
            missing = quoted_names(stale.fit.missing)
            replay.runs[replay.step].error = f"it reads {missing}, which this run does not have"
        except CannotEvaluate as error:
            why = f"{error.why}; {self.stub_advice}" if isinstance(error, NeedsStub) else error
            run.error = f"`{replay.step}`: {why}"
            replay.runs.pop(replay.step, None)
        for key, done in replay.runs.items():
            if key in run.steps:
                continue
            step = run.steps[key] = RecordedStep(**dict(done))
            if step.ran:
                step.fingerprint = behaviour_of(key, self.workflow, self.project)
                step.model = self._model_of(self.workflow.steps[key], done)
                step.scored = [score.name for score in done.scores]
                run.scores += done.scores

    def _model_of(self, step: Step, done: StepRun) -> str | None:
        if not (step.traits.prompt and done.asked_a_model):
            return None
        return self.workflow.model_to_record(step.traits.prompt.model, self.project.settings)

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
        self._artifacts[slug], self.edits[path] = content, content.encode(errors="replace")
        return {"ok": True, "path": path}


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

"""`make` without a step: an eval of a whole workflow from a recorded run.

A run need not hold what was sent. So it is replayed once, with what its models said, to see that.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from evalbot.drafts import expecting
from evalbot.drafts.run_fixtures import stubs_for
from evalbot.drafts.sent import checks_on
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.sample import Sample
from evalbot.engine.sampler import Subject
from evalbot.errors import UsageError
from evalbot.matching.requests import HTTP_TOOL
from evalbot.privacy.contacts import Scrubber
from evalbot.records.pinned import is_pinned
from evalbot.results import Event, StepRun, ToolCall
from evalbot.results.recorded import RecordedRun, RecordedStep
from evalbot.spec.evals import Case
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, JsonObject, same
from evalbot.wording import quoted_names

_ANY_END = [{"status": "succeeded"}]


@dataclass
class WholeEval:
    run: RecordedRun
    workflow: Workflow
    evaluator: Evaluator
    # Makes an eval of these keys.
    write: Callable[[JsonObject], Case]
    warnings: list[str]
    # The steps that are fixtures.
    given: list[str] = field(default_factory=list)

    async def make(self) -> None:
        """The eval is the last that it writes."""
        is_all_given = is_pinned(self.run, self.evaluator.head)
        self._scrub()
        ran = {key: step for key, step in self.run.steps.items() if step.ran}
        ran = {key: step for key, step in ran.items() if key in self.workflow.steps}
        for key, step in ran.items():
            if is_all_given or self.workflow.steps[key].is_a_trigger():
                self.given.append(key)
            elif self._hides_its_answers(key, step):
                self._give(key, "the run does not hold the responses that it got")
        self._fill_in_inputs()
        asked = {k: step for k, step in ran.items() if k not in self.given and self._asks(k, step)}
        sample = await self._trial(ran, asked)
        replayed = {key: run for key, run in sample.runs.items() if run.status != "skipped"}
        keys = self._keys(self.given)
        # With their addresses, the stubs do not depend on the order of the requests.
        requests = [call for call in sample.calls if call.tool == HTTP_TOOL]
        if requests and not any(call.tool == HTTP_TOOL for s in asked.values() for call in s.calls):
            keys["stubs"] = keys.get("stubs", {}) | stubs_for(requests)
        if sample.outcome == "error":
            self.warnings.append(f"the checks are incomplete, as the replay ended: {sample.reason}")
            replayed = {key: run for key, run in replayed.items() if run.status == "succeeded"}
        checks = checks_on(replayed, asked, self.workflow, keys)
        if sample.outcome == "error":
            checks = [check for check in checks if "not_called" not in check]
        elif sample.failure:
            checks = [check for check in checks if "called" in check]
            checks += expecting.failure_checks(sample.failure)
            self.warnings.append("the workflow fails, and the eval expects that; edit `expect`")
        self._compare(ran, replayed, asked)
        case = self.write(keys | {"expect": checks or _ANY_END})
        if not asked and sample.outcome != "error":
            proof = await self._replay(case)
            if proof.outcome != "passed":
                failed = (check.name for check in proof.checks if check.outcome != "passed")
                self.warnings.append(f"the eval does not pass: {proof.reason or next(failed)}")

    def _scrub(self) -> None:
        """All at once, so that a value gets the same stand-in everywhere."""
        run = self.run
        order = run.calls or [
            Event("call", key, call=call) for key, step in run.steps.items() for call in step.calls
        ]
        steps = [step.model_copy(update={"trace": [], "saw": {}}) for step in run.steps.values()]
        trigger, inputs, steps, order = Scrubber().mask((run.trigger, run.inputs, steps, order))
        by_key = dict(zip(run.steps, steps, strict=True))
        self.run = run.model_copy(
            update={"trigger": trigger, "inputs": inputs, "steps": by_key, "calls": order}
        )

    def _fill_in_inputs(self) -> None:
        for group, blanks in self.workflow.blank_inputs().items():
            if group not in self.run.inputs:
                self.run.inputs = self.run.inputs | {group: blanks}
                names = quoted_names(blanks)
                self.warnings.append(
                    f"the run does not hold {names}, so `inputs.{group}` has blanks"
                )

    def _asks(self, key: str, step: RecordedStep) -> bool:
        return step.asked_a_model or self.workflow.steps[key].may_ask_a_model()

    def _hides_its_answers(self, key: str, step: RecordedStep) -> bool:
        """Else it would take the stubs that are meant for a later step."""
        sends = HTTP_TOOL in self.workflow.steps[key].reads().named("tools")
        return sends and step.fingerprint is None and not step.calls

    def _give(self, key: str, why: str | None) -> None:
        self.given.append(key)
        self.warnings.append(f"`{key}` is a fixture, and not tested: {why}")

    async def _trial(self, ran: dict[str, RecordedStep], asked: dict[str, RecordedStep]) -> Sample:
        """A step that cannot be replayed becomes a fixture."""
        while True:
            keys = self._keys([*self.given, *asked])
            if self.workflow.steps.keys() <= keys.get("steps", {}).keys() and asked:
                return Sample(outcome="passed")
            sample = await self._replay(self.write(keys | {"expect": _ANY_END}))
            if sample.outcome in ("passed", "failed"):
                return sample
            stuck = next((key for key, run in sample.runs.items() if run.status == "failed"), None)
            if stuck is None:
                raise UsageError(f"{self.run.id} cannot be replayed: {sample.reason}")
            if stuck not in ran or stuck in self.given:
                return sample
            self._give(stuck, sample.reason)

    async def _replay(self, case: Case) -> Sample:
        """Costs nothing: with only the cache, no model is asked and no request sent."""
        return await self.evaluator.sample(Subject(case, self.evaluator.head), "only")

    def _keys(self, given: list[str]) -> JsonObject:
        run, workflow = self.run, self.workflow
        calls: list[ToolCall] = [
            event.call
            for event in run.calls
            if event.call and event.step not in given and event.call.source != "default"
        ]
        defaults = workflow.inputs
        keys = {
            "scope": "workflow",
            "trigger": run.trigger,
            "inputs": {
                name: value
                for name, value in run.inputs.items()
                if name not in defaults or not same(value, defaults[name])
            },
            "steps": {key: _fixture(run.steps[key]) for key in workflow.steps if key in given},
            "stubs": stubs_for(workflow.calls_to_stub(calls)),
        }
        if any(step.reads_the_clock() for step in workflow.steps.values()):
            keys["now"] = run.created.isoformat(timespec="seconds")
        return {key: value for key, value in keys.items() if value != {}}

    def _compare(
        self,
        ran: dict[str, RecordedStep],
        replayed: dict[str, StepRun],
        asked: dict[str, RecordedStep],
    ) -> None:
        """Warns of the first step at which the replay is not the run."""
        for key in self.workflow.steps:
            if key in self.given or key in asked:
                continue
            if (key in ran) != (key in replayed):
                how = "does not run" if key in ran else "runs"
                why = f"`{key}` {how} in the replay, unlike in the run"
            elif key in ran and not self._begins_alike(ran[key].output, replayed[key].output):
                why = f"`{key}` does not give what the run recorded"
            else:
                continue
            if not is_pinned(self.run, self.evaluator.head):
                self.warnings.append(f"{why}; the checks hold what the workflow does now")
            return

    def _begins_alike(self, recorded: Json, replayed: Json) -> bool:
        """Of a step in a loop, a run may hold only the first pass."""
        if isinstance(recorded, dict) and isinstance(replayed, dict):
            return all(self._begins_alike(v, replayed.get(name)) for name, v in recorded.items())
        if isinstance(recorded, list) and isinstance(replayed, list):
            return same(recorded, replayed[: len(recorded)])
        return same(recorded, replayed)


def _fixture(step: RecordedStep) -> JsonObject:
    return {"error": step.error} if step.status == "failed" else {"output": step.output}

"""Applies an eval's checks to one replay."""

from dataclasses import dataclass

from evalbot.checks.behaviour import test_behaviour
from evalbot.checks.finding import Finding, nothing_to_test
from evalbot.checks.judge import ask_judge, judge_request
from evalbot.checks.labels import expected_by, name_of
from evalbot.checks.transcripts import summary_of, transcript_text
from evalbot.checks.values import NOTHING, test_value, value_at, words_of
from evalbot.errors import CannotEvaluate, StepFailed, Unavailable
from evalbot.models.client import Session
from evalbot.plan.fit import fixtures_of
from evalbot.plan.reads import rubric_reads
from evalbot.replay.context import Replay
from evalbot.replay.missing import blame
from evalbot.replay.steps import load_artifacts
from evalbot.results import CheckResult, Outcome, Score
from evalbot.spec import templates
from evalbot.spec.checks import CODE_KINDS, REPLAY_KINDS, Check
from evalbot.spec.evals import Eval
from evalbot.spec.project import Project
from evalbot.spec.settings import Model
from evalbot.values import Json, to_json
from evalbot.wording import shorten


@dataclass
class Examiner:
    """`eval` and `project` are the head's also for a replay of the base: one judge for both."""

    replay: Replay
    eval: Eval
    project: Project
    # Apart from the step's, so that a judge does not count towards `max_tokens`.
    judge_session: Session
    # In place of the one that the eval and the settings name.
    judge: Model | None = None
    asked_a_judge: bool = False
    met_outage: bool = False
    # What every judge of a conversation reads: its transcript, or its summary.
    story: str | None = None

    async def examine(self) -> list[CheckResult]:
        checks = self.replay.eval.spec.expect
        results = [await self._result(index, check) for index, check in enumerate(checks)]
        if self.replay.failure and not any(c.kind in ("status", "exit_ok") for c in checks):
            unexpected = CheckResult(
                name="the step succeeds",
                outcome="failed",
                expected="succeeded",
                actual="failed",
                message=str(self.replay.failure),
            )
            return [unexpected, *results]
        return results

    async def _result(self, index: int, check: Check) -> CheckResult:
        outcome: Outcome
        try:
            finding = await self._find(check)
        except CannotEvaluate as error:
            self.met_outage |= isinstance(error, Unavailable)
            outcome, finding = "error", Finding(False, message=str(error))
        else:
            if finding is None:
                outcome, finding = "skipped", Finding(False, message="the step failed")
            else:
                passed = finding.invertible and finding.holds != check.negated
                outcome = "passed" if passed else "failed"
        return CheckResult(
            name=name_of(check),
            outcome=outcome,
            expected=expected_by(check),
            actual=finding.actual,
            message=finding.message,
            index=index,
            kind=check.kind,
            negated=check.negated,
        )

    async def _find(self, check: Check) -> Finding | None:
        if check.kind in REPLAY_KINDS:
            return test_behaviour(check, self.replay)
        if self.replay.failure and not self._expects_failure():
            return None
        value = value_at(check.path, self.replay.output)
        if check.kind == "present":
            found = value is not NOTHING and value is not None
            return Finding(found == check.present, value if found else None)
        if value is NOTHING:
            return nothing_to_test(None, f"`{check.path}` finds nothing")
        if check.kind in CODE_KINDS:
            return await self._run_code(check, value)
        if value is None and (check.negated or check.judge):
            return nothing_to_test(None, f"`{check.path or 'output'}` is null")
        return await self._judge(check, value) if check.judge else test_value(check, value)

    def _expects_failure(self) -> bool:
        endings = (c for c in self.eval.spec.expect if c.kind in ("status", "exit_ok"))
        return any(test_behaviour(c, self.replay).holds != c.negated for c in endings)

    async def _judge(self, check: Check, value: Json) -> Finding:
        self.asked_a_judge = True
        model = self.judge or self.project.settings.model(self.eval.spec.judge_model or "judge")
        if self.eval.spec.scenario and check.path is None:
            value = await self._conversation(value, self.eval.spec.scenario.summary_prompt, model)
        value = words_of(value)
        request = judge_request(model, self._rubric(check.judge or ""), value, self.replay.calls)
        finding, verdict = await ask_judge(request, value, check.threshold, self.judge_session)
        score = finding.holds if verdict.score is None else verdict.score
        self.replay.scores.append(
            Score(name=name_of(check), value=score, comment=verdict.reason, source="judge")
        )
        return finding

    async def _conversation(self, output: Json, summary_prompt: str | None, model: Model) -> str:
        if self.story is None:
            story = transcript_text(output)
            if summary_prompt:
                story = await summary_of(story, summary_prompt, model, self.judge_session)
            self.story = story
        return self.story

    def _rubric(self, source: str) -> str:
        reads = rubric_reads(self.eval)
        variables = fixtures_of(self.eval, self.project.workflows[self.eval.workflow])
        variables["steps"] = self.replay.variables["steps"] | variables["steps"]
        load_artifacts(reads, self.project, variables)
        try:
            try:
                return templates.render(source, variables | {"expected": self.eval.spec.expected})
            except templates.MissingField as missing:
                raise blame(missing, reads, self.replay) from None
        except StepFailed as error:
            raise CannotEvaluate(f"the rubric cannot be rendered: {error}") from None

    async def _run_code(self, check: Check, value: Json) -> Finding:
        from evalbot.sandbox.protocol import Job

        sandbox = self.project.settings.sandbox
        calls = [call.model_dump() for call in self.replay.calls]
        job = Job(
            "python" if check.python else "javascript",
            check.python or check.javascript or "",
            {"output": value, "calls": calls, "expected": self.eval.spec.expected},
            timeout=sandbox.timeout,
            now=self.eval.spec.clock,
        )
        result = await self.replay.services.sandboxes.run(job, sandbox, project=self.project)
        if result.status != "returned":
            raise CannotEvaluate(f"the check's code failed: {result.error or 'it timed out'}")
        if not isinstance(result.value, bool):
            returned = shorten(to_json(result.value), 200)
            return nothing_to_test(value, f"it returned {returned}, not true or false")
        return Finding(result.value, value)

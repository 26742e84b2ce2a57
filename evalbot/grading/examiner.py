"""Applies an eval's checks to one replay."""

from dataclasses import dataclass
from typing import Literal

from evalbot import templates
from evalbot.checks.finding import Finding
from evalbot.checks.kind import Kind, OnOutput
from evalbot.checks.observed import Observed
from evalbot.errors import CannotEvaluate, StepFailed, Unavailable
from evalbot.grading.judge import ask_judge, judge_request
from evalbot.grading.observing import observe
from evalbot.grading.transcripts import summary_of, transcript_text
from evalbot.models.client import Session
from evalbot.plan.fit import fixtures_of
from evalbot.plan.reads import rubric_reads
from evalbot.replay.context import Replay
from evalbot.replay.missing import blame
from evalbot.replay.steps import load_artifacts
from evalbot.results import CheckResult, Outcome, Score
from evalbot.spec.checks import Check
from evalbot.spec.evals import Eval
from evalbot.spec.project import Project
from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject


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
    is_recorded: bool = False
    asked_a_judge: bool = False
    met_outage: bool = False
    # What every judge of a conversation reads: its transcript, or its summary.
    story: str | None = None

    async def examine(self) -> list[CheckResult]:
        checks = self.replay.eval.spec.expect
        seen = observe(self.replay, is_recorded=self.is_recorded)
        results = [await self._result(index, check, seen) for index, check in enumerate(checks)]
        if self.replay.failure and not any(c.rule.is_about_ending for c in checks):
            unexpected = CheckResult(
                name="the step succeeds",
                outcome="failed",
                expected="succeeded",
                actual="failed",
                message=str(self.replay.failure),
            )
            return [unexpected, *results]
        return results

    async def _result(self, index: int, check: Check, seen: Observed) -> CheckResult:
        outcome: Outcome
        rule = check.rule
        try:
            if isinstance(rule, OnOutput) and await self._failed_unexpectedly(seen):
                outcome, finding = "skipped", Finding(None, message="the step failed")
            else:
                finding = await rule.test(seen, self)
                outcome = "passed" if finding.passes(check.negated) else "failed"
        except CannotEvaluate as error:
            self.met_outage |= isinstance(error, Unavailable)
            outcome, finding = "error", Finding(None, message=str(error))
        return CheckResult(
            name=rule.label,
            outcome=outcome,
            expected=rule.expected,
            actual=finding.actual,
            message=finding.message,
            index=index,
            kind=check.kind,
            negated=check.negated,
        )

    async def _failed_unexpectedly(self, seen: Observed) -> bool:
        if seen.failure is None:
            return False
        for check in self.eval.spec.expect:
            if check.rule.is_about_ending:
                finding = await check.rule.test(seen, self)
                if finding.passes(check.negated):
                    return False
        return True

    async def ask_judge(
        self, check: Kind, rubric: str, value: Json, threshold: float | None
    ) -> Finding:
        self.asked_a_judge = True
        model = self.judge or self.project.settings.model(self.eval.spec.judge_model or "judge")
        if self.eval.spec.scenario and check.path is None:
            value = await self._conversation(self.eval.spec.scenario.summary_prompt, model)
        request = judge_request(model, self._rendered(rubric), value, self.replay.calls)
        finding, verdict = await ask_judge(request, value, threshold, self.judge_session)
        score = bool(finding.holds) if verdict.score is None else verdict.score
        self.replay.scores.append(
            Score(name=check.label, value=score, comment=verdict.reason, source="judge")
        )
        return finding

    async def _conversation(self, summary_prompt: str | None, model: Model) -> str:
        if self.story is None:
            story = transcript_text(self.replay.output)
            if summary_prompt:
                story = await summary_of(story, summary_prompt, model, self.judge_session)
            self.story = story
        return self.story

    def _rendered(self, rubric: str) -> str:
        reads = rubric_reads(self.eval)
        variables = fixtures_of(self.eval, self.project.workflows[self.eval.workflow])
        variables["steps"] = self.replay.variables["steps"] | variables["steps"]
        load_artifacts(reads, self.project, variables)
        try:
            try:
                return templates.render(rubric, variables | {"expected": self.eval.spec.expected})
            except templates.MissingField as missing:
                raise blame(missing, reads, self.replay) from None
        except StepFailed as error:
            raise CannotEvaluate(f"the rubric cannot be rendered: {error}") from None

    async def run_code(
        self, language: Literal["python", "javascript"], code: str, variables: JsonObject
    ) -> Json:
        from evalbot.sandbox.protocol import CodeJob

        sandbox, spec = self.project.settings.sandbox, self.eval.spec
        variables = variables | {"expected": spec.expected}
        job = CodeJob(language, code, variables, timeout=sandbox.timeout, now=spec.clock)
        result = await self.replay.services.sandboxes.run(job, sandbox, project=self.project)
        if result.status != "returned":
            raise CannotEvaluate(f"the check's code failed: {result.error or 'it timed out'}")
        return result.value

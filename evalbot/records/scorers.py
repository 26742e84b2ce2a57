"""Applies a workflow's `scorers` to one of its finished runs."""

from dataclasses import dataclass
from typing import cast

from evalbot import templates
from evalbot.checks.kind import Need
from evalbot.errors import CannotEvaluate, EvalbotError, StepFailed
from evalbot.grading.examiner import Examiner
from evalbot.models.client import Account, Session
from evalbot.models.ledger import Purpose
from evalbot.plan.fit import fixtures_of
from evalbot.plan.template_reads import template_reads
from evalbot.replay.broker import Broker
from evalbot.replay.context import Replay, Services
from evalbot.replay.live_tools import LiveTools
from evalbot.replay.steps import load_artifacts
from evalbot.results import Score, Usage
from evalbot.results.recorded import RecordedRun, RecordedStep
from evalbot.spec.evals import Eval, EvalFile, Fixture
from evalbot.spec.project import Project
from evalbot.spec.workflow import Scorer


@dataclass(frozen=True)
class _PastSession:
    """All that a check asks of the step's session."""

    usage: Usage
    full_cost_usd: float | None


async def apply_scorers(run: RecordedRun, project: Project, services: Services) -> list[str]:
    """Adds the scores that the run lacks, and returns why any could not be given.

    A scorer reads the run and adds no step, call or usage to it, so none ever scores its own work.
    """
    workflow, problems = project.workflows.get(run.workflow), []
    account = services.models.account()
    for scorer in workflow.scorers if workflow and not run.error else ():
        name = scorer.rule.label
        if any(score.name == name for score in run.scores):
            continue
        try:
            run.scores += await _score(scorer, run, project, services, account)
        except EvalbotError as error:
            problems.append(f"the scorer `{name}` gave {run.id} no score: {error}")
    return problems


async def _score(
    scorer: Scorer, run: RecordedRun, project: Project, services: Services, account: Account
) -> list[Score]:
    steps = {key: s for key, s in run.steps.items() if s.ran and scorer.step in (key, None)}
    if not steps:
        return []
    replay = _as_replay(_as_eval(scorer, run, project), steps, project, services)
    if scorer.condition and not _applies(scorer.condition, replay):
        return []
    judge = services.models.session(account).serve(Purpose(run.workflow, scorer.step, "judge"))
    result = (await Examiner(replay, replay.eval, project, judge, is_recorded=True).examine())[-1]
    if result.outcome == "error":
        raise CannotEvaluate(result.message)
    # Passing over a failed run would raise the average.
    value, source = result.outcome == "passed", "judge" if Need.MODEL in scorer.needs else "code"
    own = {"name": result.name, "value": value, "comment": result.message, "source": source}
    return replay.scores or [Score.model_validate(own)]


def _applies(condition: str, replay: Replay) -> bool:
    reads = template_reads(templates.as_template(condition))
    load_artifacts(reads, replay.project, replay.variables)
    return templates.is_true(condition, replay.variables)


def _as_eval(scorer: Scorer, run: RecordedRun, project: Project) -> Eval:
    workflow = project.workflows[run.workflow]
    steps = dict.fromkeys(workflow.steps, RecordedStep(status="skipped")) | run.steps
    spec = EvalFile.model_construct(
        scope="workflow",
        trigger=run.trigger,
        inputs=run.inputs,
        steps={
            k: Fixture(output=s.output, status=s.status, error=s.error) for k, s in steps.items()
        },
        now=run.created.isoformat(),
        expect=[scorer],
    )
    return Eval(run.id, run.workflow, workflow.document, spec)


def _as_replay(
    checked: Eval, steps: dict[str, RecordedStep], project: Project, services: Services
) -> Replay:
    no_tools = LiveTools(services.http, [], services.environ)
    broker = Broker({}, project.settings, no_tools)
    broker.calls += (call for step in steps.values() for call in step.calls)
    variables = fixtures_of(checked, project.workflows[checked.workflow])
    session = services.models.session(services.models.account())
    replay = Replay(checked, project, services, session, broker, 0, variables)
    usage = sum((step.usage for step in steps.values()), Usage())
    replay.session = cast(Session, _PastSession(usage, usage.cost_usd))
    replay.steps_run, replay.seconds = list(steps), usage.seconds
    replay.output = steps[replay.steps_run[-1]].output
    if failed := next((step for step in steps.values() if step.status == "failed"), None):
        replay.output, replay.failure = None, StepFailed(failed.error or "it failed")
    return replay

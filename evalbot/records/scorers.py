"""Applies a workflow's `scorers` to one of its finished runs."""

from dataclasses import replace

from evalbot import templates
from evalbot.errors import CannotEvaluate, EvalbotError
from evalbot.grading.examiner import Examiner
from evalbot.grading.observing import observe_recorded
from evalbot.models.client import Account
from evalbot.models.ledger import Purpose
from evalbot.plan.template_reads import template_reads
from evalbot.replay.context import Services
from evalbot.replay.runner import load_artifacts
from evalbot.results import Score, StepRun
from evalbot.results.recorded import RecordedRun
from evalbot.spec.project import Project
from evalbot.spec.workflow import Scorer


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
    workflow = project.workflows[run.workflow]
    variables, skipped = run.variables(workflow.inputs), StepRun(status="skipped").as_seen()
    variables["steps"] = dict.fromkeys(workflow.steps, skipped) | variables["steps"]
    if scorer.condition:
        load_artifacts(template_reads(templates.as_template(scorer.condition)), project, variables)
        if not templates.is_true(scorer.condition, variables):
            return []
    judge = services.models.session(account).serve(Purpose(run.workflow, scorer.step, "judge"))
    examiner = Examiner(project, services, judge.mind(variables), variables, run.created)
    # Only its step is observed, whether or not that failed.
    check = replace(scorer, step=None)
    result = (await examiner.examine([check], observe_recorded(steps, workflow, project)))[-1]
    if result.outcome == "error":
        raise CannotEvaluate(result.message)
    return [score.model_copy(update={"comment": result.message}) for score in examiner.scores]

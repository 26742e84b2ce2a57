"""Drafts the evals of one step, in the way that its kind calls for."""

from collections.abc import Sequence

from msgspec.structs import replace

from evalbot.checks.calls import is_the_apps_fault
from evalbot.drafts.draft import Draft
from evalbot.drafts.model import draft_with_model
from evalbot.drafts.observed import draft_as_observed
from evalbot.drafts.sources import sources_of
from evalbot.engine.evaluator import Evaluator
from evalbot.errors import EvalbotError, Unavailable
from evalbot.privacy.masker import holds_key, masked_answer
from evalbot.records.freshness import runs_of
from evalbot.records.pinned import replayed_up_to
from evalbot.results import ToolCall
from evalbot.results.drafts import DraftedStep
from evalbot.results.recorded import RecordedRun
from evalbot.spec.evals import Case
from evalbot.values import JsonObject, same, to_json
from evalbot.wording import shorten

_FIXTURE_KEYS = ("trigger", "inputs", "steps", "stubs")


async def draft_step(
    evaluator: Evaluator, told: DraftedStep, runs: Sequence[RecordedRun]
) -> list[Draft]:
    """`told` names the step, and hears of all that went wrong."""
    project, key = evaluator.head, told.step
    workflow = project.workflows[told.workflow]
    runs, obstacles = await _reaching(
        key, [r for r in runs if r.workflow == workflow.name], evaluator
    )
    step, current = workflow.steps[key], runs_of(key, workflow, project, runs)
    succeeded = [run for run in current if run.steps[key].status == "succeeded"]
    record = workflow.how_to_record
    if not succeeded and obstacles:
        told.error, told.met_outage = str(obstacles[0]), isinstance(obstacles[0], Unavailable)
        return []
    if not succeeded:
        was_run = any(run.workflow == workflow.name and key in run.steps for run in runs)
        which = ""
        if current:
            which = " in which it succeeded"
        elif was_run:
            which = " of the step as it is now"
        told.error = f"there is no run{which} to draft from; {record}"
        return []

    own = [e for e in project.evals.values() if (e.workflow, e.spec.step) == (workflow.name, key)]
    if step.inline_code:
        from evalbot.drafts.code import draft_code_step

        try:
            drafts = await draft_code_step(evaluator, workflow, key, succeeded)
        except EvalbotError as error:
            told.error, told.met_outage = str(error), isinstance(error, Unavailable)
            return []
        if not drafts:
            told.notes.append("its runs give no draft that would catch anything more")
        # Its fixtures have stand-ins, but the step's own code may hold a key, and return it.
        harmless = [draft for draft in drafts if not holds_key(to_json(draft.spec))]
        if len(harmless) < len(drafts):
            told.notes.append("a draft was left out, as its checks would hold a secret")
        for draft in harmless:
            draft.catches = masked_answer(draft.catches)
        return [draft for draft in harmless if _is_new(draft.spec, draft.run_id, own, told)]

    sound = [run for run in succeeded if not _broken_call(run, key)]
    if not sound and (call := _broken_call(succeeded[0], key)):
        told.error = (
            f"`{call.tool}` failed in the sandbox ({shorten(call.error or '', 200)}), so its runs "
            "show no good answer; give the tool a stub in the workflow's example, and run that"
        )
        return []
    sources = sources_of(key, workflow, sound)
    if sources[0].is_empty:
        told.error = f"its runs have only empty outputs; {record}"
        return []
    drafts = []
    for source in sources:
        write = draft_with_model if source.is_by_a_model else draft_as_observed
        try:
            if _is_new(source.fixtures, source.run_id, own, told):
                drafts.append(await write(evaluator, source, told))
        except EvalbotError as error:
            told.error, told.met_outage = str(error), isinstance(error, Unavailable)
    return drafts


def _broken_call(run: RecordedRun, key: str) -> ToolCall | None:
    """One of the app's own tools that failed, as most do that need the network."""
    return next((c for c in run.steps[key].calls if c.error and is_the_apps_fault(c)), None)


async def _reaching(
    key: str, runs: list[RecordedRun], evaluator: Evaluator
) -> tuple[list[RecordedRun], list[EvalbotError]]:
    """Pinned data is replayed up to the step, on the assistant's budget."""
    services = replace(evaluator.services, models=evaluator.assistant)
    reaching, obstacles = [], []
    for run in runs:
        try:
            reaching.append(await replayed_up_to(key, run, evaluator.head, services))
        except EvalbotError as error:
            obstacles.append(error)
    return reaching, obstacles


def _is_new(spec: JsonObject, run_id: str, evals: list[Case], told: DraftedStep) -> bool:
    """Whether no eval has these fixtures, and these checks if there are any."""
    keys = [*_FIXTURE_KEYS, *spec.keys() & {"expect"}]
    for case in evals:
        if case.case_id is None and case.spec.enabled:
            written = case.document.parse()[0]
            if all(same(written.get(key), spec.get(key)) for key in keys):
                told.notes.append(f"`{case.id}` has the fixtures of {run_id} already")
                return False
    return True

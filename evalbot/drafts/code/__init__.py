"""Drafts for code steps. They need no model: fixtures and checks are sought until mutants die."""

from collections.abc import Sequence

from evalbot.drafts.code.drafter import Drafter
from evalbot.drafts.code.seeds import seeds_of
from evalbot.drafts.draft import Draft
from evalbot.engine.evaluator import Evaluator
from evalbot.results.recorded import RecordedRun
from evalbot.spec.workflow import Workflow


async def draft_code_step(
    evaluator: Evaluator, workflow: Workflow, step_key: str, runs: Sequence[RecordedRun]
) -> list[Draft]:
    """One eval with a case for each rule, or none if it would catch nothing new.

    `runs` are those of the step as it is now, newest first. Raises `CannotEvaluate` if the step
    cannot be replayed for free: it asks a model, or there is no sandbox.
    """
    seeds = seeds_of(runs, step_key, workflow)
    if not seeds:
        return []
    draft = await Drafter(evaluator, workflow, step_key, seeds[0].now).draft(seeds)
    return [draft] if draft else []

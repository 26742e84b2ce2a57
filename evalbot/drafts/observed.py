"""A draft for a tool step, or own code that asks no model: it expects what the run recorded."""

import contextlib
import dataclasses

from evalbot.drafts.draft import Draft
from evalbot.drafts.expecting import exact_checks
from evalbot.drafts.proving import DraftProver, SentBack, note_replay
from evalbot.drafts.sources import DraftSource
from evalbot.engine.evaluator import Evaluator
from evalbot.errors import CannotEvaluate
from evalbot.results.drafts import DraftedStep
from evalbot.values import JsonObject
from evalbot.wording import plural


async def draft_as_observed(evaluator: Evaluator, source: DraftSource, told: DraftedStep) -> Draft:
    if (tool := source.step.traits.tool) and not source.calls:
        source = await _with_its_call(evaluator, source, tool)
    prover, checks = DraftProver(evaluator, source), _checks(source)
    try:
        catches = await prover.catches(checks)
    except SentBack as reason:
        raise CannotEvaluate(f"no sound draft comes of {source.run_id}: {reason}") from None
    sample = await prover.replay(checks)
    # Times and ids differ in each replay. The other checks are kept if they are sound alone.
    steady = [check for index, check in enumerate(checks) if index in sample.passes]
    if sample.outcome == "failed" and steady:
        with contextlib.suppress(SentBack):
            catches = await prover.catches(steady)
            lost = [check.name for check in sample.checks if check.outcome == "failed"]
            told.notes.append(
                f"left out {plural(len(lost), 'check')} that a replay fails: {'; '.join(lost)}"
            )
            checks, sample = steady, await prover.replay(steady)
    spec = source.fixtures | {"expect": checks}
    draft = Draft(
        source.workflow.name, source.key, source.default_name, spec, source.run_id, catches
    )
    note_replay(draft, sample, told)
    return draft


async def _with_its_call(evaluator: Evaluator, source: DraftSource, tool: str) -> DraftSource:
    """An imported run may hold a tool step's output without the call that gave it."""
    stubs = {"stubs": {tool: {"returns": source.output}}}
    source = dataclasses.replace(source, fixtures=source.fixtures | stubs)
    sample = await DraftProver(evaluator, source).replay([{"called": tool}])
    if not sample.calls:
        raise CannotEvaluate(f"{source.run_id} cannot be replayed: {sample.reason}")
    return dataclasses.replace(source, calls=sample.calls)


def _checks(source: DraftSource) -> list[JsonObject]:
    if source.step.traits.tool:
        # Its output is only its stub's, so the call is all that there is to test.
        return [{"called": c.tool, "with": c.args, "times": 1} for c in source.calls[-1:]]
    return exact_checks(source.output, source.calls)

"""Replays on the base the evals whose verdicts did not need it, to see what the change does.

This comes after all verdicts, so that it cannot use up their budget. A base that cannot be
replayed changes none of them.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from evalbot.engine.evaluator import Compared, Evaluator
from evalbot.engine.scheduling import for_each
from evalbot.engine.trial import Side, Trial
from evalbot.plan.reads import steps_under_test
from evalbot.plan.selection import Selected
from evalbot.spec.project import Project

_NO_LONGER_ASKS = "the base asks one, and the head no longer does"


async def beside_the_base(
    selection: Sequence[Selected],
    compared: Mapping[str, Compared],
    evaluator: Evaluator,
    base: Project,
) -> dict[str, Compared]:
    """The evals of changed steps, each with a sample of the base if one can be had."""
    found = {one.eval.key: compared[one.eval.key] for one in selection if one.step_changed}
    by_step: defaultdict[tuple[str, str | None], list[str]] = defaultdict(list)
    for key, one in found.items():
        by_step[one.result.workflow, one.result.step].append(key)
    silent = [
        keys
        for keys in by_step.values()
        if not any(sample.asked_a_model for key in keys for sample in found[key].head)
    ]
    asks_no_model = {key for keys in silent for key in keys}
    wanted = evaluator.head.settings.behaviour

    async def replay(one: Selected) -> None:
        key = one.eval.key
        trial = found[key].trial
        assert trial is not None
        assert trial.base is not None
        await trial.base.add(1, "use" if wanted else "only")
        first = trial.base.samples[0]
        await _look_for_a_fix(trial, trial.base)
        found[key] = replace(Compared.of(one.eval, trial), base=[first])
        evaluator.on_done()

    def is_due(one: Selected) -> bool:
        key = one.eval.key
        if not (one.step_changed and one.on_base) or found[key].base:
            return False
        is_wanted = wanted or one.base_is_cheap or (key in asks_no_model and _may_ask(one, base))
        return is_wanted and found[key].result.outcome == "passed"

    if due := list(filter(is_due, selection)):
        evaluator.options.progress.start(len(due))
    await for_each(due, replay, evaluator.head.settings.concurrency)
    for keys in silent:
        passing = (found[key] for key in keys if found[key].result.outcome == "passed")
        if any(sample.asked_a_model for one in passing for sample in one.base):
            found |= {key: _unanswered(found[key]) for key in keys}
    return found


async def _look_for_a_fix(trial: Trial, base: Side) -> None:
    """Further samples are taken only where they are free."""
    if base.samples[0].outcome == "failed" and trial.repeat > 1:
        await base.add(trial.repeat - 1, "only")
    if base.unjudged:
        base.samples.clear()
    elif not trial.meets_rate(base):
        trial.verdict = "fixed"


def _may_ask(one: Selected, base: Project) -> bool:
    assert one.on_base is not None
    workflow = base.workflows[one.on_base.workflow]
    steps = (workflow.steps[key] for key in steps_under_test(one.on_base, workflow))
    return any(step.reads().touches("models") for step in steps)


def _unanswered(one: Compared) -> Compared:
    """Code that no longer gets as far as its model passes on what it falls back to."""
    marked = [replace(sample, unanswered=_NO_LONGER_ASKS) for sample in one.head]
    return replace(one, head=marked)

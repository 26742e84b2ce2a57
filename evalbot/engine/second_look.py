"""Samples further an eval that blocked the last time, so that luck alone does not clear it.

One passing sample, or a few, are enough for any other eval. A step that fails half the time would
then get through on some rerun or push.
"""

from evalbot.engine import evidence
from evalbot.engine.scheduling import together
from evalbot.engine.trial import Side, Trial
from evalbot.engine.verdicts import pass_counts
from evalbot.errors import CannotEvaluate
from evalbot.results import Verdict

PASSES_THAT_CLEAR = 7
# Lenient, since the stricter test has been met once already.
LEVEL = 0.1


async def second_look(trial: Trial, most_samples: int) -> None:
    is_cleared = trial.verdict in ("passed", "flaky", "already_failing")
    if trial.under_stated_rate or not (is_cleared and trial.head.samples[0].is_left_to_chance):
        return
    try:
        if verdict := await _blame(trial, max(most_samples, len(trial.head.samples))):
            trial.outcome, trial.verdict = "failed", verdict
            tally = f"{trial.head.passed} of {len(trial.head.samples)} samples pass"
            trial.reason = f"it blocked in the last check, and only {tally}"
    except CannotEvaluate as error:
        trial.outcome, trial.verdict, trial.reason = "error", None, str(error)


async def _blame(trial: Trial, most: int) -> Verdict | None:
    head, base = trial.head, trial.base
    if trial.min_pass_rate is not None:
        await _fill(head, 2 * trial.repeat)
        trial.under_stated_rate = not trial.meets_rate(head)
        if not trial.under_stated_rate:
            return None
        return "regression" if base and trial.step_changed else "new_failure"
    await _fill(head, PASSES_THAT_CLEAR)
    if trial.meets_rate(head):
        return None
    if base and not base.samples:
        await base.add(1, "fresh")
    if base and base.unjudged and not base.unjudged.met_outage:
        base = None
    if base and trial.step_changed:
        await together(_fill(head, most), _fill(base, most))
        if any(evidence.fisher(*counts) <= LEVEL for counts in pass_counts(head, base)):
            return "regression"
    if trial.edited or base is None:
        await _fill(head, most)
        if evidence.mostly_fails(head.passed, most, most):
            return "new_failure"
    return None


async def _fill(side: Side, count: int) -> None:
    if (lacking := count - len(side.samples)) > 0:
        await side.add(lacking, "fresh")
    if unjudged := side.unjudged:
        why = "it blocked in the last check, and sampling it again was cut short"
        raise CannotEvaluate(f"{why}: {unjudged.reason}")

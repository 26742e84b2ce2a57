"""Takes more samples of an eval that passed, where its step has few evals.

One that fails half the time passes every other first sample. Only a drop takes the pass away, so
a steady eval is `flaky` hardly more often for this.
"""

from collections.abc import Iterable, Iterator, Sequence

from evalbot.checks.metrics import Metric, ScoreMetric, UsageMetric
from evalbot.engine import evidence
from evalbot.engine.intervals import value_of
from evalbot.engine.same_replies import had_the_same_luck
from evalbot.engine.sample import Sample
from evalbot.engine.trial import Side, Trial
from evalbot.engine.verdicts import is_worse, pass_counts
from evalbot.errors import CannotEvaluate
from evalbot.models.client import CacheMode
from evalbot.results.metrics import Limits

# A drop that is this unlikely from noise blocks nothing, but is no pass either.
DOUBT = 0.05
# A score that seems to have lost this share gets enough samples for its metric to tell.
FALL_OF_A_SCORE, SAMPLES_OF_A_SCORE = 0.1, 10
# So do cost and tokens that seem to be this many times the base's. They vary more by themselves.
RISE_IN_USAGE = 2


async def look_closer(trial: Trial, first: int, most_samples: int, cache: CacheMode) -> None:
    """`cache` is for the base's first sample, which tells whether the requests differ at all."""
    head, base = trial.head, trial.base
    if not (base and trial.verdict == "passed" and len(head.samples) < first):
        return
    if not head.samples[0].is_left_to_chance:
        return
    theirs = base.samples[0] if base.samples else await base.peek(cache)
    if had_the_same_luck(head.samples[0], theirs) or not (theirs.is_judged or cache == "only"):
        return
    try:
        await _fill(head, first, "use")
        if theirs.is_judged and _seems_worse(head.samples, [theirs]):
            await _fill(base, first, "use")
            if _seems_worse(head.samples, base.samples):
                for side in (head, base):
                    await _fill(side, min(SAMPLES_OF_A_SCORE, most_samples), "fresh")
        trial.taken_ahead = len(head.samples) - trial.repeat
        if head.passed < len(head.samples):
            await _fill(base, len(head.samples), "use")
            await _blame(trial, base, most_samples)
    except CannotEvaluate as error:
        for side in (head, base):
            side.samples[:] = [sample for sample in side.samples if sample.is_judged]
        trial.reason = str(error)
        if head.passed < len(head.samples):
            trial.outcome, trial.verdict = "failed", "flaky"


async def _blame(trial: Trial, base: Side, most: int) -> None:
    head = trial.head
    if await is_worse(head, base, most, trial.effort):
        trial.outcome, trial.verdict = "failed", "regression"
        return
    is_in_doubt = any(evidence.fisher(*counts) <= DOUBT for counts in pass_counts(head, base))
    if is_in_doubt or 2 * head.passed <= len(head.samples):
        trial.outcome, trial.verdict = "failed", "flaky"


def _seems_worse(head: Sequence[Sample], base: Sequence[Sample]) -> bool:
    """A score of true or false is a check's outcome, which has a test of its own."""

    def on_both(metrics: Iterable[Metric]) -> Iterator[list[float]]:
        for metric in metrics:
            sides = [[v for v in map(metric.observe, s) if v is not None] for s in (head, base)]
            if all(sides):
                yield [value_of(metric, [side]) for side in sides]

    names = {score.name for score in head[0].scores if isinstance(score.value, float)}
    scores = on_both(ScoreMetric(name, Limits()) for name in names)
    usage = on_both(UsageMetric(name, Limits()) for name in ("cost_usd", "tokens"))
    has_fallen = any(theirs - ours > FALL_OF_A_SCORE * abs(theirs) for ours, theirs in scores)
    return has_fallen or any(ours > RISE_IN_USAGE * theirs for ours, theirs in usage)


async def _fill(side: Side, count: int, cache: CacheMode) -> None:
    if (lacking := count - len(side.samples)) > 0:
        await side.add(lacking, cache)
    if unjudged := side.unjudged:
        raise CannotEvaluate(f"further samples were cut short: {unjudged.reason}")

"""Samples a dataset with `metrics`: every case on both sides, and again while that is unclear."""

from collections.abc import Mapping, Sequence

from evalbot.checks.metrics import Metric, metric_named
from evalbot.engine.intervals import shift_of
from evalbot.engine.metrics import CaseSamples, judged, pairs_of
from evalbot.engine.same_replies import is_exact
from evalbot.engine.scheduling import for_each, together
from evalbot.engine.trial import Trial, in_fair_order
from evalbot.results.metrics import Limits, allowance

MOST_ROUNDS = 3
# A small dataset gets further rounds, up to so many samples a side.
SAMPLES_OF_A_SMALL_ONE = 40
# In standard errors the wrong way: below the first is noise, and above the second is clear.
_UNCLEAR = 1.1, 3.5


async def first_round(trial: Trial) -> None:
    """Its head may have been sampled already, for a verdict of its own."""
    if not trial.head.samples:
        await trial.sample_head()
    if (base := trial.base) and not base.samples and trial.outcome in ("passed", "failed"):
        await base.add(trial.repeat, "use")
        # To leave the case out would hide whatever it has to tell.
        if (unjudged := base.unjudged) and unjudged.met_outage:
            trial.outcome, trial.verdict = "error", None
            trial.reason = f"the base could not be replayed: {unjudged.reason}"


async def further_rounds(
    trials: Sequence[Trial], limits: Mapping[str, Limits], most_samples: int, at_once: int
) -> None:
    """Ends with a verdict for each case, which says how it moved and blocks nothing."""
    open_ = [trial for trial in trials if trial.verdict is None and trial.outcome != "error"]
    noisy = [
        trial
        for trial in open_
        if trial.base and trial.base.samples and not (trial.base.unjudged or is_exact(trial))
    ]
    samples = [sample for trial in trials for sample in trial.head.samples]
    metrics = [metric_named(name, own, samples) for name, own in limits.items()]
    most = min(max(MOST_ROUNDS, SAMPLES_OF_A_SMALL_ONE // len(trials)), most_samples)
    for _ in range(most - 1):
        cases = list(map(samples_of, trials))
        has_erred = any(trial.outcome == "error" for trial in trials)
        if has_erred or not (noisy and any(_is_unclear(metric, cases) for metric in metrics)):
            break
        await for_each(noisy, _once_more, at_once)
    for trial in open_:
        _conclude(trial)


def samples_of(trial: Trial) -> CaseSamples:
    base = trial.base.samples if trial.base else []
    sides = (judged(samples[: trial.repeat]) for samples in (base, trial.head.samples))
    return CaseSamples("", next(sides), next(sides), is_exact(trial))


def _is_unclear(metric: Metric, cases: Sequence[CaseSamples]) -> bool:
    """Whether it moved the wrong way, or past a limit, by what may or may not be noise."""
    if not (pairs := pairs_of(metric, cases)):
        return False
    shift, limits = shift_of(metric, pairs), metric.limits
    low, high = (errors * shift.error for errors in _UNCLEAR)
    if abs(shift.change) >= high + shift.grain:
        return False
    for limit, moved in ((limits.max_drop, -shift.change), (limits.max_rise, shift.change)):
        if limit is not None and 0 < allowance(limit, shift.base) < moved:
            return True
    return (-shift.change if metric.higher_is_better else shift.change) > low


async def _once_more(trial: Trial) -> None:
    assert trial.base is not None
    sides = in_fair_order(trial.head, trial.base, trial.repeat)
    await together(*(side.add(1, "fresh") for side in sides))
    trial.repeat += 1
    if unjudged := trial.head.unjudged or trial.base.unjudged:
        trial.outcome = "error"
        trial.reason = f"its metrics were unclear, and sampling was cut short: {unjudged.reason}"


def _conclude(trial: Trial) -> None:
    if trial.outcome not in ("passed", "failed"):
        return
    trial.conclude()
    case = samples_of(trial)
    if trial.outcome == "passed":
        trial.verdict = "fixed" if case.flip > 0 else "passed"
    elif case.flip < 0:
        trial.verdict = "flipped"
    elif case.base:
        assert trial.base is not None
        trial.verdict = "flaky" if trial.head.passed or trial.base.passed else "already_failing"

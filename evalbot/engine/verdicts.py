"""Decides whether a failure on the head is the change's fault."""

from collections.abc import Iterable

from evalbot.engine import evidence, same_replies
from evalbot.engine.scheduling import together
from evalbot.engine.trial import Side, Trial, in_fair_order
from evalbot.errors import CannotEvaluate
from evalbot.results import Verdict
from evalbot.wording import shorten


async def decide(trial: Trial, most_samples: int) -> None:
    await trial.sample_head()
    if trial.outcome == "passed":
        trial.verdict = "passed"
    elif trial.outcome == "failed":
        try:
            verdict = await _blame(trial, max(most_samples, trial.repeat))
            if verdict != "regression":
                _require_a_result(trial)
            trial.verdict = verdict
        except CannotEvaluate as error:
            trial.outcome, trial.reason = "error", str(error)


def pool(trials: Iterable[Trial]) -> None:
    """Catches a step that got somewhat worse in many evals, and clearly so in none.

    Only fresh samples count: the first ones are here because they failed on the head.
    """
    members = []
    for trial in trials:
        of_base = trial.base.samples if trial.base else []
        first = trial.repeat + trial.taken_ahead
        if trial.verdict in ("passed", "flaky", "already_failing") and len(of_base) > first:
            further = slice(first, min(len(of_base), len(trial.head.samples)))
            members.append((trial, trial.head.samples[further], of_base[further]))
    taken = sum(len(head) for _, head, _ in members)
    on_head = sum(sample.outcome == "passed" for _, head, _ in members for sample in head)
    on_base = sum(sample.outcome == "passed" for _, _, base in members for sample in base)
    if len(members) < 2:
        return
    if evidence.fisher(on_head, on_base, taken) > members[0][0].effort.pooled_level:
        return
    for trial, _, _ in members:
        assert trial.base is not None
        if trial.head.passed / len(trial.head.samples) < trial.base.passed / len(
            trial.base.samples
        ):
            trial.outcome, trial.verdict = "failed", "regression"
            trial.reason = (
                f"over {len(members)} evals of this step, {on_head} of {taken} fresh samples "
                f"passed on the head and {on_base} on the base"
            )


async def _blame(trial: Trial, most: int) -> Verdict:
    head, base = trial.head, trial.base
    if base:
        await base.add(trial.repeat, "use")
        pairs = zip(head.samples, base.samples, strict=False)
        if any(ours.certain_failures & theirs.passes for ours, theirs in pairs):
            return "regression"
        if trial.step_changed and await same_replies.code_broke_it(head, base):
            trial.is_the_codes_fault = True
            return "regression"
        if (unjudged := base.unjudged) and unjudged.met_outage:
            raise CannotEvaluate(
                f"it failed, and the base could not be replayed: {unjudged.reason}"
            )
        if unjudged:
            trial.reason = trial.reason or f"the base cannot replay it: {unjudged.reason}"
            base = None
    is_new = trial.edited or base is None

    if trial.under_stated_rate:
        if base and trial.step_changed and trial.meets_rate(base):
            return "regression"
        return "new_failure" if is_new else "already_failing"
    is_noisy = any(sample.failures - sample.certain_failures for sample in head.samples)
    if is_noisy and base and trial.step_changed:
        is_in_doubt = not same_replies.fail_alike(head, base)
        if is_in_doubt and await is_worse(head, base, most, trial.effort):
            return "regression"
    is_certain = any(sample.certain_failures for sample in head.samples)
    if is_new:
        return "new_failure" if is_certain or await _mostly_fails(head, most) else "flaky"

    # A check without an answer may hide a regression beside the old failure.
    checks = (check for sample in head.samples for check in sample.checks)
    if erred := next((check for check in checks if check.outcome == "error"), None):
        raise CannotEvaluate(erred.message)
    assert base is not None
    return "already_failing" if is_certain or not (head.passed or base.passed) else "flaky"


def _require_a_result(trial: Trial) -> None:
    """A changed step that breaks off on both sides was not evaluated, whatever it does now."""
    ours = [sample.thrown for sample in trial.head.samples]
    theirs = [sample.thrown for sample in trial.base.samples] if trial.base else []
    on_head, on_base = ours[0], next(filter(None, theirs), None)
    if not (on_head and on_base and all(ours) and on_head[0] in trial.changed_steps):
        return
    errors = shorten(on_head[1], 400)
    if on_head[1] != on_base[1]:
        errors = f"on the head, {errors}; on the base, {shorten(on_base[1], 400)}"
    remedy = (
        "give it any variable that it lacks under `env`, and any package under `sandbox.setup`, "
        "or mend the step or its eval"
    )
    if trial.head.samples[0].too_slow:
        remedy = "check that its model answers, or raise its `timeout`"
    raise CannotEvaluate(
        f"the step fails on the base too, so the change was not tested ({errors}): {remedy}"
    )


async def is_worse(head: Side, base: Side, most: int, effort: evidence.Effort) -> bool:
    while True:
        tests = set(pass_counts(head, base))
        # Each check that fails by itself, and that the base can pass, is one more chance to err.
        chances = sum(on_base > 0 for _, on_base, _ in tests)
        shared = effort._replace(level=effort.level / (chances or 1))
        weights = {evidence.weigh(*counts, most, shared) for counts in tests}
        if "worse" in weights or "open" not in weights:
            return "worse" in weights
        try:
            await together(*map(_resample, in_fair_order(head, base, len(head.samples))))
        except CannotEvaluate:
            if any(evidence.is_clear_so_far(*counts) for counts in pass_counts(head, base)):
                return True
            raise


def pass_counts(head: Side, base: Side) -> Iterable[tuple[int, int, int]]:
    """Passes on the head, passes on the base, and the pairs of samples that were judged.

    For the eval as a whole, and for each check: one may fail on both sides and hide another.
    """
    pairs = [
        (ours, theirs)
        for ours, theirs in zip(head.samples, base.samples, strict=False)
        if {ours.outcome, theirs.outcome} <= {"passed", "failed"}
    ]
    on_head = sum(ours.outcome == "passed" for ours, _ in pairs)
    on_base = sum(theirs.outcome == "passed" for _, theirs in pairs)
    yield on_head, on_base, len(pairs)
    for key in set().union(*(ours.failures for ours, _ in pairs)):
        on_head = sum(key not in ours.failures for ours, _ in pairs)
        on_base = sum(key in theirs.passes for _, theirs in pairs)
        yield on_head, on_base, len(pairs)


async def _mostly_fails(head: Side, most: int) -> bool:
    while (answer := evidence.mostly_fails(head.passed, len(head.samples), most)) is None:
        await _resample(head)
    return answer


async def _resample(side: Side) -> None:
    await side.add(1, "fresh")
    if unjudged := side.unjudged:
        raise CannotEvaluate(f"it failed, and sampling it again was cut short: {unjudged.reason}")

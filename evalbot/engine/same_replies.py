"""What a sample of each side tells where both had the same replies, so that luck had no part."""

import re

from evalbot.checks import needs_of
from evalbot.checks.kind import Need
from evalbot.engine.sample import CheckKey, Sample
from evalbot.engine.trial import Side, Trial, in_fair_order
from evalbot.models.tape import without_the_present
from evalbot.results import Role
from evalbot.values import to_json

# Code can have luck of its own, such as a race. These replays ask no model.
CONFIRMATIONS = 2
_PLAYERS: tuple[Role, ...] = ("step", "user")
_RANDOM_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-[47][0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")


async def code_broke_it(head: Side, base: Side) -> bool:
    """Whether a check fails on the head, each time, that passes on the base with its replies."""
    for index, pair in enumerate(zip(head.samples, base.samples, strict=False)):
        broken = _broken(*pair)
        for number in range(1, CONFIRMATIONS + 1):
            if broken:
                order = in_fair_order(head, base, number)
                first, second = [await side.take(index, "use") for side in order]
                broken &= _broken(first, second) if order[0] is head else _broken(second, first)
        if broken:
            return True
    return False


def fail_alike(head: Side, base: Side) -> bool:
    """Whether both sides sent the same requests, and their failing checks saw the same values.

    Not where the step throws: only more samples tell a bad reply from a step that cannot run.
    """
    return all(
        _have_the_same_replies(ours, theirs, *_PLAYERS, "judge")
        and not (ours.thrown or ours.too_slow)
        and _what_failed(ours) == _what_failed(theirs)
        for ours, theirs in zip(head.samples, base.samples, strict=False)
    )


def is_exact(trial: Trial) -> bool:
    """Whether each sample asked no model on either side, or had the other side's replies."""
    head, base = trial.head, trial.base
    if not (base and base.samples):
        return False
    return all(map(had_the_same_luck, head.samples, base.samples))


def had_the_same_luck(ours: Sample, theirs: Sample) -> bool:
    was_timely = not (ours.too_slow or theirs.too_slow)
    return was_timely and _have_the_same_replies(ours, theirs, *_PLAYERS, "judge")


def _broken(ours: Sample, theirs: Sample) -> set[CheckKey]:
    if ours.too_slow or not (ours.tape and theirs.tape):
        return set()
    if _have_the_same_replies(ours, theirs, *_PLAYERS):
        judged = {check.index for check in ours.checks if Need.MODEL in needs_of(check.kind)}
        return (ours.failures - judged) & theirs.passes
    # The base went on asking, and may have been lucky there. But it did not throw at that point.
    is_cut_short = ours.tape.is_within(theirs.tape, *_PLAYERS)
    return {None} if is_cut_short and None in ours.failures & theirs.passes else set()


def _have_the_same_replies(ours: Sample, theirs: Sample, *roles: Role) -> bool:
    if not (ours.tape and theirs.tape) or _live_answers(ours) != _live_answers(theirs):
        return False
    return ours.tape.is_within(theirs.tape, *roles) and theirs.tape.is_within(ours.tape, *roles)


def _live_answers(sample: Sample) -> list[str]:
    return sorted(to_json([c.tool, c.args, c.answer, c.error]) for c in sample.live_calls)


def _what_failed(sample: Sample) -> str:
    """A check's own code, or a hidden one, may have looked at anything that the step did."""
    assert sample.tape is not None
    everything = [sample.output, [[call.tool, call.args] for call in sample.calls]]
    failed = [
        [check.index, everything if check.actual is None else check.actual]
        for check in sample.checks
        if check.outcome != "passed"
    ]
    return _RANDOM_ID.sub("", without_the_present(to_json(failed), sample.tape.began))

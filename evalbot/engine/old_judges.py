"""Has the base's judge grade too where a change swaps it, so that no change picks its judge."""

from collections.abc import Mapping, Sequence

from evalbot.engine.evaluator import Compared, Evaluator
from evalbot.engine.evidence import Effort
from evalbot.engine.metrics import rows_of
from evalbot.engine.summary import datasets_of
from evalbot.plan.selection import Selected
from evalbot.results import Weakened
from evalbot.spec.project import Project
from evalbot.wording import shorten


async def by_the_old_judges(
    selection: Sequence[Selected],
    compared: Mapping[str, Compared],
    evaluator: Evaluator,
    base: Project,
    efforts: Mapping[str, Effort],
) -> tuple[dict[str, Compared], list[Weakened]]:
    """The results that an old judge overturns, and the evals for which it could not be asked."""
    excused = ("passed", "fixed", "flaky", "already_failing")
    swapped = {s.eval.id for s in selection if s.old_judge and s.eval.is_measured}
    due = [
        s
        for s in selection
        if s.eval.id in swapped or (s.old_judge and compared[s.eval.key].result.verdict in excused)
    ]
    again = await evaluator.compare(due, base, efforts, by_old_judge=True)
    overturned: dict[str, Compared] = {}
    weakened: dict[str, Weakened] = {}
    # A dataset is graded by one judge throughout.
    for dataset in datasets_of(s.eval for s in due if s.eval.id in swapped):
        own = {key: one for key, one in again.items() if one.result.id == dataset.id}
        rows = rows_of(dataset, [one.result for one in own.values()], is_a_check=True)
        if any(row.blocks for row in rows):
            overturned |= own
    for selected in due:
        if selected.old_judge is None:
            continue
        key, judge = selected.eval.key, selected.old_judge.model
        first, result = compared[key].result, again[key].result
        if result.outcome == "error":
            why = shorten(result.reason or "", 200)
            how = f"judge replaced, and the base's could not be asked ({why})"
            weakened.setdefault(result.id, Weakened(id=result.id, how=how))
        elif selected.eval.is_measured and not selected.eval.must_pass:
            continue
        elif result.verdict in ("regression", "new_failure") or (
            result.outcome == "failed" and first.outcome == "passed"
        ):
            graded = f"graded by the base's judge, `{judge}`, which this change replaces"
            result.reason = "; ".join(filter(None, [graded, result.reason]))
            overturned[key] = again[key]
    return overturned, list(weakened.values())

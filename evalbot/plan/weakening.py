"""Whether a change asks less of an eval than before, or asks something else."""

from evalbot.checks.metrics import metric_named
from evalbot.results.metrics import PASS_RATE, Limits
from evalbot.spec.evals import Case
from evalbot.spec.metrics import limits_of
from evalbot.values import JsonObject, includes, same


def how_weakened(old: Case, new: Case, *, may_add_fixtures: bool) -> str | None:
    """How a change weakens an eval, if it does.

    Both are in the head's step keys. An added fixture can hide a step that changed.
    """
    if old.spec.state != "on":
        return None
    before, after = old.spec, new.spec
    if after.state != "on":
        return "turned off" if after.state == "off" else "made a draft"
    if before.check and _hidden_check(old) != _hidden_check(new):
        return "check altered" if after.check else "check removed"
    was, now = _fixtures(old), _fixtures(new)
    altered = [
        key
        for key in was
        if not (includes(now[key], was[key]) if may_add_fixtures else same(now[key], was[key]))
    ]
    expects_another = before.expected is not None and not same(before.expected, after.expected)
    if new.case_id and (altered or expects_another):
        return "case altered"
    if not all(any(ours.implies(theirs) for ours in after.expect) for theirs in before.expect):
        return "check removed" if len(after.expect) < len(before.expect) else "check altered"
    if expects_another:
        return "check altered"
    if altered:
        return "stub altered" if altered == ["stubs"] else "fixture altered"
    if old.must_pass and not new.must_pass:
        return "must_pass removed"
    if how := _how_metrics_weakened(limits_of(before.metrics), limits_of(after.metrics)):
        return how
    if before.by and before.by != after.by:
        return "`by` altered" if after.by else "`by` removed"
    if (after.min_pass_rate or 1) < (before.min_pass_rate or 1):
        return "min_pass_rate lowered"
    if before.min_pass_rate and after.min_pass_rate is None:
        return "min_pass_rate removed"
    return "fewer samples" if after.samples < before.samples else None


def _how_metrics_weakened(before: dict[str, Limits], after: dict[str, Limits]) -> str | None:
    if after and not before and after[PASS_RATE].min != 1:
        return "metrics added, so no case blocks alone"
    for name, old in before.items():
        if name not in after:
            return f"metric `{name}` removed"
        if not _is_as_strict(name, after[name], old):
            return f"metric `{name}` loosened"
    return None


def _is_as_strict(name: str, new: Limits, old: Limits) -> bool:
    def spelt_out(limits: Limits) -> list[float | str | None]:
        """Each as a number of which less is stricter."""
        drop, rise = limits.max_drop, limits.max_rise
        if limits.blocks_when_worse:
            drop, rise = (0, None) if metric_named(name, limits).higher_is_better else (None, 0)
        return [None if limits.min is None else -limits.min, limits.max, drop, rise]

    def holds(ours: float | str | None, theirs: float | str | None) -> bool:
        if ours is None or theirs is None:
            return theirs is None
        now, was = (float(str(limit).removesuffix("%")) for limit in (ours, theirs))
        # An amount and a share cannot be compared without the base's value.
        is_alike = isinstance(ours, str) == isinstance(theirs, str)
        return now <= was and (is_alike or now == 0)

    return new.stat == old.stat and all(map(holds, spelt_out(new), spelt_out(old)))


def _fixtures(case: Case) -> JsonObject:
    """What the step is given. A workspace counts by its content, wherever it is kept."""
    spec, workspace = case.spec, case.workspace
    return spec.model_dump(include={"trigger", "inputs", "artifacts", "stubs", "scenario"}) | {
        "steps": {key: fixture.as_seen() for key, fixture in spec.steps.items()},
        "now": {"time": spec.now} if spec.now else {},
        "workspace": workspace and [workspace.start.digest, workspace.task],
    }


def _hidden_check(case: Case) -> object:
    """Its files count by their places and contents, wherever the repository keeps them."""
    check, workspace = case.spec.check, case.workspace
    return check and workspace and (check.command, check.timeout_secs, workspace.check_files.digest)

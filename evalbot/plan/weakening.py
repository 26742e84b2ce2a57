"""Whether a change asks less of an eval than before, or asks something else."""

from evalbot.spec.evals import Eval
from evalbot.values import JsonObject, includes, same


def how_weakened(old: Eval, new: Eval, *, may_add_fixtures: bool) -> str | None:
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
    if new.case and (altered or expects_another):
        return "case altered"
    if not all(any(ours.implies(theirs) for ours in after.expect) for theirs in before.expect):
        return "check removed" if len(after.expect) < len(before.expect) else "check altered"
    if expects_another:
        return "check altered"
    if altered:
        return "stub altered" if altered == ["stubs"] else "fixture altered"
    if (after.min_pass_rate or 1) < (before.min_pass_rate or 1):
        return "min_pass_rate lowered"
    if before.min_pass_rate and after.min_pass_rate is None:
        return "min_pass_rate removed"
    return "fewer samples" if after.samples < before.samples else None


def _fixtures(case: Eval) -> JsonObject:
    """What the step is given. A workspace counts by its content, wherever it is kept."""
    spec, workspace = case.spec, case.workspace
    return spec.model_dump(include={"trigger", "inputs", "artifacts", "stubs", "scenario"}) | {
        "steps": {key: fixture.as_seen() for key, fixture in spec.steps.items()},
        "now": {"time": spec.now} if spec.now else {},
        "workspace": workspace and [workspace.start.digest, workspace.task],
    }


def _hidden_check(case: Eval) -> object:
    """Its files count by their places and contents, wherever the repository keeps them."""
    check, workspace = case.spec.check, case.workspace
    return check and workspace and (check.command, check.timeout_secs, workspace.check_files.digest)

"""Whether a change asks less of an eval than before."""

from evalbot.spec.evals import Eval, Fixtures
from evalbot.values import same


def how_weakened(old: Eval, new: Eval) -> str | None:
    """Both are in the head's step keys."""
    if old.spec.state != "on":
        return None
    before, after = old.spec, new.spec
    if after.state != "on":
        return "turned off" if after.state == "off" else "made a draft"
    if before.check and _hidden_check(old) != _hidden_check(new):
        return "check altered" if after.check else "check removed"
    lost = [c for c in before.expect if not any(same(c.meaning, d.meaning) for d in after.expect)]
    if new.case and any(
        getattr(before, key) != getattr(after, key)
        for key in Fixtures.model_fields
        if key != "check"
    ):
        return "case altered"
    if lost:
        return "check removed" if len(after.expect) < len(before.expect) else "check altered"
    if before.expected is not None and not same(before.expected, after.expected):
        return "check altered"
    if (after.min_pass_rate or 1) < (before.min_pass_rate or 1):
        return "min_pass_rate lowered"
    if before.min_pass_rate and after.min_pass_rate is None:
        return "min_pass_rate removed"
    return "fewer samples" if after.samples < before.samples else None


def _hidden_check(checked: Eval) -> object:
    """Its files count by their places and contents, wherever the repository keeps them."""
    check, workspace = checked.spec.check, checked.workspace
    return check and workspace and (check.command, check.timeout_secs, workspace.check_files.digest)

"""A report as it may be shown or stored."""

from typing import TypeVar

from evalbot.privacy.masker import holds_secret, masked
from evalbot.results import Report

R = TypeVar("R", bound=Report)


def masked_report(report: R) -> R:
    """Verdicts and ids stay. A patch is shown whole, so that it applies, or not at all."""
    shown = masked(report)
    if report.behaviour:
        # Elsewhere `base` and `head` are commits, which the masker passes over.
        sides = masked([{"base": row.base, "head": row.head} for row in report.behaviour])
        rows = [row.model_copy(update=own) for row, own in zip(shown.behaviour, sides, strict=True)]
        shown = shown.model_copy(update={"behaviour": rows})
    fixes, notes = [], []
    for fix in report.fixes:
        if holds_secret(fix.patch):
            advice = "It was applied." if fix.applied else "`evalbot fix --apply` applies it."
            notes.append(f"A fix was proven, but its patch holds a secret. {advice}")
        else:
            fixes.append(masked(fix))
    if fixes == report.fixes:
        return shown
    return shown.model_copy(update={"fixes": fixes, "fix_notes": [*notes, *shown.fix_notes]})

"""What every rendering says about a fix."""

from collections.abc import Iterator

from evalbot.report import updates
from evalbot.report.details import clipped, command_line
from evalbot.report.headline import Tone
from evalbot.report.step_diffs import DIFF_TONES, lines_of
from evalbot.results import Fix, Report
from evalbot.wording import quoted_names, some_names

MOST_PATCH_LINES = 80


def title(fix: Fix) -> str:
    counts = f"{len(fix.fixes):,} of {len(fix.fixes) + len(fix.still_failing):,}"
    kind = "revert" if fix.revert else "fix"
    return f"Proven {kind}: fixes {counts}, breaks {len(fix.breaks):,}"


def sentences(fix: Fix) -> list[str]:
    caveats = (("Still failing", fix.still_failing), ("Could not be replayed", fix.untested))
    return [f"It {part.rstrip('.')}." for part in fix.summary] + [
        f"{words}: {some_names(keys)}." for words, keys in caveats if keys
    ]


def patch_lines(fix: Fix, most: int = MOST_PATCH_LINES) -> list[str]:
    lines = [
        line for step in fix.steps for line in (f"{step.workflow}:{step.step}", *lines_of(step))
    ] or fix.patch.removesuffix("\n").split("\n")
    return clipped([line.removesuffix("\r") for line in lines], most)


def apply_command(report: Report) -> str:
    if any(fix.no_revert for fix in report.fixes):
        return command(report, "--no-revert", "--apply")
    return command(report, "--apply")


def command(report: Report, *flags: str) -> str:
    return command_line(report, "fix", "--base", (report.base or "")[:12], *flags)


def update_command(report: Report) -> str | None:
    if not updates.is_offered(report):
        return None
    return command_line(report, "update", "--base", (report.base or "")[:12])


def remarks(report: Report) -> list[str]:
    doubts = (
        f"The assistant thinks that the eval `{doubted.id}` looks wrong"
        + (f": {doubted.reason}" if doubted.reason else ".")
        for doubted in report.doubted
    )
    notes = [*doubts, *report.fix_notes]
    if report.shown_to_assistant:
        notes.append(f"The assistant was shown {quoted_names(report.shown_to_assistant)}.")
    return notes


def terminal_lines(report: Report) -> Iterator[tuple[str, Tone]]:
    for fix in report.fixes:
        yield title(fix), "good"
        yield from ((f"  {sentence}", "neutral") for sentence in sentences(fix))
        for line in patch_lines(fix):
            yield f"    {line}".rstrip(), DIFF_TONES.get(line[:1], "neutral")
        if fix.applied:
            yield "  Applied to the working tree.", "good"
        else:
            yield f"  apply: {apply_command(report)}", "neutral"
            if fix.revert:
                yield f"  or, to keep the change: {command(report, '--no-revert')}", "neutral"
    if offer := update_command(report):
        yield f"If you meant it: {offer}", "neutral"
    yield from ((f"! {remark}", "doubtful") for remark in remarks(report))

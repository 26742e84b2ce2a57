"""`fix`: a check that looks for a fix as hard as it can, and the edits that would apply it."""

from dataclasses import dataclass

from evalbot.commands.check import check
from evalbot.engine.gate import concerns
from evalbot.engine.options import Options
from evalbot.fixes.line_edits import whole_files
from evalbot.repo.edits import Edits
from evalbot.repo.repository import Repository
from evalbot.repo.version import Version
from evalbot.results import Report


@dataclass(frozen=True)
class Fixed:
    # The check of the head as it is, with the fix in it.
    report: Report
    # Against the head; empty without a fix.
    edits: Edits

    @property
    def exit_code(self) -> int:
        """As a check's, with the evals that the fix mends counted as passing."""
        report = self.report
        mended = {key for found in report.fixes for key in found.fixes}
        left = [c for c in concerns(report) if c.kind != "failed" or c.subject not in mended]
        blocking = {concern.kind for concern in left if concern.blocks}
        if report.fix_search_cut_short and "failed" in blocking:
            return 3
        if not mended:
            return report.exit_code
        return 1 if blocking else 3 if any(concern.kind == "error" for concern in left) else 0


async def fix(
    repository: Repository, old: Version, new: Version, options: Options, *, may_revert: bool = True
) -> Fixed:
    report = await check(repository, old, new, options, "asked for" if may_revert else "no revert")
    return Fixed(report, whole_files(new, report.fixes[0].edits) if report.fixes else {})

"""The page's prompts, each with the lines that reached no model."""

from collections import defaultdict
from dataclasses import dataclass

from evalbot.results import Report
from evalbot.results.coverage import PROMPT, Mark


@dataclass(frozen=True)
class Prompt:
    file: str
    lines: list[Mark]

    @property
    def unreached(self) -> int:
        return sum(mark.tested is False for mark in self.lines)


def prompts(report: Report) -> list[Prompt]:
    """Those with unreached lines come first. A check has its gaps among the notices."""
    found: defaultdict[tuple[str, str | None], list[Mark]] = defaultdict(list)
    for mark in report.marks if report.command == "run" else ():
        if mark.what == PROMPT:
            found[mark.file, mark.passage].append(mark)
    listed = [Prompt(file, marks) for (file, _), marks in found.items()]
    return sorted(listed, key=lambda prompt: not prompt.unreached)

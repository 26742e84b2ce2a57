"""The page's prompts, each with the lines that reached no model."""

from collections import defaultdict
from dataclasses import dataclass

from evalbot.results import Report
from evalbot.results.coverage import PROMPT, Mark


@dataclass(frozen=True)
class Prompts:
    """Those of one file."""

    file: str
    texts: list[list[Mark]]

    @property
    def unreached(self) -> int:
        """How many of the texts have a part that reached no model."""
        return sum(any(mark.tested is False for mark in text) for text in self.texts)


def prompts(report: Report) -> list[Prompts]:
    """Files with unreached lines come first. A check has its gaps among the notices."""
    found: defaultdict[str, dict[str | None, list[Mark]]] = defaultdict(dict)
    for mark in report.marks if report.command == "run" else ():
        if mark.what == PROMPT:
            found[mark.file].setdefault(mark.passage, []).append(mark)
    listed = [Prompts(file, list(texts.values())) for file, texts in found.items()]
    return sorted(listed, key=lambda own: not own.unreached)

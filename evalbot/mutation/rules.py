"""A prompt's rules, which are its sentences and the items of its lists, and the app without one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from evalbot.coverage.outline import Passage, Piece, length_of, plain
from evalbot.coverage.sources import Source
from evalbot.documents.editing import set_value
from evalbot.repo.edits import Edits
from evalbot.repo.patches import in_the_style_of
from evalbot.spec.project import Project
from evalbot.values import dig

FEWEST_WORDS = 2

_VALUE = r"\{\{.*?\}\}|\$?\{[^{}]*\}"
# A value may hold a full stop, so it is matched to be passed over.
_END = re.compile(
    rf"(?P<value>{_VALUE})|(?<!\be\.g)(?<!\bi\.e)(?<!\betc)(?<!\bvs)[.!?](?=\s+[^\sa-z])|[。\uff01\uff1f]"
    r"|(?=(?P<escape>\\n))"
)
_OPENING = re.compile(r"(?:\s|\\[nrt]|[-*•]\s|\d{1,2}[.)]\s)*")
_HEADING = re.compile(r"#+\s|<[^<>]*>$|.*:$")


@dataclass(frozen=True)
class Rule:
    source: Source
    # In the source's text: one for each line that the rule runs over.
    spans: tuple[tuple[int, int], ...]

    @property
    def text(self) -> str:
        return " ".join(self.source.outline.text[start:end] for start, end in self.spans)

    @property
    def line(self) -> int:
        return self.source.outline.line_at(self.spans[0][0])

    @property
    def file_line(self) -> int:
        return (self.source.line_in_file or int)(self.line)

    @property
    def phrases(self) -> list[str]:
        """What a model gets of it, as `plain` words it."""
        text = self.source.outline.text
        parts = (part for span in self.spans for part in re.split(_VALUE, text[slice(*span)]))
        return list(filter(None, map(plain, parts)))

    def dropped(self, project: Project) -> Edits:
        source = self.source
        old = new = source.outline.text
        for start, end in reversed(self.spans):
            new = new[:start] + new[end:]
        path = project.version.resolve(source.file)
        data = project.version.read(path)
        if source.line_in_file is None:
            whole = project.version.text(path)
            return {path: in_the_style_of(data, whole.replace(old, new, 1))}
        name, key = source.steps[0]
        workflow = project.workflows[name]
        place = workflow.place_of(key, str(source.place[0]))
        # In n8n, an `=` stands before it.
        written = str(dig(workflow.document.parse()[0], *place))
        return {path: set_value(data, place, written.replace(old, new, 1))}


def rules_of(source: Source, passage: Passage, project: Project) -> Iterator[Rule]:
    """Without headings, and without what only labels a value."""
    name, key = source.steps[0]
    if source.line_in_file and source.place[0] not in project.workflows[name].steps[key].texts():
        return
    for spans in _sentences(source.outline.text, passage.pieces):
        rule = Rule(source, spans)
        words = re.sub(_VALUE, "", rule.text).strip()
        if length_of(words) >= FEWEST_WORDS and not _HEADING.match(words):
            yield rule


def _sentences(text: str, pieces: tuple[Piece, ...]) -> Iterator[tuple[tuple[int, int], ...]]:
    spans: list[tuple[int, int]] = []
    last: Piece | None = None
    for piece in pieces:
        for start, end in _parts(text, piece):
            is_wrapped = (
                last is not None
                and (piece.line - last.line, piece.branch, start) == (1, last.branch, piece.start)
                and spans[-1][1] == last.end
                and _runs_on(text[slice(*spans[-1])], text[start:end])
            )
            if spans and not is_wrapped:
                yield tuple(spans)
                spans = []
            spans.append((start, end))
            last = piece
    if spans:
        yield tuple(spans)


def _runs_on(line: str, following: str) -> bool:
    return line[-1] not in ".!?:" and (following[0].islower() or line[-1] == ",")


def _parts(text: str, piece: Piece) -> Iterator[tuple[int, int]]:
    """What one line has of each sentence, without a list's marks."""
    start = piece.start
    while start < piece.end:
        if opening := _OPENING.match(text, start, piece.end):
            start = opening.end()
        ends = (found for found in _END.finditer(text, start, piece.end) if not found["value"])
        end = next((found.end() for found in ends if found.end() > start), piece.end)
        if start < end:
            yield start, end
        start = end

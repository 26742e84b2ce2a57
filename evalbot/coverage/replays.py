"""What the replays on one version did, step by step."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from evalbot import templates
from evalbot.coverage.outline import Outline, Passage
from evalbot.coverage.sent import Sent
from evalbot.coverage.sources import Source, StepKey, files_in, outline_of, sources_of_step
from evalbot.engine.sample import Sample
from evalbot.errors import EvalbotError
from evalbot.plan.own_code.imports import graph_of
from evalbot.results.footprint import Footprint, union
from evalbot.spec.project import Project
from evalbot.values import texts_of

_MARK = re.compile("\x02([0-9]+)\x03")


class Replays:
    """`samples` each come with their workflow. Of the steps in `lacking`, some are not at hand."""

    def __init__(
        self,
        project: Project,
        samples: Iterable[tuple[str, Sample]],
        lacking: Collection[StepKey] = (),
    ) -> None:
        self.project, self._lacking = project, lacking
        self._samples: defaultdict[StepKey, list[Sample]] = defaultdict(list)
        for workflow, sample in samples:
            for key in dict.fromkeys(sample.steps_run):
                self._samples[workflow, key].append(sample)
        self.steps_run = set(self._samples)
        self._of: dict[tuple[StepKey, ...], StepReplays] = {}

    def of(self, *steps: StepKey) -> "StepReplays":
        if steps not in self._of:
            samples = [(step, sample) for step in steps for sample in self._samples[step]]
            is_partial = any(step in self._lacking for step in steps)
            self._of[steps] = StepReplays(self.project, steps, samples, is_partial)
        return self._of[steps]


@dataclass
class StepReplays:
    """The replays of some steps."""

    project: Project
    steps: tuple[StepKey, ...]
    samples: list[tuple[StepKey, Sample]]
    is_partial: bool

    @cached_property
    def footprint(self) -> Footprint:
        return union(s.footprints[key] for (_, key), s in self.samples if key in s.footprints)

    @cached_property
    def sent(self) -> Sent:
        return Sent(self.footprint.sent, self._outlines)

    @cached_property
    def said(self) -> Sent:
        """What the steps gave to others than a model: outputs, errors, logs and tool calls."""
        runs = [sample.runs[key] for (_, key), sample in self.samples if key in sample.runs]
        given = [[r.output, r.error, r.logs, [[c.args, c.answer] for c in r.calls]] for r in runs]
        return Sent(set(texts_of(given)), self._outlines)

    @cached_property
    def prompts(self) -> dict[str, list[Passage]]:
        """The app's texts, by the constant or the function that gives them."""
        found: dict[str, list[Passage]] = {}
        for passage in (passage for outline in self._outlines() for passage in outline.passages):
            if passage.statement and passage.is_meant_for_a_model:
                name = passage.statement.function or passage.name.rpartition(" ")[2]
                found.setdefault(name, []).append(passage)
        return found

    @cached_property
    def held_back(self) -> set[str]:
        """The functions behind the tools that were answered without running."""
        calls = (call for _, sample in self.samples for call in sample.calls)
        names = {call.tool for call in calls if call.source in ("stub", "default")}
        tools = self.project.settings.tools
        patches = (tools[name].patch for name in names if name in tools)
        return names | {re.split("[:.]", patch)[-1] for patch in patches if patch}

    def branches_taken(self, source: Source) -> set[int]:
        """Of a step's template, the branches that were rendered, by where each starts."""
        marked, pieces = source.outline.text, source.outline.passages[0].pieces
        starts = {start for piece in pieces for start in piece.branch}
        for start in sorted(starts, reverse=True):
            marked = f"{marked[:start]}\x02{start}\x03{marked[start:]}"
        taken: set[int] = set()
        for _, sample in self.samples:
            if taken < starts:
                with contextlib.suppress(EvalbotError):
                    taken.update(
                        map(int, _MARK.findall(templates.render(marked, sample.variables)))
                    )
        return taken

    def _outlines(self) -> Iterator[Outline]:
        project = self.project
        for name, key in self.steps:
            yield from (s.outline for s in sources_of_step(key, project.workflows[name], project))
        if touched := files_in(self.footprint):
            yield from (outline_of(path, project) for path in touched & graph_of(project).app.files)

"""Chooses the runs to draft from, and takes a step's part out of each."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from evalbot.drafts.answers import prose_in
from evalbot.drafts.fullness import fullness, is_blank, is_empty, substance
from evalbot.drafts.run_fixtures import fixtures_for
from evalbot.plan.paths import show
from evalbot.privacy.contacts import Scrubber
from evalbot.results import ToolCall
from evalbot.results.recorded import RecordedRun, RecordedStep
from evalbot.spec.step import Step
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, JsonObject, KeyPath, leaves, to_text

RECENT_RUNS = 50
# How often an edge case has to be seen.
KEEPS_HAPPENING = 2

_LABEL = re.compile(r"[A-Za-z][A-Za-z_-]{0,23}")


@dataclass(frozen=True)
class DraftSource:
    """One step of one run, scrubbed."""

    workflow: Workflow
    key: str
    run_id: str
    # An eval's keys, without `expect`.
    fixtures: JsonObject
    output: Json
    calls: list[ToolCall]
    asked_a_model: bool
    # For the second draft: what sets its run apart, and the run that it is set apart from.
    edge_case: str | None = None
    usual: "DraftSource | None" = None
    # What its models said, where the run tells.
    replies: Sequence[str] = ()

    @property
    def is_by_a_model(self) -> bool:
        return self.asked_a_model or self.step.traits.prompt is not None

    @property
    def given(self) -> JsonObject:
        """What the step read."""
        return {key: v for key, v in self.fixtures.items() if key not in ("step", "stubs")}

    @property
    def prose(self) -> dict[KeyPath, str]:
        return prose_in(self.output, self.replies, self.given)

    @property
    def step(self) -> Step:
        return self.workflow.steps[self.key]

    @property
    def default_name(self) -> str:
        return f"{self.key}-edge-case" if self.edge_case else self.key

    @property
    def is_empty(self) -> bool:
        return is_empty(self.output) and not self.calls


def sources_of(key: str, workflow: Workflow, runs: Sequence[RecordedRun]) -> list[DraftSource]:
    """The fullest of `runs`, in which the step succeeded, and perhaps one for an edge case."""

    def fullest(among: Sequence[RecordedRun]) -> RecordedRun:
        return max(among, key=lambda r: (len(r.steps[key].calls), fullness(r.steps[key].output)))

    def source(run: RecordedRun, edge_case: str | None, usual: DraftSource | None) -> DraftSource:
        step, scrub = run.steps[key], Scrubber().mask
        fixtures = scrub(fixtures_for(run, key, workflow)) | {"step": key}
        calls = [ToolCall.model_validate(scrub(call.model_dump())) for call in step.calls]
        replies = [scrub(event.text) for event in step.trace if event.kind == "reply"]
        taken = fixtures, scrub(step.output), calls, bool(step.usage.turns or replies)
        return DraftSource(workflow, key, run.id, *taken, edge_case, usual, replies)

    recent = runs[:RECENT_RUNS]
    first = fullest(recent)
    usual = source(first, None, None)
    traits = {run.id: _traits(run.steps[key]) for run in recent}
    others = Counter(t for own in traits.values() for t in sorted(own - traits[first.id]))
    recurring = [trait for trait, count in others.most_common() if count >= KEEPS_HAPPENING]
    if not recurring:
        return [usual]
    edge = min(recurring, key=lambda trait: not trait.endswith("is empty"))
    run = fullest([run for run in recent if edge in traits[run.id]])
    second = source(run, Scrubber().mask(edge), usual)
    # The same fixtures cannot be held to two outputs.
    return [usual] if second.fixtures == usual.fixtures else [usual, second]


def _traits(step: RecordedStep) -> set[str]:
    """What may tell one kind of run from another: gaps, flags, labels and the tools called."""
    found = {f"`{call.tool}` {'fails' if call.error else 'is called'}" for call in step.calls}
    found = found or {"no tool is called"}
    if is_empty(step.output):
        return found | {"the output is empty"}
    for path, value in leaves(substance(step.output)):
        if any(isinstance(part, int) for part in path):
            continue
        name = f"`{show(path)}`" if path else "the output"
        if is_blank(value):
            found.add(f"{name} is empty")
        elif isinstance(value, bool) or (isinstance(value, str) and _LABEL.fullmatch(value)):
            found.add(f"{name} is {to_text(value)}")
    return found

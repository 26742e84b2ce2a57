"""Lines of `{workflow, trigger, inputs, steps}`, shaped like an eval's fixtures."""

from collections import Counter
from collections.abc import Iterator

from pydantic import Field, ValidationError

from evalbot.records.importing.formats.source import Source, SourceItem
from evalbot.records.store.codec import first_fault
from evalbot.results import Time, ToolCall
from evalbot.results.recorded import RecordedRun, RecordedStep
from evalbot.spec.base import Name, Spec
from evalbot.spec.evals import Fixture
from evalbot.values import Json, JsonObject, digest


class _Call(Spec):
    tool: Name
    args: Json = None
    answer: Json = None
    error: Name | None = None


class _Step(Fixture):
    calls: list[_Call] = Field(default_factory=list)


class _Line(Spec):
    workflow: Name
    trigger: Json = Field(default_factory=dict)
    inputs: JsonObject = Field(default_factory=dict)
    steps: dict[str, _Step] = Field(min_length=1)
    created: Time | None = Field(default=None, strict=False)


def recognises(value: Json) -> bool:
    return isinstance(value, dict) and ("workflow" in value or "steps" in value)


def read(items: list[SourceItem], source: Source) -> Iterator[tuple[int, RecordedRun]]:
    repeats: Counter[str] = Counter()
    named = {"workflow": source.naming.workflow} if source.naming.workflow else {}
    for position, (number, value) in enumerate(items):
        try:
            line = _Line.model_validate(value | named)
        except ValidationError as error:
            source.refuse(number, first_fault(error))
            continue
        renamed = source.naming.steps_by_span
        steps = {renamed.get(key, key): _step(step) for key, step in line.steps.items()}
        # Equal lines are runs of their own: that something keeps happening is worth knowing.
        content = digest([value | named, list(steps)])
        repeats[content] += 1
        run = RecordedRun(
            id=f"run_{digest([content, repeats[content]])[:20]}",
            workflow=line.workflow,
            created=line.created or source.time_of(position),
            source=source.name,
            trigger=line.trigger,
            inputs=line.inputs,
            steps=steps,
        )
        yield number, run


def _step(step: _Step) -> RecordedStep:
    calls = [ToolCall(**dict(call), source="live") for call in step.calls]
    return RecordedStep(**step.as_seen(), calls=calls)

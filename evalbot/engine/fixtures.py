"""Finds the fixtures that a change outdates: they have a field that their step no longer gives."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from evalbot.engine.evaluator import Compared, Evaluator
from evalbot.engine.sampler import Subject
from evalbot.plan.fingerprint import step_fingerprint
from evalbot.plan.fit import FitResult, fit_of
from evalbot.plan.paths import show
from evalbot.plan.reads import condition_reads, steps_under_test
from evalbot.plan.selection import Selected
from evalbot.repo.version import BadFile
from evalbot.results import StepChange
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, KeyPath, same, to_json, walk

# The keys that lead to a value, with 0 for every index of a list.
Field = KeyPath


async def outdated_by(
    change: StepChange,
    selected: Sequence[Selected],
    compared: Mapping[str, Compared],
    evaluator: Evaluator,
    base: Project,
) -> dict[str, FitResult]:
    """The evals that read a field which the step no longer gives, by key.

    Where no sample of the base is at hand, one is taken on suspicion.
    """
    head, key = evaluator.head, change.step
    workflow = head.workflows[change.workflow]
    gives: dict[Field, list[Json]] = {}
    witnesses = []
    for one in selected:
        samples = compared[one.eval.key].head
        outputs = [sample.outputs[key] for sample in samples if key in sample.outputs]
        for output in outputs:
            for field, value in _fields(output, key, workflow):
                gives.setdefault(field, []).append(value)
        if outputs and one.on_base:
            witnesses.append(one)
    suspects = list(_suspects(key, workflow, head, gives)) if witnesses else []
    if not suspects:
        return {}

    gave: dict[Field, Json] = {}
    old_key = change.renamed_from or key
    on_base = [s for one in witnesses for s in compared[one.eval.key].base if old_key in s.outputs]
    if not on_base and (old := witnesses[0].on_base):
        ours = Subject(witnesses[0].eval, head)
        on_base = [await evaluator.sample(Subject(old, base), "use", head=ours)]
    for sample in on_base:
        if old_key in sample.outputs:
            gave |= _fields(sample.outputs[old_key], key, workflow)
    before = source_of(old_key, base.workflows[change.workflow], base)
    after = source_of(key, workflow, head)
    new_values = [value for field in gives.keys() - gave.keys() for value in gives[field]]

    found = {}
    for case, holder, field in suspects:
        # Else the evals may merely take another branch than before.
        is_lost = field in gave and (
            mentions(field, after) < mentions(field, before)
            or any(same(gave[field], value) for value in new_values)
        )
        if is_lost and not await _does_without(case, holder, field, evaluator):
            path = show(("steps", holder, "output", *field))
            reason = f"its fixture has `{path}`, which `{key}` no longer gives"
            found[case.key] = FitResult("stale", (path,), reason)
    return found


async def _does_without(case: Case, holder: str, field: Field, evaluator: Evaluator) -> bool:
    """Whether the field is null in the fixture, and the eval passes as well when it is absent."""
    fixture = case.spec.steps[holder]
    output = copy.deepcopy(fixture.output)
    mappings = [
        value for _, value in walk(output) if isinstance(value, dict) and field[-1] in value
    ]
    if any(mapping.pop(field[-1]) is not None for mapping in mappings):
        return False
    steps = case.spec.steps | {holder: fixture.model_copy(update={"output": output})}
    without = case.having(steps=steps)
    sample = await evaluator.sample(Subject(without, evaluator.head), "use")
    return sample.outcome == "passed"


def _suspects(
    key: str, workflow: Workflow, head: Project, gives: Mapping[Field, object]
) -> Iterator[tuple[Case, str, Field]]:
    """Each eval, with the step of its fixture, and a field there that is read and not given."""
    holders = workflow.holders_of(key)
    sources: dict[str, str] = {}
    for case in head.evals.values():
        if case.workflow != workflow.name or case.spec.state != "on":
            continue
        for holder in holders.intersection(case.spec.steps):
            fields = _fields(case.spec.steps[holder].output, holder, workflow)
            lost = sorted({field for field, _ in fields if field not in gives}, key=str)
            if not lost or fit_of(case, head).status != "current":
                continue
            for reader in steps_under_test(case, workflow):
                step = workflow.steps[reader]
                if (step.reads() | condition_reads(step)).among("steps", [holder]):
                    if reader not in sources:
                        sources[reader] = source_of(reader, workflow, head)
                    read = (field for field in lost if mentions(field, sources[reader]))
                    yield from ((case, holder, field) for field in read)


def _fields(output: Json, key: str, workflow: Workflow) -> Iterator[tuple[Field, Json]]:
    step = workflow.steps[key]
    for path, value in walk(workflow.without_branches(output)):
        is_wrapper = step.traits.gives == "reply" and path in (("text",), ("data",))
        if path and isinstance(path[-1], str) and not is_wrapper:
            yield field_at(path), value


def field_at(path: KeyPath) -> Field:
    return tuple(part if isinstance(part, str) else 0 for part in path)


def source_of(key: str, workflow: Workflow, project: Project) -> str:
    """All the text that the step is made of."""
    step, written = workflow.steps[key], workflow.written(key)
    texts = [value for _, value in walk(written) if isinstance(value, str)]
    texts += [to_json(list(value)) for _, value in walk(written) if isinstance(value, dict)]
    if step.traits.app and (watched := step_fingerprint(step, workflow, project).watched):
        for path in sorted(watched.files):
            if path.endswith((".py", ".js", ".mjs", ".cjs", ".ts")):
                with suppress(BadFile):
                    texts.append(project.version.text(path))
    return "\n".join(texts)


def mentions(field: Field, source: str) -> int:
    return len(re.findall(rf"(?<!\w){re.escape(str(field[-1]))}(?!\w)", source))

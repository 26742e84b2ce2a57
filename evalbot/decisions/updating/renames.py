"""Finds the steps and tools that a change renames."""

import re
from collections.abc import Iterable, Iterator, Sequence

from evalbot.decisions.renaming import ToolRenaming
from evalbot.decisions.updating.seen import Seen
from evalbot.engine.fixtures import mentions, source_of
from evalbot.engine.sample import Sample
from evalbot.models.conversation import OfferedTool
from evalbot.models.wire.tools import on_the_wire
from evalbot.plan.changes import WorkflowChanges
from evalbot.spec.project import Project
from evalbot.spec.workflow import Workflow
from evalbot.values import dig, same

# The share of a description's words that a renamed tool keeps.
_ALIKE = 0.7


def step_renames(changes: WorkflowChanges, old: Workflow, new: Workflow) -> dict[str, str]:
    """Also of a step that was edited too, if one of its kind is alone in taking its place."""
    gone = [key for key, step in changes.steps.items() if step.change == "removed"]
    come = [key for key, step in changes.steps.items() if step.change == "added"]
    if len(gone) == len(come) == 1:
        before, after = old.steps[gone[0]], new.steps[come[0]]
        is_in_place = list(old.steps).index(gone[0]) == list(new.steps).index(come[0])
        if is_in_place and before.kind == after.kind:
            return changes.renames | {gone[0]: come[0]}
    return changes.renames


def tool_renames(
    name: str, seen: Sequence[Seen], base: Project, head: Project
) -> Iterator[ToolRenaming]:
    """Those of one workflow.

    The new name has to be new to the sources, or a model's turn to another tool would count.
    """
    pairs = [(one.base, one.head) for one in seen if one.base]
    if not pairs:
        return
    old = _tools_of(base.workflows[name], [before for before, _ in pairs])
    new = _tools_of(head.workflows[name], [after for _, after in pairs])
    if not (old.keys() - new and new.keys() - old):
        return
    before, after = _source(name, base), _source(name, head)
    gone = [
        tool
        for spelling, tool in sorted(old.items())
        if spelling not in new and mentions((tool,), after) < max(1, mentions((tool,), before))
    ]
    come = [
        tool
        for spelling, tool in sorted(new.items())
        if spelling not in old and not (mentions((tool,), before) or tool in base.settings.tools)
    ]
    found = {(a, b) for a in gone for b in come if any(_stands_in(a, b, *pair) for pair in pairs)}
    unpaired = {*gone} - {a for a, _ in found}, {*come} - {b for _, b in found}
    if len(unpaired[0]) == len(unpaired[1]) == 1:
        a, b = unpaired[0].pop(), unpaired[1].pop()
        was, now = _as_offered(a, (p[0] for p in pairs)), _as_offered(b, (p[1] for p in pairs))
        if not (was and now) or _is_alike(was, now):
            found.add((a, b))
    for a, b in sorted(found):
        if sum(a == other_a or b == other_b for other_a, other_b in found) == 1:
            yield ToolRenaming(a, b)


def _tools_of(workflow: Workflow, samples: list[Sample]) -> dict[str, str]:
    """Each as evals name it, by its spelling in a request."""
    names = [name for sample in samples for name in sample.footprint.offered]
    names += [name for step in workflow.steps.values() for name in step.reads().named("tools")]
    # A model may ask for a tool that is gone.
    names += [call.tool for sample in samples for call in sample.calls if call.error is None]
    return {on_the_wire(name): name for name in names}


def _as_offered(name: str, samples: Iterable[Sample]) -> OfferedTool | None:
    exchanges = (one for sample in samples if sample.tape for one in sample.tape.exchanges)
    tools = (tool for exchange in exchanges for tool in exchange.call.asked.tools)
    return next((tool for tool in tools if on_the_wire(tool.name) == on_the_wire(name)), None)


def _is_alike(old: OfferedTool, new: OfferedTool) -> bool:
    """A change may also drop one tool and add another, to which no stub or check belongs."""
    before, after = (set(re.findall(r"\w+", (t.description or "").casefold())) for t in (old, new))
    if before and after:
        return len(before & after) >= _ALIKE * min(len(before), len(after))
    arguments = [set(dig(tool.parameters, "properties") or ()) for tool in (old, new)]
    return arguments[0] == arguments[1]


def _source(name: str, project: Project) -> str:
    workflow = project.workflows[name]
    return "\n".join({source_of(key, workflow, project) for key in workflow.steps})


def _stands_in(old: str, new: str, before: Sample, after: Sample) -> bool:
    """Whether the head calls `new` just where and as the base calls `old`."""
    return any(
        (was.tool, now.tool) == (old, new) and same(was.args, now.args)
        for was, now in zip(before.calls, after.calls, strict=False)
    )

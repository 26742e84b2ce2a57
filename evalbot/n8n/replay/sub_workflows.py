"""Runs a sub-workflow within the replay of the node that calls it."""

from dataclasses import dataclass, replace
from typing import cast

from evalbot.errors import CannotEvaluate, LimitReached, NeedsStub, StepFailed
from evalbot.n8n.node import Node, entries, tool_name
from evalbot.n8n.nodes.respond import Caller
from evalbot.n8n.nodes.service import items_in, needs_stub
from evalbot.n8n.replay.http import json_of
from evalbot.n8n.replay.items import Flow, Item, origin_of
from evalbot.n8n.replay.jobs import NodeRun
from evalbot.n8n.replay.nodes import run_once
from evalbot.n8n.replay.queue import Queue
from evalbot.n8n.sub_workflows import called_by, entrance_of
from evalbot.n8n.syntax import uses_in
from evalbot.n8n.workflow import N8nWorkflow
from evalbot.replay.broker import ToolFailed
from evalbot.replay.context import Replay
from evalbot.values import JsonObject

MOST_LEVELS = 30


@dataclass
class _Depth:
    level: int = 0


async def execute(turn: NodeRun) -> list[JsonObject]:
    """For an Execute Workflow node."""
    node, fed = turn.node, turn.batch.items
    mapped = await _mapped(node, turn, [item.json for item in fed], list(range(len(fed))))
    items = [Item(json, "", (old,), old.binary) for json, old in zip(mapped, fed, strict=True)]
    given = []
    for batch in [[item] for item in items] if node.get("mode") == "each" else [items]:
        sources = [item.parents[0] for item in batch if item.parents]
        try:
            results = await _called(turn, batch)
        except StepFailed as failure:
            if isinstance(failure, LimitReached) or node.conduct.on_error == "stop":
                raise
            given.append({"json": {"error": str(failure)}, "from": sources})
            continue
        for place, result in enumerate(results):
            index = result.get("from", place if len(results) == len(batch) else None)
            given.append(result | {"from": sources if index is None else [sources[index]]})
    return given


async def _called(turn: NodeRun, items: list[Item]) -> list[JsonObject]:
    node, replay = turn.node, turn.replay
    workflow = called_by(node, replay.workflow, replay.project)
    args = {"items": [item.json for item in items]}
    waits = node.get("options", "waitForSubWorkflow", default=True)
    handed_on = [{"json": item.json, "binary": item.binary} for item in items]
    if workflow is None:
        missing = needs_stub(node, "calls a workflow that is not in the repository")
        answer = await replay.broker.call(node.tool, args, missing if waits else None)
        return items_in(answer, node) if waits else handed_on
    call = replay.broker.observe(node.tool, args)
    if call.source == "sandbox":
        try:
            results = await run_workflow(workflow, items, replay)
        except StepFailed as failure:
            call.error = str(failure)
            if waits or isinstance(failure, LimitReached):
                raise
        else:
            call.answer = [result["json"] for result in results]
            return results if waits else handed_on
    elif call.error is not None:
        raise ToolFailed(call.error)
    return items_in(call.answer, node) if waits else handed_on


async def answer_as_tool(
    tool: Node, workflow: N8nWorkflow, args: JsonObject, turn: NodeRun, index: int
) -> JsonObject | list[JsonObject]:
    """For the tool with which an agent calls a workflow."""
    if entries(tool.parameters, "fields", "values"):
        raise NeedsStub(tool_name(tool), f"evalbot lacks the extra `fields` of `{tool.name}`")
    is_structured = tool.get("specifyInputSchema") or uses_in(tool.parameters).from_ai
    sent = {"query": args if is_structured else args.get("input")}
    if tool.version >= 2:
        [sent] = await _mapped(tool, turn, [sent], [index], args)
    results = [r["json"] for r in await run_workflow(workflow, [Item(sent)], turn.replay)]
    if not results:
        raise StepFailed("the workflow gave no item")
    return results if tool.version > 2 else results[0]


async def _mapped(
    caller: Node,
    turn: NodeRun,
    items: list[JsonObject],
    indexes: list[int],
    from_ai: JsonObject | None = None,
) -> list[JsonObject]:
    """The items, with the inputs that the caller sets, and without those that it removes."""
    mapping = caller.get("workflowInputs")
    if not (isinstance(mapping, dict) and items):
        return items
    removed = [row.get("displayName") for row in entries(mapping, "schema") if row.get("removed")]
    fields: list[list[list[object]]] = [[] for _ in items]
    if mapping.get("value"):
        asked = {"mapping": mapping, "indexes": indexes, "fromAi": from_ai}
        fields = await turn.in_sandbox("inputs", uses_in(mapping), "", **asked)
    mapped = []
    for item, pairs in zip(items, fields, strict=True):
        # A name alone is an input whose expression has no value.
        lost = [*removed, *(pair[0] for pair in pairs if not pair[1:])]
        whole = item | {str(pair[0]): pair[1] for pair in pairs if pair[1:]}
        mapped.append({name: value for name, value in whole.items() if name not in lost})
    return mapped


async def run_workflow(
    workflow: N8nWorkflow, items: list[Item], replay: Replay
) -> list[JsonObject]:
    """What its last node gives, each `from` the index of the item that it came from, if known."""
    level = replay.state(_Depth).level + 1
    if level > MOST_LEVELS:
        raise LimitReached(f"its sub-workflows call each other more than {MOST_LEVELS} deep")
    inputs = replay.variables["inputs"]
    inner = replay.within(workflow, {key: inputs[key] for key in ("env", "vars") if key in inputs})
    inner.state(_Depth).level, inner.state(Caller).is_waiting = level, False
    flow, start = Flow.of(inner), cast(Node, entrance_of(workflow.graph))
    runs, queue = flow.history.runs, Queue(workflow.graph, flow.history)
    entered = [replace(i, json=_taken(start, i.json), node=start.name, parents=()) for i in items]
    runs[start.name].append([entered])
    queue.hand_on(last := start)
    try:
        for last, fed in queue:
            if last.is_trigger:
                runs[last.name].append([[Item({}, last.name)]])
            else:
                await run_once(workflow.node_steps[last.name], fed, flow, inner)
            queue.hand_on(last)
    except StepFailed as failure:
        if isinstance(failure, LimitReached) and level > 1:
            raise
        raise type(failure)(f"`{workflow.name}:{last.name}`: {failure}") from None
    finally:
        replay.take_back(inner)
    results = []
    for item in runs[last.name][-1][0]:
        origin = origin_of(item, start.name)
        link = {"from": entered.index(origin)} if isinstance(origin, Item) else {}
        results.append({"json": item.json, "binary": item.binary} | link)
    return results


def _taken(start: Node, json: JsonObject) -> JsonObject:
    """A trigger that declares fields gives those and no others."""
    source = start.get("inputSource", default="workflowInputs")
    if start.role != "executeWorkflowTrigger" or start.version < 1.1 or source == "passthrough":
        return json
    if source != "jsonExample":
        names = [
            row.get("name", "") for row in entries(start.parameters, "workflowInputs", "values")
        ]
    elif "jsonExample" in start.parameters:
        names = list(json_of(start.get("jsonExample"), "jsonExample") or ())
    else:
        raise CannotEvaluate(f"evalbot lacks the sample `jsonExample` of `{start.name}`")
    return {str(name): json.get(str(name)) for name in names}

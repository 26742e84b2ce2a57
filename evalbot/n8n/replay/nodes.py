"""Replays one node: on each wire's items, and with the settings that all nodes share."""

from dataclasses import replace

from evalbot.errors import CannotEvaluate, LimitReached, StepFailed
from evalbot.n8n.analysis import node_uses
from evalbot.n8n.lacks import obstacle
from evalbot.n8n.outputs import as_output
from evalbot.n8n.replay import ai
from evalbot.n8n.replay.items import Batch, Flow, Item
from evalbot.n8n.replay.jobs import NodeRun
from evalbot.n8n.steps import CodeNode, NodeStep
from evalbot.replay.context import Replay
from evalbot.spec.workflow import ModelStep
from evalbot.values import Json, JsonObject


def is_due(step: NodeStep, replay: Replay) -> bool:
    """In a whole workflow, a node runs if items reach it."""
    flow, name = Flow.of(replay), step.node.name
    if flow.graph.nodes.keys().isdisjoint(replay.eval.spec.steps):
        first = next(iter(flow.graph.order))
        raise CannotEvaluate(f"the node that starts the run needs a fixture, such as `{first}`")
    if not flow.batches(step.node):
        return False
    if name in flow.graph.ancestors(name):
        raise CannotEvaluate(
            f"`{name}` is in a loop, which `scope: workflow` cannot follow; "
            "give the loop's nodes fixtures, or test them one by one"
        )
    return True


async def run(step: NodeStep, replay: Replay) -> Json:
    node, flow = step.node, Flow.of(replay)
    if why := obstacle(step):
        raise CannotEvaluate(f"`{node.name}` cannot be replayed: {why}. It can be a fixture")
    outputs: list[list[Item]] = [[] for _ in node.outputs]
    # A step under test runs even where n8n would have had nothing to give it.
    for batch in flow.batches(node) or [Batch(None, [])]:
        if node.conduct.execute_once:
            batch = replace(batch, items=batch.items[:1])
        given = await _with_retries(NodeRun(step, batch, flow, replay))
        if not given and node.conduct.always_output:
            given = [{"json": {}, "from": 0}]
        for item in given:
            came_from = batch.items[item["from"] :][:1] if item.get("from") is not None else []
            origins = came_from[0].origins if came_from else {}
            outputs[item.get("output", 0)].append(Item(item["json"], origins))
    flow.note(node, outputs)
    return as_output(node, [[item.json for item in items] for items in outputs])


async def _with_retries(turn: NodeRun) -> list[JsonObject]:
    for _ in range(turn.node.conduct.tries - 1):
        try:
            return await _items_of(turn)
        except LimitReached:
            raise
        except StepFailed:
            continue
    return await _items_of(turn)


async def _items_of(turn: NodeRun) -> list[JsonObject]:
    """Each has `json`, the input item that it is `from`, and the `output` that it leaves by."""
    step, node = turn.step, turn.node
    if node.conduct.disabled or node.role == "noOp":
        return [{"json": item.json, "from": i} for i, item in enumerate(turn.batch.items)]
    if isinstance(step, ModelStep):
        return await ai.run(turn)
    if isinstance(step, CodeNode):
        return list(await turn.in_sandbox("code", node_uses(step), step.code or ""))
    task = "set" if node.role == "set" else "route"
    return list(await turn.in_sandbox(task, node_uses(step), parameters=step.parameters))

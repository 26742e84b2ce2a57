"""Replays one node: on each wire's items, and with the settings that all nodes share."""

from dataclasses import replace

from evalbot.errors import CannotEvaluate, LimitReached, StepFailed
from evalbot.n8n.nodes import runs_as
from evalbot.n8n.outputs import as_output
from evalbot.n8n.replay.items import Flow, Item, ItemBatch
from evalbot.n8n.replay.jobs import NodeRun
from evalbot.n8n.steps import NodeStep, obstacle
from evalbot.replay.context import Replay
from evalbot.values import Json, JsonObject


async def run(step: NodeStep, replay: Replay) -> Json:
    node, flow = step.node, Flow.of(replay)
    if why := obstacle(step):
        raise CannotEvaluate(f"`{node.name}` cannot be replayed: {why}. It can be a fixture")
    outputs: list[list[Item]] = [[] for _ in node.outputs]
    # A step under test runs even where n8n would have had nothing to give it.
    for batch in flow.batches(node) or [ItemBatch(None, [])]:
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
    node_type = runs_as(turn.node)
    for _ in range(turn.node.conduct.tries - 1):
        try:
            return await node_type.run(turn)
        except LimitReached:
            raise
        except StepFailed:
            continue
    return await node_type.run(turn)

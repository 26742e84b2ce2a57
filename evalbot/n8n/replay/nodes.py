"""Replays one node, with the settings that all nodes share."""

from dataclasses import replace

from evalbot.errors import CannotEvaluate, LimitReached, StepFailed, TimedOut
from evalbot.n8n.nodes import runs_as
from evalbot.n8n.outputs import as_output, concatenated
from evalbot.n8n.replay.items import Flow, Inputs, Item, ItemBatch, Outputs
from evalbot.n8n.replay.jobs import NodeRun
from evalbot.n8n.steps import NodeStep, obstacle
from evalbot.replay.context import Replay
from evalbot.values import Json, JsonObject

# Of one node. n8n itself lets a loop go on for ever.
MOST_RUNS = 1000
# An item with an `error` and no keys but these leaves by the error output, if there is one.
_ERROR_KEYS = {"error", "message", "details"}


async def run(step: NodeStep, replay: Replay) -> Json:
    node, flow = step.node, Flow.of(replay)
    # A step under test runs even where n8n would have had nothing to give it.
    runs = [flow.history.due] if flow.is_whole else flow.inputs_of(node) or [[ItemBatch()]]
    outputs = concatenated([await run_once(step, inputs, flow, replay) for inputs in runs])
    return as_output(node, [[item.shown for item in items] for items in outputs])


async def run_once(step: NodeStep, inputs: Inputs, flow: Flow, replay: Replay) -> Outputs:
    """Adds one run to the flow's history."""
    node = step.node
    if why := obstacle(step):
        raise CannotEvaluate(f"`{node.name}` cannot be replayed: {why}. It can be a fixture")
    if len(flow.history.runs.get(node.name, ())) >= MOST_RUNS:
        raise LimitReached(f"its loop had not ended after {MOST_RUNS:,} passes")
    if node.conduct.execute_once and not node.conduct.disabled:
        inputs = [replace(batch, items=batch.items[:1]) for batch in inputs]
    turn = NodeRun(step, inputs, flow, replay)
    try:
        outputs = _as_items(await _with_retries(turn), turn)
    except StepFailed as failure:
        is_ours = isinstance(failure, LimitReached | TimedOut)
        if is_ours or node.conduct.on_error == "stop" or not flow.is_whole:
            raise
        # n8n marks the node as failed, and goes on with its input.
        outputs = [[Item(i.json, node.name, (i,), i.binary) for i in inputs[0].items]]
    if node.conduct.always_output and not outputs[0]:
        fed = tuple(item for batch in inputs for item in batch.items)
        outputs[0].append(Item({}, node.name, fed))
    flow.history.runs[node.name].append(outputs)
    return outputs


async def _with_retries(turn: NodeRun) -> list[JsonObject]:
    """A node that is set to go on has failed if its first item has an `error`."""
    node_type = runs_as(turn.node)
    for _ in range(turn.node.conduct.tries - 1):
        try:
            given = await node_type.run(turn)
        except LimitReached:
            raise
        except StepFailed:
            continue
        error = given[0]["json"].get("error") if given else None
        if error is None or error is False:
            return given
    return await node_type.run(turn)


def _as_items(given: list[JsonObject], turn: NodeRun) -> Outputs:
    node = turn.node
    outputs: Outputs = [[] for _ in node.outputs]
    for index, item in enumerate(given):
        json, output = item["json"], item.get("output", 0)
        parents = _parents(item.get("from"), index, len(given), turn)
        is_error = json.get("error") and json.keys() <= _ERROR_KEYS
        if is_error and node.conduct.on_error == "error output":
            json, output = (parents[0].json if parents else {}) | json, -1
        binary = item.get("binary")
        if binary is None and parents and runs_as(node).passes_items_on:
            binary = parents[0].binary
        outputs[output].append(Item(json, node.name, parents, binary or {}))
    return outputs


def _parents(links: Json, index: int, count: int, turn: NodeRun) -> tuple[Item, ...]:
    fed = turn.batch.items
    if links is None and len(turn.inputs) == 1:
        if 1 in (len(fed), count):
            links = 0
        elif count == len(fed):
            links = index
    found = []
    for link in links if isinstance(links, list) else [links]:
        if isinstance(link, Item):
            found.append(link)
        elif link in range(len(fed)):
            found.append(fed[link])
    return tuple(found)

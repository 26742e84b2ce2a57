"""Tells the runner which node is next."""

from collections.abc import Iterable, Iterator

from evalbot.errors import CannotEvaluate
from evalbot.n8n.graph import Graph
from evalbot.n8n.node import Node
from evalbot.n8n.nodes import type_of
from evalbot.n8n.outputs import is_branching
from evalbot.n8n.replay.items import Flow, History, Inputs, Item, first_fed
from evalbot.n8n.replay.queue import Queue
from evalbot.n8n.steps import NodeStep, obstacle
from evalbot.replay.context import Replay


def whole_run(replay: Replay) -> Iterator[str]:
    """Each run of a node, from the fixtures that start the workflow. The rest are skipped."""
    flow = Flow.of(replay)
    graph, history, fixtures = flow.graph, flow.history, replay.fixtures
    starts = [n for n in graph.order if n in fixtures and graph.starts_the_run(n, fixtures)]
    if not starts:
        first = next(iter(graph.order))
        raise CannotEvaluate(f"the node that starts the run needs a fixture, such as `{first}`")
    queue = Queue(graph, history)
    for name in starts:
        queue.start(graph.nodes[name], [])
    for node, inputs in queue:
        if node.name in fixtures:
            if not _stand_in(node, inputs, flow, replay):
                continue
        elif node.is_trigger:
            # Only execution order v0 gets to another trigger, which hands its empty item on.
            history.runs[node.name].append([[Item({}, node.name)]])
        else:
            history.due = inputs
            yield node.name
            if replay.has_stopped:
                return
        queue.hand_on(node)
    for name in replay.keys:
        if name not in replay.runs:
            replay.skip(name)


def _stand_in(node: Node, inputs: Inputs, flow: Flow, replay: Replay) -> bool:
    """Gives the node's fixture as its run. False where it has nothing more to give."""
    runs = flow.history.runs
    if replay.variables["steps"][node.name]["status"] == "skipped":
        return False
    if node.name in runs and not _is_for_each_pass(node, flow.graph, replay.fixtures):
        return False
    try:
        outputs = flow.fixture(node.name, fed=first_fed(inputs).items)
    except CannotEvaluate:
        # A fixture that feeds no node may be of any shape.
        if node.targets:
            raise
        return False
    runs[node.name].append(outputs)
    return True


def _is_for_each_pass(node: Node, graph: Graph, fixtures: set[str]) -> bool:
    """A fixture is all that its node gives, unless a loop that is replayed keeps getting to it."""
    if _steers_a_loop(node, graph):
        return False
    replayed = (graph.nodes[name] for name in graph.ancestors(node.name) if name not in fixtures)
    return any(_steers_a_loop(other, graph) for other in replayed)


def _steers_a_loop(node: Node, graph: Graph) -> bool:
    decides = is_branching(node) or type_of(node).has_conditions or type_of(node).ends_loops
    return decides and graph.is_in_loop(node.name)


def one_by_one(keys: Iterable[str], replay: Replay) -> Iterator[str]:
    """An eval's one node; or in a recording, each that items reach, as its eval would run it."""
    given = dict(replay.variables["steps"])
    for key in keys:
        if replay.scope == "recording":
            # The earlier nodes are fixtures, which hold no links between their items.
            ran = {name: run.as_seen() for name, run in replay.runs.items()}
            replay.variables["steps"] = given | ran | replay.saw.get(key, {})
            replay.state(History).clear()
            step = replay.workflow.steps[key]
            assert isinstance(step, NodeStep)
            if obstacle(step) or step.traits.tool or not Flow.of(replay).inputs_of(step.node):
                replay.skip(key)
                continue
        yield key

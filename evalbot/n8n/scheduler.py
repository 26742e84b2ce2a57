"""Which node runs next: one that items reach."""

from collections.abc import Iterable, Iterator

from evalbot.errors import CannotEvaluate
from evalbot.n8n.replay.items import Flow, Lineage
from evalbot.n8n.steps import NodeStep, obstacle
from evalbot.replay.context import Replay


def due_nodes(keys: Iterable[str], replay: Replay) -> Iterator[str]:
    """Of the nodes in their order, those that run. The others are noted as skipped."""
    given = dict(replay.variables["steps"])
    for key in keys:
        step = replay.workflow.steps[key]
        assert isinstance(step, NodeStep)
        if replay.scope == "recording":
            # The earlier nodes are fixtures, which hold no links between their items.
            ran = {name: run.as_seen() for name, run in replay.runs.items()}
            replay.variables["steps"] = given | ran | replay.saw.get(key, {})
            replay.state(Lineage).clear()
        with replay.tracer.during(key):
            is_due = _is_due(step, replay)
        if is_due:
            yield key
        else:
            replay.skip(key)


def _is_due(step: NodeStep, replay: Replay) -> bool:
    if replay.scope == "step":
        return True
    flow, name = Flow.of(replay), step.node.name
    if replay.scope == "recording":
        return not obstacle(step) and bool(flow.batches(step.node))
    if flow.graph.nodes.keys().isdisjoint(replay.fixtures):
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

"""The items that reach a node, and the earlier items that each of them came from."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from evalbot.errors import CannotEvaluate
from evalbot.n8n.node import Node, Wire
from evalbot.n8n.outputs import Branches, as_branches, is_branching
from evalbot.n8n.workflow import N8nWorkflow
from evalbot.replay.context import Replay
from evalbot.spec.workflow import Workflow
from evalbot.values import JsonObject

# For each earlier node, the output and the position of the item that this one came from.
Origins = dict[str, tuple[int, int]]


@dataclass(frozen=True)
class Item:
    json: JsonObject
    origins: Origins


@dataclass(frozen=True)
class ItemBatch:
    """What one wire delivers. n8n runs a node once for each wire that delivers something."""

    wire: Wire | None
    items: list[Item]


class Lineage(dict[str, list[list[Item]]]):
    """The items of each node that ran. The steps' outputs have no room for their links."""


class Flow:
    """The outputs that one replay knows: its fixtures, and those of the nodes that it ran."""

    def __init__(self, workflow: Workflow, steps: JsonObject) -> None:
        assert isinstance(workflow, N8nWorkflow)
        self.title, self.graph = workflow.title, workflow.graph
        self._steps = steps
        self._fixtures = set(steps)
        self._is_whole = False
        self._ran = Lineage()
        self._reached: dict[str, bool] = {}

    @classmethod
    def of(cls, replay: Replay) -> "Flow":
        flow = cls(replay.workflow, replay.variables["steps"])
        flow._fixtures, flow._ran = replay.fixtures, replay.state(Lineage)
        flow._is_whole = replay.scope == "workflow"
        return flow

    def lacks_fixture(self, name: str) -> bool:
        """In a whole workflow, such a node has merely not run yet."""
        return name not in self._steps and not self._is_whole

    def has_run(self, name: str) -> bool:
        return (
            name in self._steps
            and self._steps[name]["status"] != "skipped"
            and self._is_reached(name)
        )

    def branches(self, name: str, towards: Node, output: int | None = None) -> Branches:
        """A fixture that is a plain list holds the items on their way to that node."""
        if not self.has_run(name):
            return []
        node, given = self.graph.nodes[name], self._steps[name]["output"]
        listed = self.graph.branch(name, towards.name) if output is None else output
        if self._is_whole or name in self._ran:
            listed = 0
            if given and isinstance(given, list) and is_branching(node):
                example = f"`output: {{{node.outputs[0]}: […]}}`"
                raise CannotEvaluate(f"the fixture of `{name}` has to name the output: {example}")
        try:
            return as_branches(node, given, listed)
        except ValueError as error:
            raise CannotEvaluate(f"the fixture does not fit: `{name}` {error}") from None

    def batches(self, node: Node) -> list[ItemBatch]:
        return [batch for batch in self._deliveries(node) if batch.items]

    def outlets_used(self) -> frozenset[tuple[str, int]]:
        """Each node's outputs that items left by, whether or not a wire starts there."""
        used = set()
        for name, node in self.graph.nodes.items():
            # A fixture that no node was fed from may be of any shape.
            with suppress(CannotEvaluate):
                used |= {(name, i) for i, items in enumerate(self.branches(name, node)) if items}
        return frozenset(used)

    def note(self, node: Node, outputs: list[list[Item]]) -> None:
        self._ran[node.name] = outputs

    def origins_in(self, name: str, node: Node, items: list[Item]) -> list[tuple[int, int] | None]:
        """A fixture has no links: it holds one item for all, or one for each of `items`."""
        output, branches = self.graph.branch(name, node.name), self.branches(name, node)
        count = len(branches[output]) if output < len(branches) else 0
        in_step = count == len(items) and name not in self._ran
        return [
            item.origins.get(name)
            or ((output, 0) if count == 1 else (output, i) if in_step else None)
            for i, item in enumerate(items)
        ]

    def _deliveries(self, node: Node) -> Iterator[ItemBatch]:
        for wire in node.wires:
            branches = self.branches(wire.source, node, wire.output)
            sent = branches[wire.output] if wire.output < len(branches) else []
            earlier = self._earlier(wire, len(sent))
            yield ItemBatch(
                wire,
                [
                    Item(json, earlier[i] | {wire.source: (wire.output, i)})
                    for i, json in enumerate(sent)
                ],
            )

    def _earlier(self, wire: Wire, count: int) -> list[Origins]:
        if count and wire.source in self._ran:
            return [item.origins for item in self._ran[wire.source][wire.output]]
        source = self.graph.nodes[wire.source]
        if count and self._is_whole and not self._is_in_loop(source.name):
            # A fixture in mid-flow passes links on, as n8n does for a node that sets none.
            fed = [item.origins for batch in self.batches(source) for item in batch.items]
            if len(fed) in (1, count):
                return fed * (count // len(fed))
        return [{}] * count

    def _is_reached(self, name: str) -> bool:
        """A fixture on a branch that was not taken must not set the nodes after it going."""
        if not self._is_whole or name not in self._fixtures:
            return True
        if name not in self._reached:
            is_start = self._fixtures.isdisjoint(set(self.graph.ancestors(name)) - {name})
            is_sure = is_start or self._is_in_loop(name)
            self._reached[name] = is_sure or bool(self.batches(self.graph.nodes[name]))
        return self._reached[name]

    def _is_in_loop(self, name: str) -> bool:
        return name in self.graph.ancestors(name)

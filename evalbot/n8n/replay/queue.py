"""The order in which n8n runs nodes: which is next, and on which items."""

from collections import deque
from collections.abc import Iterator

from evalbot.n8n.graph import Graph
from evalbot.n8n.node import Node, Wire
from evalbot.n8n.nodes import type_of
from evalbot.n8n.replay.items import History, Inputs, Item, ItemBatch


class Queue:
    """Execution order v1 ends one branch before it starts the next. v0 takes them in turns."""

    def __init__(self, graph: Graph, history: History) -> None:
        self._graph, self._history = graph, history
        self._ready: deque[tuple[Node, Inputs]] = deque()
        # The runs of nodes with several inputs, for which some input has had no delivery yet.
        self._waiting: dict[str, list[list[ItemBatch | None]]] = {}

    def __iter__(self) -> Iterator[tuple[Node, Inputs]]:
        while due := (self._ready.popleft() if self._ready else self._left_waiting()):
            if self._can_run(*due):
                yield due

    def start(self, node: Node, items: list[Item]) -> None:
        self._ready.append((node, [ItemBatch(None, items)]))

    def hand_on(self, node: Node) -> None:
        """Delivers what the node's last run gave."""
        runs, is_v1 = self._history.runs[node.name], self._graph.is_v1
        targets = self._graph.targets_in_order(node.name)
        for target, wire in reversed(targets) if is_v1 else targets:
            if wire.output >= len(runs[-1]):
                continue
            items = runs[-1][wire.output]
            if items:
                self._history.fed_by[target.name].add(node.name)
            if items or (wire.input > 0 and not is_v1):
                self._deliver(target, wire, ItemBatch(wire, items, len(runs) - 1))

    def _deliver(self, node: Node, wire: Wire, batch: ItemBatch) -> None:
        if node.input_count == 1:
            self._enqueue(node, [batch])
            return
        was_waiting = node.name in self._waiting
        runs = self._waiting.setdefault(node.name, [])
        place = next((i for i, run in enumerate(runs) if run[wire.input] is None), len(runs))
        if place == len(runs):
            runs.append([None] * node.input_count)
        runs[place][wire.input] = batch
        if None not in runs[place]:
            self._enqueue(node, self._take(node.name, place))
        elif not was_waiting and not self._graph.is_v1:
            for other in node.wires:
                if other.source != wire.source:
                    self._force(other.source, wire.source, batch)

    def _enqueue(self, node: Node, inputs: Inputs) -> None:
        if self._graph.is_v1:
            self._ready.appendleft((node, inputs))
        else:
            self._ready.append((node, inputs))

    def _take(self, name: str, place: int) -> Inputs:
        batches = self._waiting[name].pop(place)
        if not self._waiting[name]:
            del self._waiting[name]
        return [batch or ItemBatch() for batch in batches]

    def _force(self, name: str, source: str, arrived: ItemBatch) -> None:
        """v0 gives an empty item to a branch that a waiting node needs, and that nothing feeds."""
        graph, runs = self._graph, self._history.runs
        queued = {node.name for node, _ in self._ready}
        siblings = {target.name for target, _ in graph.nodes[source].targets}
        if name in queued or name in runs or (name in siblings and self._has_input(name)):
            return
        first = name
        for earlier in graph.ancestors(name):
            if earlier in siblings or earlier in queued:
                return
            if earlier in runs:
                break
            first = earlier
        is_passed_over = source in graph.ancestors(first) and not arrived.items
        if not is_passed_over and not self._has_input(first):
            self.start(graph.nodes[first], [Item({})])

    def _has_input(self, name: str) -> bool:
        for wire in self._graph.nodes[name].wires:
            runs = self._history.runs.get(wire.source)
            if runs and wire.output < len(runs[-1]) and runs[-1][wire.output]:
                return True
        return False

    def _left_waiting(self) -> tuple[Node, Inputs] | None:
        """When nothing else can run, a node makes do with the inputs that it has."""
        for name, runs in self._waiting.items():
            node = self._graph.nodes[name]
            needed = type_of(node).required_inputs(node) if self._graph.is_v1 else ()
            is_behind = any(n in self._waiting for n in self._graph.ancestors(name) if n != name)
            if not is_behind and all(any(runs[0][index : index + 1]) for index in needed):
                return node, self._take(name, 0)
        return None

    def _can_run(self, node: Node, inputs: Inputs) -> bool:
        """v0 needs items on the first input, unless a loop brings some to another."""
        if inputs[0].items or len(inputs) == 1:
            return True
        sources = [batch.wire.source for batch in inputs if batch.wire and batch.items]
        if self._graph.is_v1:
            return bool(sources)
        return any(node.name in self._graph.ancestors(source) for source in sources)

"""The items that nodes give, and the earlier items that each of them came from."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal

from evalbot.errors import CannotEvaluate
from evalbot.n8n.binary import with_files, without_files
from evalbot.n8n.node import Node, Wire
from evalbot.n8n.outputs import as_branches, concatenated, is_branching
from evalbot.n8n.workflow import N8nWorkflow
from evalbot.replay.context import Replay
from evalbot.spec.workflow import Outlet, Workflow
from evalbot.values import JsonObject


@dataclass(frozen=True, eq=False)
class Item:
    json: JsonObject
    # The node that gave it.
    node: str = ""
    # The items that it came from. None where a fixture does not say.
    parents: tuple["Item", ...] | None = ()
    # Files by name, as n8n keeps them: each with `data` in Base64, `mimeType` and `fileName`.
    binary: JsonObject = field(default_factory=dict)

    @property
    def shown(self) -> JsonObject:
        """As a step's output has it."""
        return with_files(self.json, self.binary)

    def for_javascript(self) -> JsonObject:
        return {"json": self.json} | ({"binary": self.binary} if self.binary else {})


# What one run of a node gave, by output.
Outputs = list[list[Item]]
# Why no one item is the origin: a fixture hides it, a node dropped the link, or several are.
NoOrigin = Literal["unknown", "lost", "several"]


@dataclass(frozen=True)
class ItemBatch:
    """What one wire delivers, from one run of its source."""

    wire: Wire | None = None
    items: list[Item] = field(default_factory=list)
    run: int = 0


# What one run of a node is given, by input.
Inputs = list[ItemBatch]


def first_fed(inputs: Inputs) -> ItemBatch:
    """The input that a node's expressions see."""
    return next((batch for batch in inputs if batch.items), inputs[0])


@dataclass
class History:
    """What the nodes of one replay have done. The steps' outputs have no room for it."""

    runs: defaultdict[str, list[Outputs]] = field(default_factory=lambda: defaultdict(list))
    # What a node keeps between its runs. JavaScript sees `context`.
    context: defaultdict[str, JsonObject] = field(default_factory=lambda: defaultdict(dict))
    kept: defaultdict[str, dict[str, list[Item]]] = field(default_factory=lambda: defaultdict(dict))
    # The nodes whose wires brought each one anything.
    fed_by: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # In a whole workflow: what the node whose turn it is gets.
    due: Inputs = field(default_factory=list)

    # In a chat: the outputs that items left by for earlier messages.
    earlier_outlets: frozenset[Outlet] = frozenset()

    def clear(self) -> None:
        vars(self).update(vars(History()))

    def start_again(self) -> None:
        """For the next run of a chat. The wires that were used stay noted."""
        vars(self).update(vars(History(fed_by=self.fed_by, earlier_outlets=self.outlets_used())))

    def outlets_used(self) -> frozenset[Outlet]:
        """Each node's outputs that items left by, whether or not a wire starts there."""
        return self.earlier_outlets | frozenset(
            (name, index)
            for name, runs in self.runs.items()
            for outputs in runs
            for index, items in enumerate(outputs)
            if items
        )


class Flow:
    """The outputs that one replay knows: its fixtures, and those of the nodes that it ran."""

    def __init__(self, workflow: Workflow, steps: JsonObject, is_whole: bool = False) -> None:
        assert isinstance(workflow, N8nWorkflow)
        self.title, self.graph = workflow.title, workflow.graph
        self.history, self.is_whole = History(), is_whole
        self._steps, self._fixtures = steps, set(steps)

    @classmethod
    def of(cls, replay: Replay) -> "Flow":
        flow = cls(replay.workflow, replay.variables["steps"], replay.scope == "workflow")
        flow._fixtures, flow.history = replay.fixtures, replay.state(History)
        return flow

    def lacks_fixture(self, name: str) -> bool:
        """In a whole workflow, such a node has merely not run yet."""
        return name not in self._steps and not self.is_whole

    def context_of(self, name: str) -> JsonObject | None:
        """What a loop keeps, which is empty until it has run. A fixture does not tell."""
        is_replayed = self.is_whole and name not in self._fixtures
        return self.history.context.get(name, {} if is_replayed else None)

    def runs_of(self, name: str, towards: Node, output: int | None = None) -> list[Outputs]:
        """Outside a whole workflow a node has one run at most, as its fixture would have it."""
        if self.is_whole:
            return self.history.runs.get(name, [])
        if name not in self._steps or self._steps[name]["status"] == "skipped":
            return []
        if name in self.history.runs:
            return [concatenated(self.history.runs[name])]
        listed = self.graph.branch(name, towards.name) if output is None else output
        return [self.fixture(name, listed)]

    def fixture(self, name: str, listed: int = 0, fed: list[Item] | None = None) -> Outputs:
        """A plain list is what left by the output `listed`.

        Its items are linked to those that it is `fed`, as n8n does for a node that sets no links.
        """
        node, given = self.graph.nodes[name], self._steps[name]["output"]
        if self.is_whole and given and isinstance(given, list) and is_branching(node):
            example = f"`output: {{{node.outputs[0]}: […]}}`"
            raise CannotEvaluate(f"the fixture of `{name}` has to name the output: {example}")
        try:
            branches = as_branches(node, given, listed)
        except ValueError as error:
            raise CannotEvaluate(f"the fixture does not fit: `{name}` {error}") from None

        def parents(index: int, count: int) -> tuple[Item, ...] | None:
            if fed and len(fed) in (1, count):
                return (fed[index % len(fed)],)
            return None if node.wires else ()

        def item(given: JsonObject, index: int, count: int) -> Item:
            json, files = without_files(given)
            return Item(json, name, parents(index, count), files)

        return [[item(each, i, len(items)) for i, each in enumerate(items)] for items in branches]

    def inputs_of(self, node: Node) -> list[Inputs]:
        """Outside a whole workflow: the node's runs, one for each wire that delivers something.

        A node with several inputs takes a wire's items on each.
        """
        by_input: list[list[ItemBatch]] = [[] for _ in range(node.input_count)]
        for wire in node.wires:
            for outputs in self.runs_of(wire.source, node, wire.output):
                if wire.output < len(outputs) and outputs[wire.output]:
                    by_input[wire.input].append(ItemBatch(wire, outputs[wire.output]))
        return [list(inputs) for inputs in zip_longest(*by_input, fillvalue=ItemBatch())]

    def origins_in(self, name: str, node: Node, items: list[Item]) -> list[Item | NoOrigin]:
        """For each item that `node` is given, the item of that earlier node which it came from."""
        origins = [origin_of(item, name) for item in items]
        if "unknown" not in origins:
            return origins
        if name not in self.graph.ancestors(node.name):
            return ["lost"] * len(items)
        # A fixture has no links: it holds one item for all, or one for each of `items`.
        runs, output = self.runs_of(name, node), self.graph.branch(name, node.name)
        given = runs[-1][output] if runs and output < len(runs[-1]) else []
        is_fixture = name in self._fixtures and (self.is_whole or name not in self.history.runs)
        if len(given) == 1 or (is_fixture and len(given) == len(items)):
            return [given[i % len(given)] if o == "unknown" else o for i, o in enumerate(origins)]
        return origins


def origin_of(item: Item, name: str) -> Item | NoOrigin:
    found, is_hidden = [], False
    ahead, seen = [item], {item}
    while ahead:
        earlier = ahead.pop()
        if earlier.node == name:
            found.append(earlier)
        elif earlier.parents is None:
            is_hidden = True
        else:
            new = set(earlier.parents) - seen
            seen |= new
            ahead += new
    if found:
        return found[0] if len(found) == 1 else "several"
    return "unknown" if is_hidden else "lost"

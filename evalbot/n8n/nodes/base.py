"""What a node type answers. The defaults are those of a type that evalbot does not run."""

from typing import TYPE_CHECKING

from evalbot.n8n.node import Node
from evalbot.values import Json, JsonObject, KeyPath

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun


class NodeType:
    # Its items leave it as they came.
    passes_items_on = False
    # Its conditions choose the items that go on, or their way.
    has_conditions = False
    # It ends a loop by itself.
    ends_loops = False
    # A fix may rewrite all its parameters.
    is_fixed_whole = False
    # Its output is a mapping by branch, even where it has only one.
    always_branches = False
    # As a model step, it is an agent even without tools.
    is_always_an_agent = False
    # Its own work needs Luxon.
    uses_luxon = False
    # What it does where the file has no text: n8n leaves a parameter at its default out.
    default_text: str | None = None

    def outputs(self, node: Node) -> list[Json]:
        """Their names, with None for one that has none. If empty, the wires tell their number."""
        return []

    def texts(self, node: Node) -> dict[str, KeyPath]:
        """Where the step's `code`, `prompt` and `system` stand among the node's parameters."""
        return {}

    def tool(self, node: Node) -> str | None:
        """The tool whose calls stand for what it does outside the workflow."""
        return None

    def runs_for_each_item(self, node: Node) -> bool:
        """Whether its JavaScript sees one item at a time."""
        return True

    def inputs_read(self, node: Node) -> tuple[str, ...]:
        """The keys of an eval's `inputs` that it reads, apart from its JavaScript."""
        return ()

    def reads_the_clock(self, node: Node) -> bool:
        return False

    def required_inputs(self, node: Node) -> tuple[int, ...]:
        """Of several inputs, those without which it does not run."""
        return ()

    def lacks(self, node: Node) -> str | None:
        """What rules a replay out before it starts. None if `run` can replay the node."""
        return f"evalbot does not run nodes of the type `{node.type}`"

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        """The items that it gives, each with `json`, and perhaps `binary` and its `output`.

        An item is `from` an index of `turn.batch.items`, or from a list of those or of `Item`s.
        Without that it is linked as n8n would guess.
        """
        raise NotImplementedError

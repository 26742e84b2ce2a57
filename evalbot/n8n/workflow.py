"""A workflow whose steps are n8n's nodes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evalbot.documents.document import Place
from evalbot.errors import Problem
from evalbot.n8n.graph import Graph
from evalbot.n8n.node import entries
from evalbot.n8n.nodes import type_of
from evalbot.n8n.steps import NodeStep
from evalbot.spec.workflow import Workflow
from evalbot.values import JsonObject

if TYPE_CHECKING:
    from evalbot.replay.context import Replay


@dataclass(frozen=True)
class N8nWorkflow(Workflow):
    graph: Graph
    # The file's own object for it, with `id`, `name` and `pinData`.
    content: JsonObject
    # Wires that lead nowhere, which n8n passes over too.
    loose_ends: tuple[tuple[Place, str], ...]

    is_own_format = False

    @property
    def node_steps(self) -> dict[str, NodeStep]:
        steps: dict[str, object] = dict(self.steps)
        return {key: step for key, step in steps.items() if isinstance(step, NodeStep)}

    @property
    def title(self) -> str:
        """Its name in n8n."""
        return str(self.content.get("name") or self.name)

    @property
    def node_names(self) -> set[str]:
        """Those of sub-nodes too."""
        return {str(node.get("name")) for node in entries(self.content, "nodes")}

    @property
    def how_to_record(self) -> str:
        return "pin data in n8n, or read an execution with `evalbot import FILE`"

    def schedule(self, replay: "Replay") -> Iterator[str]:
        from evalbot.n8n.scheduler import due_nodes

        return due_nodes(super().schedule(replay), replay)

    def upstream_of(self, key: str) -> list[str]:
        return self.graph.upstream(key)

    def place_of(self, key: str, text: str | None = None) -> Place:
        node = self.graph.nodes[key]
        return (*node.place, "parameters", *type_of(node).texts(node)[text]) if text else node.place

    def parts_of(self, key: str) -> dict[str, Place]:
        node, *sub_nodes = self.graph.nodes[key].family()
        return {"": node.place} | {sub_node.name: sub_node.place for sub_node in sub_nodes}

    def excerpts(self, keys: Iterable[str]) -> dict[str, Place]:
        found: dict[str, Place] = {}
        for key in keys:
            node = self.graph.nodes[key]
            for text, path in type_of(node).texts(node).items():
                if isinstance(node.get(*path), str):
                    found[f"{self.file}#{key}/{text}"] = self.place_of(key, text)
            if type_of(node).is_fixed_whole and node.parameters:
                found[f"{self.file}#{key}/parameters"] = (*node.place, "parameters")
        return found

    def problem(self, key: str, message: str) -> Problem:
        return Problem(self.file, self.document.line(self.place_of(key)), f"`{key}`: {message}")

    def renames_since(self, old: Workflow) -> dict[str, str]:
        """A node keeps its id when it is renamed."""
        if not isinstance(old, N8nWorkflow):
            return {}
        gone, come = _only_in(old, self), _only_in(self, old)
        return {name: come[node_id] for node_id, name in gone.items() if node_id in come}


def _only_in(workflow: N8nWorkflow, other: N8nWorkflow) -> dict[str, str]:
    """Names by id. Files that were written by hand may give several nodes one id."""
    nodes = [node for node in workflow.graph.nodes.values() if node.name not in other.steps]
    ids = [node.id for node in nodes]
    return {node.id: node.name for node in nodes if node.id and ids.count(node.id) == 1}

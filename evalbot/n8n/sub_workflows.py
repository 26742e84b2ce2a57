"""Finds the workflows of the repository that a node calls."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from evalbot.n8n.node import Node, literal
from evalbot.spec.project import Project, once_per_project
from evalbot.spec.workflow import Workflow

if TYPE_CHECKING:
    from evalbot.n8n.graph import Graph
    from evalbot.n8n.steps import NodeStep
    from evalbot.n8n.workflow import N8nWorkflow

CALLERS = ("executeWorkflow", "ai.toolWorkflow")
# Where a call starts. n8n takes one of the others if the first is not there.
ENTRANCES = (("executeWorkflowTrigger",), ("ai.manualChatTrigger", "start", "manualTrigger"))


def entrance_of(graph: "Graph") -> Node | None:
    nodes = graph.nodes.values()
    return next((node for roles in ENTRANCES for node in nodes if node.role in roles), None)


def callers_in(node: Node) -> list[Node]:
    """The node, or those of its tools, that call a workflow."""
    return [] if node.conduct.disabled else [n for n in node.family() if n.role in CALLERS]


def called_by(node: Node, own: Workflow, project: Project) -> "N8nWorkflow | None":
    """By n8n's id. Exports often lack that, so else by the name that the editor noted beside it."""
    if node.get("source", default="database") != "database":
        return None
    wanted, title = literal(node.get("workflowId")), node.get("workflowId", "cachedResultName")
    callable_ones = _callable_in(project)
    if "".join(str(wanted).split()) == "{{$workflow.id}}":
        return next((w for w in callable_ones if w.name == own.name), None)
    if not wanted or "{{" in str(wanted):
        return None
    found = [w for w in callable_ones if str(w.content.get("id")) == str(wanted)]
    found = found or [w for w in callable_ones if title and w.content.get("name") == title]
    return found[0] if len(found) == 1 else None


def steps_called(
    node: Node, own: Workflow, project: Project
) -> Iterator[tuple["N8nWorkflow", "NodeStep"]]:
    """The steps that a run of the node may get to in sub-workflows, and in theirs."""
    ahead, seen = [(node, own)], set()
    for calling, workflow in ahead:
        for caller in callers_in(calling):
            called = called_by(caller, workflow, project)
            if called is None or called.name in seen:
                continue
            seen.add(called.name)
            start = cast(Node, entrance_of(called.graph)).name
            for key, step in called.node_steps.items():
                if key == start or start in called.graph.ancestors(key):
                    ahead.append((step.node, called))
                    yield called, step


@once_per_project
def _callable_in(project: Project) -> list["N8nWorkflow"]:
    from evalbot.n8n.workflow import N8nWorkflow

    known = project.workflows.values()
    return [w for w in known if isinstance(w, N8nWorkflow) and entrance_of(w.graph)]

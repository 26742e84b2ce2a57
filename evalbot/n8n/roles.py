"""Which n8n nodes can be told from their type to matter: those that branch, and those that act."""

import itertools
import re
from typing import TYPE_CHECKING

from evalbot.n8n.analysis import node_uses
from evalbot.n8n.nodes import type_of
from evalbot.n8n.steps import CodeNode, NodeStep, obstacle
from evalbot.plan.reads import readers_of

if TYPE_CHECKING:
    from evalbot.n8n.workflow import N8nWorkflow

# They leave a draft nothing to check.
_PLUMBING = ("noOp", "merge", "limit", "wait", "stopAndError")
_DATA = {"$", "$input", "$json", "$data", "$node", "$item", "$items"}
_ONLY_READS = re.compile(r"get|read|search|list|lookup|download|select|find", re.I)


def is_beyond_evals(step: NodeStep) -> bool:
    """Whether it cannot be replayed, is only a call, or is code that uses none of its input."""
    if isinstance(step, CodeNode):
        return not (node_uses(step).helpers & _DATA or re.search(r"\bitems?\b", step.code or ""))
    is_idle = step.node.conduct.disabled or step.node.role in _PLUMBING
    return is_idle or step.traits.tool is not None or obstacle(step) is not None


def consequences(key: str, workflow: "N8nWorkflow") -> list[str]:
    """Why a node matters. A Code node's items may pass through others before they do."""
    acting = {name: what for name, step in workflow.node_steps.items() if (what := _doing(step))}
    acting.pop(key, None)
    found = [name for name in readers_of(key, workflow) if name in acting]
    if not found and isinstance(workflow.steps[key], CodeNode):
        later = (name for name in acting if key in workflow.graph.ancestors(name))
        return [f"leads to {acting[name]} `{name}`" for name in itertools.islice(later, 1)]
    return [f"feeds {acting[name]} `{name}`" for name in found]


def _doing(step: NodeStep) -> str | None:
    """What a node does with what it is fed, in words that go before its name."""
    if step.node.conduct.disabled:
        return None
    node = step.node
    if type_of(node).has_conditions:
        return "the conditions of"
    doing = node.get("operation", default="")
    if not step.traits.tool or "read" in node.role.lower():
        return None
    if node.role == "httpRequest":
        doing = node.get("method", default=node.get("requestMethod", default="GET"))
    return None if _ONLY_READS.match(str(doing)) else f"the `{node.role}` node"

"""Which n8n nodes can be told from their type to matter: those that branch, and those that act."""

import re

from evalbot.plan.n8n import node_uses
from evalbot.plan.n8n_lacks import obstacle
from evalbot.spec.n8n.steps import CodeNode, NodeStep
from evalbot.spec.workflow import Step

_DATA = {"$", "$input", "$json", "$data", "$node", "$item", "$items"}
_ONLY_READS = re.compile(r"get|read|search|list|lookup|download|select|find", re.I)
# Of n8n's own types, those that reach nothing outside the workflow.
_STAYS_INSIDE = re.compile(
    r"ai\.|(set|noOp|code|function\w*|merge|wait|split\w+|aggregate|sort|limit|summarize|itemLists"
    r"|removeDuplicates|renameKeys|compareDatasets|dateTime|crypto|html\w*|xml|markdown|editImage"
    r"|convertToFile|extractFromFile|spreadsheetFile|moveBinaryData|compression|stopAndError"
    r"|\w*[rR]ead\w*)$"
)


def is_beyond_evals(step: Step) -> bool:
    """Whether it is a node that cannot be replayed, or code that uses none of its input."""
    if not isinstance(step, NodeStep):
        return False
    if isinstance(step, CodeNode):
        return not (node_uses(step).helpers & _DATA or re.search(r"\bitems?\b", step.code or ""))
    return step.node.conduct.disabled or step.node.role == "noOp" or obstacle(step) is not None


def consequence(step: Step) -> str | None:
    """What a node does with what it is fed, in words that go before its name."""
    if not isinstance(step, NodeStep) or step.node.conduct.disabled:
        return None
    node = step.node
    if node.role in ("if", "switch", "filter"):
        return "the conditions of"
    doing = node.get("operation", default="")
    if node.role == "httpRequest":
        doing = node.get("method", default=node.get("requestMethod", default="GET"))
    is_harmless = _STAYS_INSIDE.match(node.role) or _ONLY_READS.match(str(doing))
    return None if is_harmless else f"the `{node.role}` node"

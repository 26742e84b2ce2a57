"""The node types that evalbot knows. A type imports from `n8n.replay` only inside `run`."""

from evalbot.n8n.node import Node
from evalbot.n8n.nodes.agent import Agent
from evalbot.n8n.nodes.base import NodeType
from evalbot.n8n.nodes.chain import Chain
from evalbot.n8n.nodes.code import CodeType, Function, FunctionItem
from evalbot.n8n.nodes.conditions import Filter, If, Switch
from evalbot.n8n.nodes.edit_fields import EditFields
from evalbot.n8n.nodes.execute_workflow import ExecuteWorkflow
from evalbot.n8n.nodes.http_request import HttpRequest
from evalbot.n8n.nodes.no_op import NoOp
from evalbot.n8n.nodes.openai import OpenAi
from evalbot.n8n.nodes.respond import RespondToWebhook
from evalbot.n8n.nodes.service import Service
from evalbot.n8n.nodes.split_in_batches import SplitInBatches
from evalbot.n8n.services import is_service, makes_media

# By `Node.role`.
NODE_TYPES: dict[str, NodeType] = {
    "ai.agent": Agent(),
    "ai.chainLlm": Chain(),
    "ai.openAi": OpenAi(),
    "code": CodeType(),
    "executeWorkflow": ExecuteWorkflow(),
    "executionData": NoOp(),
    "filter": Filter(),
    "function": Function(),
    "functionItem": FunctionItem(),
    "httpRequest": HttpRequest(),
    "if": If(),
    "noOp": NoOp(),
    "respondToWebhook": RespondToWebhook(),
    "set": EditFields(),
    "splitInBatches": SplitInBatches(),
    "switch": Switch(),
}
_SERVICE, _UNKNOWN = Service(), NodeType()


def type_of(node: Node) -> NodeType:
    if makes_media(node):
        return _SERVICE
    return NODE_TYPES.get(node.role) or (_SERVICE if is_service(node) else _UNKNOWN)


def runs_as(node: Node) -> NodeType:
    """Its type, unless it is disabled: then it only hands its items on."""
    return NODE_TYPES["noOp"] if node.conduct.disabled else type_of(node)

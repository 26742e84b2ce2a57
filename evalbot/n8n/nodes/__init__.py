"""The node types that evalbot knows. A type imports from `n8n.replay` only inside `run`."""

from evalbot.n8n.node import Node
from evalbot.n8n.nodes.agent import Agent
from evalbot.n8n.nodes.base import NodeType
from evalbot.n8n.nodes.chain import Chain
from evalbot.n8n.nodes.classifiers import InformationExtractor, SentimentAnalysis, TextClassifier
from evalbot.n8n.nodes.code import CodeType, Function, FunctionItem
from evalbot.n8n.nodes.conditions import Filter, If, Switch
from evalbot.n8n.nodes.crypto import Crypto
from evalbot.n8n.nodes.date_time import DateTime
from evalbot.n8n.nodes.edit_fields import EditFields
from evalbot.n8n.nodes.execute_workflow import ExecuteWorkflow
from evalbot.n8n.nodes.files import ConvertToFile, ExtractFromFile
from evalbot.n8n.nodes.http_request import HttpRequest
from evalbot.n8n.nodes.lists import (
    Aggregate,
    ItemLists,
    Limit,
    RemoveDuplicates,
    Sort,
    SplitOut,
    Summarize,
)
from evalbot.n8n.nodes.merge import Merge
from evalbot.n8n.nodes.no_op import NoOp
from evalbot.n8n.nodes.openai import OpenAi
from evalbot.n8n.nodes.rename_keys import RenameKeys
from evalbot.n8n.nodes.respond import RespondToWebhook
from evalbot.n8n.nodes.service import Service
from evalbot.n8n.nodes.split_in_batches import SplitInBatches
from evalbot.n8n.nodes.stop_and_error import StopAndError
from evalbot.n8n.nodes.vendors import Anthropic, Gemini
from evalbot.n8n.nodes.wait import Wait
from evalbot.n8n.nodes.xml_to_json import XmlToJson
from evalbot.n8n.services import is_left_to_a_stub, is_service, makes_media

# By `Node.role`.
NODE_TYPES: dict[str, NodeType] = {
    "aggregate": Aggregate(),
    "ai.agent": Agent(),
    "ai.anthropic": Anthropic(),
    "ai.chainLlm": Chain(),
    "ai.googleGemini": Gemini(),
    "ai.informationExtractor": InformationExtractor(),
    "ai.openAi": OpenAi(),
    "ai.sentimentAnalysis": SentimentAnalysis(),
    "ai.textClassifier": TextClassifier(),
    "code": CodeType(),
    "convertToFile": ConvertToFile(),
    "crypto": Crypto(),
    "dateTime": DateTime(),
    "executeWorkflow": ExecuteWorkflow(),
    "executionData": NoOp(),
    "extractFromFile": ExtractFromFile(),
    "filter": Filter(),
    "function": Function(),
    "functionItem": FunctionItem(),
    "httpRequest": HttpRequest(),
    "if": If(),
    "itemLists": ItemLists(),
    "limit": Limit(),
    "merge": Merge(),
    "noOp": NoOp(),
    "removeDuplicates": RemoveDuplicates(),
    "renameKeys": RenameKeys(),
    "respondToWebhook": RespondToWebhook(),
    "set": EditFields(),
    "sort": Sort(),
    "splitInBatches": SplitInBatches(),
    "splitOut": SplitOut(),
    "stopAndError": StopAndError(),
    "summarize": Summarize(),
    "switch": Switch(),
    "wait": Wait(),
    "xml": XmlToJson(),
}
_SERVICE, _UNKNOWN = Service(), NodeType()


def type_of(node: Node) -> NodeType:
    if makes_media(node) or is_left_to_a_stub(node):
        return _SERVICE
    return NODE_TYPES.get(node.role) or (_SERVICE if is_service(node) else _UNKNOWN)


def runs_as(node: Node) -> NodeType:
    """Its type, unless it is disabled: then it only hands its items on."""
    return NODE_TYPES["noOp"] if node.conduct.disabled else type_of(node)

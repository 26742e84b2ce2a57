"""The models of an AI node besides its own: a fallback, and one that mends a reply."""

from evalbot.n8n.analysis import meaningful
from evalbot.n8n.node import Node
from evalbot.n8n.providers import model_node
from evalbot.values import Json


class Menders(set[str]):
    """By name, the models that a replay asked to mend a reply."""


def spare_models(node: Node) -> dict[str, Json]:
    """By name, with their settings."""
    models = (m for member in node.family() for m in member.served_by.get("ai_languageModel", ()))
    return {m.name: [m.type, meaningful(m.parameters)] for m in models if m is not model_node(node)}

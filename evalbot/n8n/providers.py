"""The model that an AI node uses, and the endpoint that serves it."""

from evalbot.errors import CannotEvaluate
from evalbot.n8n.node import Node
from evalbot.spec.providers import Provider
from evalbot.spec.settings import Model, Settings
from evalbot.values import Json, JsonObject, dig

_OWN_FORMATS = {
    "ai.lmChatOpenAi": "openai",
    "ai.openAi": "openai",
    "ai.lmChatAnthropic": "anthropic",
    "ai.anthropic": "anthropic",
}
# An entry of this name under `models` serves these, whatever its provider.
_OTHERS = {
    "ai.lmChatAwsBedrock": "bedrock",
    "ai.lmChatAzureOpenAi": "azure",
    "ai.lmChatDeepSeek": "deepseek",
    "ai.lmChatGoogleGemini": "gemini",
    "ai.googleGemini": "gemini",
    "ai.lmChatGroq": "groq",
    "ai.lmChatMistralCloud": "mistral",
    "ai.lmChatOllama": "ollama",
    "ai.lmChatOpenRouter": "openrouter",
    "ai.lmChatXAiGrok": "xai",
}
VENDORS = _OWN_FORMATS | _OTHERS
# They name their model themselves.
_OWN_MODEL = ("ai.openAi", "ai.anthropic", "ai.googleGemini")


def model_node(node: Node) -> Node | None:
    return node if node.role in _OWN_MODEL else node.sub_node("ai_languageModel")


def model_name(parameters: JsonObject) -> str | None:
    """None where it is left at n8n's default, which differs between n8n's releases."""
    named: Json = next(filter(None, map(parameters.get, ("modelId", "model", "modelName"))), None)
    named = dig(named, "value", default=named)
    return named.removeprefix("=") or None if isinstance(named, str) else None


def model_of(node: Node, name: str | None, settings: Settings) -> Model:
    """The node's own `baseURL` is passed over: only evalbot.yaml says where keys may go."""
    vendor = VENDORS[node.role]
    if node.role in _OTHERS:
        endpoint = settings.models.get(vendor) or settings.endpoint(vendor, name)
    else:
        own = {key: m for key, m in settings.models.items() if key not in _OTHERS.values()}
        endpoint = settings.model_copy(update={"models": own}).endpoint(vendor, name)
    if endpoint is None and name:
        return Model(provider=_format_of(node), model=name)
    if endpoint is None:
        raise CannotEvaluate(
            f"`{node.name}` needs a model, as it names none: add `{vendor}: {vendor}:NAME` under "
            "`models` in evalbot.yaml"
        )
    # Another server may speak only the format that its entry names.
    is_own = node.role in _OWN_FORMATS and not endpoint.base_url
    changes: JsonObject = {"provider": _format_of(node)} if is_own else {}
    if name and name != endpoint.model:
        changes |= {"model": name, "price": None, "params": {}}
    return endpoint.model_copy(update=changes)


def _format_of(node: Node) -> Provider:
    if VENDORS[node.role] != "openai":
        return VENDORS[node.role]
    if node.role == "ai.openAi":
        return "openai-responses" if node.version >= 2 else "openai"
    may = node.role == "ai.lmChatOpenAi" and node.version >= 1.3
    return "openai-responses" if may and node.get("responsesApiEnabled") is not False else "openai"

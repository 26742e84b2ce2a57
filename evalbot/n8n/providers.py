"""The model that an AI node uses, and the endpoint that serves it."""

from evalbot.errors import CannotEvaluate
from evalbot.n8n.node import Node
from evalbot.spec.settings import Model, Provider, Settings
from evalbot.values import Json, JsonObject, dig

_OWN_FORMATS = {
    "ai.lmChatOpenAi": "openai",
    "ai.openAi": "openai",
    "ai.lmChatAnthropic": "anthropic",
}
# These speak OpenAI's format. The entry of this name under `models` says where.
_COMPATIBLE = {
    "ai.lmChatAzureOpenAi": "azure",
    "ai.lmChatDeepSeek": "deepseek",
    "ai.lmChatGoogleGemini": "gemini",
    "ai.lmChatGroq": "groq",
    "ai.lmChatMistralCloud": "mistral",
    "ai.lmChatOllama": "ollama",
    "ai.lmChatOpenRouter": "openrouter",
    "ai.lmChatXAiGrok": "xai",
}
VENDORS = _OWN_FORMATS | _COMPATIBLE


def model_node(node: Node) -> Node | None:
    return node if node.role == "ai.openAi" else node.sub_node("ai_languageModel")


def model_name(parameters: JsonObject) -> str | None:
    """None where it is left at n8n's default, which differs between n8n's releases."""
    named: Json = next(filter(None, map(parameters.get, ("modelId", "model", "modelName"))), None)
    named = dig(named, "value", default=named)
    return named.removeprefix("=") or None if isinstance(named, str) else None


def model_of(node: Node, name: str | None, settings: Settings) -> Model:
    """The node's own `baseURL` is passed over: only evalbot.yaml says where keys may go."""
    vendor = VENDORS[node.role]
    if node.role in _COMPATIBLE:
        endpoint = settings.models.get(vendor)
    else:
        own = {key: m for key, m in settings.models.items() if key not in _COMPATIBLE.values()}
        endpoint = settings.model_copy(update={"models": own}).endpoint(vendor, name)
    if endpoint is None and name and node.role in _OWN_FORMATS:
        return Model(provider=_format_of(node), model=name)
    if endpoint is None:
        entry = "{model: NAME, base_url: URL, api_key_env: VARIABLE}"
        entry = entry if node.role in _COMPATIBLE else f"{vendor}:NAME"
        needs = f"an endpoint for {vendor}" if name else "a model, as it names none"
        raise CannotEvaluate(
            f"`{node.name}` needs {needs}: add `{vendor}: {entry}` under `models` in evalbot.yaml"
        )
    # Another server may speak only the format that its entry names.
    changes: JsonObject = {} if endpoint.base_url else {"provider": _format_of(node)}
    if name and name != endpoint.model:
        changes |= {"model": name, "price": None, "params": {}}
    return endpoint.model_copy(update=changes)


def _format_of(node: Node) -> Provider:
    if node.role == "ai.lmChatAnthropic":
        return "anthropic"
    if node.role == "ai.openAi":
        return "openai-responses" if node.version >= 2 else "openai"
    may = node.role == "ai.lmChatOpenAi" and node.version >= 1.3
    return "openai-responses" if may and node.get("responsesApiEnabled") is not False else "openai"

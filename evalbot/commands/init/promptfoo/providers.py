"""promptfoo's providers as entries of `models`. A key is named, and never copied."""

import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from pydantic import ValidationError

from evalbot.commands.init.promptfoo import environment
from evalbot.commands.init.promptfoo.entry import DATA_FILES, Entry, slug
from evalbot.json_text import parse_json
from evalbot.privacy.masker import holds_secret
from evalbot.privacy.shapes import names_a_secret
from evalbot.spec.base import first_cause
from evalbot.spec.providers import PROVIDERS
from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject, dig, to_json

_RENAMED = {
    "azureopenai": "azure",
    "google": "gemini",
    "vertex": "gemini",
    "palm": "gemini",
    "hf": "huggingface",
    "togetherai": "together",
    **dict.fromkeys(("alicloud", "aliyun", "dashscope"), "alibaba"),
}
_COMPATIBLE: dict[str, tuple[str, str | None]] = {
    "aimlapi": ("https://api.aimlapi.com/v1", "AIML_API_KEY"),
    "alibaba": ("https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"),
    "ai21": ("https://api.ai21.com/studio/v1", "AI21_API_KEY"),
    "cohere": ("https://api.cohere.ai/compatibility/v1", "COHERE_API_KEY"),
    "cometapi": ("https://api.cometapi.com/v1", "COMETAPI_KEY"),
    "huggingface": ("https://router.huggingface.co/v1", "HF_TOKEN"),
    "nscale": ("https://inference.api.nscale.com/v1", "NSCALE_SERVICE_TOKEN"),
    "vercel": ("https://ai-gateway.vercel.sh/v1", "VERCEL_AI_GATEWAY_API_KEY"),
    "voyage": ("https://api.voyageai.com/v1", "VOYAGE_API_KEY"),
    "docker": ("http://localhost:12434/engines/v1", None),
    "github": ("https://models.github.ai/inference", "GITHUB_TOKEN"),
    "hyperbolic": ("https://api.hyperbolic.xyz/v1", "HYPERBOLIC_API_KEY"),
    "lambdalabs": ("https://api.lambda.ai/v1", "LAMBDA_API_KEY"),
    "llamaapi": ("https://api.llama.com/compat/v1", "LLAMA_API_KEY"),
    "localai": ("http://localhost:8080/v1", None),
    "cerebras": ("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
    "fireworks": ("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    "litellm": ("http://127.0.0.1:4000", "LITELLM_API_KEY"),
    "perplexity": ("https://api.perplexity.ai", "PERPLEXITY_API_KEY"),
}
_MODES = ("chat", "messages", "completion", "responses", "converse", "embedding", "embeddings")
_NOT_CHAT = re.compile(
    r"(assistant|image|video|realtime|moderation|live|agent|claude-|codex|chatkit|kb|transcri)"
    r"[\w-]*:|(claude-agent-sdk|claude-code|codex[\w-]*|moderation)$"
)
_SAME = (
    *("temperature", "max_tokens", "top_p", "top_k", "seed", "stop", "stop_sequences", "thinking"),
    *("presence_penalty", "frequency_penalty", "response_format", "reasoning_effort", "reasoning"),
    *("max_completion_tokens", "verbosity", "safetySettings", "topK", "thinkingConfig"),
    *("responseMimeType", "responseSchema", "instructions", "output_config"),
    *("tools", "tool_choice", "parallel_tool_calls", "web_search_options"),
    *("functions", "function_call", "toolConfig"),
)
PARAMS = {name: name for name in _SAME} | {
    **dict.fromkeys(("max_output_tokens", "maxOutputTokens", "num_predict"), "max_tokens"),
    "topP": "top_p",
    "stopSequences": "stop",
    "response_mime_type": "responseMimeType",
    "response_schema": "responseSchema",
}
_NESTED = ("generationConfig", "inferenceConfig")
_PASSED_ON = ("passthrough", "extra_body")
_ENDPOINT = ("apiKey", "apiKeyEnvar", "apiKeyRequired", "apiBaseUrl", "apiHost", "headers")
_TOOLS = ("mcp", "functionToolCallbacks")
_REASONS = re.compile(r"o[134]|gpt-5")
_LOCAL = ("localhost", "127.0.0.1", "0.0.0.0", "::1", "host.docker.internal")


@dataclass(frozen=True)
class Provider:
    entry: Entry
    label: str
    # As evalbot.yaml has it.
    model: JsonObject
    # Unless it is an `llm` step: its step without the prompt, and the code that takes the answer.
    request: JsonObject | None = None
    transforms: tuple[Entry, ...] = ()
    # What it puts before every prompt.
    system: str | None = None

    @property
    def system_file(self) -> str | None:
        return _text_file(self.entry["config"]["systemInstruction"])

    @property
    def written(self) -> Json:
        is_short = self.model.keys() == {"provider", "model"}
        return "{provider}:{model}".format(**self.model) if is_short else self.model

    @property
    def gives_json(self) -> bool:
        """promptfoo parses the reply of a model that has a schema."""
        wanted = self.model.get("params", {}).get("response_format")
        return isinstance(wanted, dict) and wanted.get("type") == "json_schema"


def with_name(entry: Entry) -> tuple[Entry, str]:
    if entry.names_a_file and (loaded := entry.loaded()):
        entry = loaded[0]
    name = entry["id"].value or entry.value
    if isinstance(name, dict) and name is entry.value and len(name) == 1:
        [(name, entry)] = entry.items().items()
        entry = entry.holding({key: e.value for key, e in entry.items().items()} | {"id": name})
    if not isinstance(name, str):
        raise entry.refusal("a provider is a name, or a mapping with an `id`")
    return entry, name


def provider_of(entry: Entry, config: Entry) -> Provider:
    entry, name = with_name(entry)
    vendor, model = _named(entry, environment.in_model_name(entry, name))
    settings = entry["config"]
    found: JsonObject = {"provider": "openai" if vendor in _COMPATIBLE else vendor, "model": model}
    label = slug(str(entry["label"].value or "")) or slug(model.rpartition("/")[2]) or "model"
    found |= _endpoint(vendor, label, entry, config)
    system = _system(settings["systemInstruction"]) if vendor == "gemini" else None
    params = params_of(settings, known=(*_ENDPOINT, *(["systemInstruction"] if system else [])))
    if vendor.startswith("openai") and _REASONS.match(model):
        # promptfoo does not send these to such a model.
        params = {k: v for k, v in params.items() if k not in ("temperature", "max_tokens")}
    found |= {"params": params} if params else {}
    try:
        Model.model_validate(found)
    except ValidationError as error:
        raise entry.refusal(first_cause(error)) from None
    return Provider(entry, label, found, system=system)


def _text_file(entry: Entry) -> str | None:
    is_text = entry.names_a_file and not (entry.script or entry.value.endswith(DATA_FILES))
    return entry.path_of(entry.value) if is_text else None


def _system(entry: Entry) -> str | None:
    if file := _text_file(entry):
        return entry.text_in(file)
    written = with_files(entry)
    parts = written.get("parts", []) if isinstance(written, dict) else [{"text": written}]
    texts = [dig(part, "text") for part in parts] if isinstance(parts, list) else []
    if written and not (texts and all(isinstance(text, str) for text in texts)):
        raise entry.refusal("must be a text")
    return "\n".join(texts) if written else None


def _setting(entry: Entry) -> Json:
    value = with_files(entry)
    if isinstance(value, str) and environment.TAG.fullmatch(value):
        value = environment.in_text(entry, value)
        with suppress(ValueError):
            return parse_json(value)
    return value


def _named(entry: Entry, name: str) -> tuple[str, str]:
    vendor, _, model = name.partition(":")
    if vendor == "vertex":
        if "claude" in model:
            vendor, model = "anthropic", re.sub(r"(-v\d)?@", "-", model.removesuffix("@latest"))
        elif "gemini" not in model:
            raise entry.refusal("Vertex AI is not among evalbot's providers")
        entry.note("evalbot calls this model at its maker's own API, not at Vertex AI")
    vendor = _RENAMED.get(vendor, vendor)
    if vendor in ("file", "exec", "python", "golang", "http", "https"):
        raise entry.refusal("only a model is converted here")
    is_other_api = vendor in ("openai", "anthropic", "azure", "gemini", "bedrock", "xai")
    is_no_chat = bool(is_other_api and _NOT_CHAT.match(model))
    is_no_chat |= vendor == "huggingface" and not model.startswith("chat:")
    if vendor not in (*PROVIDERS, *_COMPATIBLE) or is_no_chat:
        raise entry.refusal(f"`{name.partition('?')[0]}` is not among evalbot's providers")
    mode, _, rest = model.partition(":")
    if mode in _MODES:
        model = rest
        vendor += "-responses" if (vendor, mode) == ("openai", "responses") else ""
    named = entry["config"]["model"]
    if not (model := model or environment.in_model_name(named, str(named.value or ""))):
        raise entry.refusal(f"`{name}` names no model")
    return vendor, model


def params_of(settings: Entry, known: tuple[str, ...] = ()) -> JsonObject:
    params: JsonObject = {}
    for key, entry in settings.items().items():
        if key in _TOOLS and entry:
            raise entry.refusal(f"`{key}` is not converted; write an `agent` step with `tools`")
        if key in _NESTED:
            params |= params_of(entry)
        elif key in _PASSED_ON:
            params |= {name: inner.value for name, inner in entry.items().items()}
        elif key in PARAMS:
            params[PARAMS[key]] = _setting(entry)
    settings.note_unknown_keys({*known, *PARAMS, *_NESTED, *_PASSED_ON, *_TOOLS, "model"})
    if re.search(r"\{\{\s*\w", to_json(params)):
        raise settings.refusal("a model's parameters cannot be templates")
    if holds_secret(params):
        raise settings.refusal("a parameter holds a key, which is not copied")
    return params


def with_files(entry: Entry) -> Json:
    if entry.names_a_file:
        if entry.script:
            raise entry.refusal("a setting that a program gives is not converted")
        entry.note_copy(path := entry.path_of(entry.value), "evalbot's files")
        return entry.data_in(path).value if path.endswith(DATA_FILES) else entry.text_in(path)
    if isinstance(entry.value, list):
        return [with_files(item) for item in entry.each()]
    if isinstance(entry.value, dict):
        return {k: with_files(entry.holding(v)) for k, v in entry.value.items()}
    return entry.value


def _endpoint(vendor: str, label: str, entry: Entry, config: Entry) -> JsonObject:
    settings = entry["config"]
    url, usual = _COMPATIBLE.get(vendor) or (None, next(iter(PROVIDERS[vendor].keys), None))
    url = _address(vendor, entry, config) or url
    found: JsonObject = {"base_url": url} if url else {}
    key, variable = settings["apiKey"], settings["apiKeyEnvar"].value
    if named := re.fullmatch(r"\$?\{+\s*(?:env[.:])?(\w+)\b.*\}|\$(\w+)", str(key.value)):
        variable = named[1] or named[2]
    elif url and urlsplit(url).hostname in _LOCAL and vendor not in _COMPATIBLE:
        pass
    elif key:
        # The provider's usual key was never sent to this address, and must not be now.
        variable = variable or (_key_name(label) if url and vendor not in _COMPATIBLE else usual)
        key.note(f"the key is not copied; set {variable}")
    elif url and settings["apiKeyRequired"].value is not False:
        variable = variable or usual
    if variable and (url or variable != usual):
        found["api_key_env"] = variable
    headers = _headers(settings)
    return found | ({"headers": headers} if headers else {})


def _headers(settings: Entry) -> dict[str, str]:
    headers = {}
    for name, header in settings["headers"].items().items():
        if names_a_secret(name) or holds_secret({name: header.value}) or "{" in str(header.value):
            header.note(f"the header `{name}` is not copied; name its key in `api_key_env`")
        else:
            headers[name] = str(header.value)
    return headers


def _key_name(label: str) -> str:
    return re.sub(r"^(?=\d)", "_", label.upper().replace("-", "_")) + "_API_KEY"


def _address(vendor: str, entry: Entry, config: Entry) -> str | None:
    settings, prefix = entry["config"], vendor.removesuffix("-responses").upper()
    variables = config["env"].items() | entry["env"].items()
    names = (f"{prefix}_API_BASE_URL", f"{prefix}_BASE_URL")
    host = settings["apiHost"] or variables.get(f"{prefix}_API_HOST")
    written = host or settings["apiBaseUrl"] or next(filter(None, map(variables.get, names)), None)
    if not written:
        return None
    url = environment.in_setting(written, str(written.value)).rstrip("/")
    if host:
        url = url if "://" in url else f"https://{url}"
    if (host and prefix == "OPENAI") or (vendor == "ollama" and not url.endswith("/v1")):
        url += "/v1"
    if "{" in url or not re.fullmatch(r"https?://([^/\[\]]+|\[::1\](:\d+)?)(/.*)?", url):
        raise written.refusal("must be an address that starts with http:// or https://")
    if holds_secret(url) or re.search("[@?]", url):
        raise written.refusal("the address may hold a key, which is not copied")
    return url

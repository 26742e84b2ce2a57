"""The providers that are known by name: where each is, what it speaks, and where its key is."""

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Literal

from msgspec import Struct, field
from msgspec.structs import replace


class Service(Struct, frozen=True):
    # Modules of `models/wire`. evalbot speaks the first, and an app may speak any.
    formats: tuple[str, ...]
    url: str
    # The variables that usually hold the key. The first that is set counts.
    keys: tuple[str, ...] = ()
    # A pattern for its hosts, if there are more than the one in `url`.
    hosts: str = ""
    # What its addresses end in, whether or not the user writes that.
    root: str = ""
    # What stands between that and a format's path: in evalbot's calls, and as a pattern for apps'.
    mount: str = ""
    app_mounts: str = ""
    # The header for the key, if it is not the format's.
    key_header: str = ""
    # Where each account has its own address: the variables that say which, and what it is then.
    url_variables: tuple[str, ...] = ()
    url_template: str = "{}"
    # For an app: the variables that point an SDK at the gateway, and others that it needs.
    addresses: Mapping[str, str] = field(default_factory=dict)
    stand_ins: Mapping[str, str] = field(default_factory=dict)

    def is_at(self, host: str) -> bool:
        return bool(re.fullmatch(self.hosts or re.escape(self.url.split("/")[2]), host))


_LIKE_OPENAI = ("chat", "responses")
_STAND_IN = "held-by-evalbot"
_OPENAI = Service(
    _LIKE_OPENAI,
    "https://api.openai.com/v1",
    ("OPENAI_API_KEY",),
    hosts=r"(\w+\.)?api\.openai\.com",
    addresses={"OPENAI_BASE_URL": "/v1", "OPENAI_API_BASE": "/v1"},
    stand_ins={"OPENAI_API_KEY": f"sk-{_STAND_IN}"},
)
PROVIDERS = {
    "openai": _OPENAI,
    "openai-responses": replace(_OPENAI, formats=("responses", "chat")),
    "anthropic": Service(
        ("messages",),
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        root="/v1",
        addresses={"ANTHROPIC_BASE_URL": "", "ANTHROPIC_API_URL": ""},
        stand_ins={"ANTHROPIC_API_KEY": f"sk-ant-{_STAND_IN}"},
    ),
    "gemini": Service(
        ("gemini", "chat"),
        "https://generativelanguage.googleapis.com",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
        root="/v1beta",
        app_mounts="/openai",
        addresses={"GOOGLE_GEMINI_BASE_URL": "/gemini"},
    ),
    "azure": Service(
        _LIKE_OPENAI,
        "https://resource.openai.azure.com",
        ("AZURE_OPENAI_API_KEY",),
        hosts=r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
        root="/openai",
        mount="/v1",
        app_mounts=r"/v1|/deployments/(?P<model>\w[\w.-]*)",
        key_header="api-key",
        url_variables=("AZURE_OPENAI_ENDPOINT",),
        addresses={"AZURE_OPENAI_ENDPOINT": "/azure"},
        stand_ins={"OPENAI_API_VERSION": "2024-10-21"},
    ),
    "bedrock": Service(
        ("converse",),
        "https://bedrock-runtime.us-east-1.amazonaws.com",
        ("AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY"),
        hosts=r"bedrock-runtime(-fips)?\.[\w-]+\.amazonaws\.com",
        url_variables=("AWS_REGION", "AWS_DEFAULT_REGION"),
        url_template="https://bedrock-runtime.{}.amazonaws.com",
        stand_ins={
            "AWS_ACCESS_KEY_ID": _STAND_IN,
            "AWS_SECRET_ACCESS_KEY": _STAND_IN,
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        },
    ),
    "openrouter": Service(_LIKE_OPENAI, "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
    "groq": Service(_LIKE_OPENAI, "https://api.groq.com/openai/v1", ("GROQ_API_KEY",)),
    "mistral": Service(("chat",), "https://api.mistral.ai/v1", ("MISTRAL_API_KEY",)),
    "deepseek": Service(("chat",), "https://api.deepseek.com/v1", ("DEEPSEEK_API_KEY",)),
    "xai": Service(_LIKE_OPENAI, "https://api.x.ai/v1", ("XAI_API_KEY",)),
    "together": Service(
        ("chat",),
        "https://api.together.xyz/v1",
        ("TOGETHER_API_KEY",),
        hosts=r"api\.together\.(xyz|ai)",
    ),
    "ollama": Service(
        _LIKE_OPENAI,
        "http://127.0.0.1:11434/v1",
        hosts=r"(127\.0\.0\.1|localhost|host\.docker\.internal|ollama):11434",
    ),
}
# An app finds these set up whatever the settings say. Many an app chooses its provider by the keys
# that it finds, so it finds the others only if the settings name them.
ALWAYS_OFFERED = ("openai", "anthropic")

if TYPE_CHECKING:
    Provider = str
else:
    Provider = Literal[tuple(PROVIDERS)]


def stand_ins(named: Iterable[Provider]) -> dict[str, str]:
    """Dummy keys, and whatever else an SDK wants before it sends a request."""
    found: dict[str, str] = {}
    for service in (PROVIDERS[name] for name in (*ALWAYS_OFFERED, *named)):
        if service.stand_ins.keys().isdisjoint(service.keys):
            found |= dict.fromkeys(service.keys, _STAND_IN)
        found |= service.stand_ins
    return found


def addresses(named: Iterable[Provider]) -> dict[str, str]:
    """The variables that point an SDK at the gateway, each with what follows its address."""
    services = (PROVIDERS[name] for name in (*ALWAYS_OFFERED, *named))
    return {name: path for service in services for name, path in service.addresses.items()}

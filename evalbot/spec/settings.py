"""evalbot.yaml."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, field_validator, model_validator

from evalbot.deferring import Deferred, no_items
from evalbot.errors import CannotEvaluate
from evalbot.results import Policy
from evalbot.spec.base import JsonSchema, Name, Seconds, Spec
from evalbot.spec.batches import Batch
from evalbot.spec.egress import Egress
from evalbot.spec.providers import PROVIDERS, Provider, Service
from evalbot.spec.services import HostName, SandboxService
from evalbot.values import Json, JsonObject

SandboxMode = Literal["auto", "docker", "local"]

ROLES = ("default", "judge", "user", "assistant")
# 7 of 7 against 0 of 7 is the least evidence that makes a regression significant.
FEWEST_SAMPLES = 7
# To Ollama, these are sizes and editions of the model `mistral`.
_OLLAMAS_MISTRAL = re.compile(r"mistral:(latest|instruct|text|v?\d.*)")


def split_model_name(name: str) -> tuple[Provider | None, str]:
    """Splits off the provider. `anthropic:claude` names a provider; `llama3:8b` does not."""
    provider, _, model = name.partition(":")
    if model and provider in PROVIDERS and not _OLLAMAS_MISTRAL.fullmatch(name):
        return provider, model
    return None, name


def vendor_of(provider: Provider) -> str:
    """Who serves a wire format. Both OpenAI formats are served by one endpoint, with one key."""
    return provider.removesuffix("-responses")


class Price(Spec):
    """USD per million tokens."""

    input: float = Field(ge=0, description="USD per million input tokens.")
    output: float = Field(ge=0, description="USD per million output tokens.")


class Model(Spec):
    provider: Provider = Field(
        default="openai",
        description="Who serves it, or with a `base_url`, whose API the server has.",
    )
    model: Name = Field(description="The model's name at its provider.")
    base_url: str | None = Field(
        default=None, description="The address of a compatible server, in place of the provider's."
    )
    api_key_env: str | None = Field(
        default=None,
        description="The environment variable with the key. With a `base_url`, no key is "
        "sent unless one is named here.",
    )
    headers: dict[str, str] = Field(
        default_factory=dict, description="HTTP headers, sent as written."
    )
    params: JsonObject = Field(
        default_factory=dict, description="Parameters of every request, such as `temperature`."
    )
    price: Price | None = Field(
        default=None, description="What tokens cost, in place of the listed price."
    )

    @field_validator("base_url")
    @classmethod
    def _is_http(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("must start with http:// or https://")
        if parts.username or parts.password:
            raise ValueError("may not hold a password; name the key's variable in `api_key_env`")
        return url

    @field_validator("api_key_env")
    @classmethod
    def _is_variable_name(cls, name: str | None) -> str | None:
        if name is not None and not name.isidentifier():
            raise ValueError("must be the name of an environment variable, not the key itself")
        return name

    @property
    def service(self) -> Service:
        return PROVIDERS[self.provider]

    @property
    def key_variables(self) -> tuple[str, ...]:
        """Where its key may be. The usual key is never sent to another server unasked."""
        if self.api_key_env:
            return (self.api_key_env,)
        if not self.base_url:
            return self.service.keys
        url = urlsplit(self.base_url)
        is_an_account = self.service.url_variables and self.service.is_at(url.netloc.lower())
        return self.service.keys if is_an_account and url.scheme == "https" else ()

    @property
    def vendor(self) -> str:
        return vendor_of(self.provider)


def _expand_model(value: Any) -> Any:
    entry = {"model": value} if isinstance(value, str) else value
    if isinstance(entry, dict) and isinstance(entry.get("model"), str):
        provider, model = split_model_name(entry["model"])
        # A proxy may well call one of its models `anthropic:claude`.
        if provider and entry.get("provider", provider) == provider:
            return entry | {"provider": provider, "model": model}
    return entry


class Http(Spec):
    """How to reach a tool for real. Strings are templates over `args` and `env`."""

    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"] = Field(
        default="GET", description="The HTTP method."
    )
    url: Name = Field(description="The address. Its host has to be in `egress`.")
    headers: dict[str, str] = Field(default_factory=dict, description="The request's headers.")
    query: JsonObject | str = Field(
        default_factory=dict, description="The query string, or its parameters."
    )
    body: Json = Field(default=None, alias="json", description="The request's JSON body.")

    @field_validator("method", mode="before")
    @classmethod
    def _any_case(cls, method: Any) -> Any:
        return method.upper() if isinstance(method, str) else method


class Tool(Spec):
    description: str = Field(default="", description="What a model is told of the tool.")
    parameters: JsonSchema = Field(
        default_factory=lambda: {"type": "object", "properties": {}},
        description="A JSON Schema of its arguments.",
    )
    mutating: bool = Field(
        default=True,
        description="Whether it has side effects. If so, a replay intercepts its calls.",
    )
    http: Http | None = Field(
        default=None,
        description="How to call it for real. Strings are templates over `args` and `env`.",
    )
    patch: Name | None = Field(
        default=None,
        description="The Python function of your app that is this tool, as "
        "`package.module:function`.",
    )

    @field_validator("patch")
    @classmethod
    def _names_a_function(cls, patch: str | None) -> str | None:
        module, _, name = (patch or "m:f").partition(":")
        if not all(part.isidentifier() for part in f"{module}.{name}".split(".")):
            raise ValueError("must be `package.module:function`")
        return patch


class Budget(Spec):
    per_eval_usd: float = Field(
        default=0.50,
        ge=0,
        description="USD for one eval, with all its samples, both sides and its judges.",
    )
    per_run_usd: float = Field(default=5, ge=0, description="USD for all the evals of one command.")
    assistant_usd: float = Field(
        default=1, ge=0, description="USD for the assistant's drafts and fixes in one command."
    )
    per_eval_tokens: int = Field(default=200_000, ge=0, description="Tokens for one eval.")
    per_run_tokens: int = Field(
        default=5_000_000, ge=0, description="Tokens for all the evals of one command."
    )


class SandboxSettings(Spec):
    mode: SandboxMode = Field(
        default="auto",
        description="Where code runs. `auto` uses Docker if an engine answers; `local` runs code "
        "unconfined on this machine.",
    )
    image: Name | None = Field(default=None, description="The Docker image that code runs in.")
    setup: list[Name] = Field(
        default_factory=no_items,
        description="Shell commands that install dependencies into the image.",
    )
    setup_files: list[Name] = Field(
        default_factory=no_items, description="The files that `setup` needs, as paths or globs."
    )
    services: Deferred[dict[HostName, SandboxService]] = Field(
        default_factory=dict,
        description="Containers that run beside the app, such as a database, by their host names.",
    )
    memory: str = Field(default="512m", description="The memory limit, such as 512m or 2g.")
    timeout: Seconds = Field(
        default=60, description="Seconds after which code fails, unless its step has a `timeout`."
    )

    @model_validator(mode="after")
    def _memory_has_a_unit(self) -> Self:
        size = self.memory.lower().removesuffix("b")
        if not (size[:-1].isdecimal() and size[-1] in "mg" and self.memory_bytes >= 2**25):
            raise ValueError("`memory` must be a size such as 512m or 2g, and at least 32m")
        return self

    @property
    def memory_bytes(self) -> int:
        size = self.memory.lower().removesuffix("b")
        return int(size[:-1]) * (2**30 if size[-1] == "g" else 2**20)


class Gate(Spec):
    stale: Policy = Field(
        default="fail",
        description="What to do when a change leaves an eval without the fixtures that its step "
        "reads.",
    )
    orphaned: Policy = Field(
        default="fail", description="What to do when a change removes an eval's step or workflow."
    )
    weakened: Policy = Field(
        default="warn", description="What to do when a change deletes, disables or loosens an eval."
    )
    uncovered: Policy = Field(
        default="warn", description="What to do when no eval tests a changed step."
    )
    max_samples: int = Field(
        default=20,
        le=200,
        description="The most samples of each side that are taken to tell a regression from noise.",
    )

    @field_validator("max_samples")
    @classmethod
    def _can_block(cls, samples: int) -> int:
        if samples < FEWEST_SAMPLES:
            raise ValueError(
                f"must be at least {FEWEST_SAMPLES}: fewer samples cannot tell a regression "
                "from noise, so none would ever block"
            )
        return samples


ModelEntry = Annotated[Model, BeforeValidator(_expand_model, json_schema_input_type=Model | str)]


class Settings(Spec):
    workflows: list[Name] = Field(
        default_factory=lambda: ["workflows/*.yaml", "workflows/*.yml", "workflows/*.json"],
        description="Globs of the workflow files and n8n exports.",
    )
    not_evals: list[Name] = Field(
        default_factory=no_items,
        description="Globs of YAML files under evals/ that are another tool's, and are not read.",
    )
    models: dict[str, ModelEntry] = Field(
        default_factory=dict,
        description="Models by name. `default` serves steps; `judge`, `user` and `assistant` fall "
        "back to it. `embedding` serves `similar`.",
    )
    tools: Deferred[dict[str, Tool]] = Field(
        default_factory=dict, description="The tools that steps may call, by name."
    )
    egress: Deferred[list[Egress]] = Field(
        default_factory=no_items,
        description="The hosts that tools with `http` and an app's requests may really read from. "
        "For an app, an entry may be a mapping that adds keys.",
    )
    budget: Budget = Field(
        default_factory=Budget, description="The most that model calls may cost."
    )
    concurrency: int = Field(
        default=16, ge=1, le=1024, description="How many evals and model calls run at once."
    )
    sandbox: SandboxSettings = Field(
        default_factory=SandboxSettings, description="Where code runs, and within what limits."
    )
    gate: Gate = Field(
        default_factory=Gate, description="What blocks a change. `check` reads this from the base."
    )
    behaviour: bool = Field(
        default=True,
        description="Whether `check` replays passing evals on the base too, to say what changed.",
    )
    automatic: bool | list[Name] = Field(
        default=True,
        description="Whether drafts and the assistant's fixes are proposed unasked, or the "
        "workflows for which they are.",
    )
    runs: list[Name] = Field(
        default_factory=no_items, description="Folders of the repository with recorded runs."
    )
    retention_days: int = Field(
        default=90, ge=1, description="Days after which stored runs and cached replies are deleted."
    )
    batches: Deferred[dict[str, Batch]] = Field(
        default_factory=dict, description="Named sets of evals, which may run on a schedule."
    )

    @property
    def vendors(self) -> tuple[str, ...]:
        return tuple(sorted({model.vendor for model in self.models.values()}))

    def is_automatic(self, workflow: str) -> bool:
        """Whether candidates, drafts and the assistant's fixes are proposed unasked."""
        return self.automatic is True or workflow in (self.automatic or ())

    def model(self, name: str | None = None) -> Model:
        """Resolves a key of `models`, `provider:model`, or a model of the default endpoint."""
        name = name or "default"
        default = self.models.get("default")
        if name in self.models:
            return self.models[name]
        if name == "embedding":
            raise CannotEvaluate(
                "`similar` needs a model: add `embedding: openai:text-embedding-3-small`, or "
                "another, to `models` in evalbot.yaml"
            )
        if name in ROLES:
            if default is None:
                raise CannotEvaluate(
                    "no model is set: add `models: {default: openai:gpt-6-luna}` (its key is "
                    "OPENAI_API_KEY), or another model, to evalbot.yaml"
                )
            return default
        provider, model = split_model_name(name)
        return self.served_by(provider or (default.provider if default else "openai"), model)

    def served_by(self, provider: Provider, model: str) -> Model:
        """A provider's model, at the address and with the key that the settings give for it."""
        endpoint = self.endpoint(vendor_of(provider), model)
        if endpoint is None:
            return Model(provider=provider, model=model)
        changes: JsonObject = {"provider": provider}
        if endpoint.model != model:
            changes |= {"model": model, "price": None, "params": {}}
        return endpoint.model_copy(update=changes)

    def endpoint(self, vendor: str, model: str | None = None) -> Model | None:
        """The vendor's entry for this very model, else `default`, else its first."""
        entries = [item for item in self.models.items() if item[1].vendor == vendor]
        entries.sort(key=lambda item: (item[1].model != model, item[0] != "default"))
        return entries[0][1] if entries else None

"""The `llm` step: one prompt, one reply."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from evalbot.deferring import Deferred
from evalbot.documents.document import Place
from evalbot.repo.version import BadFile
from evalbot.spec.base import JsonSchema, Name
from evalbot.spec.messages import Messages, contents_of, files_in, read_attachment
from evalbot.spec.project import Project
from evalbot.spec.step import FingerprintPart, Prompt, Remark, Text, Traits
from evalbot.spec.workflow import Workflow
from evalbot.steps.base import WrittenStep
from evalbot.values import Json, JsonObject, walk

if TYPE_CHECKING:
    from evalbot.replay.context import Replay


class ModelStep(WrittenStep):
    """A step that is a prompt."""

    prompt: str | None = Field(default=None, description="The user's message, as a template.")
    prompt_file: Name | None = Field(
        default=None, description="A file with the `prompt`, from the repository's root."
    )
    system: str | None = Field(default=None, description="The system prompt, as a template.")
    system_file: Name | None = Field(
        default=None, description="A file with the `system`, from the repository's root."
    )
    messages: Deferred[Messages | None] = Field(
        default=None,
        description="Messages before the `prompt`, or in its place: a list of `{role, content}`, "
        "one expression that gives one, or a template of its JSON.",
    )
    model: Name | None = Field(
        default=None,
        description="A name under `models` in evalbot.yaml, or `provider:model`. Without it, "
        "the default model.",
    )
    params: JsonObject = Field(
        default_factory=dict,
        description="Parameters of the request, such as `temperature`. They override the model's.",
    )
    output_schema: JsonSchema | None = Field(
        default=None, alias="schema", description="A JSON Schema that the reply has to fit."
    )

    @model_validator(mode="after")
    def _has_one_prompt(self) -> Self:
        self._require_one("prompt", "prompt_file", optional=self.messages is not None)
        if isinstance(self.messages, str) and not self.messages.lstrip().startswith(("{", "[")):
            raise ValueError("`messages` is a list of messages, or one expression in {{ }}")
        self._require_one("system", "system_file", optional=True)
        return self

    @property
    def traits(self) -> Traits:
        return Traits(prompt=self._prompt(), gives="reply")

    def _prompt(self) -> Prompt:
        return Prompt(
            self.prompt,
            self.system,
            self.model,
            self.params,
            self.output_schema,
            messages=self.messages,
        )

    def texts(self) -> dict[str, Text]:
        texts = {}
        if self.system is not None or self.system_file:
            texts["system"] = Text(self.system or "", self.system_file)
        texts["prompt"] = Text(self.prompt or "", self.prompt_file)
        return texts

    def templates(self) -> Iterator[tuple[Place, str]]:
        yield from super().templates()
        for place, source in walk(self.messages and self.written()["messages"], ("messages",)):
            if isinstance(source, str) and place[-1] != "role":
                yield place, source

    def parts(
        self, workflow: Workflow, project: Project, renames: Mapping[str, str]
    ) -> Iterator[FingerprintPart]:
        yield from super().parts(workflow, project, renames)
        for _, template in files_in(self.messages):
            for path, content in contents_of(template, project.version).items():
                yield f"file {path}", path, content

    def problems(self, project: Project) -> Iterator[Remark]:
        for index, path in files_in(self.messages):
            try:
                if "{" not in path:
                    read_attachment(path, project.version)
            except BadFile as error:
                yield ("messages", index, "content"), str(error)

    def _definition(self) -> JsonObject:
        definition = super()._definition()
        # The model counts by what its name stands for.
        definition.pop("model", None)
        if self.params:
            definition["params"] = sorted(definition["params"].items())
        return definition


class LlmStep(ModelStep):
    """Sends one prompt to a model. Its output is `{text, data}`."""

    kind: Literal["llm"] = Field(description="`llm`: one prompt, one reply.")

    async def run(self, replay: "Replay") -> Json:
        from evalbot.replay.llm import ask, first_request, output_of

        request = first_request(self._prompt(), replay.project, replay.variables)
        return output_of(await ask(request, replay))

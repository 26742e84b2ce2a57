"""What every kind of step is. The rest of evalbot asks a step, and never tests for its class."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from msgspec import Struct, field
from pydantic import BeforeValidator, Field

from evalbot.documents.document import Place
from evalbot.spec.base import Name, Seconds, Spec
from evalbot.values import Json, JsonObject, to_json

if TYPE_CHECKING:
    from evalbot.plan.paths import Reads
    from evalbot.replay.context import Replay
    from evalbot.spec.messages import Messages
    from evalbot.spec.project import Project
    from evalbot.spec.workflow import Workflow

Language = Literal["javascript", "python"]
# One thing that decides a step's behaviour: its name, the file that it comes from, its content.
FingerprintPart = tuple[str, str, Json]
# A problem or a warning: its place inside the step, and the message.
Remark = tuple[Place, str]


def _bare_expression(condition: Any) -> Any:
    if isinstance(condition, bool):
        return to_json(condition)
    if isinstance(condition, str) and condition.count("{{") == 1:
        return condition.strip().removeprefix("{{").removesuffix("}}").strip()
    return condition


Condition = Annotated[Name, BeforeValidator(_bare_expression, json_schema_input_type=str | bool)]


class Text(Struct, frozen=True):
    """A prompt or a piece of code: what is diffed, mutated and fixed."""

    source: str
    # The file that holds it, if the workflow's does not.
    file: str | None = None


class Code(Text, frozen=True, kw_only=True):
    """The body of a function."""

    language: Language


class Prompt(Struct, frozen=True):
    """What a step asks of a model. `text` and `system` are templates."""

    text: str | None
    system: str | None = None
    model: str | None = None
    params: JsonObject = field(default_factory=dict)
    schema: JsonObject | None = None
    tools: Sequence[str] = ()
    # None for one request, without a loop of tool calls.
    max_turns: int | None = None
    # They come before `text`.
    messages: "Messages | None" = None


class AppEntry(Struct, frozen=True):
    """How a step starts the repository's own code."""

    kind: Language | Literal["command"]
    # A function as `call` names it, or a shell line.
    target: str
    cwd: str | None = None
    # The values are templates.
    env: Mapping[str, str] = field(default_factory=dict)
    # None stands for every file of the app.
    watch: Sequence[str] | None = None


class Traits(Struct, frozen=True):
    """What a step does, as far as others need to know."""

    # It is a prompt: it can be forked, its cost estimated, and a simulated user can talk to it.
    # A fork replaces its fields `prompt`, `model` and `params`.
    prompt: Prompt | None = None
    # It runs the app, so a change to the app's files selects it.
    app: AppEntry | None = None
    # It is one call of this tool.
    tool: str | None = None
    # What it is called with. Each text in there is a template.
    arguments: Json = None
    # It depends on the sandbox's settings, and the sandbox enforces its `timeout`.
    in_sandbox: bool = False
    # Its output is any value, a model's `{text, data}`, or a command's `{text, data, exit_code}`.
    gives: Literal["value", "reply", "stdout"] = "value"


class Step(Spec, ABC):
    """One step of a workflow, in a file of any format."""

    description: str | None = Field(default=None, description="A note for readers.")
    condition: Condition | None = Field(
        default=None,
        alias="if",
        description="An expression. When the whole workflow runs and it is false, the step is "
        "skipped.",
    )
    timeout: Seconds | None = Field(
        default=None,
        description="Seconds after which the step fails. For code, `sandbox.timeout` by default.",
    )

    if TYPE_CHECKING:
        # Each kind declares this field itself. The order of fields is part of stored digests.
        kind: str

    @abstractmethod
    async def run(self, replay: "Replay") -> Json:
        """Returns its output. Raises `StepFailed`, or `CannotEvaluate` if it is not at fault."""

    @abstractmethod
    def reads(self) -> "Reads":
        """The names that it uses, without those of its `if`."""

    @abstractmethod
    def parts(
        self, workflow: "Workflow", project: "Project", renames: Mapping[str, str]
    ) -> Iterator[FingerprintPart]:
        """All that decides its behaviour, but for the files of `traits.app`.

        A format that carries a rename into the steps that name the renamed one applies `renames`.
        """

    def names(
        self, workflow: "Workflow", project: "Project", renames: Mapping[str, str]
    ) -> tuple[list[str], str] | None:
        """The names by which it finds things, and their file. See `Fingerprint.names`."""
        return None

    @property
    def traits(self) -> Traits:
        return Traits()

    def texts(self) -> dict[str, Text]:
        """By the name of the field that holds each: `code` for `Code`. The rest are templates."""
        return {}

    def templates(self) -> Iterator[tuple[Place, str]]:
        """The Jinja templates that it renders, with their places inside it."""
        return iter(())

    def file_of(self, place: Place) -> str | None:
        """The file that holds the template at this place, if the workflow's does not."""
        text = self.texts().get(str(place[0]))
        return text.file if text else None

    def problems(self, project: "Project") -> Iterator[Remark]:
        """What makes its file invalid, and its model cannot see alone."""
        return iter(())

    def warnings(self, project: "Project") -> Iterator[Remark]:
        """What is valid, but probably not meant."""
        return iter(())

    def reads_the_clock(self) -> bool:
        """Whether an eval made from a run should fix the time."""
        return False

    def is_a_trigger(self) -> bool:
        """Whether it only starts runs, so that its output is a fixture in every eval."""
        return False

    def joins_workflows(self) -> bool:
        """Whether it calls another workflow, or is where such a call may start."""
        return False

    def in_conversation(self) -> Self:
        """The step as it runs for each message of a simulated user."""
        return self

    @property
    def inline_code(self) -> Code | None:
        return next((text for text in self.texts().values() if isinstance(text, Code)), None)

    def may_ask_a_model(self) -> bool:
        return self.traits.prompt is not None or self.reads().touches("models")

"""A workflow: steps in order, by key."""

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from msgspec import Struct
from pydantic import (
    Field,
    create_model,
)

from evalbot.documents.document import Document, Place
from evalbot.errors import Problem, UsageError
from evalbot.results import TextDiff, ToolCall
from evalbot.spec.base import Spec
from evalbot.spec.checks import Check
from evalbot.spec.evals import StubsByTool
from evalbot.spec.settings import Settings
from evalbot.spec.step import Condition, Step, Text
from evalbot.values import Json, JsonObject

if TYPE_CHECKING:
    from evalbot.replay.context import Replay, Services
    from evalbot.repo.hunks import Hunk
    from evalbot.results.recorded import RecordedRun
    from evalbot.spec.project import Project

# A step, and one of its outputs by index.
Outlet = tuple[str, int]


class Example(Spec):
    """What `evalbot exec` and the nightly job run the workflow with."""

    trigger: JsonObject = Field(default_factory=dict, description="What starts the run.")
    inputs: JsonObject = Field(
        default_factory=dict, description="Values that override the workflow's `inputs`."
    )
    stubs: StubsByTool = Field(
        default_factory=dict, description="Answers for tool calls, by the tool's name."
    )


class Scorer(Check):
    """A check that gives the workflow's finished runs a score."""

    @classmethod
    @functools.cache
    def keys(cls) -> type[Spec]:
        description = "An expression. Only runs where it is true are scored."
        condition: Any = Condition | None, Field(None, alias="if", description=description)
        return create_model(
            "Scorer", __base__=Check.keys(), __doc__=cls.__doc__, condition=condition
        )

    @property
    def condition(self) -> str | None:
        return self.given.get("condition")


class WireChange(Struct, frozen=True):
    """A wire into a step that was added or cut."""

    # Where it starts, in a message.
    start: str
    outlet: Outlet


class Embedding:
    """Makes a step's code the body of an ordinary code step, for a job that tries thousands."""

    # Statements to run once, before any body.
    setup = ""

    def body(self, code: str) -> str:
        return code

    def variables(self, seen: JsonObject) -> JsonObject:
        return seen


@dataclass(frozen=True)
class Workflow:
    """A workflow in a file of any format. The rest of evalbot asks it, and never tests its class.

    The defaults are those of steps that run in order, and read each other through templates.
    """

    name: str
    document: Document
    inputs: JsonObject
    steps: dict[str, Step]
    examples: tuple[Example, ...] = field(default=(), kw_only=True)
    scorers: tuple[Scorer, ...] = field(default=(), kw_only=True)
    # The files that defaults were read from, by input.
    input_files: dict[str, str] = field(default_factory=dict, kw_only=True)

    # Moving a step in the file is a change.
    runs_in_written_order: ClassVar[bool] = True
    # Its steps name their data as `trigger.…` and `inputs.…`, so a misspelt name can be found.
    reads_by_name: ClassVar[bool] = True

    # Its file.

    @property
    def file(self) -> str:
        return self.document.path

    def place_of(self, key: str, text: str | None = None) -> Place:
        """Where the step stands in the file, or its `code`, `prompt` or `system`."""
        return ("steps", key, text) if text else ("steps", key)

    def problem(self, key: str, message: str) -> Problem:
        return self.document.problem(self.place_of(key), message)

    def problems(self) -> list[Problem]:
        """What makes it invalid, and did not stop the reading."""
        return []

    def warnings(self) -> list[Problem]:
        """What is valid in the file, but probably not meant."""
        return []

    def written(self, key: str) -> Json:
        """All that the step is made of, without labels."""
        return {name: v for name, v in self.steps[key].written().items() if name != "description"}

    def helper_code(self, key: str) -> dict[str, tuple[Text, Place]]:
        """The code that the step runs besides its own, by a name, with its place in the file."""
        return {}

    # How its steps hang together.

    def upstream_of(self, key: str) -> list[str]:
        """The steps that may have run before this one."""
        keys = list(self.steps)
        return keys[: keys.index(key)]

    def ancestors_of(self, key: str) -> list[str]:
        """The steps from which wires lead to this one."""
        return []

    def deciders_of(self, key: str) -> list[str]:
        """The steps that decide whether this one runs, besides those that its `if` reads."""
        return []

    def holders_of(self, key: str) -> set[str]:
        """The step, and those that hand its output on as it is."""
        return {key}

    def without_branches(self, output: Json) -> Json:
        """A step's output, in one shape whichever way it left the step."""
        return output

    # Its replay.

    def schedule(self, replay: "Replay") -> Iterator[str]:
        """The step that runs next. The runner asks again once that step has ended."""
        for key in replay.keys:
            if replay.has_stopped:
                return
            yield key

    def joined(self, key: str, earlier: Json, later: Json) -> Json:
        """The output of a step that ran again."""
        return later

    def is_fed(self, key: str, by: Collection[str], replay: "Replay") -> bool | None:
        """Whether a wire from one of those steps brought this one anything. None if none tells."""
        return None

    def outlets_used(self, replay: "Replay") -> frozenset[Outlet]:
        """The outputs that anything left by, in a replay of the whole workflow."""
        return frozenset()

    def helpers_used(self, replay: "Replay") -> frozenset[str]:
        """Of those that `helper_changes` can name, the ones that the replay used."""
        return frozenset()

    # What a change did to it. `old` is None for what is new.

    def renames_since(self, old: "Workflow") -> dict[str, str]:
        """From old keys to new ones, where the format itself tells of a rename."""
        return {}

    def running_order(self, renames: Mapping[str, str]) -> Json:
        """What decides the order of its steps, with those under the names of `renames`."""
        return [renames.get(key, key) for key in self.steps]

    def diffs(self, key: str, old: Step | None) -> list[TextDiff]:
        """How the step changed, where the file's own diff is unreadable."""
        return []

    def unreplayed_changes(self, key: str, old: Step | None) -> list[str]:
        """What changed in the step that no replay uses, by its name in a message."""
        return []

    def helper_changes(self, key: str, old: Step | None) -> list[str]:
        """What changed in the step that only some of its replays use, by name."""
        return []

    def wire_changes(
        self, key: str, old: Step | None, before: "Workflow | None", renames: Mapping[str, str]
    ) -> list[WireChange]:
        """The wires into the step that differ from those into `old`, which is in `before`."""
        return []

    def is_same_but_for_wires(
        self, key: str, old: Step, before: "Workflow", renames: Mapping[str, str]
    ) -> bool:
        return False

    # How a fix edits it.

    def hunks(self, old: "Workflow | None", keys: Mapping[str, str]) -> Sequence["Hunk"] | None:
        """The change to these steps, in pieces to undo. None if its lines are such pieces.

        `keys` maps the new key of each step to its old one.
        """
        return None

    def excerpts(self, keys: Iterable[str]) -> dict[str, Place] | None:
        """The values of these steps that the assistant may rewrite, by a name for each.

        None if it edits whole files. Such an edit can only be vetted in evalbot's own format.
        """
        return {}

    # Its runs, and the evals that are drafted from them.

    @property
    def how_to_record(self) -> str:
        return f"record one with `evalbot exec {self.name}` or `evalbot import FILE`"

    def start_with(self, trigger: Json, key: str) -> JsonObject:
        """For `exec`, where a trigger is a step: its output, by its key. `key` may be empty."""
        if key:
            raise UsageError(f"`{self.name}` always starts at its first step; leave `:{key}` out")
        return {}

    def blank_inputs(self) -> JsonObject:
        """Stand-ins for the inputs that its steps read, and that a run may not hold."""
        return {}

    def skeleton(self) -> JsonObject | None:
        """The keys of an eval to fill in, for want of any run."""
        return None

    def model_to_record(self, named: str | None, settings: Settings) -> str | None:
        """How a recorded run names the model that a step names so."""
        return settings.model(named).model

    def pinned_run(self) -> "RecordedRun | None":
        """The example data that the file itself holds."""
        return None

    async def replay_pinned(
        self,
        key: str,
        run: "RecordedRun",
        project: "Project",
        services: "Services",
        only_input: bool,
    ) -> "RecordedRun":
        """The pinned run, replayed as far as this step, or only as far as its input."""
        return run

    def calls_to_stub(self, calls: list[ToolCall]) -> list[ToolCall]:
        """Of a recorded step's calls, those that an eval of it has to answer."""
        return calls

    def is_beyond_evals(self, key: str) -> bool:
        """Whether there is no use in proposing an eval for the step."""
        return False

    def consequences(self, key: str) -> list[str]:
        """Why the step matters, where what other steps read and call does not show it."""
        return []

    def embedding(self, step: Step) -> Embedding:
        """For one of its steps that has inline code."""
        return Embedding()

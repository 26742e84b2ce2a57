"""The plain data of one replay or recorded run. It is all that a check is given."""

from collections.abc import Callable, Collection, Mapping, Sequence

from msgspec import Struct, field

from evalbot.matching.names import names_tool
from evalbot.results import Event, StepRun, ToolCall, Usage
from evalbot.results.footprint import Footprint, union
from evalbot.values import Json, JsonObject


class ReplyOutput(Struct, frozen=True):
    """What a model, a command or a conversation said, out of the output that wraps it."""

    text: str
    # The JSON in the text, if there is any.
    data: Json = None


class Observed(Struct, frozen=True):
    output: Json = None
    reply: ReplyOutput | None = None
    # The error of the step that failed.
    failure: str | None = None
    hit_a_limit: bool = False
    # The step's own, at its full price whatever the cache held.
    usage: Usage = field(default_factory=Usage)

    runs: Mapping[str, StepRun] = field(default_factory=dict)
    # Those that were started: not one that was skipped, or whose `if` failed.
    steps_run: Sequence[str] = ()
    trace: list[Event] = field(default_factory=list)
    # The steps that were reached, in order, whether they ran or have a fixture.
    steps: Sequence[str] = ()
    # Those that could have been.
    known_steps: Collection[str] = ()
    # By step. Judges, checks and a simulated user leave none.
    footprints: Mapping[str, Footprint] = field(default_factory=dict)

    calls: list[ToolCall] = field(default_factory=list)
    # Of a conversation, after each answer: the output as it then stood, and that answer's calls.
    turns: Sequence[tuple[JsonObject, list[ToolCall]]] = ()
    # Whether a check's pattern names the tool of a call.
    names: Callable[[str, str], bool] = names_tool
    # The patterns whose calls own code could have made unseen.
    unseen_tools: Collection[str] = ()
    # The hosts, each with a port or for all, whose requests are no calls.
    unseen_hosts: Collection[str] = ()
    # The tools that a step would have called but for its fixture, each with that step.
    skipped_calls: Mapping[str, str] = field(default_factory=dict)
    # The errors that the eval expects: a tool's pattern, and a text that the error holds.
    expected_errors: Collection[tuple[str, str]] = ()

    @property
    def outputs(self) -> JsonObject:
        """Of each step that ran to its end."""
        return {key: run.output for key, run in self.runs.items() if run.status == "succeeded"}

    @property
    def footprint(self) -> Footprint:
        return union(self.footprints.values())

    @property
    def thrown(self) -> tuple[str, str] | None:
        """The step that threw or ran out of time, and its error."""
        return None if self.failure is None else (list(self.runs)[-1], self.failure)

    @property
    def logs(self) -> str:
        return "".join(run.logs for run in self.runs.values())

    @property
    def asked_a_model(self) -> bool:
        return any(run.asked_a_model for run in self.runs.values())

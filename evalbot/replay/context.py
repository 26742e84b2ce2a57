"""What a replay works with, and what it leaves behind."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from evalbot.errors import EvalbotError, StepFailed
from evalbot.models.client import Models, Session
from evalbot.models.http import HttpClient
from evalbot.plan.fit import Fitting
from evalbot.replay.broker import Broker
from evalbot.replay.tracer import Tracer
from evalbot.results import Score, ToolCall
from evalbot.spec.evals import Eval
from evalbot.spec.project import Project
from evalbot.values import Json, JsonObject

if TYPE_CHECKING:
    from evalbot.replay.conversation.person import Person
    from evalbot.sandbox.sandboxes import Sandboxes
    from evalbot.sandbox.workspace import LiveWorkspace


@dataclass(frozen=True)
class Services:
    """Shared by all replays of a run."""

    models: Models
    # Gives the same ones each time. A run without code never imports them.
    open_sandboxes: Callable[[], "Sandboxes"]
    http: HttpClient
    environ: Mapping[str, str]

    @property
    def sandboxes(self) -> "Sandboxes":
        return self.open_sandboxes()


class Stale(EvalbotError):
    """A read that only showed at run time found no fixture."""

    def __init__(self, fitting: Fitting) -> None:
        super().__init__(fitting.reason)
        self.fitting = fitting


@dataclass
class Replay:
    eval: Eval
    project: Project
    services: Services
    session: Session
    broker: Broker
    sample: int
    # `trigger`, `inputs`, `steps` and `artifacts`; each step that runs adds itself to `steps`.
    variables: JsonObject

    output: Json = None
    failure: StepFailed | None = None
    steps_run: list[str] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    logs: str = ""
    seconds: float = 0.0
    # Spent on getting a sandbox ready, which is no part of `seconds`.
    sandbox_seconds: float = 0.0
    asked_a_model: bool = False
    ran_own_code: bool = False
    workspace: "LiveWorkspace | None" = None
    # For a scenario: who talks to the step, whether a limit ended it, and what a failure left.
    person: "Person | None" = None
    hit_a_limit: bool = False
    output_so_far: Json = None
    # For each n8n node that ran, its items with the earlier ones that they came from.
    lineage: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.tracer = Tracer(self.broker)
        self.session.report_to(self.tracer, self.eval.workflow)

    @property
    def calls(self) -> list[ToolCall]:
        return self.broker.calls

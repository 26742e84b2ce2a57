"""What a replay works with, and what it leaves behind."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from msgspec import Struct, field

from evalbot.errors import CannotEvaluate, EvalbotError, StepFailed
from evalbot.models.client import Models, Session
from evalbot.models.http import HttpClient
from evalbot.plan.fit import FitResult, fixtures_of
from evalbot.plan.reads import steps_under_test
from evalbot.replay.broker import Broker
from evalbot.replay.tracer import Tracer
from evalbot.results import Score, StepRun, ToolCall
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, JsonObject

if TYPE_CHECKING:
    from evalbot.replay.conversation.person import Person
    from evalbot.sandbox.sandboxes import Sandboxes
    from evalbot.sandbox.workspace import LiveWorkspace

T = TypeVar("T")


class Services(Struct, frozen=True):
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

    def __init__(self, fit: FitResult) -> None:
        super().__init__(fit.reason)
        self.fit = fit


class Replay(Struct, dict=True):
    """One run of a workflow's steps, while it goes on."""

    project: Project
    services: Services
    session: Session
    broker: Broker
    workflow: Workflow
    # A `step` runs whatever its `if` says. In a `workflow`, fixtures stand in for some steps. In
    # a `recording`, each step runs as an eval of it would, with the earlier ones as its fixtures.
    scope: Literal["step", "workflow", "recording"]
    # The steps that may run.
    keys: Sequence[str]
    # `trigger`, `inputs`, `steps` and `artifacts`; each step that runs adds itself to `steps`.
    variables: JsonObject
    # Where the clock stands still, if it does.
    clock: datetime | None
    sample: int = 0
    # By step, earlier steps as it is to see them, where `variables` has them otherwise.
    saw: Mapping[str, JsonObject] = field(default_factory=dict)

    runs: dict[str, StepRun] = field(default_factory=dict)
    # Those that were started: not one that was skipped, or whose `if` failed.
    steps_run: list[str] = field(default_factory=list)
    output: Json = None
    failure: StepFailed | None = None
    # Why it cannot go on, when no step is at fault.
    error: CannotEvaluate | Stale | None = None
    scores: list[Score] = field(default_factory=list)
    # Of the step that is running.
    logs: str = ""
    asked_a_model: bool = False
    # Spent on getting a sandbox ready, which is no part of a step's time.
    sandbox_seconds: float = 0.0
    ran_own_code: bool = False
    # Servers in its sandbox, which own code reaches past the gateway.
    unseen_hosts: set[str] = field(default_factory=set)
    workspace: "LiveWorkspace | None" = None
    # Whoever runs it handles `FilesWanted`, so the app's copy may lack the far folders.
    may_start_over: bool = False
    # Without a workspace, the worker that has its services.
    own_worker: "LiveWorkspace | None" = None
    # What is closed when the running step has had its last turn, and when the last step has.
    until_step_ends: AsyncExitStack = field(default_factory=AsyncExitStack)
    until_the_end: AsyncExitStack = field(default_factory=AsyncExitStack)
    # The files that the workspace began with.
    start_paths: Collection[str] = ()
    # For a scenario: who talks to the step, whether a limit ended it, and what a failure left.
    person: "Person | None" = None
    hit_a_limit: bool = False
    output_so_far: Json = None
    # After each answer: the output as it then stood, and the calls made for that answer.
    turns: list[tuple[JsonObject, list[ToolCall]]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.tracer = Tracer(self.broker)
        self.session.mind(self.given).report_to(self.tracer, self.workflow.name)
        # The steps that it was given, and does not run.
        self.fixtures = set(self.variables["steps"])
        self._states: dict[type, Any] = {}

    @classmethod
    def of_eval(
        cls,
        case: Case,
        project: Project,
        services: Services,
        session: Session,
        broker: Broker,
        sample: int,
    ) -> "Replay":
        workflow, spec = project.workflows[case.workflow], case.spec
        keys, variables = steps_under_test(case, workflow), fixtures_of(case, workflow)
        given = workflow, spec.scope, keys, variables, spec.clock
        return cls(project, services, session, broker, *given, sample)

    @property
    def step(self) -> str:
        """The one that is running, or that ran last."""
        return self.tracer.step or ""

    @property
    def given(self) -> object:
        """The data that its steps get, which grows as they run."""
        return self.variables, self.calls

    @property
    def has_stopped(self) -> bool:
        return bool(self.failure or self.error)

    @property
    def replayed(self) -> set[str]:
        """The steps in `variables` that are no fixtures."""
        return set(self.variables["steps"]) - self.fixtures

    def state(self, kind: type[T]) -> T:
        """What a workflow's format keeps for this replay: one of each class, made at first use."""
        state: T = self._states.setdefault(kind, kind())
        return state

    def within(self, workflow: Workflow, inputs: JsonObject) -> "Replay":
        """For a workflow that the running step calls. Its calls and its trace are that step's."""
        inner = copy.copy(self)
        inner.workflow, inner.scope, inner.keys = workflow, "workflow", list(workflow.steps)
        inner.variables = self.variables | {"steps": {}, "inputs": inputs}
        inner.tracer, inner.fixtures, inner.runs, inner._states = self.tracer, set(), {}, {}
        return inner

    def take_back(self, inner: "Replay") -> None:
        """Adds what happened `within` another workflow to the running step."""
        self.logs, self.asked_a_model = inner.logs, inner.asked_a_model
        self.sandbox_seconds = inner.sandbox_seconds

    def skip(self, key: str) -> None:
        self.runs[key] = StepRun(status="skipped")
        self.variables["steps"][key] = self.runs[key].as_seen()

    def start_afresh(self) -> None:
        """Makes fixtures of the steps so far, and forgets what else they left."""
        self.fixtures = set(self.variables["steps"])
        self.output = self.failure = self.error = None
        self.scores = []

    @property
    def calls(self) -> list[ToolCall]:
        return self.broker.calls

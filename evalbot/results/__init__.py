"""The report: what `--json` prints, and what every other output is rendered from."""

import os
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PlainSerializer

from evalbot.deferring import Deferred, no_items
from evalbot.errors import Problem
from evalbot.results.base import Compact
from evalbot.results.base import Result as Result
from evalbot.results.coverage import Coverage, Mark
from evalbot.results.grid import Grid, GridColumn
from evalbot.results.metrics import DatasetResult, MetricResult
from evalbot.values import Json, JsonObject

Outcome = Literal["passed", "failed", "error", "skipped"]
Fit = Literal["current", "stale", "orphaned"]
State = Literal["on", "off", "draft"]
Verdict = Literal[
    "passed", "fixed", "regression", "new_failure", "already_failing", "flaky", "flipped", "ignored"
]
Change = Literal["added", "changed", "removed", "renamed"]
PartKind = Literal[
    "step",
    "input",
    "artifact",
    "if",
    "wire",
    "order",
    "removal",
    "lock",
    "request",
    "helper",
    "unreplayed",
]
Policy = Literal["fail", "warn", "ignore"]
FixSource = Literal["hunk", "mutation", "model"]
SideName = Literal["head", "base"]
Role = Literal["step", "judge", "user", "assistant"]
CallSource = Literal["stub", "default", "live", "sandbox"]
# In the order in which they are told.
Aspect = Literal[
    "model",
    "model_calls",
    "tools_offered",
    "prompt",
    "params",
    "tool_calls",
    "tool_errors",
    "output",
    "tokens",
    "cost",
]


def _with_zone(moment: datetime) -> datetime:
    moment = moment.replace(tzinfo=moment.tzinfo or UTC)
    try:
        moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("is outside the years 1 to 9999") from None
    return moment


# UTC unless it says otherwise, and text once it is dumped.
Time = Annotated[
    datetime, AfterValidator(_with_zone), PlainSerializer(lambda moment: moment.isoformat())
]


@dataclass(slots=True, kw_only=True)
class Usage(Compact):
    """What replays used.

    Turns and tokens include cached replies; `cost_usd` is what was paid, None if unknown.
    """

    turns: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    seconds: float = 0.0
    cached_replies: int = 0
    # The parts of `input_tokens` that the provider read from, and wrote to, its prompt cache.
    cached_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Self) -> "Usage":
        costs = self.cost_usd, other.cost_usd
        return Usage(
            turns=self.turns + other.turns,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost_usd=None if costs[0] is None or costs[1] is None else costs[0] + costs[1],
            seconds=self.seconds + other.seconds,
            cached_replies=self.cached_replies + other.cached_replies,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
        )


class Spent(Result):
    """What was paid to one model for one step. Cached replies are no part of it."""

    model: str
    workflow: str | None = None
    step: str | None = None
    role: Role = "step"
    side: SideName = "head"
    # Of a grid, until each of its runs has taken its own lines.
    column: int = Field(default=0, exclude=True)
    usage: Usage


class HttpHead(Result):
    status: int
    headers: dict[str, str]
    # The call's `answer` then only says how long the body is.
    is_binary: bool = False


class ToolCall(Result):
    tool: str
    args: Json = None
    answer: Json = None
    source: CallSource
    error: str | None = None
    # For `http.request`, unless the status is 200 and `answer` says all.
    http: HttpHead | None = Field(default=None, exclude_if=lambda head: head is None)


class Classes(Result):
    """The right class of one case, and the one that the step gave, if any."""

    expected: str
    actual: str | None


class Score(Result):
    name: str
    value: bool | float | str
    comment: str | None = None
    source: Literal["code", "judge", "human"] = "code"
    classes: Classes | None = Field(default=None, exclude_if=lambda classes: classes is None)


@dataclass(slots=True)
class Event(Compact):
    """One line of a trace. `assistant` is an earlier reply that came with the prompt."""

    kind: Literal["system", "user", "assistant", "reply", "call", "output", "failure"]
    step: str | None = None
    text: str = ""
    call: ToolCall | None = None
    output: Json = None
    # Of a reply: the tools that it asks for, and what it took with no reply cache.
    tools: tuple[str, ...] = ()
    model: str | None = None
    usage: Usage | None = None


class StepRun(Result):
    """What one step did, in a replay or in a recorded run."""

    output: Json = None
    status: Literal["succeeded", "failed", "skipped"] = "succeeded"
    error: str | None = None
    calls: list[ToolCall] = Field(default_factory=no_items)
    usage: Usage = Field(default_factory=Usage)
    trace: list[Event] = Field(default_factory=no_items)
    logs: str = ""
    # These are stored with the run, beside those of its scorers.
    scores: list[Score] = Field(default_factory=no_items, exclude=True)
    asked_a_model: bool = Field(default=False, exclude=True)

    def as_seen(self) -> JsonObject:
        """What a later step finds in `steps`."""
        return {"output": self.output, "status": self.status, "error": self.error}


# The `kind` of an eval's hidden `check`, which comes after those of `expect`.
HIDDEN = "check"


@dataclass(slots=True, kw_only=True)
class CheckResult(Compact):
    name: str
    outcome: Outcome
    expected: Json = None
    # As the judge read it.
    rubric: str | None = None
    actual: Json = None
    message: str | None = None
    # The check's place in `expect`; None for the rule that the step has to succeed.
    index: int | None = None
    kind: str = "status"
    negated: bool = False
    base_outcome: Outcome | None = None
    # What the base gave, where the check fails there too, and in another way.
    on_base: str | None = None

    @property
    def place(self) -> list[str | int]:
        """Where it is written in the eval's file."""
        if self.kind == HIDDEN:
            return ["check"]
        return ["expect"] if self.index is None else ["expect", self.index]


@dataclass(slots=True, kw_only=True)
class SampleResult(Compact):
    """One replay of an eval."""

    side: SideName = "head"
    # From 1, on each side.
    sample: int = 1
    # Taken beyond the eval's own number, to settle its verdict. It would skew a pass rate.
    resampled: bool = False
    outcome: Outcome
    reason: str | None = None
    # Without its judges. The cost is the full price, also of replies from the cache.
    usage: Usage
    models: list[str] = field(default_factory=no_items)
    # By the check's place in `expect`; empty if the replay could not be judged.
    checks: list[Outcome] = field(default_factory=no_items)
    scores: list[Score] = field(default_factory=no_items)
    # Stored apart: `records.store.trace_files` reads it back.
    trace: Annotated[list[Event], Field(exclude=True)] = field(default_factory=no_items)


@dataclass(slots=True, kw_only=True)
class Tally(Compact):
    passed: int = 0
    taken: int = 0


@dataclass(slots=True, kw_only=True)
class Samples(Compact):
    head: Tally = field(default_factory=Tally)
    base: Tally = field(default_factory=Tally)


@dataclass(slots=True, kw_only=True)
class EvalResult(Compact):
    id: str
    case: str | None = None
    # The case's value in its eval's `by` column.
    slice: str | None = None
    must_pass: bool = False
    # Its dataset's metrics decide in its place.
    measured: bool = False
    workflow: str
    step: str | None
    state: State = "on"
    fit: Fit = "current"
    missing: list[str] = field(default_factory=no_items)
    outcome: Outcome | None = None
    reason: str | None = None
    # It is an `error` because one of the report's `missing_secrets` is not set.
    lacks_key: bool = False
    verdict: Verdict | None = None
    # Its sides asked no model, or shared all replies, so luck had no part in a difference.
    exact: bool = False
    # Fewer samples passed than its `min_pass_rate` asks for.
    under_pass_rate: bool = False
    # The change made it stale or orphaned.
    newly_unfit: bool = False
    blocks: bool = False
    # Its trigger, inputs, fixtures, scenario and task; as text, and cut, if they are long.
    input: Json = None
    # Each secret of the data that `input` leaves out, under a name by which the masker knows it.
    left_out: Annotated[tuple[JsonObject, ...], Field(exclude=True)] = ()
    output: Json = None
    # Whether the behaviour diff has it. False where the base was to be replayed, and could not be.
    compared: bool | None = None
    # Unless it passed: the first request that differs, with `[-old-]{+new+}` for each edit.
    request_diff: str | None = None
    samples: Samples = field(default_factory=Samples)
    replays: list[SampleResult] = field(default_factory=no_items)
    checks: list[CheckResult] = field(default_factory=no_items)
    calls: list[ToolCall] = field(default_factory=no_items)
    usage: Usage = field(default_factory=Usage)
    scores: list[Score] = field(default_factory=no_items)
    logs: str = ""
    # Of the eval and its step, if it failed or went stale: what an `ignore` is tied to.
    fingerprint: str | None = None
    file: str
    # Of the first failing check, else of the eval's `step`.
    line: int = 1

    @property
    def counted(self) -> list[SampleResult]:
        """The head's replays that pass rates are taken from."""
        replays = (r for r in self.replays if r.side == "head" and not r.resampled)
        return [replay for replay in replays if replay.outcome != "skipped"]

    @property
    def key(self) -> str:
        return key_of(self.id, self.case)


def key_of(eval_id: str, case: str | None) -> str:
    """Names one case of an eval, also as a selector."""
    return eval_id if case is None else f"{eval_id}#{case}"


class StepRef(Result):
    workflow: str
    step: str


# The part of a step that is none of its texts. That of a sub-node has the name in front.
SETTINGS = "settings"


class TextDiff(Result):
    # Such as "code" or "prompt".
    part: str
    # A unified diff without its two file names.
    lines: list[str]


class StepChange(StepRef):
    change: Change
    because: list[str]
    renamed_from: str | None = None
    read_by: list[str] = Field(default_factory=no_items)
    # Only where the file's own diff is unreadable.
    diffs: list[TextDiff] = Field(default_factory=no_items)


class Difference(StepRef):
    """One thing that a step sent or gave on the head in another way than on the base."""

    what: Aspect
    # Which parameter, tool, message, request or part of the output.
    about: str = ""
    # Of a text, the edit and the words around it.
    base: Json = None
    head: Json = None
    # By key.
    evals: list[str] = Field(default_factory=no_items)
    # It follows from what a model answered, which may be chance.
    sampled: bool = False


class Evidence(StepRef):
    """One part of a change, and the evals that show it to work."""

    kind: PartKind
    # Of the input, artifact, lock, tool or sub-node; for a wire, where it starts.
    name: str | None = None
    # By id: those that might show it, and those that did.
    evals: list[str] = Field(default_factory=no_items)
    shown_by: list[str] = Field(default_factory=no_items)
    # Why those that were replayed show nothing.
    why: str | None = None


class Policies(Result):
    """The base's `gate`, by which a check is judged."""

    stale: Policy
    orphaned: Policy
    weakened: Policy
    uncovered: Policy


class Uncovered(StepRef):
    why: str
    blocks: bool = False
    # The first with untested lines, where the step has no other gap.
    file: str | None = None


class Weakened(Result):
    id: str
    how: str
    blocks: bool = False


class LineEdit(Result):
    """Whole lines, with their endings. None stands for a file that does not exist."""

    # From evalbot's folder, which is the report's `directory`.
    path: str
    # Of the head's file, from 1. Where `old` is empty, `new` goes in before this line.
    line: int
    old: str | None
    new: str | None


class Fix(Result):
    """One patch, and what replaying it gave. Evals are named by their keys."""

    # For `git apply`, from the top of the git repository.
    patch: str
    # The costliest kind that it took.
    source: FixSource
    # Whether it only takes back the whole change to each step that it mends.
    revert: bool = False
    # Whether reverts were ruled out, as they have to be again to find it again.
    no_revert: bool = False
    # What it does, for each step, in words that follow "It".
    summary: list[str] = Field(default_factory=no_items)
    # Of the evals that block as failures.
    fixes: list[str]
    still_failing: list[str] = Field(default_factory=no_items)
    # Of the other evals that it touches. An untested one cannot be replayed on the head either.
    breaks: list[str]
    unharmed: list[str] = Field(default_factory=no_items)
    untested: list[str] = Field(default_factory=no_items)
    edits: list[LineEdit] = Field(default_factory=no_items)
    # The same line by line, where the patch is only to files that escape code into one line.
    steps: list[StepChange] = Field(default_factory=no_items)
    applied: bool = False


class Doubted(Result):
    """A failing eval that looks wrong to the assistant."""

    id: str
    reason: str


class Totals(Result):
    passed: int = 0
    failed: int = 0
    error: int = 0
    skipped: int = 0
    cost_usd: float | None = 0.0
    tokens: int = 0
    seconds: float = 0.0
    # Apart from `cost_usd`, since the assistant has a budget of its own.
    assistant_cost_usd: float | None = 0.0
    assistant_tokens: int = 0


class Estimate(Result):
    """What a dry run expects the selected evals to take, if none fails."""

    replays: int = 0
    model_calls: int = 0
    tokens: int = 0
    cost_usd: float | None = 0.0

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            replays=self.replays + other.replays,
            model_calls=self.model_calls + other.model_calls,
            tokens=self.tokens + other.tokens,
            cost_usd=(Usage(cost_usd=self.cost_usd) + Usage(cost_usd=other.cost_usd)).cost_usd,
        )


class Shard(Result):
    # From 1.
    index: int = Field(ge=1)
    count: int = Field(ge=1)
    # A digest of what all shards together select.
    selection: str


def new_id(prefix: str = "evr") -> str:
    """Sorts by time, and ends at random so that a few last characters name it."""
    # Callers of the API import this module, and many projects have a `secrets.py` of their own.
    return f"{prefix}_{time.time_ns() // 1_000_000:012x}{os.urandom(4).hex()}"


# Why a report is not complete, and is not stored.
INTERRUPTED = "the run was interrupted"


class Report(Result):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    id: str = Field(default_factory=new_id)
    created: Time = Field(default_factory=lambda: datetime.now(UTC))
    command: Literal["list", "lint", "run", "check"]
    label: str | None = None
    # The file that `--dataset` named, as it was typed.
    dataset: str | None = None
    base: str | None = None
    head: str | None = None
    # None when nothing was meant to be replayed: `list`, `lint` and dry runs.
    gate: Literal["passed", "failed", "error"] | None = None
    sandbox: Literal["docker", "local"] | None = None
    steps: Deferred[list[StepChange]] = Field(default_factory=no_items)
    evals: list[EvalResult] = Field(default_factory=no_items)
    datasets: Deferred[list[DatasetResult]] = Field(default_factory=no_items)
    metrics: Deferred[list[MetricResult]] = Field(default_factory=no_items)
    behaviour: Deferred[list[Difference]] = Field(default_factory=no_items)
    evidence: Deferred[list[Evidence]] = Field(default_factory=no_items)
    coverage: Deferred[list[Coverage]] = Field(default_factory=no_items)
    # What `coverage` is made of: all in a shard, and else only what the renderings quote.
    marks: Deferred[list[Mark]] = Field(default_factory=no_items)
    # For a run with coverage: whether a model ever called each.
    tools_offered: dict[str, bool] = Field(default_factory=dict)
    policies: Deferred[Policies | None] = None
    # Whether the head is the base's commit, but for any edits that are not committed.
    same_commit: bool = False
    weakened: Deferred[list[Weakened]] = Field(default_factory=no_items)
    uncovered: Deferred[list[Uncovered]] = Field(default_factory=no_items)
    warnings: list[str] = Field(default_factory=no_items)
    fixes: Deferred[list[Fix]] = Field(default_factory=no_items)
    doubted: Deferred[list[Doubted]] = Field(default_factory=no_items)
    fix_notes: list[str] = Field(default_factory=no_items)
    # The files that the search for a fix sent to the assistant; of an n8n file, the parameters.
    shown_to_assistant: list[str] = Field(default_factory=no_items)
    fix_search_cut_short: bool = False
    totals: Totals = Field(default_factory=Totals)
    spending: list[Spent] = Field(default_factory=no_items)
    problems: Deferred[list[Problem]] = Field(default_factory=no_items)
    # Why nothing could be evaluated, when it is not one eval's fault.
    error: str | None = None
    # Environment variables that a model needed and that were not set.
    missing_secrets: list[str] = Field(default_factory=no_items)
    # The head changes the settings, and was replayed with the base's since it is not trusted.
    settings_untested: bool = Field(default=False, exclude=True)
    estimate: Deferred[Estimate | None] = None
    # Of which this run is a column.
    grid: Deferred[Grid | None] = Field(default=None, exclude_if=lambda grid: grid is None)
    shard: Deferred[Shard | None] = None
    # Where evalbot's files are, from the top of the git repository: "" or a path that ends in "/".
    directory: str = ""

    def by_eval(self) -> dict[str, list[EvalResult]]:
        """The results of each eval's cases, by its id. An eval without `cases` has one."""
        found: dict[str, list[EvalResult]] = {}
        for result in self.evals:
            found.setdefault(result.id, []).append(result)
        return found

    @property
    def exit_code(self) -> int:
        if self.problems:
            return 2
        return {None: 0, "passed": 0, "failed": 1, "error": 3}[self.gate]


class GridReport(Report):
    """The report of a grid's first column, with the run of every column."""

    runs: list[Report] = Field(exclude=True)

    @classmethod
    def of(cls, runs: list[Report]) -> Self:
        return cls(**dict(runs[0]), runs=runs)

    @property
    def columns(self) -> list[GridColumn]:
        return self.grid.columns if self.grid else []

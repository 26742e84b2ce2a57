"""An eval file: fixtures for one step or a whole workflow, and what to expect."""

import functools
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from msgspec import Struct
from msgspec.structs import force_setattr, replace
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from evalbot.checks import KINDS
from evalbot.checks.kind import Need
from evalbot.deferring import Deferred, no_items
from evalbot.documents.document import Document, Place
from evalbot.matching.requests import HTTP_TOOL
from evalbot.results import State, key_of
from evalbot.spec.base import HeaderName, HeaderValue, Name, Spec
from evalbot.spec.checks import Check
from evalbot.spec.hidden_check import WrittenCheck
from evalbot.spec.metrics import Metrics
from evalbot.spec.scenario import Scenario
from evalbot.spec.workspace import Workspace
from evalbot.values import Json, JsonObject, is_number


class Fixture(Spec):
    """What an upstream step left behind."""

    output: Json = Field(default=None, description="What the step gave.")
    status: Literal["succeeded", "failed", "skipped"] | None = Field(
        default=None,
        description="How the step ended. By default it succeeded, unless there is an `error`.",
    )
    error: str | None = Field(default=None, description="The message with which the step failed.")

    @model_validator(mode="before")
    @classmethod
    def _is_no_misplaced_check(cls, data: Any) -> Any:
        if isinstance(data, list):
            raise ValueError(
                "must be a mapping with `output`; if these are checks, they go under `expect`, "
                "which is not indented"
            )
        return data

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("needs `output`, `status` or `error`")
        return self

    def as_seen(self) -> JsonObject:
        status = self.status or ("succeeded" if self.error is None else "failed")
        return {"output": self.output, "status": status, "error": self.error}


def _is_unset(value: object) -> bool:
    """Such a key is left out of an eval's digest."""
    return value is None


class Stub(Spec):
    returns: Json = Field(default=None, description="The tool's answer.")
    fails: Name | None = Field(default=None, description="The message with which the tool fails.")
    when: JsonObject = Field(
        default_factory=dict,
        description="The arguments that a call needs for this stub to answer it.",
    )
    status: int | None = Field(
        default=None,
        ge=200,
        le=599,
        exclude_if=_is_unset,
        description="For `http.request`: the response's status, in place of 200.",
    )
    headers: dict[HeaderName, HeaderValue] | None = Field(
        default=None,
        exclude_if=_is_unset,
        description="For `http.request`: the response's headers.",
    )
    file: Name | None = Field(
        default=None,
        exclude_if=_is_unset,
        description="For `http.request`: a file of the repository that is the response's body, in "
        "place of `returns`.",
    )

    @property
    def is_a_response(self) -> bool:
        return bool(self.status or self.headers or self.file)

    @model_validator(mode="after")
    def _has_one_answer(self) -> Self:
        returns = "returns" in self.model_fields_set
        if (returns or self.is_a_response) == (self.fails is not None):
            raise ValueError("needs either `returns` or `fails`")
        if returns and self.file:
            raise ValueError("has both `returns` and `file`; keep one")
        return self


Stubs = Annotated[
    list[Stub],
    Field(min_length=1),
    BeforeValidator(
        lambda stubs: stubs if isinstance(stubs, list) else [stubs],
        json_schema_input_type=Stub | list[Stub],
    ),
]


def _wildcards_are_prefixes(stubs: dict[str, Stubs]) -> dict[str, Stubs]:
    if odd := next((name for name in stubs if "*" in name[:-1]), None):
        raise ValueError(f"`{odd}`: a `*` may only stand at the end, as in `slack.*`")
    return stubs


def _responses_are_to_requests(stubs: dict[str, Stubs]) -> dict[str, Stubs]:
    for name, listed in stubs.items():
        if name != HTTP_TOOL and any(stub.is_a_response for stub in listed):
            raise ValueError(f"`{name}`: `status`, `headers` and `file` are only for `{HTTP_TOOL}`")
    return stubs


StubsByTool = Annotated[
    dict[str, Stubs],
    AfterValidator(_wildcards_are_prefixes),
    AfterValidator(_responses_are_to_requests),
]


class Fixtures(Spec):
    """What an eval and each of its cases can both set."""

    trigger: Json = Field(default_factory=dict, description="What started the workflow.")
    inputs: JsonObject = Field(
        default_factory=dict, description="Values that override the workflow's default inputs."
    )
    steps: Deferred[dict[str, Fixture]] = Field(
        default_factory=dict, description="What earlier steps gave, by key. Those steps do not run."
    )
    artifacts: JsonObject = Field(
        default_factory=dict,
        description="Artifacts to use in place of the files in artifacts/, by name.",
    )
    stubs: Deferred[StubsByTool] = Field(
        default_factory=dict,
        description="What tools answer, by name or by a prefix such as `slack.*`. A list is used "
        "in order.",
    )
    now: str | None = Field(
        default=None, description="The time that code sees; UTC unless it names a zone."
    )
    scenario: Deferred[Scenario | None] = Field(
        default=None,
        description="A person who talks to the step, by a script or played by a model.",
    )
    start: Name | None = Field(
        default=None, description="A folder, of which the step gets a copy to work in."
    )
    task_path: Name | None = Field(
        default=None,
        description="A text file. It is copied into the workspace as task.md, and is "
        "`inputs.task`.",
    )
    check: Deferred[WrittenCheck] = Field(
        default=None,
        description="A command that tests the workspace afterwards, unseen by the step.",
    )
    expected: Json = Field(
        default=None, description="Data for checks to read with `$from`. The step never sees it."
    )

    @property
    def has_workspace(self) -> bool:
        return bool(self.start or self.task_path or self.check)

    def files_named(self) -> dict[Place, str]:
        """The files of the repository that these fixtures take in, by where they are named."""
        files = self.scenario.files if self.scenario else {}
        named: dict[Place, str] = {("scenario", "files", n): path for n, path in files.items()}
        stubs = enumerate(self.stubs.get(HTTP_TOOL, ()))
        return named | {("stubs", HTTP_TOOL, i, "file"): s.file for i, s in stubs if s.file}

    @field_validator("steps", mode="before")
    @classmethod
    def _holds_no_checks(cls, steps: Any) -> Any:
        items = steps if isinstance(steps, list) else []
        if any(isinstance(item, dict) and item.keys() & KINDS for item in items):
            raise ValueError("holds checks; they go under `expect`")
        return steps

    @field_validator("now")
    @classmethod
    def _is_a_time(cls, now: str | None) -> str | None:
        try:
            return now and datetime.fromisoformat(now).isoformat()
        except ValueError:
            raise ValueError("must be a date or time such as 2026-03-01T09:00:00Z") from None


class CaseFile(Fixtures):
    case_id: Name | None = Field(
        default=None,
        description="The case's name, which is unique in its eval. Without one, it is named "
        "after what its step is given.",
    )
    description: str | None = Field(default=None, description="A note for readers.")
    # Validated once any `$from` in them is filled in.
    expect: list[Json] = Field(
        default_factory=no_items, description="Checks besides those of the eval."
    )
    must_pass: bool = Field(
        default=False, description="If true, its failure blocks, whatever the `metrics` say."
    )

    @field_validator("case_id", mode="before")
    @classmethod
    def _may_be_a_number(cls, case_id: Any) -> Any:
        if case_id is None:
            raise ValueError("is empty; give a name, or leave the key out")
        return str(case_id) if is_number(case_id) else case_id


class EvalFile(Fixtures):
    description: str | None = Field(default=None, description="A note for readers.")
    tags: list[Name] = Field(
        default_factory=no_items,
        description="Labels by which to select the eval, as in `tag:quick`.",
    )
    step: Name | None = Field(default=None, description="The key of the step to replay.")
    scope: Literal["step", "workflow"] = Field(
        default="step",
        description="`workflow`, in place of `step`, runs every step that has no fixture.",
    )
    expect: list[Check] = Field(min_length=1, description="The checks that have to pass.")
    cases: Json = Field(
        default=None,
        description="A list of cases, or a .jsonl, .json, .yaml, .csv or .xlsx file, from the "
        "repository's root.",
    )
    # Left out of dumps, since its effect shows in the cases.
    columns: dict[str, Name | None] = Field(
        default_factory=dict,
        exclude=True,
        description="For a dataset with names of its own: the path that each column fills, such "
        "as `Question: inputs.question`, or null to leave it out.",
    )
    judge_model: Name | None = Field(default=None, description="The model for this eval's judges.")
    enabled: bool = Field(default=True, description="If false, the eval is kept and never run.")
    draft: bool = Field(
        default=False,
        description="If true, the eval runs only when it is named, and never fails a command.",
    )
    repeat: int | None = Field(default=None, ge=1, le=1000, description="How many samples to take.")
    min_pass_rate: float | None = Field(
        default=None, gt=0, le=1, description="The share of samples that has to pass."
    )

    metrics: Deferred[Metrics | None] = Field(
        default=None,
        exclude_if=_is_unset,
        description="Judges the cases as a whole. By name: `pass_rate`, `cost_usd`, `tokens`, "
        "`turns`, `seconds`, or any named check or score.",
    )
    by: Name | None = Field(
        default=None,
        exclude_if=_is_unset,
        description="A column such as `inputs.language`. Each metric is also given for each of "
        "its values.",
    )

    @field_validator("cases")
    @classmethod
    def _is_a_list_or_a_path(cls, cases: Json) -> Json:
        if not isinstance(cases, list | str):
            raise ValueError("must be a list of cases, or the path of a file")
        return cases

    @field_validator("columns")
    @classmethod
    def _fill_a_case(cls, columns: dict[str, str | None]) -> dict[str, str | None]:
        for name, path in columns.items():
            if path and path.removesuffix(":text").split(".")[0] not in CaseFile.model_fields:
                raise ValueError(
                    f"`{path}` is no part of a case; the column's name comes first, as in "
                    f"`{path if '.' in name else name}: inputs.question`"
                )
        return columns

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if (self.step is None) != (self.scope == "workflow"):
            raise ValueError("needs either `step` or `scope: workflow`")
        return self

    @model_validator(mode="after")
    def _metrics_have_cases(self) -> Self:
        if self.metrics is None:
            if self.by:
                raise ValueError("`by` slices `metrics`; add `metrics: {pass_rate: {}}`")
        elif self.cases is None:
            raise ValueError("`metrics` are over `cases`; for one input, use `min_pass_rate`")
        elif self.min_pass_rate is not None:
            raise ValueError("has both `metrics` and `min_pass_rate`; write `pass_rate: {min: …}`")
        return self

    @model_validator(mode="after")
    def _checks_name_steps_that_run(self) -> Self:
        for check in (check for check in self.expect if check.step):
            if self.scope != "workflow":
                raise ValueError("a check names a `step` only in an eval with `scope: workflow`")
            if check.step in self.steps:
                raise ValueError(f"a check looks at `{check.step}`, which has a fixture")
            if check.rule.is_about_ending or check.rule.refers_to == "steps":
                raise ValueError(f"`{check.kind}` is about the whole workflow, and takes no `step`")
        return self

    @property
    def needs(self) -> set[Need]:
        """Those of all its checks."""
        return {need for check in self.expect for need in check.needs}

    @property
    def clock(self) -> datetime | None:
        time = datetime.fromisoformat(self.now) if self.now else None
        return time.replace(tzinfo=time.tzinfo or UTC) if time else None

    @property
    def samples(self) -> int:
        # One sample says nothing about a rate.
        return self.repeat or (10 if self.min_pass_rate else 1)

    @property
    def state(self) -> State:
        return "off" if not self.enabled else "draft" if self.draft else "on"


class Case(Struct, frozen=True, eq=False):
    id: str
    workflow: str
    document: Document
    # What all cases of the eval have in common.
    shared: EvalFile
    # An eval without `cases` is one Case, with no id of its own.
    case_id: str | None = None
    # The keys that it has in place of those.
    own: JsonObject | None = None
    # A path that `$from` reads, in an eval without the cases to have it.
    lacks: str | None = None
    workspace: Workspace | None = None
    # Where the case is written, and how many of `spec.expect` come before its own.
    case_at: tuple[str, int] | None = None
    shared_checks: int = 0
    # The case has a script of its own. The checks of any script come last in `spec.expect`.
    has_own_turns: bool = False
    must_pass: bool = False
    # The case's value in the column `by`.
    slice: str | None = None
    # How many cases its eval has, where that has `metrics`.
    dataset_size: int | None = None
    # Follows from the ids.
    key: str = ""

    def __post_init__(self) -> None:
        force_setattr(self, "key", key_of(self.id, self.case_id))

    @property
    def spec(self) -> EvalFile:
        return _whole(self) if self.own else self.shared

    def having(self, **keys: Any) -> "Case":
        return replace(self, own=(self.own or {}) | keys)

    def has_spec_of(self, other: "Case") -> bool:
        """Quick, and true where both were read from one and the same text."""
        return self.shared is other.shared and self.own is other.own

    @property
    def is_measured(self) -> bool:
        """Whether it is a case of a dataset that is judged as a whole."""
        return self.shared.metrics is not None

    def where_is(self, place: Place) -> tuple[str, int]:
        """The file and line of a check, which may be the case's own."""
        match place:
            case ["expect", int(index)] if in_turn := self.spec.expect[index].place_in_turn:
                if self.case_at and self.has_own_turns:
                    return self.case_at
                return self.file, self.document.line(in_turn)
            case ["expect", int(index)] if self.case_at and index >= self.shared_checks:
                return self.case_at
        return self.file, self.document.line(place)

    @property
    def file(self) -> str:
        return self.document.path


# Kept only for the cases in use: a copy for each row would be most of a dataset's memory.
@functools.lru_cache(maxsize=256)
def _whole(case: Case) -> EvalFile:
    return case.shared.model_copy(update=case.own)

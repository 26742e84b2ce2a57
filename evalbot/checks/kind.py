"""What every kind of check is. An instance is one entry of `expect`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from enum import Enum, auto
from typing import Annotated, Any, ClassVar, Literal, Protocol, Self, cast, get_args, get_origin

from msgspec import Struct, field
from msgspec.structs import replace
from pydantic import Field

from evalbot.checks.finding import Finding, cannot_judge
from evalbot.checks.observed import Observed, ReplyOutput
from evalbot.checks.paths import NOTHING, Misfit, follow
from evalbot.errors import CannotEvaluate
from evalbot.results import Score
from evalbot.values import Json, JsonObject, same, to_json, to_text
from evalbot.wording import gist

Text = Annotated[str, Field(min_length=1)]


class Key(Struct, frozen=True):
    """One key of a check: the type that validates it, and what editors say of it."""

    type: Any
    description: str

    @property
    def plain_type(self) -> Any:
        return get_args(self.type)[0] if get_origin(self.type) is Annotated else self.type


THRESHOLD = Key(
    Annotated[float, Field(gt=0, le=1)], "With a check that gives a score: the least that passes."
)
LENIENT = Key(
    bool,
    "With code: any number is a score, which passes above 0 or at `threshold`; a text from Python "
    "is read as JSON; and throwing fails the check, in place of an `error`. With `contains_json`: "
    "YAML in braces counts too.",
)

# These change what a check means, so one that differs in them is another check.
_MODES = ("transform", "exact", "ignore_case", "lenient", "needs_pass")


class CodeThrew(CannotEvaluate):
    """A check's code ran, and raised an error of its own."""


class Need(Enum):
    # The judge. It costs money, and may say something else next time.
    MODEL = auto()
    # These cost money, and are the same each time.
    EMBEDDINGS = auto()
    SANDBOX = auto()
    # It may fail because the machine is busy.
    CLOCK = auto()


class Mentions(Struct, frozen=True):
    """What a check names, and what it looks at."""

    steps: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    # By the key that each stands under.
    templates: Mapping[str, str] = field(default_factory=dict)
    # Its language and body. It may read `steps`.
    code: tuple[str, str] | None = None
    # What the last step gave: its output, or its error.
    output: bool = False
    every_call: bool = False
    # It passes where the tools that it names are not called.
    wants_no_call: bool = False


_ONLY_THE_OUTPUT = Mentions(output=True)


class Graders(Protocol):
    """What a check cannot do by itself. Each raises `CannotEvaluate` where it gets no answer."""

    async def ask_judge(
        self,
        check: "Kind",
        rubric: str,
        value: Json,
        threshold: float | None,
        material: Mapping[str, str] | None = None,
    ) -> Finding:
        """`rubric` is a template, and so is each text of `material`, which is shown by name."""

    async def embed(self, text: str) -> list[float]: ...

    async def run_code(
        self, language: Literal["python", "javascript"], code: str, variables: JsonObject
    ) -> Json: ...


class Kind(ABC):
    key: ClassVar[str]
    takes: ClassVar[Key]
    # The other keys that go with it.
    options: ClassVar[Mapping[str, Key]] = {}
    needs: frozenset[Need] = frozenset()
    # Whether its value names steps or tools, or is a template.
    refers_to: ClassVar[Literal["steps", "tools", "template"] | None] = None
    # It says how the step ends, in place of the rule that the step has to succeed.
    is_about_ending: ClassVar[bool] = False
    # What a report puts before the value that was expected, if not its key.
    words: ClassVar[str | None] = None
    # Its value is a name or prose, which a label shows without quotes.
    is_unquoted: ClassVar[bool] = False
    # What its score is called, if it gives one even without a `name`.
    score_name: ClassVar[str | None] = None
    default_threshold: ClassVar[float | None] = None

    def __init__(self, given: JsonObject) -> None:
        """`given` has the entry's keys. Raises a ValueError if they make no sense together."""
        self.given = given
        self.value = given[self.key]
        self._label: str | None = given.get("name")
        self.path: str | None = given.get("path")
        self.negated: bool = given.get("not", False)
        self.threshold: float | None = given.get("threshold", self.default_threshold)

    @abstractmethod
    async def test(self, seen: Observed, graders: Graders) -> Finding: ...

    def credit(self, finding: Finding) -> float:
        """What it counts for among weighted checks."""
        if finding.score is None:
            return float(finding.passes(self.negated))
        return 1 - finding.score if self.negated else finding.score

    def scores(self, name: str, finding: Finding) -> list[Score]:
        """Higher is better, also with `not`. What it cannot judge scores lowest."""
        value: bool | float = finding.passes(self.negated)
        if finding.score is not None:
            value = round(1 - finding.score, 12) if self.negated else finding.score
        if Need.MODEL in self.needs:
            return [Score(name=name, value=value, comment=finding.message, source="judge")]
        return [Score(name=name, value=value)]

    @property
    def mentions(self) -> Mentions:
        if self.refers_to is None:
            return Mentions(wants_no_call=self.negated)
        named = tuple(self.value) if isinstance(self.value, list) else (self.value,)
        return Mentions(
            steps=named if self.refers_to == "steps" else (),
            tools=named if self.refers_to == "tools" else (),
            templates={self.key: self.value} if self.refers_to == "template" else {},
            wants_no_call=self.negated,
        )

    def implies(self, other: "Kind") -> bool:
        """Whether whatever this holds for, `other` holds for too. `not` and `path` are left out."""
        is_alike = all(self.given.get(key) == other.given.get(key) for key in _MODES)
        return other.key == self.key and is_alike and self._is_as_strict(cast(Self, other))

    def _is_as_strict(self, other: Self) -> bool:
        keys = [self.key, *self.options]
        return all(same(self.given.get(key), other.given.get(key)) for key in keys)

    def _asks_as_much(self, other: Self) -> bool:
        ours, theirs = self.threshold, other.threshold
        return ours >= theirs if ours and theirs else ours == theirs

    @property
    def label(self) -> str:
        """Its name in a report."""
        if not self._label:
            parts = [self.path, "not" if self.negated else None, self._claim()]
            self._label = " ".join(filter(None, parts))
        return self._label

    def _claim(self) -> str:
        value = tidy(self.value)
        return f"{self.key} {gist(to_text(value) if self.is_unquoted else to_json(value), 80)}"

    @property
    def expected(self) -> Json:
        """What a result records of it."""
        return tidy(self.value)

    def _expected_with(self, *options: str) -> Json:
        given = {key: tidy(self.given[key]) for key in options if key in self.given}
        return {self.key: tidy(self.value), **given} if given else tidy(self.value)

    @classmethod
    def worded(cls, expected: Json) -> str:
        """A result's `expected`, as a report says it."""
        words = cls.key.replace("_", " ") if cls.words is None else cls.words
        return f"{words} {to_json(expected)}".lstrip()


class OnOutput(Kind):
    """Looks at the value at `path`; without one at the output, or at its `ReplyOutput`."""

    def __init__(self, given: JsonObject) -> None:
        super().__init__(given)
        if "transform" in given:
            self.needs |= {Need.SANDBOX}

    async def test(self, seen: Observed, graders: Graders) -> Finding:
        try:
            value = follow(self.path, seen) if self.path else seen.reply or seen.output
        except Misfit as misfit:
            return cannot_judge(None, str(misfit))
        if value is NOTHING:
            return self._on_nothing()
        if code := self.given.get("transform"):
            value = await graders.run_code("javascript", code, {"output": text_of(value)})
            if value is None:
                raise CannotEvaluate("`transform` returned nothing")
        return await self.grade(value, seen, graders)

    @abstractmethod
    async def grade(self, value: Json, seen: Observed, graders: Graders) -> Finding: ...

    def _on_nothing(self) -> Finding:
        return cannot_judge(None, f"`{self.path}` finds nothing")

    def _on_null(self) -> Finding:
        return cannot_judge(None, f"`{self.path or 'output'}` is null")

    @property
    def mentions(self) -> Mentions:
        if self.refers_to is None and not self.negated:
            return _ONLY_THE_OUTPUT
        return replace(super().mentions, output=True)


def text_of(value: Json) -> Json:
    return value.text if isinstance(value, ReplyOutput) else value


def tidy(value: Json) -> Json:
    return int(value) if isinstance(value, float) and value.is_integer() else value

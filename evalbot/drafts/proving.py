"""Tries a draft's checks: on its run, on broken copies of that run, and in a replay."""

import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from evalbot.checks import needs_of
from evalbot.checks.kind import Need
from evalbot.documents.document import Document
from evalbot.documents.editing import replaced
from evalbot.documents.writing import to_yaml
from evalbot.drafts.answers import UNRELATED, with_another_answer
from evalbot.drafts.draft import Draft
from evalbot.drafts.fullness import is_blank
from evalbot.drafts.sources import DraftSource
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.sample import Sample
from evalbot.engine.sampler import Sampler, Subject
from evalbot.errors import EvalbotError
from evalbot.grading.examiner import Examiner
from evalbot.grading.observing import observe_recorded
from evalbot.plan.paths import show
from evalbot.results import CheckResult, StepRun, ToolCall
from evalbot.results.drafts import DraftedStep
from evalbot.spec.evals import Case, EvalFile
from evalbot.spec.validation import validate
from evalbot.values import Json, JsonObject, KeyPath, is_number, leaves, to_json
from evalbot.wording import shorten

MOST_CATCHES = 8
MOST_VALUES_BROKEN = 100

# What went wrong, and the output and calls that it leaves.
_Break = tuple[str, Json, list[ToolCall]]


class SentBack(EvalbotError):
    """The draft is not good enough. The message says why, to the model and to the user."""


class DraftProver:
    """Tries drafts.

    Every model call, of a judge or of the step, is paid from the assistant's budget.
    """

    def __init__(self, evaluator: Evaluator, source: DraftSource) -> None:
        self._source = source
        self._project = evaluator.head
        self._evals: dict[str, Case] = {}
        self._models = evaluator.assistant
        self._services = replace(evaluator.services, models=self._models)

    async def catches(self, checks: list[JsonObject]) -> list[str]:
        """The breaks that the checks notice. Raises `SentBack` if they are not sound."""
        source = self._source
        for result in await self._examine(checks, source.output, source.calls):
            if result.outcome == "error":
                raise SentBack(f"`{result.name}` could not be applied: {result.message}")
            if result.outcome != "passed":
                found = result.message or f"the run has {shorten(to_json(result.actual), 200)}"
                raise SentBack(f"it disagrees with its run: `{result.name}` fails ({found})")
        free = [check for check in checks if not any(Need.MODEL in needs_of(k) for k in check)]
        caught = []
        for what, output, calls in _essential_breaks(source):
            if not (
                await self._fails(free, output, calls) or await self._fails(checks, output, calls)
            ):
                raise SentBack(f"it would pass on {what}, such as {shorten(to_json(output), 200)}")
            caught.append(what)
        if source.is_by_a_model and not source.is_empty:
            other = with_another_answer(source.output, source.prose)
            # Beside a mere label, the calls are as much the model's answer.
            calls = source.calls if source.prose else []
            if not (
                await self._fails(free, other, calls) or await self._fails(checks, other, calls)
            ):
                # In a long list of messages, the answer itself would be cut off.
                places = {show(place): UNRELATED for place in source.prose if place}
                shown = shorten(to_json(places or other), 200)
                raise SentBack(f"it would pass on an unrelated answer, such as {shown}")
            caught += ["an unrelated answer"] if source.prose else []
        caught += [b[0] for b in _small_breaks(source) if await self._fails(free, *b[1:])]
        return list(dict.fromkeys(caught))[:MOST_CATCHES]

    async def replay(self, checks: list[JsonObject]) -> Sample:
        subject = Subject(self._eval(checks), self._project)
        return await Sampler(self._services).take(
            subject, subject, self._models.account(), 0, "use"
        )

    async def _fails(self, checks: list[JsonObject], output: Json, calls: list[ToolCall]) -> bool:
        results = await self._examine(checks, output, calls) if checks else []
        return any(result.outcome == "failed" for result in results)

    async def _examine(
        self, checks: list[JsonObject], output: Json, calls: list[ToolCall]
    ) -> list[CheckResult]:
        case, project = self._eval(checks), self._project
        stubbed = []
        for call in calls:
            # The draft has a stub that fails for each, so that error is expected.
            has_stub = call.error and call.source != "default"
            stubbed.append(call.model_copy(update={"source": "stub"}) if has_stub else call)
        runs = {self._source.key: StepRun(output=output, calls=stubbed)}
        seen = observe_recorded(runs, self._source.workflow, project)
        session = self._models.session(self._models.account())
        examiner = Examiner.of_eval(case, project, self._services, session)
        return await examiner.examine(case.spec.expect, seen)

    def _eval(self, checks: list[JsonObject]) -> Case:
        """Read back from YAML, so that what is tried is what will be written."""
        workflow, key = self._source.workflow.name, to_json(checks)
        if key not in self._evals:
            document = Document("the draft", to_yaml(self._source.fixtures | {"expect": checks}))
            spec = validate(document, EvalFile)
            self._evals[key] = Case(f"{workflow}/draft", workflow, document, spec)
        return self._evals[key]


def note_replay(draft: Draft, sample: Sample, told: DraftedStep) -> None:
    draft.passes = sample.outcome == "passed"
    if not draft.passes:
        failed = (f"`{check.name}` fails" for check in sample.checks if check.outcome == "failed")
        told.notes.append(f"in the replay of {draft.run_id}: {sample.reason or ', '.join(failed)}")


def _essential_breaks(source: DraftSource) -> Iterator[_Break]:
    """Those that every draft has to catch."""
    if source.is_empty and source.usual:
        yield "an output that is not empty", source.usual.output, source.usual.calls
        return
    output = source.output
    blank = type(output)() if isinstance(output, dict | list | str) else None
    if isinstance(output, dict) and {"text", "data"} <= output.keys():
        blank = output | {"text": "", "data": None}
    for empty in (blank, _hollow(output), None):
        yield "an empty output", empty, []


def _hollow(value: Json) -> Json:
    """The same fields, with nothing in them."""
    if isinstance(value, dict):
        return {key: _hollow(item) for key, item in value.items()}
    return type(value)() if isinstance(value, list | str) else None


def _small_breaks(source: DraftSource) -> Iterator[_Break]:
    output, calls = source.output, source.calls
    for tool in dict.fromkeys(call.tool for call in calls):
        yield f"no call to `{tool}`", output, [call for call in calls if call.tool != tool]
    for index, call in enumerate(calls):
        yield f"one call too many to `{call.tool}`", output, [*calls, call]
        for path, args in _changed(call.args):
            others = [*calls[:index], call.model_copy(update={"args": args}), *calls[index + 1 :]]
            yield f"a wrong `{show(path)}` in the call to `{call.tool}`", output, others
    for path, changed in _changed(output):
        yield f"a wrong `{show(path)}`" if path else "a wrong output", changed, calls


def _changed(whole: Json) -> Iterator[tuple[KeyPath, Json]]:
    """Copies with one value changed in each."""
    for path, value in itertools.islice(leaves(whole), MOST_VALUES_BROKEN):
        if not is_blank(value):
            other = not value if isinstance(value, bool) else value + 1 if is_number(value) else "?"
            yield path, replaced(whole, path, other)

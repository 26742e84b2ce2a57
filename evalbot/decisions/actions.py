"""The actions that need no replay. Each returns its edits, and says what it did."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from evalbot.decisions import fingerprints
from evalbot.decisions.answers import with_answers
from evalbot.decisions.files import edited
from evalbot.decisions.pending import failures_of
from evalbot.decisions.recapturing import recapture
from evalbot.decisions.repointing import repoint
from evalbot.decisions.situation import Situation
from evalbot.documents.editing import remove, set_value
from evalbot.errors import UsageError
from evalbot.repo.edits import Edits
from evalbot.results import CheckResult, EvalResult
from evalbot.results.decisions import Decision
from evalbot.spec.decisions import Answer, step_subject
from evalbot.spec.evals import Case
from evalbot.values import to_json
from evalbot.wording import plural, shorten

Done = tuple[Edits, list[str]]
MOST_FAILURES_SHOWN = 5


@dataclass(frozen=True)
class Choice:
    decision: Decision
    situation: Situation
    # The step to repoint to.
    target: str | None = None

    @property
    def cases(self) -> list[Case]:
        return self.situation.by_file[self.decision.about]

    def change_file(self, change: Callable[[bytes], bytes]) -> Edits:
        return edited(self.situation.project.version, self.cases[0].file, change)


def _dismiss(choice: Choice) -> Done:
    return _dismissal(choice), [f"`{choice.decision.about}` is not proposed until it changes"]


def _dismissal(choice: Choice) -> Edits:
    project, workflow, step = (
        choice.situation.project,
        choice.decision.workflow,
        choice.decision.step,
    )
    if step is None or workflow not in project.workflows:
        return {}
    subject = step_subject(workflow, step)
    if step not in project.workflows[workflow].steps or project.answers.get(subject) == _NEVER:
        return {}
    answer = Answer(answer="dismiss", fingerprint=fingerprints.of_step(workflow, step, project))
    return with_answers(project, {subject: answer})


def _never(choice: Choice) -> Done:
    subject = choice.decision.about
    edits = with_answers(choice.situation.project, {subject: _NEVER})
    return edits, [f"`{subject}` is never proposed again"]


def _accept(choice: Choice) -> Done:
    edits = choice.change_file(lambda data: remove(data, ["draft"]))
    return edits, [f"`{choice.decision.about}` counts from now on"]


def _discard(choice: Choice) -> Done:
    edits = {choice.cases[0].file: None} | _dismissal(choice)
    return edits, [
        f"`{choice.decision.about}` is discarded; its step is not proposed until it changes"
    ]


def _retire(choice: Choice) -> Done:
    edits = choice.change_file(lambda data: set_value(data, ["enabled"], False))
    return edits, [f"`{choice.decision.about}` is turned off, and its file is kept"]


def _recapture(choice: Choice) -> Done:
    name = choice.decision.about
    edits, run = recapture(choice.cases[0], choice.situation)
    return edits, [f"`{name}` has the fixtures of {run.id}; try its checks: `evalbot run {name}`"]


def _repoint(choice: Choice) -> Done:
    if choice.target is None:
        raise UsageError(f"`repoint` needs the step to point to: {choice.decision.why}")
    edits = repoint(choice.cases[0], choice.target, choice.situation.project)
    if not edits:
        raise UsageError(f"`{choice.target}` does not run before `{choice.decision.step}`")
    written = plural(sum(data is not None for data in edits.values()), "file")
    return edits, [f"repointed {written} to `{choice.target}`"]


def _ignore(choice: Choice) -> Done:
    failures = failures_of(choice.cases, choice.situation)
    answers = {r.key: Answer(answer="ignore", fingerprint=r.fingerprint) for r in failures}
    said = f"`{choice.decision.about}` does not block until it or its step changes"
    return with_answers(choice.situation.project, answers), [said]


def _wrong(choice: Choice) -> Done:
    failures = list(failures_of(choice.cases, choice.situation))[:MOST_FAILURES_SHOWN]
    return {}, [line for result in failures for line in _what_to_edit(result, choice)]


def _what_to_edit(result: EvalResult, choice: Choice) -> Iterator[str]:
    case = choice.situation.project.evals[result.key]
    which = f" in the case `{result.case}`" if result.case else ""
    for check in result.checks:
        if check.outcome == "failed":
            file, line = case.where_is(check.place)
            yield f"{file}:{line}: `{check.name}` fails{which}; {_remedy(check)}"


def _remedy(check: CheckResult) -> str:
    actual = shorten(to_json(check.actual), 300)
    if check.index is None:
        return "if the step is meant to fail, add the check `status: failed`"
    if check.kind == "equals" and not (check.negated or check.message):
        return f"if the step is right, write `equals: {actual}`"
    return (
        f"if the step is right, change or remove it ({check.message or f'the step gave {actual}'})"
    )


_NEVER = Answer(answer="never")

EDITING: dict[str, Callable[[Choice], Done]] = {
    "dismiss": _dismiss,
    "never": _never,
    "accept": _accept,
    "discard": _discard,
    "retire": _retire,
    "recapture": _recapture,
    "repoint": _repoint,
    "ignore": _ignore,
    "wrong": _wrong,
}

"""What a file's model cannot check alone: its templates, and the tools and files it names."""

from collections.abc import Collection, Iterator

from evalbot import templates
from evalbot.documents.document import Document, Place
from evalbot.errors import Problem
from evalbot.repo.version import BadFile, Version
from evalbot.spec.checks import Check
from evalbot.spec.evals import Case
from evalbot.spec.settings import Settings
from evalbot.spec.tools import sign_of_writing
from evalbot.spec.validation import Located
from evalbot.spec.workflow import Workflow
from evalbot.templates import STEP_NAMES, BadTemplate, step_names
from evalbot.values import Json, KeyPath, walk
from evalbot.wording import suggestion

HTTP_NAMES = ("args", "env")
RUBRIC_NAMES = (*STEP_NAMES, "expected")


def in_settings(settings: Settings, document: Document, version: Version) -> Iterator[Problem]:
    for name, tool in settings.tools.items():
        if name.startswith("builtin.") or "*" in name or not name.strip():
            message = "a tool's name may not be empty, start with `builtin.` or hold a `*`"
            yield document.problem(("tools", name), message)
        if tool.http and not tool.mutating and (sign := sign_of_writing(tool.http)):
            message = (
                f"every replay would really send {sign}; remove `mutating: false`, "
                "and give the answer with `stubs`"
            )
            yield document.problem(("tools", name, "mutating"), message)
        for place, source in _strings_in(tool.http.written() if tool.http else None):
            yield from _in_template(document, ("tools", name, "http", *place), source, HTTP_NAMES)
    for index, entry in enumerate(settings.egress):
        for place, source in _strings_in(None if isinstance(entry, str) else entry.written()):
            yield from _in_template(document, ("egress", index, *place), source, ["env"])
    for index, pattern in enumerate(settings.sandbox.setup_files):
        try:
            if not version.glob([pattern]):
                raise BadFile(f"`{pattern}` does not exist")
        except BadFile as error:
            yield document.problem(("sandbox", "setup_files", index), str(error))


def in_steps(workflow: Workflow) -> Iterator[Problem]:
    document, names = workflow.document, step_names(workflow.inputs)
    for key, step in workflow.steps.items():
        if step.condition:
            source = templates.as_template(step.condition)
            yield from _in_template(document, (*workflow.place_of(key), "if"), source, names)
        for place, source in step.templates():
            file = step.file_of(place)
            yield from _in_template(
                document, (*workflow.place_of(key), *place), source, names, file
            )


def in_scorers(workflow: Workflow) -> Iterator[Problem]:
    document = workflow.document
    for index, scorer in enumerate(workflow.scorers):
        place = "scorers", index
        if scorer.name is None or scorer.name in (s.name for s in workflow.scorers[:index]):
            yield document.problem(place, "needs a `name` of its own, which its score will have")
        if scorer.step and scorer.step not in workflow.steps:
            hint = suggestion(scorer.step, workflow.steps)
            yield document.problem((*place, "step"), f"there is no such step{hint}")
        condition = scorer.condition and templates.as_template(scorer.condition)
        for key, source in (("if", condition), *scorer.mentions.templates.items()):
            yield from _in_template(document, (*place, key), source or "", STEP_NAMES)


def in_eval(case: Case) -> Iterator[Problem]:
    return in_rubrics(case.spec.expect, case.document)


def in_rubrics(checks: list[Check], source: Located) -> Iterator[Problem]:
    for index, check in enumerate(checks):
        for key, text in check.mentions.templates.items():
            place = check.place_in_turn or ("expect", index)
            yield from _in_template(source, (*place, key), text, RUBRIC_NAMES)


def _in_template(
    document: Located, place: Place, source: str, names: Collection[str], file: str | None = None
) -> Iterator[Problem]:
    try:
        templates.check(source, names)
    except BadTemplate as error:
        yield template_problem(error, document, place, file)


def template_problem(
    error: BadTemplate, document: Located, place: Place, file: str | None
) -> Problem:
    """A template's error, with its file and line.

    `file` holds the template, if the document does not.
    """
    if file:
        return Problem(file, error.line, str(error))
    return document.problem(place, str(error), error.line)


def _strings_in(value: Json) -> Iterator[tuple[KeyPath, str]]:
    return ((path, item) for path, item in walk(value) if isinstance(item, str))

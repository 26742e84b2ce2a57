"""What a file's model cannot check alone: its templates, and the tools and files it names."""

from collections.abc import Collection, Iterator

from evalbot import templates
from evalbot.documents.document import Document, Place
from evalbot.errors import Problem
from evalbot.repo.version import BadFile, Version
from evalbot.spec.checks import Check
from evalbot.spec.evals import Eval
from evalbot.spec.settings import Settings
from evalbot.spec.step import Step
from evalbot.spec.targets import parse_target, target_paths
from evalbot.spec.tools import all_tools, sign_of_writing
from evalbot.spec.validation import Located
from evalbot.spec.workflow import AgentStep, CodeStep, Workflow, is_own_code
from evalbot.templates import STEP_NAMES, BadTemplate
from evalbot.values import Json, KeyPath, walk
from evalbot.wording import suggestion

HTTP_NAMES = ("args", "env")
RUBRIC_NAMES = (*STEP_NAMES, "expected")


def templates_of(step: Step) -> Iterator[tuple[Place, str]]:
    """The templates that a step renders when it runs, with their places inside it."""
    for key in ("system", "prompt"):
        if source := getattr(step, key, None):
            yield (key,), source
    for place, source in _strings_in(getattr(step, "arguments", None)):
        yield ("with", *place), source
    for name, source in getattr(step, "env", {}).items():
        yield ("env", name), source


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
    for index, pattern in enumerate(settings.sandbox.setup_files):
        try:
            if not version.glob([pattern]):
                raise BadFile(f"`{pattern}` does not exist")
        except BadFile as error:
            yield document.problem(("sandbox", "setup_files", index), str(error))


def in_workflow(workflow: Workflow, settings: Settings | None) -> Iterator[Problem]:
    document = workflow.document
    for key, step in workflow.steps.items():
        if step.condition:
            source = templates.as_template(step.condition)
            yield from _in_template(document, ("steps", key, "if"), source, STEP_NAMES)
        for place, source in templates_of(step):
            file = getattr(step, f"{place[0]}_file", None)
            yield from _in_template(document, ("steps", key, *place), source, STEP_NAMES, file)
        if settings and isinstance(step, AgentStep):
            known = all_tools(settings)
            for index, tool in enumerate(step.tools):
                if tool not in known:
                    message = f"`{tool}` is not under `tools` in evalbot.yaml"
                    place = "steps", key, "tools", index
                    yield document.problem(place, message + suggestion(tool, known))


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


def out_of_bounds(workflow: Workflow, version: Version) -> Iterator[Problem]:
    """The paths of own code that leave the repository. Those that find nothing are valid."""
    for key, step in workflow.steps.items():
        for place, path in _paths_of(step, version):
            try:
                version.resolve(path)
            except BadFile as error:
                yield workflow.document.problem(("steps", key, *place), str(error))
                if place in (("cwd",), ("call",)):
                    break


def _paths_of(step: Step, version: Version) -> Iterator[tuple[Place, str]]:
    if not is_own_code(step):
        return
    yield from ((("watch", index), pattern) for index, pattern in enumerate(step.watch or ()))
    yield ("cwd",), step.cwd or ""
    if isinstance(step, CodeStep) and step.call:
        paths = target_paths(parse_target(step.call, step.kind), step.cwd)
        if not any(_is_inside(path, version) for path in paths):
            yield from ((("call",), path) for path in paths)


def _is_inside(path: str, version: Version) -> bool:
    try:
        return version.exists(path)
    except BadFile:
        return False


def in_eval(checked: Eval) -> Iterator[Problem]:
    return in_rubrics(checked.spec.expect, checked.document)


def in_rubrics(checks: list[Check], source: Located) -> Iterator[Problem]:
    for index, check in enumerate(checks):
        for key, text in check.mentions.templates.items():
            yield from _in_template(source, ("expect", index, key), text, RUBRIC_NAMES)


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
    """`file` holds the template, if the document does not."""
    if file:
        return Problem(file, error.line, str(error))
    return document.problem(place, str(error), error.line)


def _strings_in(value: Json) -> Iterator[tuple[KeyPath, str]]:
    return ((path, item) for path, item in walk(value) if isinstance(item, str))

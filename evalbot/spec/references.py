"""What a file's model cannot check alone: its templates, and the tools and files it names."""

from collections.abc import Collection, Iterator

from evalbot.errors import Problem
from evalbot.repo.version import BadFile, Version
from evalbot.spec import templates
from evalbot.spec.base import suggestion
from evalbot.spec.document import Document, Place
from evalbot.spec.evals import Eval
from evalbot.spec.settings import Settings
from evalbot.spec.templates import STEP_NAMES, BadTemplate
from evalbot.spec.tools import all_tools
from evalbot.spec.workflow import AgentStep, Step, Workflow

HTTP_NAMES = ("args", "env")
RUBRIC_NAMES = (*STEP_NAMES, "expected")


def templates_of(step: Step) -> Iterator[tuple[Place, str]]:
    """The templates that a step renders when it runs, with their places inside it."""
    for key in ("system", "prompt"):
        if source := getattr(step, key, None):
            yield (key,), source
    for place, source in templates.strings_in(getattr(step, "arguments", None)):
        yield ("with", *place), source
    for name, source in getattr(step, "env", {}).items():
        yield ("env", name), source


def in_settings(settings: Settings, document: Document, version: Version) -> Iterator[Problem]:
    for name, tool in settings.tools.items():
        if name.startswith("builtin.") or "*" in name or not name.strip():
            message = "a tool's name may not be empty, start with `builtin.` or hold a `*`"
            yield document.problem(("tools", name), message)
        for place, source in templates.strings_in(tool.http.written() if tool.http else None):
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


def in_eval(checked: Eval) -> Iterator[Problem]:
    for index, check in enumerate(checked.spec.expect):
        if check.judge:
            place = "expect", index, "judge"
            yield from _in_template(checked.document, place, check.judge, RUBRIC_NAMES)


def _in_template(
    document: Document, place: Place, source: str, names: Collection[str], file: str | None = None
) -> Iterator[Problem]:
    try:
        templates.check(source, names)
    except BadTemplate as error:
        if file:
            yield Problem(file, error.line, str(error))
        else:
            yield document.problem(place, str(error), error.line)

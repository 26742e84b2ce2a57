"""What an own-code step names, and the repository does not have."""

from collections.abc import Iterator

from evalbot.documents.document import Place
from evalbot.plan.own_code.imports import graph_of
from evalbot.plan.own_code.lookup import NoFile, signature_of
from evalbot.plan.own_code.patches import definitions_of
from evalbot.plan.own_code.signatures import NotFound
from evalbot.spec.project import Project
from evalbot.spec.targets import joined, parse_target
from evalbot.spec.workflow import CodeStep, CommandStep
from evalbot.wording import suggestion


def about_own_code(step: CodeStep | CommandStep, project: Project) -> Iterator[tuple[Place, str]]:
    graph = graph_of(project)
    for index, pattern in enumerate(step.watch or ()):
        if not graph.app.glob(pattern):
            effect = "so a change to any file selects the step"
            yield ("watch", index), f"`{pattern}` matches none of the app's files, {effect}"
    if step.cwd and joined(step.cwd) not in graph.app.folders:
        hint = suggestion(step.cwd, graph.app.folders)
        yield ("cwd",), f"the app has no folder `{step.cwd}`{hint}"
    for name, tool in project.settings.tools.items():
        try:
            if tool.patch and step.kind != "javascript":
                definitions_of(tool.patch, step.cwd, project)
        except NotFound as error:
            yield (), f"the `patch` of `{name}` is gone: {error}"
    if isinstance(step, CodeStep) and step.call:
        target, sandbox = parse_target(step.call, step.kind), project.settings.sandbox
        try:
            signature_of(target, step.kind, step.cwd, graph)
        except NotFound as error:
            may_be_installed = (sandbox.setup or sandbox.image) and not target.is_path
            if not (may_be_installed and isinstance(error, NoFile) and not error.has_near_miss):
                yield ("call",), str(error)

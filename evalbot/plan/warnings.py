"""Things that are valid but probably not meant."""

import re
from collections.abc import Iterable, Iterator

import jmespath

from evalbot.documents.document import Document, Place
from evalbot.errors import Problem
from evalbot.matching.names import names_tool
from evalbot.plan.paths import Reads
from evalbot.plan.reads import LANGUAGES, dangling_reads, steps_under_test
from evalbot.plan.unread_answers import unread_answers
from evalbot.repo.version import BadFile
from evalbot.spec.checks import path_nodes
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.spec.settings import Settings
from evalbot.spec.tools import WORKSPACE_TOOLS
from evalbot.spec.workflow import Workflow
from evalbot.wording import suggestion

# No ending, one that an editor adds, or a slip of `.yaml`.
_EVAL_NAME = re.compile(r"(/[^./]+|\.json|\.txt|\.y[aml]+)$")
_EVAL_KEYS = [re.compile(rf'^{key}:|"{key}" *:', re.M) for key in ("(step|scope)", "expect")]


def warnings_about(project: Project, workflows: Iterable[str], evals: Iterable[Case]) -> list[str]:
    found = [
        Problem(path, 1, "looks like an eval, but only a .yaml or .yml file is run")
        for path in project.passed_over
        if _looks_like_an_eval(path, project)
    ]
    for name in project.workflows.keys() & workflows:
        found += _about_workflow(project.workflows[name], project)
    evals = list(evals)
    found += unread_answers(evals, project)
    for case in evals:
        workflow = project.workflows.get(case.workflow)
        if workflow and case.spec.step in (None, *workflow.steps):
            found += (case.document.problem(*doubt) for doubt in _about_eval(case, workflow))
    return [str(problem) for problem in sorted(set(found))]


def warnings_about_settings(project: Project) -> list[str]:
    """Needs all of the project's workflows, which a check may not have loaded."""
    settings, found = project.settings, list[tuple[Place, str]]()
    for index, name in enumerate(
        () if isinstance(settings.automatic, bool) else settings.automatic
    ):
        if name not in project.workflows:
            hint = suggestion(name, project.workflows)
            found.append((("automatic", index), f"there is no workflow `{name}`{hint}"))
    return _in_settings(project, found) + dead_globs(project)


def dead_globs(project: Project) -> list[str]:
    """The entries of `workflows` and `runs` that match nothing."""
    found = list[tuple[Place, str]]()
    # `init` writes the default patterns beside those of n8n's folders.
    usual = Settings().workflows
    for key, flaw in (("workflows", "matches no file"), ("runs", "holds no files")):
        for index, pattern in enumerate(getattr(project.settings, key)):
            try:
                if pattern not in usual and not project.version.glob([pattern]):
                    found.append(((key, index), f"`{pattern}` {flaw}"))
            except BadFile as error:
                found.append(((key, index), str(error)))
    return _in_settings(project, found)


def _in_settings(project: Project, found: list[tuple[Place, str]]) -> list[str]:
    if not found:
        return []
    document = Document(project.settings_file, project.version.text(project.settings_file))
    return [str(document.problem(*doubt)) for doubt in found]


def _looks_like_an_eval(path: str, project: Project) -> bool:
    if not _EVAL_NAME.search(path):
        return False
    try:
        text = project.version.text(path)
    except BadFile:
        return False
    return not text.lstrip().startswith("[") and all(key.search(text) for key in _EVAL_KEYS)


def _about_workflow(workflow: Workflow, project: Project) -> Iterator[Problem]:
    problem = workflow.document.problem
    yield from workflow.warnings()
    for key, step in workflow.steps.items():
        for other in dangling_reads(key, workflow):
            hint = suggestion(other, workflow.upstream_of(key))
            yield workflow.problem(key, f"reads `{other}`, which is no earlier step{hint}")
        if (code := step.inline_code) and not LANGUAGES[code.language].is_readable(code.source):
            yield workflow.problem(key, "its code does not parse")
        for place, message in step.warnings(project):
            yield problem((*workflow.place_of(key), *place), message)


def _about_eval(case: Case, workflow: Workflow) -> Iterator[tuple[Place, str]]:
    spec = case.spec
    for key in spec.steps:
        if key not in workflow.steps:
            yield (
                ("steps", key),
                f"`{workflow.name}` has no such step" + suggestion(key, workflow.steps),
            )
    for key in steps_under_test(case, workflow) if not spec.has_workspace else ():
        for tool in set(workflow.steps[key].reads().named("tools")) & set(WORKSPACE_TOOLS):
            if not any(names_tool(pattern, tool) for pattern in spec.stubs):
                yield (
                    ("step",),
                    f"`{key}` has file or shell tools, which do nothing without `start`",
                )
    if named := list(_tools_named(case)):
        reads = Reads()
        for key in steps_under_test(case, workflow):
            reads |= workflow.steps[key].reads()
        callable_tools = reads.named("tools")
        for place, pattern in named if ("tools",) not in reads.paths else ():
            if not any(names_tool(pattern, tool) for tool in callable_tools):
                hint = suggestion(pattern, callable_tools)
                yield place, f"the step cannot call `{pattern}`{hint}"
    for index, check in enumerate(spec.expect):
        for key in check.mentions.steps:
            if key not in workflow.steps:
                hint = suggestion(key, workflow.steps)
                yield ("expect", index), f"`{workflow.name}` has no step `{key}`{hint}"
        if check.path and "=" in check.path and (word := _field_meant_as_literal(check.path)):
            remedy = "write text as 'x', and other values in backticks"
            place = check.place_in_turn or ("expect", index)
            yield (*place, "path"), f"compares with a field named `{word}`; {remedy}"


def _tools_named(case: Case) -> Iterator[tuple[Place, str]]:
    scenario = case.spec.scenario
    for pattern in case.spec.stubs:
        if not (scenario and any(names_tool(pattern, tool) for tool in scenario.tools)):
            yield ("stubs", pattern), pattern
    for index, pattern in enumerate(scenario.reveal if scenario else ()):
        yield ("scenario", "reveal", index), pattern
    for index, check in enumerate(case.spec.expect):
        for pattern in check.mentions.tools:
            yield check.place_in_turn or ("expect", index), pattern


def _field_meant_as_literal(path: str) -> str | None:
    for node in path_nodes(jmespath.compile(path).parsed):
        match node:
            case {"type": "comparator", "children": [_, {"type": "field", "value": str(word)}]}:
                if word in ("true", "false", "null") or f'"{word}"' in path:
                    return word
    return None

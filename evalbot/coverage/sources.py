"""Where a version's code and prompts are written, and the steps that can reach each place."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

from evalbot.coverage.code import outline_of_code
from evalbot.coverage.files import GRAMMARS, outline_of_file, outline_of_text, whole
from evalbot.coverage.outline import Outline
from evalbot.documents.document import Place
from evalbot.plan.own_code.imports import graph_of, suffix_of
from evalbot.plan.own_code.locks import is_about_packages
from evalbot.plan.own_code.watched import imported_by
from evalbot.repo.version import BadFile
from evalbot.results.footprint import Footprint
from evalbot.spec.project import Project, once_per_project
from evalbot.spec.step import AppEntry, Code, Text
from evalbot.spec.workflow import Workflow

# A workflow, and one of its steps.
StepKey = tuple[str, str]
# The first three are the app's files: `foreign` is code whose lines cannot be observed. The others
# are a step's own: a `template` is evalbot's, and a `prompt` is in another format's language.
Kind = Literal["code", "data", "foreign", "artifact", "inline", "template", "prompt"]

_FOREIGN = {
    *(".sh", ".bash", ".rb", ".go", ".php", ".pl", ".rs", ".java", ".kt", ".cs", ".R", ".lua"),
    *(".ex", ".exs", ".c", ".cc", ".cpp", ".h", ".swift", ".scala", ".dart"),
}
_ASIDE = re.compile(
    r"(^|/)(\.[^/]+|docs?|tests?|__tests__|Dockerfile|Makefile|conftest\.py|test_[^/]*\.py"
    r"|(README|CHANGELOG|CONTRIBUTING|LICENSE)[^/]*)(/|$)|_test\.\w+$|\.(test|spec|d)\.\w+$"
)


@dataclass(frozen=True)
class Source:
    file: str
    kind: Kind
    outline: Outline
    steps: tuple[StepKey, ...]
    # Where it stands in its step, such as `("prompt",)`. Empty for a file of the app.
    place: Place = ()
    # For a text inside a workflow's file: the file's line for each of the text's own.
    line_in_file: Callable[[int], int] | None = None
    # A prompt or a template that is given to a model, and not to a tool or to code.
    is_for_a_model: bool = False


def sources_of_step(key: str, workflow: Workflow, project: Project) -> Iterator[Source]:
    """Its code, prompts and artifacts, and those of its other templates that have branches."""
    step, steps = workflow.steps[key], ((workflow.name, key),)
    is_a_prompt = step.traits.prompt is not None
    templates = {tuple(place): source for place, source in step.templates()}
    texts: dict[tuple[str | int, ...], tuple[Text, Place]] = {
        place: (Text(source), (*workflow.place_of(key), *place))
        for place, source in templates.items()
        if (is_a_prompt and place[-1] != "file") or "{%" in source
    }
    texts |= {(name,): (text, workflow.place_of(key, name)) for name, text in step.texts().items()}
    texts |= {(name,): found for name, found in workflow.helper_code(key).items()}
    for place, (text, in_file) in texts.items():
        kind: Kind = "template" if place in templates else "prompt"
        if isinstance(text, Code):
            kind, outline = "inline", outline_of_code(text.source, text.language, is_a_body=True)
        else:
            outline = outline_of_text(text.source, "prompt")
        lines = None if text.file else partial(_line_in, workflow, in_file)
        yield Source(text.file or workflow.file, kind, outline, steps, place, lines, is_a_prompt)
    for slug in step.reads().among("artifacts", project.artifact_files):
        path = project.artifact_files[slug][0]
        outline = outline_of(path, project)
        yield Source(path, "artifact", outline, steps, ("artifacts", slug), None, is_a_prompt)


def _line_in(workflow: Workflow, place: Place, line: int) -> int:
    return workflow.document.problem(place, "", line).line


def sources_of_app(
    paths: Collection[str], footprints: Mapping[StepKey, Footprint], project: Project
) -> Iterator[Source]:
    """Those of the files that one of these steps can reach."""
    app = graph_of(project).app
    reachers = {
        (name, key): _reacher(entry, footprint, project)
        for (name, key), footprint in footprints.items()
        if (entry := project.workflows[name].steps[key].traits.app)
    }
    own = {workflow.file for workflow in project.workflows.values()}
    own.update(project.version.glob(project.settings.sandbox.setup_files))
    for path in sorted(app.files.intersection(paths) - own) if reachers else ():
        if is_about_packages(path) or app.behind(path) != (path,):
            continue
        if steps := tuple(step for step, reaches in reachers.items() if reaches(path)):
            suffix = suffix_of(path, app)
            kind: Kind = "code" if suffix in GRAMMARS else "data"
            yield Source(
                path, "foreign" if suffix in _FOREIGN else kind, outline_of(path, project), steps
            )


def outline_of(path: str, project: Project) -> Outline:
    known = _outlines(project)
    if path not in known:
        try:
            suffix = suffix_of(path, graph_of(project).app)
            known[path] = outline_of_file(path, project.version.text(path), suffix)
        except BadFile:
            known[path] = whole(graph_of(project).app.ids.get(path, ""))
    return known[path]


@once_per_project
def _outlines(project: Project) -> dict[str, Outline]:
    return {}


def files_in(footprint: Footprint) -> frozenset[str]:
    return footprint.opened.union(footprint.lines, footprint.import_lines)


def _reacher(entry: AppEntry, footprint: Footprint, project: Project) -> Callable[[str], bool]:
    """Tells whether a step can reach a file, though no replay may have."""
    app, touched = graph_of(project).app, files_in(footprint)
    imported = imported_by(entry, project)
    # A folder that is on the search path is no package, whatever files it has.
    folders = {posixpath.dirname(path) for path in footprint.import_lines}
    imported -= {posixpath.join(folder, "__init__.py") for folder in folders}
    watched = {path for pattern in entry.watch or () for path in app.glob(pattern)}
    # Files that are picked at run time, such as prompts and plug-ins, lie side by side.
    picked = {_family(path) for path in touched - imported if "/" in path and path in app.files}
    steps_own = {
        text.file
        for workflow in project.workflows.values()
        for step in workflow.steps.values()
        for text in step.texts().values()
    }

    @cache
    def strings() -> str:
        code = (path for path in imported | touched if suffix_of(path, app) in GRAMMARS)
        outlines = (outline_of(path, project) for path in code if path in app.files)
        keys = (statement.key for outline in outlines for statement in outline.statements)
        # A module's list of exports names no file.
        naming = (key for key in keys if " __all__ " not in key)
        return "\n".join([entry.target, *entry.env.values(), *naming])

    def is_named(path: str) -> bool:
        folder, name = posixpath.split(path)
        if re.search(rf"(?<![\w.-]){re.escape(name)}\b", strings()):
            return True
        last = re.escape(posixpath.basename(folder))
        # A module's name may be put together, as in f"plugins.{name}".
        after = r"[./]'" if suffix_of(path, app) in GRAMMARS else r"(/?'|/[*.{%])"
        return bool(folder and re.search(rf"['/.]{last}{after}", strings()))

    def reaches(path: str) -> bool:
        if path in touched or path in imported:
            return True
        is_aside = bool(_ASIDE.search(path))
        if _family(path) in picked and not _ASIDE.search(posixpath.basename(path)):
            return True
        if is_aside or path in steps_own:
            return False
        is_unknown = entry.watch is None and bool(footprint.unobserved)
        return path in watched or is_unknown or is_named(path)

    return reaches


def _family(path: str) -> tuple[str, str]:
    return posixpath.dirname(path), posixpath.splitext(path)[1]

"""Names that were mistyped where nothing would fail: a default, or the braces, would be sent."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from evalbot import templates
from evalbot.documents.document import Document
from evalbot.errors import Problem
from evalbot.loading.path_slips import file_meant
from evalbot.spec.datasets.expansion import Eval, Given
from evalbot.spec.datasets.reading import SHEETS, Dataset
from evalbot.spec.datasets.rows import Row
from evalbot.spec.project import Project, once_per_project
from evalbot.spec.references import HTTP_NAMES, RUBRIC_NAMES, template_problem
from evalbot.spec.settings import Settings
from evalbot.spec.step import Step
from evalbot.spec.workflow import Workflow
from evalbot.templates import STEP_NAMES, BadTemplate
from evalbot.values import walk

# With no name after it, any name may be read.
_READ = re.compile(
    r"""(?P<tested>\bif\s+(?:not\s+|\(\s*!?)?)?\b(?P<root>trigger|inputs|artifacts)\b"""
    r"""(?:(?:(?P<get>\.get\()|\[)\s*["'](?P<quoted>[^"'\n]+)["']\]?"""
    r"""|\??\.(?!(?:get|items|keys|values)\()(?P<name>\w+))?"""
    r"""(?P<default>\s*(?:\|\s*d(?:efault)?\b|\?\?|\|\||or\b))?"""
)
_ROOTS = ("inputs", "trigger")


class _Reads:
    """By their spelling, which is the same in templates and code."""

    def __init__(self, source: str) -> None:
        self.named: set[Given] = set()
        self.optional: set[Given] = set()
        self.whole: set[str] = set()
        for read in _READ.finditer(source):
            if not (name := read["name"] or read["quoted"]):
                self.whole.add(read["root"])
                continue
            self.named.add(Given(read["root"], name))
            if read["tested"] or read["get"] or read["default"]:
                self.optional.add(Given(read["root"], name))


class _Names:
    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow
        self._sources = {key: _source_of(step) for key, step in workflow.steps.items()}
        self._reads: dict[str | None, _Reads] = {}

    def reads(self, key: str | None = None) -> _Reads:
        """Of one step, or of all."""
        if key not in self._reads:
            own = self._sources.values() if key is None else [self._sources.get(key, "")]
            self._reads[key] = _Reads("\n".join(own))
        return self._reads[key]

    def is_unread(self, given: Given, key: str | None = None) -> bool:
        return given not in self.reads().named and given.root not in self.reads(key).whole

    @cached_property
    def braced(self) -> list[tuple[str, str, int, str]]:
        """Each `{name}` in a prompt: its step, `prompt` or `system`, its line, and the name."""
        found = []
        for key, step in self.workflow.steps.items():
            if step.traits.prompt:
                for part, text in step.texts().items():
                    for line, name in templates.in_single_braces(text.source):
                        found.append((key, part, line, name))
        return found

    def in_prompts(self, known: Collection[Given], tested: str | None) -> Iterator[Problem]:
        for key, part, line, name in self.braced:
            for given in (Given(root, name) for root in _ROOTS if tested in (None, key)):
                if given in known and self.is_unread(given, key):
                    file = self.workflow.steps[key].texts()[part].file
                    slip = _sent_as_it_is(name, f"{given.root}.{name}", line)
                    place = self.workflow.place_of(key, part)
                    yield template_problem(slip, self.workflow.document, place, file)


@once_per_project
def _names_of(project: Project) -> dict[str, _Names]:
    return {name: _Names(w) for name, w in project.workflows.items() if w.reads_by_name}


def in_settings(settings: Settings, document: Document) -> Iterator[Problem]:
    for name, tool in settings.tools.items():
        for place, text in walk(tool.http and tool.http.written(), ("tools", name, "http")):
            for slip in _paths_in_braces(text, HTTP_NAMES):
                yield template_problem(slip, document, place, None)


def in_workflow(workflow: Workflow) -> Iterator[Problem]:
    for key, step in workflow.steps.items():
        for inner, text in step.templates():
            file = step.file_of(inner)
            for slip in _paths_in_braces(text, STEP_NAMES):
                place = *workflow.place_of(key), *inner
                yield template_problem(slip, workflow.document, place, file)
    names, defaults = _Names(workflow), {Given("inputs", name) for name in workflow.inputs}
    known = set(defaults)
    for index, example in enumerate(workflow.examples):
        own = {Given("inputs", name) for name in example.inputs}
        known |= own | {Given("trigger", name) for name in example.trigger}
        for given in own - defaults:
            if names.is_unread(given) and (meant := _nearest(given, defaults - own)):
                yield workflow.document.problem(("examples", index, *given), _did_you_mean(meant))
    yield from names.in_prompts(known, None)


def in_eval(source: Eval, project: Project, dataset: Dataset | None = None) -> Iterator[Problem]:
    """The mistyped names in an eval whose cases have been read."""
    for place, rubric in source.rubrics():
        if isinstance(rubric, str) and file_meant(rubric, source.file, project.version):
            message = "the judge would get this path, not the file; write the rubric itself here"
            yield source.document.problem(place, message)
        for slip in _paths_in_braces(rubric, RUBRIC_NAMES):
            yield template_problem(slip, source.document, place, None)
    if not (names := _names_of(project).get(source.workflow)):
        return
    shared, of_cases = source.names_given(project.version, dataset)
    key, everything = source.step, shared | of_cases
    yield from names.in_prompts(everything, key)
    for given, written_in in everything.items():
        if not names.is_unread(given, key) or given in _Reads(source.document.text).named:
            continue
        if given.root == "inputs" and given.name in names.workflow.inputs:
            continue
        reads = names.reads(key)
        if not given.root:
            # A column that looks like a note.
            meant = [read for read in reads.named if read.name == given.name.lower()]
            for root, name in set(meant) - everything.keys():
                message = f"the column `{given.name}` is taken for a note; name it `{root}.{name}`"
                yield written_in.problem((), message)
            continue
        # A missing name that has nothing to fall back on makes the eval stale.
        fallbacks = set(reads.optional)
        fallbacks |= {Given("inputs", name) for name in names.workflow.inputs} & reads.named
        if given.root == "artifacts":
            fallbacks |= {Given("artifacts", slug) for slug in project.artifact_files} & reads.named
        if given in shared:
            fallbacks -= everything.keys()
        else:
            fallbacks = (fallbacks | (shared.keys() & reads.named)) - of_cases.keys()
        if isinstance(written_in, Row) and written_in.file.lower().endswith(SHEETS):
            # A sheet's header is often set in capitals.
            alike = {read for read in reads.named if read.name.lower() == given.name.lower()}
            fallbacks |= alike - of_cases.keys()
        if nearest := _nearest(given, fallbacks):
            yield written_in.problem(given, _did_you_mean(nearest))


def _paths_in_braces(template: object, roots: Collection[str]) -> Iterator[BadTemplate]:
    """Such as `{trigger.text}`."""
    for line, path in templates.in_single_braces(template) if isinstance(template, str) else ():
        if "." in path and path.partition(".")[0] in roots:
            yield _sent_as_it_is(path, path, line)


def _sent_as_it_is(written: str, path: str, line: int) -> BadTemplate:
    remedy = f"write `{templates.as_template(path)}`, or put it in a `{{% raw %}}` block"
    return BadTemplate(f"`{{{written}}}` would be sent as it is; {remedy}", line)


def _source_of(step: Step) -> str:
    tags = [templates.tags_of(source) for _, source in step.templates()]
    code = step.inline_code.source if step.inline_code else ""
    return "\n".join([*tags, f"if {step.condition or ''}", code])


def _nearest(given: Given, known: Iterable[Given]) -> str | None:
    def folded(name: str) -> str:
        return re.sub(r"[\s_-]", "", name.casefold())

    names = {folded(name): name for root, name in sorted(known) if root == given.root}
    if given.root == "trigger":
        # A pasted payload has many keys that nothing reads, and some are alike by chance.
        found = [name for name in names if sorted(name) == sorted(folded(given.name))]
    else:
        found = difflib.get_close_matches(folded(given.name), names, n=1, cutoff=0.75)
    return names[found[0]] if found else None


def _did_you_mean(name: str) -> str:
    return f"nothing reads this; did you mean `{name}`?"

"""Reads runs that were recorded elsewhere, in whichever format they are."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import UTC, datetime

from evalbot.errors import Problem
from evalbot.limits import LARGEST_RECORDS_MIB, TOO_DEEP, is_too_deep, read_within
from evalbot.n8n import importing as n8n
from evalbot.n8n.instance import Instance
from evalbot.n8n.workflow import N8nWorkflow
from evalbot.privacy.masker import with_stand_ins
from evalbot.records.importing.formats import fixtures, otlp, own
from evalbot.records.importing.formats.source import Naming, Source, SourceItem
from evalbot.repo.version import BadFile
from evalbot.results.recorded import UNDATED, RecordedRun
from evalbot.spec.project import Project, is_visible
from evalbot.values import Json, dig
from evalbot.wording import plural, suggestion

# The first that recognises a value reads it.
FORMATS = (own, otlp, n8n, fixtures)
_SUFFIXES = (".json", ".jsonl", ".ndjson")


@dataclass
class Imported:
    runs: list[RecordedRun] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    unmapped: list[Problem] = field(default_factory=list)


def from_files(paths: Iterable[str], project: Project, naming: Naming | None = None) -> Imported:
    imported = Imported()
    for path in paths:
        try:
            data = read_within(path, LARGEST_RECORDS_MIB)
        except OSError as error:
            imported.problems.append(Problem(path, 1, error.strerror or str(error)))
        else:
            _read(Source(path, project, naming or Naming(), datetime.now(UTC)), data, imported)
    return imported


async def from_n8n(
    url: str, most: int, environ: Mapping[str, str], project: Project, naming: Naming
) -> Imported:
    """The newest executions of an instance, the oldest first."""
    async with aclosing(Instance(url, environ)) as instance:
        imported = await _from_instance(instance, most, project, naming.workflow)
    imported.runs.reverse()
    return imported


async def _from_instance(
    instance: Instance, most: int, project: Project, wanted: str | None
) -> Imported:
    """An instance also has the executions of workflows that are not in the repository."""
    imported = Imported()
    workflow = project.workflows.get(wanted or "")
    own_id = dig(workflow.content, "id") if isinstance(workflow, N8nWorkflow) else None
    strangers: Counter[str] = Counter()
    async for export in instance.executions(most, own_id and str(own_id)):
        found = n8n.named_in(export, project)
        if found is None:
            strangers[str(dig(export, "workflowData", "name") or export.get("workflowId"))] += 1
        elif wanted in (None, found.name) and n8n.has_ended(export):
            name = f"{instance.address}/executions/{export.get('id')}"
            source = Source(name, project, Naming(found.name), datetime.now(UTC))
            _take([SourceItem(1, export)], source, imported)
    for title, count in strangers.items():
        why = f"{plural(count, 'execution')} of `{title}`, which is not in the repository"
        imported.unmapped.append(Problem(instance.address, 1, why))
    return imported


def folder_files(project: Project, problems: list[Problem]) -> Iterator[tuple[str, bytes]]:
    version = project.version
    for folder in project.settings.runs:
        try:
            paths = version.glob([folder])
        except BadFile as error:
            problems.append(Problem(project.settings_file, 1, f"`runs`: {error}"))
            continue
        for path in paths:
            if path.lower().endswith(_SUFFIXES) and is_visible(path):
                try:
                    _require_small(version.size_of(version.resolve(path)))
                    yield path, version.read(path)
                except BadFile as error:
                    problems.append(Problem(path, 1, str(error)))


def from_folder_file(path: str, data: bytes, project: Project) -> Imported:
    imported = Imported()
    _read(Source(path, project, Naming(), UNDATED), data, imported)
    return imported


def _require_small(size: int) -> None:
    if size > LARGEST_RECORDS_MIB * 2**20:
        raise BadFile(f"the file is larger than {LARGEST_RECORDS_MIB} MiB; split it")


def _read(source: Source, data: bytes, into: Imported) -> None:
    if not (items := source.items(data)) and not source.problems:
        source.refuse(1, "the file holds no runs")
    _take(items, source, into)


def _take(items: list[SourceItem], source: Source, into: Imported) -> None:
    for reader in FORMATS:
        its_own: list[SourceItem] = []
        others: list[SourceItem] = []
        for item in items:
            (its_own if reader.recognises(item.value) else others).append(item)
        items = others
        for line, run in reader.read(its_own, source):
            if any(map(is_too_deep, _values_of(run))):
                source.refuse(line, f"a value is {TOO_DEEP}")
                continue
            try:
                if _has_a_place(run, line, source):
                    into.runs.append(with_stand_ins(run))
            except RecursionError:
                source.refuse(line, "the JSON is nested too deeply")
    for item in items:
        source.refuse(item.line, "neither a trace nor a run with `workflow` and `steps`")
    into.problems += sorted(source.problems)
    into.unmapped += source.unmapped


def _values_of(run: RecordedRun) -> Iterator[Json]:
    yield from (run.trigger, run.inputs)
    yield from (event.call.answer for event in run.calls if event.call)
    for step in run.steps.values():
        yield step.output
        yield from (value for call in step.calls for value in (call.args, call.answer))


def _has_a_place(run: RecordedRun, line: int, source: Source) -> bool:
    workflows = source.project.workflows
    if run.workflow not in workflows:
        hint = suggestion(run.workflow, workflows)
        source.refuse(line, f"there is no workflow `{run.workflow}`{hint}")
        return False
    for key in run.steps:
        if key not in (steps := workflows[run.workflow].steps):
            source.leave_out(line, f"`{run.workflow}` has no step `{key}`{suggestion(key, steps)}")
    return True

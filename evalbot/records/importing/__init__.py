"""Reads runs that were recorded elsewhere, in whichever format they are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from evalbot.errors import Problem
from evalbot.limits import LARGEST_RECORDS_MIB, TOO_DEEP, is_too_deep, read_within
from evalbot.n8n import importing as n8n
from evalbot.privacy.masker import with_stand_ins
from evalbot.records.importing.formats import fixtures, otlp, own
from evalbot.records.importing.formats.source import Naming, Source
from evalbot.repo.version import BadFile
from evalbot.results.recorded import UNDATED, RecordedRun
from evalbot.spec.project import Project
from evalbot.values import Json
from evalbot.wording import suggestion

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
        source = Source(path, project, naming or Naming(), datetime.now(UTC))
        _read(source, _read_file, imported)
    return imported


def from_folders(project: Project) -> Imported:
    """The runs in the folders that the settings name."""
    imported = Imported()

    def read(path: str) -> bytes:
        _require_small(project.version.size_of(project.version.resolve(path)))
        return project.version.read(path)

    for folder in project.settings.runs:
        try:
            paths = project.version.glob([folder])
        except BadFile as error:
            imported.problems.append(Problem(project.settings_file, 1, f"`runs`: {error}"))
            continue
        for path in paths:
            if path.lower().endswith(_SUFFIXES) and not Path(path).name.startswith("."):
                _read(Source(path, project, Naming(), UNDATED), read, imported)
    return imported


def _read_file(name: str) -> bytes:
    return read_within(name, LARGEST_RECORDS_MIB)


def _require_small(size: int) -> None:
    if size > LARGEST_RECORDS_MIB * 2**20:
        raise BadFile(f"the file is larger than {LARGEST_RECORDS_MIB} MiB; split it")


def _read(source: Source, read: Callable[[str], bytes], into: Imported) -> None:
    try:
        items = source.items(read(source.name))
    except (OSError, BadFile) as error:
        source.refuse(1, getattr(error, "strerror", None) or str(error))
        items = []
    if not items and not source.problems:
        source.refuse(1, "the file holds no runs")
    for reader in FORMATS:
        its_own = [item for item in items if reader.recognises(item.value)]
        items = [item for item in items if not reader.recognises(item.value)]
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

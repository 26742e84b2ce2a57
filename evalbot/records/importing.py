"""Reads runs that were recorded elsewhere, in whichever format they are."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from evalbot.errors import Problem
from evalbot.records.formats import fixtures, own
from evalbot.records.formats.source import UNDATED, Item, Naming, Source
from evalbot.records.recorded import RecordedRun
from evalbot.records.secrets import SecretMasker
from evalbot.repo.version import BadFile
from evalbot.spec.base import suggestion
from evalbot.spec.project import Project

# The first that recognises a value reads it.
FORMATS = (own, fixtures)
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
        _read(source, lambda name: Path(name).read_bytes(), imported)
    return imported


def from_folders(project: Project) -> Imported:
    """The runs in the folders that the settings name."""
    imported = Imported()
    for folder in project.settings.runs:
        try:
            paths = project.version.glob([folder])
        except BadFile as error:
            imported.problems.append(Problem(project.settings_file, 1, f"`runs`: {error}"))
            continue
        for path in paths:
            if path.lower().endswith(_SUFFIXES) and not Path(path).name.startswith("."):
                _read(Source(path, project, Naming(), UNDATED), project.version.read, imported)
    return imported


def _read(source: Source, read: Callable[[str], bytes], into: Imported) -> None:
    try:
        items = source.items(read(source.name))
    except (OSError, BadFile) as error:
        source.refuse(1, getattr(error, "strerror", None) or str(error))
        items = []
    if not items and not source.problems:
        source.refuse(1, "the file holds no runs")
    by_format: dict[object, list[Item]] = {}
    for item in items:
        by_format.setdefault(
            next((f for f in FORMATS if f.recognises(item.value)), None), []
        ).append(item)
    for item in by_format.get(None, []):
        source.refuse(item.line, "neither a trace nor a run with `workflow` and `steps`")
    for reader in FORMATS:
        for line, run in reader.read(by_format.get(reader, []), source):
            try:
                if _has_a_place(run, line, source):
                    into.runs.append(_without_secrets(run))
            except RecursionError:
                source.refuse(line, "the JSON is nested too deeply")
    into.problems += sorted(source.problems)
    into.unmapped += source.unmapped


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


def _without_secrets(run: RecordedRun) -> RecordedRun:
    return RecordedRun.model_validate(SecretMasker().mask(run.model_dump()))

"""The records in `.evalbot/runs/`: runs of workflows, and the reports of `run` and `check`."""

import contextlib
import json
import os
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, overload

from msgspec import Struct

from evalbot.errors import UsageError
from evalbot.limits import LARGEST_RECORDS_MIB, read_within
from evalbot.records.freshness import following_renames
from evalbot.records.masking import masked_report
from evalbot.records.pinned import pinned_runs
from evalbot.records.store.codec import Record, Unreadable, decode, encode, is_record
from evalbot.records.store.trace_files import save_traces
from evalbot.results import Report
from evalbot.results.dumping import json_pieces
from evalbot.results.recorded import RecordedRun
from evalbot.spec.project import Project
from evalbot.storage import FOLDER, RECORD_NAME, Storage, files_in
from evalbot.values import JsonObject
from evalbot.wording import plural

Kind = Literal["recorded", "report"]
# A stored file, pinned data, or what opens a run from one of the settings' folders.
_Place = Path | RecordedRun | Callable[[], RecordedRun]
_Trim = Callable[[JsonObject], JsonObject] | None

SHORTEST_ADDRESS = 4
HOW_TO_RECORD = "record one with `evalbot exec WORKFLOW`, or `evalbot import FILE`"
_DAY = 24 * 60 * 60
_OF_AN_OUTLINE = {"id", "case", "workflow", "step", "file", "replays"}
_NOUNS = {None: "run", "recorded": "recorded run", "report": "run of evals"}


class _Entry(Struct, frozen=True):
    stamp: str
    kind: str
    id: str
    place: _Place


class Store:
    """Stores and finds a repository's records.

    `root` is the repository's. What cannot be read is named in `warnings`, and passed over.
    """

    def __init__(self, root: Path) -> None:
        self.warnings: list[str] = []
        self._storage = Storage(root / FOLDER)
        self._folder = root / FOLDER / "runs"

    def save(self, run: RecordedRun) -> None:
        self._write("recorded", run)

    def save_report(self, report: Report) -> Report:
        """Returns it as it was stored, with its secrets masked."""
        shown = masked_report(report)
        save_traces(self._storage, shown)
        self._write("report", shown)
        return shown

    def pieces_of(self, report: Report) -> Iterator[str]:
        """`json_pieces` of a report that `save_report` gave, without dumping it again."""
        try:
            file = open(self._storage.root / _name("report", report))  # noqa: SIM115
        except OSError:
            yield from json_pieces(report)
        else:
            with file:
                yield from (line.removesuffix("\n") for line in file)

    def with_ids(self, ids: Collection[str]) -> dict[str, RecordedRun]:
        found = self._opened(e for e in self._entries("recorded", None) if e.id in ids)
        return {run.id: run for run in found if isinstance(run, RecordedRun)}

    def recorded(self, project: Project) -> list[RecordedRun]:
        """Newest first, with those in the settings' `runs` folders, and n8n's pinned data."""
        runs = (r for r in self.records("recorded", project) if isinstance(r, RecordedRun))
        return list(following_renames(runs, project))

    def reports(self) -> list[Report]:
        return [record for record in self.records("report") if isinstance(record, Report)]

    def records(
        self,
        kind: Kind | None = None,
        project: Project | None = None,
        without: Collection[str] = (),
    ) -> Iterator[Record]:
        """Newest first, without those ids. Each file is opened only when its turn comes."""
        return self._opened(e for e in self._entries(kind, project) if e.id not in without)

    def outlines(self, kind: Kind, without: Collection[str]) -> Iterator[Record]:
        """As `records`, but each result has only its samples, which saves room."""
        return self._opened((e for e in self._entries(kind, None) if e.id not in without), _outline)

    @overload
    def find(
        self, address: str, kind: Literal["recorded"], project: Project | None = None
    ) -> RecordedRun: ...
    @overload
    def find(self, address: str, kind: Literal["report"]) -> Report: ...
    @overload
    def find(self, address: str, kind: None = None, project: Project | None = None) -> Record: ...
    def find(
        self, address: str, kind: Kind | None = None, project: Project | None = None
    ) -> Record:
        """By id, the end of one, `@N` or a path. With `project`, imports are found too."""
        if os.path.isfile(address):
            record = _open_path(address, project)
        else:
            record = _open(self._entry_at(address, kind, project).place)
        if kind and kind != (found := "report" if isinstance(record, Report) else "recorded"):
            raise UsageError(f"`{address}` is a {_NOUNS[found]}, not a {_NOUNS[kind]}")
        return record

    def prune(self, retention_days: int) -> None:
        """Deletes the records, cached replies and saved files that are older than that."""
        self._storage.prune(time.time() - retention_days * _DAY)

    def _opened(self, entries: Iterable[_Entry], trim: _Trim = None) -> Iterator[Record]:
        for entry in entries:
            try:
                yield _open(entry.place, trim)
            except Unreadable as error:
                self._warn(str(error))

    def _write(self, kind: Kind, record: Record) -> None:
        self._storage.write(_name(kind, record), encode(record))

    def _entries(self, kind: Kind | None, project: Project | None) -> list[_Entry]:
        entries = []
        if project and project.settings.runs and kind != "report":
            from evalbot.records.importing.kept import kept_runs

            imported = kept_runs(project, self._storage)
            for problem in imported.problems:
                self._warn(str(problem))
            entries += [_Entry(_stamp(r.created), "recorded", r.id, r.open) for r in imported.runs]
        for run in pinned_runs(project) if project and kind != "report" else ():
            entries.append(_Entry(_stamp(run.created), "recorded", run.id, run))
        for file in files_in(self._folder):
            if named := RECORD_NAME.fullmatch(file.name):
                entries.append(_Entry(named[1], named[2], named[3], Path(file)))
            elif not file.name.startswith("."):
                self._warn(f"{FOLDER}/runs/{file.name}: not stored by evalbot; `import` reads runs")
        unique = {entry.id: entry for entry in entries if kind in (None, entry.kind)}
        return sorted(unique.values(), key=lambda entry: (entry.stamp, entry.id), reverse=True)

    def _entry_at(self, address: str, kind: Kind | None, project: Project | None) -> _Entry:
        if address.startswith("@"):
            entries = self._entries(kind, project)
            if not re.fullmatch(r"@[1-9]\d{0,8}", address):
                raise UsageError(f"`{address}` is no address: `@1` is the newest run, then `@2`")
            if int(address[1:]) <= len(entries):
                return entries[int(address[1:]) - 1]
            if entries:
                held = plural(len(entries), "such run")
                raise UsageError(f"there is no {_NOUNS[kind]} `{address}`, only {held}")
            hint = "`evalbot run` makes one" if kind == "report" else HOW_TO_RECORD
            raise UsageError(f"there is no {_NOUNS[kind]} yet; {hint}")
        entries = self._entries(None, project)
        found = [entry for entry in entries if entry.id == address]
        if not found and len(address) < SHORTEST_ADDRESS:
            raise UsageError(f"give at least the last {SHORTEST_ADDRESS} characters of a run's id")
        found = found or [entry for entry in entries if entry.id.endswith(address)]
        found = [entry for entry in found if entry.kind == kind] or found
        if not found:
            raise UsageError(f"`{address}` is neither a run nor a file; `evalbot runs` lists runs")
        if len(found) > 1:
            raise UsageError(f"`{address}` could be {' or '.join(e.id for e in found[:5])}")
        return found[0]

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


def _name(kind: Kind, record: Record) -> str:
    return f"runs/{_stamp(record.created)}.{kind}.{record.id}.json"


def _stamp(moment: datetime) -> str:
    return re.sub(r"[-:.]|\+.*", "", moment.astimezone(UTC).isoformat(timespec="microseconds"))


def _outline(part: JsonObject) -> JsonObject:
    if part.keys() >= _OF_AN_OUTLINE:
        return {key: part[key] for key in _OF_AN_OUTLINE}
    return part


def _open(place: _Place, trim: _Trim = None) -> Record:
    if not isinstance(place, Path):
        return place() if callable(place) else place
    name = f"{FOLDER}/runs/{place.name}"
    try:
        return decode(json.loads(place.read_bytes(), object_hook=trim))
    except OSError as error:
        raise Unreadable(f"{name}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise Unreadable(f"{name}: the record is damaged; delete it") from None
    except Unreadable as error:
        raise Unreadable(f"{name}: {error}") from None


def _open_path(path: str, project: Project | None) -> Record:
    from evalbot.records.importing import from_files

    try:
        data = read_within(path, LARGEST_RECORDS_MIB)
    except OSError as error:
        raise Unreadable(f"{path}: {error.strerror}") from None
    with contextlib.suppress(ValueError, RecursionError):
        if is_record(value := json.loads(data)):
            try:
                return decode(value)
            except Unreadable as error:
                raise Unreadable(f"{path}: {error}") from None
    if project is None:
        raise Unreadable(f"{path}: not one of evalbot's records")
    imported = from_files([path], project)
    if imported.problems:
        raise Unreadable(str(imported.problems[0]))
    if len(imported.runs) != 1:
        held = plural(len(imported.runs), "run")
        raise UsageError(f"{path} holds {held}; `evalbot import` it, and name one by its id")
    return imported.runs[0]

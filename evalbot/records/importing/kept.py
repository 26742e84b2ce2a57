"""The runs of the settings' folders, kept as they were read and masked, and opened one by one."""

import contextlib
import hashlib
import json
import zlib
from datetime import datetime
from typing import NamedTuple

from evalbot import __version__
from evalbot.errors import Problem
from evalbot.json_text import strict_json
from evalbot.privacy.known import KNOWN
from evalbot.privacy.masker import masked
from evalbot.records.importing import folder_files, from_folder_file
from evalbot.results.recorded import RecordedRun
from evalbot.spec.project import Project
from evalbot.storage import Storage
from evalbot.values import as_spelt, digest

# A line with a checksum of the rest, one that lists each file's runs, and one for each run.
KEPT = "cache/runs.jsonl"


class KeptRun(NamedTuple):
    created: datetime
    id: str
    line: bytes

    def open(self) -> RecordedRun:
        return RecordedRun.model_validate(strict_json(self.line.decode()))


class Kept(NamedTuple):
    runs: list[KeptRun]
    problems: list[Problem]


def kept_runs(project: Project, storage: Storage) -> Kept:
    """Only a file that might now read differently is read again."""
    earlier, context, whole = _load(storage), _context(project), Kept([], [])
    files: dict[str, Kept] = {}
    for path, data in folder_files(project, whole.problems):
        key = digest([context, path, hashlib.sha256(data).hexdigest()])
        files[key] = earlier.get(key) or _read(path, data, project)
        whole.runs.extend(files[key].runs)
        whole.problems.extend(files[key].problems)
    if files.keys() != earlier.keys():
        with contextlib.suppress(OSError):
            _save(files, storage)
    return whole


def _context(project: Project) -> str:
    """All that decides, beside its bytes, what a file's runs are and how they are masked."""
    workflows = [
        [name, each.document.text, each.inputs, [repr(step.traits) for step in each.steps.values()]]
        for name, each in project.workflows.items()
    ]
    return digest([__version__, KNOWN.digest(), list(project.settings.tools), workflows])


def _read(path: str, data: bytes, project: Project) -> Kept:
    read = from_folder_file(path, data, project)
    runs = [KeptRun(run.created, run.id, as_spelt(run.model_dump()).encode()) for run in read.runs]
    # A message may quote the file.
    return Kept(runs, masked(read.problems))


def _save(files: dict[str, Kept], storage: Storage) -> None:
    listed = {
        key: [
            [(run.created.isoformat(), run.id) for run in runs],
            [(problem.file, problem.line, problem.message) for problem in problems],
        ]
        for key, (runs, problems) in files.items()
    }
    lines = (run.line for file in files.values() for run in file.runs)
    rest = b"\n".join([json.dumps(listed).encode(), *lines])
    storage.write(KEPT, b"%d\n%b" % (zlib.crc32(rest), rest))


def _load(storage: Storage) -> dict[str, Kept]:
    data = storage.read(KEPT) or b""
    lines = iter(data.split(b"\n"))
    checksum = next(lines)
    if checksum != b"%d" % zlib.crc32(memoryview(data)[len(checksum) + 1 :]):
        return {}
    try:
        return {
            key: Kept(
                [KeptRun(datetime.fromisoformat(time), name, next(lines)) for time, name in runs],
                [Problem(*problem) for problem in problems],
            )
            for key, (runs, problems) in json.loads(next(lines)).items()
        }
    except (ValueError, TypeError, AttributeError):  # Another release's.
        return {}

"""A version's files, packed for a worker to lay out, and to put back after each replay."""

import base64
import bisect
import posixpath
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from evalbot.errors import CannotEvaluate
from evalbot.repo.version import EXECUTABLE, LINK, BadFile, Version
from evalbot.spec.project import Project
from evalbot.values import digest

# A file above this size is stored once for the run, and not sent to each worker.
LARGEST_SENT = 4 * 2**20
# It passes through memory on its way.
LARGEST_STORED = 2**30


class PackedFile(NamedTuple):
    kind: Literal["folder", "file", "program", "link", "copy", "far"]
    # The path that a link or a copy is of, or a file's bytes, deflated and in base64.
    # For a far folder, whose files are left out, the names in it, with slashes between.
    data: str = ""


class StoredFile(NamedTuple):
    path: str
    blob: str
    mode: int


@dataclass(frozen=True)
class PackedApp:
    digest: str
    entries: dict[str, PackedFile] = field(compare=False)
    # The files that the entries expect to find in the store.
    stored: tuple[StoredFile, ...] = field(default=(), compare=False)


def file_entry(data: bytes, executable: bool = False) -> PackedFile:
    packed = base64.b64encode(zlib.compress(data, 1)).decode()
    return PackedFile("program" if executable else "file", packed)


def with_folders(entries: dict[str, PackedFile]) -> dict[str, PackedFile]:
    """The entries and their folders. Each folder comes before what it holds."""
    complete = dict(entries)
    for path in entries:
        while (path := posixpath.dirname(path)) and path not in complete:
            complete[path] = PackedFile("folder")
    return dict(sorted(complete.items()))


def pack(
    project: Project, left_out: Collection[str], far: Collection[str], store: str, room: float
) -> PackedApp:
    """Packs copies of the smallest files that fit in `room`, and links to the others."""
    version, modes = project.version, project.version.modes()
    paths = [path for path in project.app_files() if path not in left_out]
    paths, stand_ins = _without(paths, far)
    links = {path for path in paths if modes[path] == LINK}
    entries = {path: PackedFile("link", version.link_target(path) or "") for path in links}
    entries |= stand_ins
    stored = []
    try:
        for size, path in sorted((version.size_of(p), p) for p in paths if p not in links):
            room -= size
            is_program = modes[path] == EXECUTABLE
            if room >= 0 and size <= LARGEST_SENT:
                entries[path] = file_entry(version.read_as_committed(path), is_program)
                continue
            if size > LARGEST_STORED:
                raise CannotEvaluate(
                    f"`{path}` is larger than 1 GiB, too large to give to the app: move it out "
                    "of the repository, or have git ignore it"
                )
            blob = version.blob_ids([path])[path]
            stored.append(StoredFile(path, blob, 0o755 if is_program else 0o644))
            place = f"{store}/{place_of(stored[-1])}"
            entries[path] = PackedFile("copy" if room >= 0 else "link", place)
    except BadFile as error:
        raise CannotEvaluate(str(error)) from None
    return PackedApp(digest(entries), entries, tuple(stored))


def _without(paths: list[str], far: Collection[str]) -> tuple[list[str], dict[str, PackedFile]]:
    """The sorted paths outside the far folders, and an entry for each of those."""
    stand_ins = {}
    for folder in sorted(far):
        # "0" is the character after "/".
        start, end = (bisect.bisect_left(paths, folder + edge) for edge in "/0")
        names = {path[len(folder) + 1 :].partition("/")[0] for path in paths[start:end]}
        stand_ins[folder] = PackedFile("far", "/".join(sorted(names)))
        del paths[start:end]
    return paths, stand_ins


def place_of(file: StoredFile) -> str:
    """In the store. It keeps its name, for programs that follow a link and read the suffix."""
    return f"{file.blob}-{file.mode:o}/{posixpath.basename(file.path)}"


def contents(version: Version, files: Collection[StoredFile]) -> Iterator[tuple[str, bytes, int]]:
    """The place, bytes and mode of each."""
    try:
        for place, file in {place_of(file): file for file in files}.items():
            yield place, version.read_as_committed(file.path), file.mode
    except BadFile as error:
        raise CannotEvaluate(str(error)) from None

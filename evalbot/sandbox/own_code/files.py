"""A version's files, packed for a worker to lay out again before each replay."""

import base64
import posixpath
import zlib
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from evalbot.errors import CannotEvaluate
from evalbot.repo.version import EXECUTABLE, BadFile
from evalbot.spec.project import Project
from evalbot.values import digest


class PackedFile(NamedTuple):
    kind: Literal["folder", "file", "program", "link"]
    # A link's target, or a file's bytes, deflated and in base64.
    data: str = ""


@dataclass(frozen=True)
class PackedApp:
    digest: str
    entries: dict[str, PackedFile] = field(compare=False)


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


def pack(project: Project, left_out: Collection[str] = ()) -> PackedApp:
    """A worker holds the files twice, in memory, and has to leave room for the app."""
    version, room = project.version, project.settings.sandbox.memory_bytes // 4
    entries, sizes = {}, {}
    try:
        for path in project.app_files():
            if path in left_out:
                continue
            if (target := version.link_target(path)) is not None:
                entries[path] = PackedFile("link", target)
                continue
            size = version.size_of(path)
            data = version.read_as_committed(path) if size <= room else b""
            sizes[path] = len(data) or size
            if (room := room - sizes[path]) < 0:
                raise CannotEvaluate(
                    "the repository's files take over a quarter of `sandbox.memory` "
                    f"(`{max(sizes, key=sizes.__getitem__)}` is among the largest): raise it"
                )
            entries[path] = file_entry(data, version.modes()[path] == EXECUTABLE)
    except BadFile as error:
        raise CannotEvaluate(str(error)) from None
    return PackedApp(digest(entries), entries)

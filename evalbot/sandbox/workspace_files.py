"""Files packed for a workspace, with the digest that their copy there has to have."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from evalbot.errors import CannotEvaluate
from evalbot.repo.version import EXECUTABLE, BadFile
from evalbot.sandbox.own_code.files import PackedFile, file_entry, with_folders
from evalbot.spec.workspace import Files

# A worker holds several copies of them as they arrive.
SHARE_OF_MEMORY = 16

# Each replay reads the files anew, and a working tree can be edited in the meantime.
_first_read: WeakKeyDictionary[Files, dict[str, str]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Parcel:
    entries: dict[str, PackedFile]
    # The SHA-256 of the files' own, in hexadecimal and in order.
    digest: str


NOTHING = Parcel({"": PackedFile("folder")}, hashlib.sha256().hexdigest())


def parcel_of(
    files: Files, memory: int, left_out: Collection[str] = (), texts: dict[str, str] | None = None
) -> Parcel:
    """Packs files for a workspace. `texts` are more files, by place."""
    version, room = files.version, memory // SHARE_OF_MEMORY
    entries, sums = {}, {}
    first = _first_read.setdefault(files, {})
    try:
        for place, path in files.paths.items():
            if path in left_out:
                continue
            if (target := version.link_target(path)) is not None:
                entries[place] = PackedFile("link", target)
                continue
            size = version.size_of(path)
            data = version.read_as_committed(path) if size <= room else b""
            if (room := room - (len(data) or size)) < 0:
                share = f"1/{SHARE_OF_MEMORY} of `sandbox.memory`"
                raise CannotEvaluate(f"a workspace's files take over {share}: raise it")
            entries[place] = file_entry(data, version.modes()[path] == EXECUTABLE)
            sums[place] = first.setdefault(place, _sum(data))
    except BadFile as error:
        raise CannotEvaluate(str(error)) from None
    for place, text in (texts or {}).items():
        entries[place], sums[place] = file_entry(text.encode()), _sum(text.encode())
    in_order = "".join(sums[place] for place in sorted(sums))
    return Parcel(with_folders({"": PackedFile("folder")} | entries), _sum(in_order.encode()))


def _sum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()

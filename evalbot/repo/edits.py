"""Changes to a user's files, as data, and writing them to the working tree."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from evalbot.repo.undo import save
from evalbot.repo.version import BadFile
from evalbot.repo.working_tree import WorkingTree
from evalbot.storage import FOLDER, Storage, write_atomically

# Each path's new content. None deletes the file.
Edits: TypeAlias = dict[str, bytes | None]


def apply(root: Path, edits: Edits, on_saved: Callable[[str], None] | None = None) -> None:
    """Saves what it would replace, gives `on_saved` the command that undoes it, and writes.

    Writes nothing if any path leaves the root. A file is never left half written.
    """
    tree = WorkingTree(root, None)
    targets = {path: root / tree.resolve(path) for path in edits}
    # A link is written through, but it is the link that is deleted.
    targets |= {path: root / path for path, data in edits.items() if data is None}
    if any(_loses_text(targets[path], data) for path, data in edits.items()):
        undo = save(root, list(targets.values()))
        if on_saved:
            on_saved(undo)
    # Deletions come last, so that a failure in the middle of a move loses nothing.
    for path, data in sorted(edits.items(), key=lambda edit: edit[1] is None):
        try:
            if data is None:
                targets[path].unlink(missing_ok=True)
            else:
                targets[path].parent.mkdir(parents=True, exist_ok=True)
                write_atomically(targets[path], data)
        except OSError as error:
            raise BadFile(f"`{path}` cannot be written: {error.strerror}") from None


def write_output(root: Path, path: Path, data: bytes, on_saved: Callable[[str], None]) -> None:
    """Writes a report where the user asked. What is there is saved, unless it is such a report."""
    storage = Storage(root / FOLDER)
    try:
        if _loses_text(path, data):
            with path.open("rb") as file:
                old = hashlib.file_digest(file, "sha256").hexdigest()
            if storage.read(f"outputs/{old}") is None:
                on_saved(save(root, [path.resolve()]))
        path.parent.mkdir(parents=True, exist_ok=True)
        # Not atomically, as it may be a device or a pipe.
        path.write_bytes(data)
    except OSError as error:
        raise BadFile(f"cannot write {path}: {error.strerror}") from None
    # Without this note, the report is merely saved next time.
    if storage.root.is_dir():
        with suppress(OSError):
            storage.write(f"outputs/{hashlib.sha256(data).hexdigest()}", b"")


def _loses_text(path: Path, new: bytes | None) -> bool:
    """Adding to the end of a file loses nothing."""
    try:
        if not path.is_file():
            return False
        return (
            new is None or path.stat().st_size > len(new) or not new.startswith(path.read_bytes())
        )
    except OSError:
        return True

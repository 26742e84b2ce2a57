"""Changes to a user's files, as data, and writing them to the working tree."""

from pathlib import Path
from typing import TypeAlias

from evalbot.repo.version import BadFile
from evalbot.repo.working_tree import WorkingTree
from evalbot.storage import write_atomically

# Each path's new content. None deletes the file.
Edits: TypeAlias = dict[str, bytes | None]


def apply(root: Path, edits: Edits) -> None:
    """Writes nothing if any path leaves the root. A file is never left half written."""
    tree = WorkingTree(root, None)
    targets = {path: root / tree.resolve(path) for path in edits}
    # Deletions come last, so that a failure in the middle of a move loses nothing.
    for path, data in sorted(edits.items(), key=lambda edit: edit[1] is None):
        try:
            if data is None:
                (root / path).unlink(missing_ok=True)
            else:
                targets[path].parent.mkdir(parents=True, exist_ok=True)
                write_atomically(targets[path], data)
        except OSError as error:
            raise BadFile(f"`{path}` cannot be written: {error.strerror}") from None

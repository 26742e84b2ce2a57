"""Commits in git's object store, which leave the checkout, its index and every branch alone."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from evalbot.repo.repository import Repository

_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "evalbot"), ("EMAIL", "evalbot@localhost"))
}


class FileChange(NamedTuple):
    mode: str
    # None deletes the file.
    data: bytes | None


def commit_locally(
    repository: Repository, parent: str | None, changes: Mapping[str, FileChange], message: str
) -> str:
    """Paths start at the top of the git repository."""
    with tempfile.TemporaryDirectory() as folder:
        environ = _IDENTITY | {"GIT_INDEX_FILE": str(Path(folder, "index"))}

        def git(*arguments: str, given: bytes = b"") -> str:
            with tempfile.TemporaryFile() as stdin:
                stdin.write(given)
                stdin.seek(0)
                return repository.plumb(*arguments, environ=environ, stdin=stdin).decode().strip()

        entries = ""
        for path, (mode, data) in changes.items():
            blob = git("hash-object", "-w", "--no-filters", "--stdin", given=data or b"")
            entries += f"{0 if data is None else mode} {blob}\t{path}\0"
        git("read-tree", "--no-sparse-checkout", parent or "--empty")
        git("update-index", "-z", "--index-info", given=entries.encode(errors="surrogateescape"))
        # A partial clone lacks the files that did not change.
        tree = git("write-tree", "--missing-ok")
        parents = ["-p", parent] if parent else []
        return git("commit-tree", "--no-gpg-sign", *parents, tree, given=message.encode())

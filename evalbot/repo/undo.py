"""Saves the files that a command is about to overwrite or delete, and brings them back."""

import os
import re
import secrets
import shlex
import stat
import sys
from collections.abc import Collection
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from evalbot.errors import UsageError
from evalbot.storage import FOLDER, Storage, write_atomically

_ID = re.compile(r"[0-9a-f]{12}")


class _Saved(BaseModel):
    """What was at a path: a file, a link, or nothing."""

    # From the root where it lies below it, so that the repository may be moved.
    path: str
    mode: int | None = None
    link: str | None = None


_LIST = TypeAdapter(list[_Saved])


def save(root: Path, paths: Collection[Path]) -> str:
    """Returns the shell command that puts these paths back as they are now."""
    storage, saved_id, entries = Storage(root / FOLDER), secrets.token_hex(6), []
    try:
        for number, path in enumerate(paths):
            entry = _Saved(path=str(path.relative_to(root) if path.is_relative_to(root) else path))
            if path.is_symlink():
                entry.link = os.readlink(path)
            elif path.is_file():
                entry.mode = stat.S_IMODE(path.stat().st_mode)
                storage.copy(f"undo/{saved_id}.{number}", path)
            entries.append(entry)
        storage.write(f"undo/{saved_id}.json", _LIST.dump_json(entries))
    except OSError as error:
        raise UsageError(
            f"nothing was overwritten, as the old text cannot be saved first: {error}"
        ) from None
    # Under `uvx` or `uv run`, `evalbot` is on this process's PATH but not on the shell's.
    program = [sys.executable, "-P", "-m", "evalbot"]
    return shlex.join([*program, "-C", str(root.absolute()), "undo", saved_id])


class Undo:
    """One saving, read whole before anything is touched."""

    def __init__(self, root: Path, saved_id: str) -> None:
        storage = Storage(root / FOLDER)
        listed = storage.read(f"undo/{saved_id}.json") if _ID.fullmatch(saved_id) else None
        if listed is None:
            raise UsageError(f"nothing is saved as `{saved_id}` in {storage.root / 'undo'}")
        self._root = root
        try:
            self._entries = _LIST.validate_json(listed)
            self._contents = {
                entry.path: (storage.root / f"undo/{saved_id}.{number}").read_bytes()
                for number, entry in enumerate(self._entries)
                if entry.mode is not None
            }
        except (OSError, ValueError):
            raise UsageError(f"{FOLDER}/undo/{saved_id}.* is damaged") from None

    @property
    def paths(self) -> list[Path]:
        return [self._root / entry.path for entry in self._entries]

    def restore(self) -> list[str]:
        """Returns a line for each path."""
        lines = []
        for entry, path in zip(self._entries, self.paths, strict=True):
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                if entry.mode is not None:
                    write_atomically(path, self._contents[entry.path], private=True)
                    path.chmod(entry.mode)
                else:
                    path.unlink(missing_ok=True)
                    if entry.link is not None:
                        path.symlink_to(entry.link)
            except OSError as error:
                raise UsageError(f"`{entry.path}` cannot be written: {error.strerror}") from None
            was_absent = entry.mode is None and entry.link is None
            lines.append(f"{'deleted' if was_absent else 'restored'} {entry.path}")
        return lines

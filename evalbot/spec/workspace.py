"""What an eval's `start`, `task_path` and `check` name, in the eval's own version."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

from msgspec import Struct

from evalbot.documents.document import Place
from evalbot.repo.repository import SETTINGS_FILES
from evalbot.repo.secret_files import WHY_LEFT_OUT, is_secret_file
from evalbot.repo.version import LINK, BadFile, Version
from evalbot.spec.hidden_check import HiddenCheck
from evalbot.values import digest

WORKSPACE_KEYS = ("start", "task_path", "check")
TASK_FILE = "task.md"


class BadWorkspace(BadFile):
    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


class Files(Struct, frozen=True, eq=False, dict=True, weakref=True):
    """Files of a version, by their places in a workspace. Links stay links."""

    version: Version
    paths: Mapping[str, str]

    @cached_property
    def digest(self) -> str:
        modes, version = self.version.modes(), self.version
        blobs = version.blob_ids(path for path in self.paths.values() if modes[path] != LINK)
        return digest(
            [
                [place, modes[path], blobs.get(path) or version.link_target(path)]
                for place, path in sorted(self.paths.items())
            ]
        )


class Workspace(Struct, frozen=True, eq=False):
    """The base and a variant are replayed in the head's, as they are under the head's checks."""

    start: Files
    task: str | None
    check_files: Files
    # The files that give away this eval's check, or that of another of its cases.
    hidden: frozenset[str] = frozenset()

    @property
    def digest(self) -> str:
        return digest([self.start.digest, self.task, self.check_files.digest])


def is_app_file(path: str) -> bool:
    """Whether own code may be given this file.

    Evals hold the answers, and the settings may hold a key.
    """
    is_evalbots = path in SETTINGS_FILES or path.startswith("evals/")
    return not is_evalbots and {".git", ".evalbot"}.isdisjoint(path.lower().split("/"))


class WorkspaceReader:
    """Reads the workspaces of one eval's cases. A folder that they share is listed once."""

    def __init__(self, version: Version, eval_file: str) -> None:
        self._version = version
        self._eval_file = eval_file
        self._starts: dict[str | None, Files] = {None: Files(version, {})}

    def read(
        self, start: str | None, task_path: str | None, check: HiddenCheck | None
    ) -> Workspace:
        with _at("start"):
            if start is not None and start not in self._starts:
                self._starts[start] = self._start(start)
        with _at("task_path"):
            task = None if task_path is None else self._version.text(task_path)
        with _at("check", "files"):
            placed = dict(self._placed(check.files, start)) if check else {}
            if task_path and self._version.resolve(task_path) in placed.values():
                raise BadFile(f"`{task_path}` is the task, so it cannot be hidden")
        return Workspace(self._starts[start], task, Files(self._version, placed))

    def _start(self, folder: str) -> Files:
        if self._version.exists(folder):
            raise BadFile(f"`{folder}` is a file; name the folder that it is in")
        real = self._version.resolve(folder)
        if self._eval_file.startswith(f"{real}/"):
            raise BadFile(f"`{folder}` holds this eval; give the files a folder of their own")
        return Files(self._version, self._below(folder))

    def _placed(
        self, files: list[str] | dict[str, str], start: str | None
    ) -> Iterator[tuple[str, str]]:
        named = files.items() if isinstance(files, dict) else [(None, path) for path in files]
        taken: dict[str, str] = {}
        for place, path in named:
            real = self._version.resolve(path)
            if not real:
                raise BadFile(f"`{path}` is the whole repository; name the check's own files")
            place = place or _usual_place(path, start)
            if real not in self._version.modes():
                found = self._below(path)
            elif is_secret_file(self._version, real):
                raise BadFile(f"`{path}` enters no sandbox: {WHY_LEFT_OUT}")
            elif place.endswith("/") or posixpath.normpath(place) == ".":
                found = {posixpath.basename(path): real}
            else:
                found = {"": real}
            for below, file in found.items():
                goal = posixpath.normpath(posixpath.join(place, below))
                if taken.setdefault(goal, file) != file:
                    raise BadFile(f"`{taken[goal]}` and `{file}` would both be `{goal}`")
                yield goal, file

    def _below(self, folder: str) -> dict[str, str]:
        version = self._version
        real = version.resolve(folder)
        listed = version.files(real)
        paths = [path for path in listed if path in version.modes() and (real or is_app_file(path))]
        if not paths:
            why = "is ignored by git" if listed or version.exists(real) else "does not exist"
            if why == "does not exist":
                why += ", or is empty"
            raise BadFile(f"`{folder}` {why}")
        prefix = f"{real}/" if real else ""
        for link in (path for path in paths if version.modes()[path] == LINK):
            if not f"{version.resolve(link)}/".startswith(prefix):
                raise BadFile(f"the link `{link}` leads outside `{folder}`")
        return {p.removeprefix(prefix): p for p in paths if not is_secret_file(version, p)}


def _usual_place(path: str, start: str | None) -> str:
    """Where it is in the start folder, if it is in there; else at the top, under its name."""
    path = posixpath.normpath(path)
    inside = posixpath.relpath(f"/{path}", f"/{start}") if start else ".."
    return posixpath.basename(path) if inside.split("/")[0] == ".." else inside


@contextmanager
def _at(*place: str) -> Iterator[None]:
    try:
        yield
    except BadFile as error:
        raise BadWorkspace(place, str(error)) from None

"""A folder of evalbot's files, and the git history around it."""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from evalbot.errors import EvalbotError, Unavailable, UsageError
from evalbot.repo.commit import Commit
from evalbot.repo.version import Version
from evalbot.repo.working_tree import WorkingTree

if TYPE_CHECKING:
    import git

FETCH_SECONDS = 300
SETTINGS_FILES = ("evalbot.yaml", "evalbot.yml")


class GitError(EvalbotError):
    pass


def git_top(folder: Path) -> Path | None:
    return next((f for f in (folder, *folder.parents) if (f / ".git").exists()), None)


def find_root(start: Path) -> Path:
    """The nearest folder with evalbot's files, so that commands work from any folder below it."""
    start = start.resolve()
    top = git_top(start)
    for folder in (start, *start.parents):
        has_settings = any((folder / name).is_file() for name in SETTINGS_FILES)
        has_folders = all((folder / name).is_dir() for name in ("workflows", "evals"))
        if has_settings or has_folders or folder == top:
            return folder
    return start


class Repository:
    def __init__(self, root: Path, fetch_environ: Mapping[str, str] | None = None) -> None:
        """`fetch_environ` is added to the environment of `git fetch` alone, for credentials."""
        self.root = root.resolve()
        self._top = git_top(self.root)
        self._fetch_environ = {"GIT_TERMINAL_PROMPT": "0", **(fetch_environ or {})}
        self._blobs: dict[str, bytes] = {}
        self._known_commits: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "_git" in self.__dict__:
            self._git.clear_cache()

    @property
    def directory(self) -> str:
        """The root as seen from the top of the git repository: "" or a path that ends in "/"."""
        parts = self.root.relative_to(self._top or self.root).parts
        return "".join(f"{part}/" for part in parts)

    def version(self, ref: str | None) -> Version:
        return self.working_tree() if ref is None else self.commit(ref)

    def working_tree(self) -> WorkingTree:
        return WorkingTree(self.root, self._run if self._top else None)

    def commit(self, ref: str) -> Commit:
        sha = self.resolve(ref)
        return Commit(sha, self._run("ls-tree", "-r", "-z", sha), self._blob)

    def nothing(self) -> Version:
        """A version without files: the base of a repository's first commit."""
        return Commit(None, b"", self._blob)

    def resolve(self, ref: str) -> str:
        """The commit that a name stands for, fetched from `origin` if it is not here."""
        if not ref or ref.startswith("-"):
            raise UsageError(f"`{ref}` is not a branch, tag or commit")
        if sha := self._lookup(ref):
            return sha
        unknown = f"`{ref}` is not a branch, tag or commit of this repository"
        if re.search(r"[:~^@*+\s]", ref) or b"origin" not in self._run("remote").split():
            raise UsageError(unknown)
        try:
            self._fetch(ref.removeprefix("origin/"), *(["--depth=1"] * self._is_shallow()))
        except Unavailable as error:
            if "couldn't find remote ref" in str(error):
                raise UsageError(f"{unknown}, nor of `origin`") from None
            raise
        if sha := self._lookup("FETCH_HEAD"):
            return sha
        raise UsageError(unknown)

    def parents(self, ref: str) -> list[str]:
        """From the commit itself, since a shallow clone tells other commands that it has none."""
        header = self._run("cat-file", "commit", self.resolve(ref)).partition(b"\n\n")[0]
        return [sha.decode() for sha in re.findall(rb"^parent (\w+)$", header, re.M)]

    def merge_base(self, base: str, head: str) -> str:
        shas = self.resolve(base), self.resolve(head)
        for deeper in ("--deepen=50", "--deepen=500", "--unshallow", None):
            try:
                return self._run("merge-base", *shas).decode().strip()
            except GitError:
                if deeper is None or not self._is_shallow():
                    break
                self._fetch(*shas, deeper)
        raise UsageError(f"`{base}` and `{head}` have no commit in common")

    def plumb(self, command: str, *arguments: str) -> bytes:
        """The output of a git command that leaves the checkout alone."""
        return self._run(command, *arguments)

    def _lookup(self, ref: str) -> str | None:
        if ref in self._known_commits:
            return ref
        found = self._run("rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}", accept=1)
        if sha := found.decode().strip():
            self._known_commits.add(sha)
        return sha or None

    def _is_shallow(self) -> bool:
        return self._run("rev-parse", "--is-shallow-repository").strip() == b"true"

    def _fetch(self, *arguments: str) -> None:
        # An empty refmap leaves the user's remote-tracking branches where they are.
        quietly = "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--refmap="
        try:
            self._run("fetch", *quietly, "origin", *arguments)
        except GitError as error:
            raise Unavailable(f"could not fetch `{arguments[0]}` from `origin`: {error}") from None

    def _blob(self, blob: str) -> bytes:
        if blob not in self._blobs:
            self._blobs[blob] = self._git.get_object_data(blob)[3]
        return self._blobs[blob]

    def _run(self, command: str, *arguments: str, accept: int = 0) -> bytes:
        fetching = command == "fetch"
        status, output, message = getattr(self._git, command.replace("-", "_"))(
            *arguments,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
            env={"LC_ALL": "C", **(self._fetch_environ if fetching else {})},
            kill_after_timeout=FETCH_SECONDS if fetching and os.name == "posix" else None,
        )
        if status not in (0, accept):
            raise GitError(message.strip() or f"`git {command}` failed")
        return bytes(output)

    @cached_property
    def _git(self) -> "git.Git":
        if self._top is None:
            raise UsageError(f"{self.root} is not in a git repository")
        try:
            import git
        except ImportError:
            raise UsageError("git is needed to compare versions, and is not installed") from None
        return git.Git(self.root)

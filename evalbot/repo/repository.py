"""A folder of evalbot's files, and the git history around it."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self

from evalbot.errors import EvalbotError, Unavailable, UsageError
from evalbot.repo.commit import Commit
from evalbot.repo.objects import Objects
from evalbot.repo.sparse import SparseTree
from evalbot.repo.submodules import WithSubmodules
from evalbot.repo.version import Submodule, Version
from evalbot.repo.working_tree import WorkingTree

if TYPE_CHECKING:
    import git

FETCH_SECONDS = 300
_DEEPER = ("--deepen=50", "--deepen=500", "--unshallow")
_REMOTE = ("fetch", "push")
# In a partial clone, each of these fetches what it lacks.
_FETCHING = ("ls-tree", "merge-tree", "read-tree")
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
    def __init__(
        self,
        root: Path,
        fetch_environ: Mapping[str, str] | None = None,
        workspace: str | None = None,
    ) -> None:
        """`fetch_environ` is given only to the git commands that reach `origin`, for credentials.

        `workspace` is a CI job's own folder. A repository there is read whoever owns its files.
        """
        self.root = root.resolve()
        self._workspace = workspace
        self._top = git_top(self.root)
        self._fetch_environ = {
            "GIT_TERMINAL_PROMPT": "0",
            # What a partial clone fetches by itself has no other limit.
            "GIT_HTTP_LOW_SPEED_LIMIT": "1",
            "GIT_HTTP_LOW_SPEED_TIME": str(FETCH_SECONDS),
            **(fetch_environ or {}),
        }
        self._submodules: dict[str, Repository] = {}
        self._known_commits: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for submodule in self._submodules.values():
            submodule.__exit__()
        if "_objects" in self.__dict__:
            self._objects.close()

    @property
    def directory(self) -> str:
        """The root as seen from the top of the git repository: "" or a path that ends in "/"."""
        parts = self.root.relative_to(self._top or self.root).parts
        return "".join(f"{part}/" for part in parts)

    def version(self, ref: str | None) -> Version:
        return self.working_tree() if ref is None else self.commit(ref)

    def working_tree(self) -> Version:
        if self._top is None:
            return WorkingTree(self.root, None)
        # Told from files, since a small run needs no git command at all.
        if (self._git_folder / "info/sparse-checkout").exists():
            tree: WorkingTree = SparseTree(self.root, self._run, self._git_folder, self._objects)
        else:
            tree = WorkingTree(self.root, self._run, self._git_folder)
        pinned = tree.pinned if (self._top / ".gitmodules").exists() else {}
        return self._with_submodules(tree, pinned, lambda inner, _: inner.working_tree())

    def commit(self, ref: str) -> Version:
        sha = self.resolve(ref)
        commit = Commit(sha, self._run("ls-tree", "-r", "-z", sha), self._objects)
        return self._with_submodules(commit, commit.pinned, Repository.commit)

    def nothing(self) -> Version:
        """A version without files: the base of a repository's first commit."""
        return Commit(None, b"", self._objects)

    def resolve(self, ref: str) -> str:
        """The commit that a name stands for, fetched from `origin` if it is not here."""
        if not ref or ref.startswith("-"):
            raise UsageError(f"`{ref}` is not a branch, tag or commit")
        if sha := self._lookup(ref):
            return sha
        unknown = f"`{ref}` is not a branch, tag or commit of this repository"
        if b"origin" not in self._run("remote").split() or ref == "HEAD":
            is_empty = not self._run("rev-list", "--all", "--max-count=1")
            unborn = "this repository has no commits yet; commit first, or use `evalbot run`"
            raise UsageError(unborn if is_empty else unknown)
        if ancestor := re.fullmatch(r"([^~^]+)([~^][~^\d]*)", ref):
            start = self.resolve(ancestor[1])
            for deeper in (*_DEEPER, None):
                if sha := self._lookup(start + ancestor[2]):
                    return sha
                if deeper and self._is_shallow():
                    self._fetch(start, deeper)
        if re.search(r"[:~^@*+\s]", ref):
            raise UsageError(unknown)
        try:
            depth = ["--depth=1"] if self._is_shallow() else []
            self._fetch(ref.removeprefix("origin/"), *depth)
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
        """The commit that a full clone gives. A shallow one is deepened until that is certain."""
        shas = self.resolve(base), self.resolve(head)
        for deeper in (*_DEEPER, None):
            found = self._run("merge-base", "--all", *shas, accept=1).decode().split()
            cuts = self._cuts_that_may_hide_a_merge_base(shas, found)
            if found and not cuts:
                return found[0]
            if not cuts:
                raise UsageError(f"`{base}` and `{head}` have no commit in common")
            if deeper:
                # Not the two commits themselves, which may never have been pushed.
                self._fetch(*cuts, deeper)
        raise Unavailable(
            f"where `{base}` and `{head}` parted is not known, since `origin` is a shallow clone "
            "too; fetch the whole history"
        )

    def plumb(
        self,
        command: str,
        *arguments: str,
        environ: Mapping[str, str] | None = None,
        stdin: BinaryIO | None = None,
    ) -> bytes:
        """The output of a git command that leaves the checkout alone."""
        return self._run(command, *arguments, environ=environ, stdin=stdin)

    def _with_submodules(
        self,
        outer: Version,
        pinned: Mapping[str, str],
        version_of: Callable[["Repository", str], Version],
    ) -> Version:
        """Only one that is checked out is read, from its own remote: no commit can name a URL."""
        found = {}
        for path, sha in pinned.items():
            found[path], folder = Submodule(sha, None), (self.root / path).resolve()
            if self.root in folder.parents and (folder / ".git").exists():
                inner = Repository(folder, self._fetch_environ, self._workspace)
                inner = self._submodules.setdefault(path, inner)
                with suppress(EvalbotError):
                    found[path] = Submodule(sha, version_of(inner, sha))
        return WithSubmodules(outer, found) if found else outer

    def _lookup(self, ref: str) -> str | None:
        if ref in self._known_commits:
            return ref
        found = self._run("rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}", accept=1)
        if sha := found.decode().strip():
            self._known_commits.add(sha)
        return sha or None

    def _cuts_that_may_hide_a_merge_base(
        self, shas: tuple[str, str], found: list[str]
    ) -> list[str]:
        """The commits whose missing parents might lead to a newer one than `found`."""
        if set(found) & set(shas) or not self._is_shallow():
            return []
        # Of several, one may be the ancestor of another, by way of what is missing.
        older = [f"^{found[0]}"] if len(found) == 1 else []
        ends = self._run("rev-list", "--max-parents=0", *shas, *older).decode().split()
        return [sha for sha in ends if self.parents(sha)]

    def _is_shallow(self) -> bool:
        return self._run("rev-parse", "--is-shallow-repository").strip() == b"true"

    def _fetch(self, *arguments: str) -> None:
        # An empty refmap leaves the user's remote-tracking branches where they are.
        quietly = "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--refmap="
        try:
            self._run("fetch", *quietly, "origin", *arguments)
        except GitError as error:
            raise Unavailable(f"could not fetch `{arguments[0]}` from `origin`: {error}") from None

    def _run(
        self,
        command: str,
        *arguments: str,
        accept: int = 0,
        environ: Mapping[str, str] | None = None,
        stdin: BinaryIO | None = None,
    ) -> bytes:
        credentials = self._fetch_environ if command in _REMOTE + _FETCHING else {}
        status, output, message = getattr(self._git, command.replace("-", "_"))(
            *arguments,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
            istream=stdin,
            env={"LC_ALL": "C", **credentials, **(environ or {})},
            kill_after_timeout=FETCH_SECONDS if command in _REMOTE and os.name == "posix" else None,
        )
        if status not in (0, accept):
            raise GitError(message.strip() or f"`git {command}` failed")
        return bytes(output)

    @cached_property
    def _objects(self) -> Objects:
        return Objects(self._git, self._fetch_environ, self._common_folder)

    @cached_property
    def _git_folder(self) -> Path:
        """In a linked worktree or a submodule, `.git` is a file that names it."""
        own = (self._top or self.root) / ".git"
        if own.is_dir():
            return own
        return own.parent / os.fsdecode(own.read_bytes()).removeprefix("gitdir:").strip()

    @cached_property
    def _common_folder(self) -> Path:
        return self.root / os.fsdecode(self._run("rev-parse", "--git-common-dir").strip())

    @cached_property
    def _git(self) -> "git.Git":
        if self._top is None:
            raise UsageError(f"{self.root} is not in a git repository")
        try:
            import git
        except ImportError:
            raise UsageError("git is needed to compare versions, and is not installed") from None
        command = git.Git(self.root)
        if self._workspace and self._top.is_relative_to(Path(self._workspace).resolve()):
            # A job's container runs as another user than the one who made the folder.
            command.set_persistent_git_options(c=f"safe.directory={self._top}")
        return command

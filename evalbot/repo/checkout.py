"""What a person's checkout says of its host, and of the files that it would commit."""

import re
from collections.abc import Sequence
from contextlib import suppress

from evalbot.errors import EvalbotError
from evalbot.repo.repository import Repository, git_top

_ORIGIN = re.compile(r"(?:^|[/@])([\w.-]+)(?::\d+)?[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$")


def origin(repository: Repository) -> tuple[str, str]:
    """Its host, and `owner/name`; empty where they are not known."""
    found = _ORIGIN.search(_said(repository, "remote", "get-url", "origin"))
    return (found[1], found[2]) if found else ("", "")


def default_branch(repository: Repository) -> str:
    """As of the clone; empty where it is not known."""
    ref = _said(repository, "symbolic-ref", "refs/remotes/origin/HEAD")
    return ref.strip().removeprefix("refs/remotes/origin/")


def ignored(repository: Repository, paths: Sequence[str]) -> list[str]:
    """The files at or below these paths that `git add` would leave out."""
    flags = ("-z", "--others", "--ignored", "--exclude-standard")
    listed = _said(repository, "ls-files", *flags, "--", *paths) if paths else ""
    return listed.split("\0")[:-1]


def _said(repository: Repository, *arguments: str) -> str:
    with suppress(EvalbotError):
        if git_top(repository.root):
            return repository.plumb(*arguments).decode(errors="replace")
    return ""

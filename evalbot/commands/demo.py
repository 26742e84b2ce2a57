"""`demo`: a real check of a real breaking change, in a repository made for the purpose."""

import os
import shutil
import subprocess
from pathlib import Path

from evalbot.commands.check import check
from evalbot.engine.options import Options
from evalbot.errors import UsageError
from evalbot.repo.repository import Repository
from evalbot.results import Report

_FILES = Path(__file__).with_name("demo_files")


async def demo(root: Path) -> tuple[str, Report]:
    """The change as a diff, and its check."""
    diff = _make_repository(root)
    with Repository(root) as repository:
        base, head = repository.commit("main"), repository.commit("tidy-up")
        return diff, await check(repository, base, head, Options(sandbox="local"))


def _make_repository(root: Path) -> str:
    if root.exists() and any(root.iterdir()):
        raise UsageError(f"{root} is not empty")
    if shutil.which("git") is None:
        raise UsageError("the demo needs git, which is not installed")
    root.mkdir(parents=True, exist_ok=True)
    _git(root, "init")
    for side, branch, message in (("base", "main", "Add support"), ("head", "tidy-up", "Tidy up")):
        _git(root, "checkout", "-b", branch)
        shutil.copytree(_FILES / side, root, dirs_exist_ok=True, copy_function=shutil.copyfile)
        _git(root, "add", ".")
        _git(root, "commit", "-m", message)
    hunks = _git(root, "diff", "--unified=1", "main").splitlines()[5:]
    return "\n".join(" …" if line.startswith("@@") else line for line in hunks)


def _git(root: Path, *arguments: str) -> str:
    # The user's own git settings may sign commits or run hooks.
    environ = os.environ.copy()  # noqa: TID251
    environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("AUTHOR", "COMMITTER"):
        environ[f"GIT_{role}_NAME"] = "evalbot demo"
        environ[f"GIT_{role}_EMAIL"] = "demo@example.com"
        environ[f"GIT_{role}_DATE"] = "2026-01-01T12:00:00Z"
    command = ["git", *arguments]
    return subprocess.check_output(
        command, cwd=root, env=environ, text=True, stderr=subprocess.PIPE
    )

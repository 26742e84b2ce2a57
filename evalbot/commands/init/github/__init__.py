"""The files for GitHub Actions that `init` writes."""

import json
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from evalbot.commands.init.github.action import LOCAL, installed_from
from evalbot.errors import UsageError
from evalbot.repo.checkout import origin
from evalbot.repo.repository import Repository, git_top

WORKFLOWS = ".github/workflows"
_IN_ITS_PLACE = (".forgejo/workflows", ".gitea/workflows")


def workflow_folder(repository: Repository) -> str:
    """Gitea and Forgejo read GitHub's folder only where they have none of their own."""
    top = git_top(repository.root) or repository.root
    own = [folder for folder in _IN_ITS_PLACE if any((top / folder).glob("*"))]
    return own[0] if own and origin(repository)[0] != "github.com" else WORKFLOWS


def action_to_use(given: str | None) -> str:
    """The value of `uses`."""
    if given is not None and not re.fullmatch(r"(https?://[\w.:-]+/)?[\w./-]+(@[\w./-]+)?", given):
        raise UsageError("--action takes the value of `uses`, such as my-org/evalbot@v1")
    return given or installed_from() or LOCAL


def workflow_files(
    action: str, directory: str, variables: Sequence[str], folder: str = WORKFLOWS, branch: str = ""
) -> dict[str, str]:
    """By their paths. `directory` is evalbot's folder, and `variables` are passed on as secrets."""
    # actionlint and Gitea do not know the newer `$/` spelling of a local action.
    step = [f"{action} # zizmor: ignore[self-repository]" if action.startswith("./") else action]
    # On Gitea, only an account's token may open a pull request.
    step += ["with:", "  token: ${{ secrets.EVALBOT_TOKEN || github.token }}"]
    if inner := directory.removesuffix("/"):
        step.append(f"  working-directory: {json.dumps(inner, ensure_ascii=False)}")
    keys = ["env:", *(f"  {secret_line(name)}" for name in variables)] if variables else []
    steps = {"ACTION": step, "ACTION_WITH_KEYS": step + keys}
    if branch not in ("", "main", "master"):
        steps["main, master"] = [json.dumps(branch, ensure_ascii=False)]
    return {
        f"{folder}/{path.name}": re.sub(
            r"ACTION\w*|main, master",
            lambda found: "\n        ".join(steps.get(found[0], [found[0]])),
            path.read_text("utf-8"),
        )
        for path in sorted(Path(__file__).parent.glob("*.yml"))
    }


def another_folder(directory: str) -> str:
    """What to do where the workflows check other folders."""
    folder = json.dumps(directory.removesuffix("/") or ".", ensure_ascii=False)
    return (
        "repeat evalbot's step in each of its jobs, with `if: always()`, "
        f"`working-directory: {folder}` and a `name`, and require the status `evalbot/NAME`"
    )


def adding_by_force(paths: Sequence[str]) -> str:
    return f"run `git add --force {shlex.join(paths)}`"


def secret_line(variable: str) -> str:
    return f"{variable}: ${{{{ secrets.{variable} }}}}"

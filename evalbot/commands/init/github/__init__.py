"""The files for GitHub Actions that `init` writes."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from evalbot.commands.init.github.action import LOCAL, installed_from
from evalbot.errors import UsageError

WORKFLOWS = ".github/workflows"


def action_to_use(given: str | None) -> str:
    """The value of `uses`."""
    if given is not None and not re.fullmatch(r"(https?://[\w.:-]+/)?[\w./-]+(@[\w./-]+)?", given):
        raise UsageError("--action takes the value of `uses`, such as my-org/evalbot@v1")
    return given or installed_from() or LOCAL


def workflow_files(action: str, directory: str, variables: Sequence[str]) -> dict[str, str]:
    """By their paths. `directory` is evalbot's folder, and `variables` are passed on as secrets."""
    # actionlint and Gitea do not know the newer `$/` spelling of a local action.
    step = [f"{action} # zizmor: ignore[self-repository]" if action.startswith("./") else action]
    # On Gitea, only an account's token may open a pull request.
    step += ["with:", "  token: ${{ secrets.EVALBOT_TOKEN || github.token }}"]
    if folder := directory.removesuffix("/"):
        step.append(f"  working-directory: {json.dumps(folder, ensure_ascii=False)}")
    keys = ["env:", *(f"  {secret_line(name)}" for name in variables)] if variables else []
    steps = {"ACTION": step, "ACTION_WITH_KEYS": step + keys}
    return {
        f"{WORKFLOWS}/{path.name}": re.sub(
            r"ACTION\w*", lambda found: "\n        ".join(steps[found[0]]), path.read_text("utf-8")
        )
        for path in sorted(Path(__file__).parent.glob("*.yml"))
    }


def secret_line(variable: str) -> str:
    return f"{variable}: ${{{{ secrets.{variable} }}}}"

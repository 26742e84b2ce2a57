"""`init`: the files that a repository needs to start."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from evalbot import __version__, loading
from evalbot.commands.init.own_app import start_from, start_from_likeliest
from evalbot.commands.init.schedule import NIGHTLY, with_batches
from evalbot.commands.schema_files import schema_comment, write_schemas
from evalbot.errors import UsageError
from evalbot.n8n.init import N8nFiles, n8n_files
from evalbot.repo.repository import SETTINGS_FILES, Repository, git_top
from evalbot.sandbox.local import UNCONFINED

_STARTER = Path(__file__).with_name("starter")
_GITHUB_WORKFLOWS = Path(__file__).with_name("github_workflows")
_UNKNOWN_ACTION = f"OWNER/evalbot@v{__version__}"
_ON_GITHUB = (
    "On GitHub, add any model's key as a secret, such as OPENAI_API_KEY, and require the status "
    "`evalbot`.",
    'Under Settings, Actions, General, turn on "Allow GitHub Actions to create and approve pull '
    'requests", for drafts and fixes.',
    "For the nightly job, keep Issues turned on, and let no rule block `evalbot/**` branches.",
)


@dataclass
class Initialised:
    findings: list[str]
    written: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)


def init(root: Path, action: str | None, call: str | None = None) -> Initialised:
    action = action or _installed_from() or _UNKNOWN_ACTION
    if not re.fullmatch(r"[\w./-]+(@[\w./-]+)?", action):
        raise UsageError("--action takes the value of `uses`, such as my-org/evalbot@v1")
    has_own = any(any(root.glob(pattern)) for pattern in ("workflows/*.y*ml", "evals/*/*.y*ml"))
    with Repository(root) as repository:
        project = loading.load_with_problems(repository.working_tree())
        if call is None:
            n8n = n8n_files(project.version)
            only_list = bool(has_own or n8n.workflows or n8n.left_out)
            own = start_from_likeliest(project, root, only_list)
        else:
            n8n, own = N8nFiles(), start_from(call, project, root)
    starting = own.files or _starter_files(root, n8n, has_own)
    files = {
        root / name: text if name.endswith(".py") else schema_comment(name) + text
        for name, text in starting.items()
    }
    files |= _github_files(root, action)
    nightly = (git_top(root) or root) / NIGHTLY
    files[nightly], for_batches = with_batches(files[nightly], root, nightly)
    done = Initialised(own.findings)
    for path, text in files.items():
        name = os.path.relpath(path, root)
        if os.path.lexists(path):
            done.kept.append(name)
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {name}: {error.strerror}") from None
        done.written.append(name)
    with suppress(UsageError):  # They only help an editor.
        write_schemas(root)

    done.next_steps = ["Run `evalbot run` to replay the evals."]
    if own.files:
        without_docker = f"Without Docker, add {UNCONFINED}."
        done.next_steps = [*own.next_steps, f"{done.next_steps[0]} {without_docker}"]
    elif n8n.workflows or n8n.left_out:
        with Repository(root) as repository:
            done.next_steps = n8n.next_steps(
                loading.load_with_problems(repository.working_tree()).settings
            )
    elif any(name.startswith("workflows") for name in done.written):
        done.next_steps.append("Set OPENAI_API_KEY, and try `evalbot run support/double-charge`.")
    if action == _UNKNOWN_ACTION and any(".github" in name for name in done.written):
        done.next_steps.append(
            "In .github/workflows, replace OWNER with evalbot's owner on GitHub."
        )
    done.next_steps += [*for_batches, *_ON_GITHUB]
    return done


def _starter_files(root: Path, n8n: N8nFiles, has_own: bool) -> dict[str, str]:
    """A repository that has workflows or evals of its own gets no example beside them."""
    settings = next((name for name in SETTINGS_FILES if (root / name).exists()), SETTINGS_FILES[0])
    files = {settings: (_STARTER / "evalbot.yaml").read_text("utf-8")}
    if n8n.workflows or n8n.left_out:
        return {path: text + n8n.settings() for path, text in files.items()}
    for path in () if has_own else sorted(_STARTER.glob("*/**/*.yaml")):
        files[path.relative_to(_STARTER).as_posix()] = path.read_text("utf-8")
    return files


def _github_files(root: Path, action: str) -> dict[Path, str]:
    top = git_top(root) or root
    folder = json.dumps(root.relative_to(top).as_posix(), ensure_ascii=False)
    return {
        top / ".github/workflows" / path.name: path.read_text("utf-8")
        .replace("OWNER/evalbot@REF", action)
        .replace("working-directory: .", f"working-directory: {folder}")
        for path in sorted(_GITHUB_WORKFLOWS.glob("*.yml"))
    }


def _installed_from() -> str | None:
    """The very commit that is running, if it was installed from a repository on GitHub."""
    try:
        origin = json.loads(metadata.distribution("evalbot").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    found = re.search(r"github\.com/([\w.-]+/[\w.-]+?)(\.git)?/?$", origin.get("url", ""))
    commit = origin.get("vcs_info", {}).get("commit_id")
    return f"{found[1]}@{commit}" if found and commit else None

"""`init`: the files that a repository needs to start."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from evalbot import loading
from evalbot.commands.init.github import (
    action_to_use,
    adding_by_force,
    another_folder,
    workflow_files,
    workflow_folder,
)
from evalbot.commands.init.github.action import LOCAL, local_action
from evalbot.commands.init.github.schedule import NIGHTLY, with_batches
from evalbot.commands.init.github.uses import file_for, read_uses, uses_in
from evalbot.commands.init.own_app import start_from, start_from_likeliest
from evalbot.commands.keys import Key, keys_of
from evalbot.commands.schema_files import schema_comment, write_schemas
from evalbot.errors import UsageError
from evalbot.n8n.init import N8nFiles, n8n_files
from evalbot.repo.checkout import default_branch, ignored
from evalbot.repo.repository import SETTINGS_FILES, Repository, git_top
from evalbot.sandbox.local import UNCONFINED
from evalbot.spec.project import Project

_STARTER = Path(__file__).with_name("starter")
_ON_GITHUB = (
    'Under Settings, Actions, General, turn on "Allow GitHub Actions to create and approve pull '
    'requests", for drafts and fixes.',
    "For the nightly job, keep Issues turned on, and let no rule block `evalbot/**` branches.",
    "`evalbot doctor` says what is still missing.",
)


@dataclass
class Initialised:
    root: Path
    findings: list[str]
    written: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)

    def add(self, path: Path, data: bytes) -> None:
        """Writes a file, unless it is there."""
        name = os.path.relpath(path, self.root)
        if os.path.lexists(path):
            self.kept.append(name)
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        except OSError as error:
            raise UsageError(f"cannot write {name}: {error.strerror}") from None
        self.written.append(name)


def init(
    root: Path, environ: Mapping[str, str], action: str | None, call: str | None = None
) -> Initialised:
    action = action_to_use(action)
    has_own = any(any(root.glob(pattern)) for pattern in ("workflows/*.y*ml", "evals/*/*.y*ml"))
    with Repository(root) as repository:
        project = loading.load_with_problems(repository.working_tree())
        if call is None:
            n8n = n8n_files(project.version)
            only_list = bool(has_own or n8n.workflows or n8n.left_out)
            own = start_from_likeliest(project, root, only_list)
        else:
            n8n, own = N8nFiles(), start_from(call, project, root)
        done = Initialised(root, own.findings)
        for name, text in (own.files or _starter_files(root, n8n, has_own)).items():
            comment = "" if name.endswith(".py") else schema_comment(name)
            done.add(root / name, (comment + text).encode())
        project = loading.load_with_problems(repository.working_tree())
    with suppress(UsageError):  # They only help an editor.
        write_schemas(root)

    done.next_steps = ["Run `evalbot run` to replay the evals."]
    if own.files:
        without_docker = f"Without Docker, add {UNCONFINED}."
        done.next_steps = [*own.next_steps, f"{done.next_steps[0]} {without_docker}"]
    elif n8n.workflows or n8n.left_out:
        done.next_steps = n8n.next_steps(project.settings)
    elif any(name.startswith("workflows") for name in done.written):
        done.next_steps.append("Set OPENAI_API_KEY, and try `evalbot run support/double-charge`.")
    _set_up_github(done, project, action, repository, keys_of(project, environ))
    return done


def _set_up_github(
    done: Initialised, project: Project, action: str, repository: Repository, keys: list[Key]
) -> None:
    top = git_top(done.root) or done.root
    folder, directory = workflow_folder(repository), repository.directory
    variables = [key.variable for key in keys]
    files = workflow_files(action, directory, variables, folder, default_branch(repository))
    nightly, batches = f"{folder}/{NIGHTLY}", project.settings.batches
    before, _ = read_uses(top, folder)
    # A second file beside one that was renamed would start every job twice.
    names = {use.file: file_for(use, before) or use.file for use in uses_in(files)[0]}
    files[nightly], by_hand = with_batches(files[nightly], batches, top / names[nightly])
    for name, text in files.items():
        done.add(top / names[name], text.encode())
    uses, _ = read_uses(top, folder)
    if uses and not any(use.may_check(directory) for use in uses):
        by_hand.append(f"The workflows check another folder, so {another_folder(directory)}.")
    if any(use.action == LOCAL for use in uses):
        for name, data in local_action().items():
            done.add(top / LOCAL / name, data)
    if left_out := ignored(repository, done.written):
        by_hand.append(f"Git ignores some of the files, so {adding_by_force(left_out)}.")
    secrets = [key.variable + (" (if the app uses it)" if key.is_optional else "") for key in keys]
    adding = f", and add these as Actions secrets: {', '.join(secrets)}" if keys else ""
    required = f"Commit the files. On GitHub, require the status `evalbot`{adding}."
    done.next_steps += [*by_hand, required, *_ON_GITHUB]


def _starter_files(root: Path, n8n: N8nFiles, has_own: bool) -> dict[str, str]:
    """A repository that has workflows or evals of its own gets no example beside them."""
    settings = next((name for name in SETTINGS_FILES if (root / name).exists()), SETTINGS_FILES[0])
    files = {settings: (_STARTER / "evalbot.yaml").read_text("utf-8")}
    if n8n.workflows or n8n.left_out:
        return {path: text + n8n.settings() for path, text in files.items()}
    for path in () if has_own else sorted(_STARTER.glob("*/**/*.yaml")):
        files[path.relative_to(_STARTER).as_posix()] = path.read_text("utf-8")
    return files

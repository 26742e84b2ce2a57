"""Whether the repository's GitHub workflows do what this version's would.

They are compared by what they do, so that a team's own steps and file names are no problem.
"""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from evalbot.commands.init.github import (
    WORKFLOWS,
    adding_by_force,
    another_folder,
    secret_line,
    workflow_files,
    workflow_folder,
)
from evalbot.commands.init.github.action import LOCAL, installed_from, is_this_version
from evalbot.commands.init.github.uses import Use, file_for, is_computed, read_uses, uses_in
from evalbot.commands.keys import Key
from evalbot.repo.checkout import default_branch, ignored
from evalbot.repo.repository import Repository, git_top
from evalbot.results.diagnosis import Diagnosis
from evalbot.values import Json, dig

_AFRESH = "delete it and run `evalbot init`"
_ANY_KEY = "ANY_KEY"

# Each message with its remedy.
Faults = Iterator[tuple[str, str]]


def examine_workflows(found: Diagnosis, repository: Repository, keys: list[Key]) -> None:
    before, top = len(found.findings), git_top(repository.root) or repository.root
    folder = workflow_folder(repository)
    everywhere, problems = read_uses(top, folder)
    for problem in problems:
        found.problem("workflows", str(problem), "mend it")
    uses = [use for use in everywhere if use.may_check(repository.directory)]
    if not uses:
        message, remedy = "no workflow runs evalbot on this folder", "run `evalbot init`"
        if everywhere:
            remedy = another_folder(repository.directory)
        elif read_uses(top, WORKFLOWS)[0]:
            message = f"{WORKFLOWS} is not read where there is {folder}"
            remedy = "move evalbot's workflow files there"
        found.problem("workflows", message, remedy)
        return
    for action in dict.fromkeys(use.action for use in uses):
        _examine_action(found, action, top)
    faults = [
        *_left_out_by_git(repository, top, uses),
        *_broken_jobs(uses),
        *_shared_statuses(uses, everywhere),
        *_filtered(uses, default_branch(repository)),
    ]
    for name, text in workflow_files(LOCAL, "", [_ANY_KEY], folder).items():
        faults += _compared(uses, uses_in({name: text})[0], keys, top)
    for message, remedy in dict.fromkeys(faults):
        found.problem("workflows", message, remedy)
    if len(found.findings) == before:
        found.ok("workflows", "they match this version")


def status_of(repository: Repository) -> str | None:
    """The status that this folder's check sets. None where only the job knows."""
    uses, _ = read_uses(git_top(repository.root) or repository.root, workflow_folder(repository))
    checks = (u for u in uses if u.may_check(repository.directory) and "pull_request" in u.events)
    name = next((use.name for use in checks), "")
    return None if is_computed(name) else f"evalbot/{name}".removesuffix("/")


def _examine_action(found: Diagnosis, action: str, top: Path) -> None:
    if action.startswith("OWNER/"):
        remedy = "delete evalbot's workflow files and run `evalbot init`"
        found.problem("workflows", f"`uses: {action}` names no repository", remedy)
    elif action == LOCAL:
        if not is_this_version(top / LOCAL):
            found.problem("workflows", f"{LOCAL} is not a copy of this version", _AFRESH)
    elif (installed := installed_from()) is None:
        message = f"whether `uses: {action}` is this version is not known"
        found.note("workflows", message, "install evalbot from that repository's git URL")
    elif action != installed:
        message = f"`uses: {action}` is not the commit that is installed"
        found.problem("workflows", message, f"write `uses: {installed}`, or install that one")


def _left_out_by_git(repository: Repository, top: Path, uses: list[Use]) -> Faults:
    needed = {use.file for use in uses} | {use.action for use in uses if use.action == LOCAL}
    if paths := ignored(repository, [os.path.relpath(top / p, repository.root) for p in needed]):
        yield "git ignores files that the jobs need", adding_by_force(paths)


def _broken_jobs(uses: list[Use]) -> Faults:
    for use in uses:
        if not use.is_checked_out:
            yield f"{use.file} checks nothing out", "put `actions/checkout` before evalbot's step"
        if "windows" in str(use.job.get("runs-on")).lower():
            yield f"{use.file} runs evalbot on Windows", "write `runs-on: ubuntu-latest`"


def _shared_statuses(uses: list[Use], everywhere: list[Use]) -> Faults:
    for use in uses:
        beside = (other for other in everywhere if other.events.keys() & use.events.keys())
        folders = {other.folder for other in beside if other.name == use.name}
        is_matrix = is_computed(use.folder) and "matrix" in use.folder
        if (len(folders) > 1 or is_matrix) and not is_computed(use.name):
            message = f"folders share a status in {use.file}, so one's green hides another's red"
            yield message, "give each step a `name` of its own under `with`"


def _filtered(uses: list[Use], branch: str) -> Faults:
    """The filters that keep a job from starting."""
    checks = [use for use in uses if "pull_request" in use.events]
    for use in checks:
        for key in ("paths", "paths-ignore"):
            if dig(use.events, "pull_request", key):
                message = f"a pull request that `{key}` leaves out of {use.file} gets no status"
                yield message, f"remove `{key}`"
    for event in ("pull_request", "push") if branch else ():
        started = [use for use in uses if event in use.events]
        if started and not any(_admits(use.events[event], branch) for use in started):
            message = f"`{event}` in {started[0].file} leaves out the default branch"
            yield message, f"name `{branch}` under its `branches`"
    for use in uses if checks else ():
        awaited = _listed(dig(use.events, "workflow_run", "workflows"))
        if awaited and not any(fnmatchcase(c.title, name) for c in checks for name in awaited):
            message = f"{use.file} waits for another workflow, so forks get no status"
            yield message, f"name `{checks[0].title}` under `workflow_run`'s `workflows`"


def _admits(settings: Json, branch: str) -> bool:
    patterns = _listed(dig(settings, "branches")) or ["*"]
    patterns += [f"!{pattern}" for pattern in _listed(dig(settings, "branches-ignore"))]
    matching = [pattern for pattern in patterns if fnmatchcase(branch, pattern.removeprefix("!"))]
    return bool(matching) and not matching[-1].startswith("!")


def _compared(uses: list[Use], wanted: list[Use], keys: list[Key], top: Path) -> Faults:
    """What the repository lacks of one of this version's files."""
    own = file_for(wanted[0], uses)
    for event in wanted[0].events:
        # A file with several jobs has one for each event, in order.
        job = wanted[list(wanted[0].events).index(event)] if len(wanted) > 1 else wanted[0]
        started = [use for use in uses if event in use.events]
        if not started:
            remedy = f"add it under `on` in {own or job.file}, or {_AFRESH}"
            if not (own or (top / job.file).exists()):
                remedy = f"run `evalbot init`, which writes {job.file}"
            yield f"no workflow runs evalbot on `{event}`", remedy
            continue
        file = started[0].file
        if event == "pull_request":
            yield from _lacking_types(started)
        for name, level in job.permissions.items():
            if not any(use.may(name, level) for use in started):
                yield f"{file} lacks a permission", f"add `{name}: {level}` under `permissions`"
        given = {name for use in started for name in use.variables}
        for key in keys if _ANY_KEY in job.variables else ():
            if key.variable not in given and not key.is_optional:
                remedy = f"add `{secret_line(key.variable)}` under its step's `env`"
                yield f"{file} does not pass on {key.variable}", remedy


def _lacking_types(started: list[Use]) -> Faults:
    usual = ["opened", "synchronize", "reopened"]
    types = {
        name
        for use in started
        for name in _listed(dig(use.events, "pull_request", "types")) or usual
    }
    remedy = f"write `types: [{', '.join(usual)}, edited]` under `pull_request`"
    if not types.issuperset(usual):
        yield f"{started[0].file} does not check each commit of a pull request", remedy
    elif "edited" not in types:
        message = f"{started[0].file} does not check again when a pull request's base is changed"
        yield message, _AFRESH


def _listed(value: Json) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item]

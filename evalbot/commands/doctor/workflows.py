"""Whether the repository's GitHub workflows do what this version's would.

They are compared by what they do, so that a team's own steps and file names are no problem.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from evalbot.commands.init.github import WORKFLOWS, secret_line, workflow_files
from evalbot.commands.init.github.action import LOCAL, installed_from, is_this_version
from evalbot.commands.keys import Key
from evalbot.documents.document import Document
from evalbot.encoding import searchable
from evalbot.errors import InvalidFiles
from evalbot.results.diagnosis import Diagnosis
from evalbot.spec.targets import joined
from evalbot.values import Json, JsonObject, dig

_AFRESH = "delete it and run `evalbot init`"
_ANY_KEY = "ANY_KEY"


@dataclass(frozen=True)
class Use:
    """A step that runs evalbot's action."""

    file: str
    # With each event's settings.
    events: JsonObject
    action: str
    folder: str
    # None where the repository's default applies.
    permissions: Json
    variables: frozenset[str]

    def may(self, name: str, level: str) -> bool:
        if self.permissions in (None, "write-all"):
            return True
        return dig(self.permissions, name) in (level, "write")


def examine_workflows(found: Diagnosis, top: Path, directory: str, keys: list[Key]) -> None:
    before = len(found.findings)
    uses: list[Use] = []
    for path in sorted((top / WORKFLOWS).glob("*.y*ml")):
        name, text = f"{WORKFLOWS}/{path.name}", searchable(path.read_bytes())
        try:
            uses += _uses_in(name, text) if "evalbot" in text.lower() else ()
        except InvalidFiles as error:
            found.problem("workflows", str(error.problems[0]), "mend it")
    uses = [use for use in uses if use.folder == directory.removesuffix("/")]
    if not uses:
        found.problem("workflows", "no workflow runs evalbot on this folder", "run `evalbot init`")
        return
    for action in dict.fromkeys(use.action for use in uses):
        _examine_action(found, action, top)
    lacking: list[tuple[str, str]] = []
    for name, text in workflow_files(LOCAL, "", [_ANY_KEY]).items():
        lacking += _compared(uses, list(_uses_in(name, text)), keys)
    for message, remedy in dict.fromkeys(lacking):
        found.problem("workflows", message, remedy)
    if len(found.findings) == before:
        found.ok("workflows", "they match this version")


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


def _compared(uses: list[Use], wanted: list[Use], keys: list[Key]) -> Iterator[tuple[str, str]]:
    """What the repository lacks of one of this version's files, each with its remedy."""
    for event, settings in wanted[0].events.items():
        # A file with several jobs has one for each event, in order.
        job = wanted[list(wanted[0].events).index(event)] if len(wanted) > 1 else wanted[0]
        started = [use for use in uses if event in use.events]
        if not started:
            remedy = f"add it under `on` in {job.file}, or {_AFRESH}"
            yield f"no workflow runs evalbot on `{event}`", remedy
            continue
        file = started[0].file
        if "edited" in dig(settings, "types", default=()) and not any(
            "edited" in dig(use.events[event], "types", default=()) for use in started
        ):
            yield f"{file} does not check again when a pull request's base is changed", _AFRESH
        for name, level in job.permissions.items():
            if not any(use.may(name, level) for use in started):
                yield f"{file} lacks a permission", f"add `{name}: {level}` under `permissions`"
        given = {name for use in started for name in use.variables}
        for key in keys if _ANY_KEY in job.variables else ():
            if key.variable not in given and not key.is_optional:
                remedy = f"add `{secret_line(key.variable)}` under its step's `env`"
                yield f"{file} does not pass on {key.variable}", remedy


def _uses_in(name: str, text: str) -> Iterator[Use]:
    workflow, _ = Document(name, text).parse()
    events = dig(workflow, "on")
    if not isinstance(events, dict):
        events = dict.fromkeys(map(str, events if isinstance(events, list) else [events]))
    for job in _mapping(workflow, "jobs").values():
        for step in dig(job, "steps") or ():
            action = str(dig(step, "uses"))
            if "evalbot" in action.lower():
                yield Use(
                    name,
                    events,
                    action,
                    joined(str(dig(step, "with", "working-directory", default=""))),
                    dig(job, "permissions", default=dig(workflow, "permissions")),
                    frozenset(v for part in (workflow, job, step) for v in _mapping(part, "env")),
                )


def _mapping(holder: Json, key: str) -> JsonObject:
    value = dig(holder, key)
    return value if isinstance(value, dict) else {}

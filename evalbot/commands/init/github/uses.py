"""The steps of a repository's workflow files that run evalbot's action."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from evalbot.documents.document import Document
from evalbot.encoding import searchable
from evalbot.errors import InvalidFiles, Problem
from evalbot.spec.targets import joined
from evalbot.values import Json, JsonObject, dig


@dataclass(frozen=True)
class Use:
    file: str
    # Of the workflow that the events start, which may call the one in `file`.
    title: str
    # With each event's settings.
    events: JsonObject
    job: JsonObject
    action: str
    folder: str
    name: str
    # None where the repository's default applies.
    permissions: Json
    variables: JsonObject
    is_checked_out: bool

    def may(self, name: str, level: str) -> bool:
        if self.permissions in (None, "write-all"):
            return True
        return dig(self.permissions, name) in (level, "write")

    def may_check(self, directory: str) -> bool:
        return self.folder == directory.removesuffix("/") or is_computed(self.folder)


def is_computed(value: str) -> bool:
    return "${{" in value


def file_for(wanted: Use, uses: list[Use]) -> str | None:
    """The repository's file for one of evalbot's own, under whatever name: by its first event."""
    event = next(iter(wanted.events))
    return next((use.file for use in uses if event in use.events), None)


def read_uses(top: Path, folder: str) -> tuple[list[Use], list[Problem]]:
    paths = sorted(path for path in (top / folder).glob("*.y*ml") if path.is_file())
    return uses_in({f"{folder}/{path.name}": searchable(path.read_bytes()) for path in paths})


def uses_in(texts: Mapping[str, str]) -> tuple[list[Use], list[Problem]]:
    """With the problems of the files that mention evalbot."""
    workflows: dict[str, Json] = {}
    problems: list[Problem] = []
    for file, text in texts.items():
        try:
            workflows[file], _ = Document(file, text).parse()
        except InvalidFiles as error:
            problems += error.problems[:1] if "evalbot" in text.lower() else ()
    return [use for file in workflows for use in _started_by(file, workflows)], problems


def _started_by(file: str, workflows: Mapping[str, Json]) -> Iterator[Use]:
    workflow = workflows[file]
    title, events = str(dig(workflow, "name") or file), dig(workflow, "on")
    if not isinstance(events, dict):
        events = dict.fromkeys(map(str, events if isinstance(events, list) else [events]))
    for job in _mapping(workflow, "jobs").values():
        permissions = dig(job, "permissions", default=dig(workflow, "permissions"))
        called = str(dig(job, "uses")).removeprefix("./")
        if called != file and called in workflows:
            others = {name: other for name, other in workflows.items() if name != file}
            for use in _started_by(called, others):
                granted = use.permissions if permissions is None else permissions
                yield replace(use, title=title, events=events, permissions=granted)
        steps = dig(job, "steps")
        for index, step in enumerate(steps if isinstance(steps, list) else ()):
            action = str(dig(step, "uses"))
            if "evalbot" in action.lower():
                yield Use(
                    file,
                    title,
                    events,
                    job,
                    action,
                    joined(str(dig(step, "with", "working-directory") or "")),
                    str(dig(step, "with", "name") or ""),
                    permissions,
                    _mapping(workflow, "env") | _mapping(job, "env") | _mapping(step, "env"),
                    # Any step may be the team's own way to check out.
                    is_checked_out=index > 0,
                )


def _mapping(holder: Json, key: str) -> JsonObject:
    value = dig(holder, key)
    return value if isinstance(value, dict) else {}

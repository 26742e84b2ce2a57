"""The footprints that earlier replays left beside the cache, one file for each eval.

A file has all that the eval was ever seen to depend on, and digests of what those things were
when it was replayed. It speaks for any version in which they are the same.
"""

import gzip
import json
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import get_args

from msgspec.structs import replace

from evalbot import __version__
from evalbot.plan.fingerprint import eval_definition, step_fingerprint
from evalbot.plan.own_code.dependencies import Dependency, Kind, dependencies_of, state_of
from evalbot.plan.own_code.watched import imported_by
from evalbot.plan.reads import steps_under_test
from evalbot.privacy.masker import holds_secret
from evalbot.results.footprint import Footprint
from evalbot.spec.evals import Case
from evalbot.spec.project import Project, once_per_project
from evalbot.storage import Storage
from evalbot.values import digest

# How many versions a file speaks for: the default branch's latest, and a branch's pushes.
MOST_STATES = 20


@dataclass
class _Record:
    # It only grows, at its end.
    dependencies: list[Dependency] = field(default_factory=list)
    # Newest first: how many of the dependencies there were, and their digest.
    states: list[tuple[int, str]] = field(default_factory=list)

    def speaks_for(self, project: Project) -> bool:
        state = state_of(project)
        return any(state.digest(self.dependencies[:count]) == was for count, was in self.states)


def touched_in_stored(
    storage: Storage, case: Case, base: Project, head: Project
) -> set[str] | None:
    """The changed paths in an eval's footprint. None if it has none that is up to date."""
    record = _read(storage, _name(case, head))
    # A workspace's commands and hidden check run unobserved.
    if case.workspace or not (record.speaks_for(base) or record.speaks_for(head)):
        return None
    return _touched(record.dependencies, base, head)


def files_in_stored(storage: Storage, case: Case, project: Project) -> Footprint:
    """The files of an eval's footprint, without any of their lines."""
    listed = _read(storage, _name(case, project)).dependencies
    return Footprint(
        import_lines={each.name: frozenset() for each in listed if each.kind == "block"},
        opened=frozenset(each.name for each in listed if each.kind == "file"),
    )


def touched_in(
    footprint: Footprint, case: Case, side: Project, base: Project, head: Project
) -> set[str]:
    """The changed paths that a replay on one of the sides may have touched."""
    return _touched(_dependencies(footprint, case, side), base, head)


def add_footprint(storage: Storage, case: Case, project: Project, footprint: Footprint) -> None:
    record = _read(storage, name := _name(case, project))
    new = set(_dependencies(footprint, case, project)).difference(record.dependencies)
    dependencies = record.dependencies + sorted(new)
    state = len(dependencies), state_of(project).digest(dependencies)
    # The app may have looked for a file by a name that it was given.
    if not holds_secret([each.name for each in new]):
        states = list(dict.fromkeys([state, *record.states]))[:MOST_STATES]
        storage.write(name, gzip.compress(json.dumps([dependencies, states]).encode()))


def _read(storage: Storage, name: str) -> _Record:
    with suppress(OSError, EOFError, zlib.error, ValueError, TypeError):
        listed, states = json.loads(gzip.decompress(storage.read(name) or b""))
        dependencies = [Dependency(kind, str(a), str(b)) for kind, a, b in listed]
        if {each.kind for each in dependencies} <= set(get_args(Kind)):
            return _Record(dependencies, [(int(count), str(was)) for count, was in states])
    return _Record()


def _dependencies(footprint: Footprint, case: Case, project: Project) -> Iterable[Dependency]:
    workflow = project.workflows[case.workflow]
    entries = (workflow.steps[key].traits.app for key in steps_under_test(case, workflow))
    imported = {path for entry in entries if entry for path in imported_by(entry, project)}
    return dependencies_of(footprint, imported, state_of(project).app)


def _touched(dependencies: Iterable[Dependency], base: Project, head: Project) -> set[str]:
    old, new = state_of(base), state_of(head)
    values = ((old.of(each), new.of(each)) for each in dependencies)
    return {path for was, now in values if was != now for path, _ in was.items() ^ now.items()}


def _name(case: Case, project: Project) -> str:
    """From all that decides the replay's path, but for the app's files."""
    keys = steps_under_test(case, project.workflows[case.workflow])
    steps = [_step_digests(project)[case.workflow, key] for key in keys]
    given = eval_definition(case) | {"expect": None}
    return f"footprints/{digest([__version__, case.workflow, given, steps])}.json.gz"


@once_per_project
def _step_digests(project: Project) -> dict[tuple[str, str], str]:
    return {
        (name, key): replace(step_fingerprint(step, workflow, project), watched=None).digest
        for name, workflow in project.workflows.items()
        if any(step.traits.app for step in workflow.steps.values())
        for key, step in workflow.steps.items()
    }

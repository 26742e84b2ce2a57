"""Workflows that a change cannot touch, which a check need not even read.

A check notes each valid workflow with the paths that it depends on, and a digest of their blobs.
The next one leaves a workflow out where both of its sides have that same digest.
"""

import bisect
from collections.abc import Iterable
from functools import cached_property

from evalbot import __version__
from evalbot.plan.fingerprint import Fingerprint, step_fingerprint
from evalbot.repo.repository import SETTINGS_FILES
from evalbot.repo.version import LINK, Version
from evalbot.spec.project import Project
from evalbot.values import digest

# By workflow: the digest, its file, the other files and folders that it depends on, and those of
# them that are kept from own code.
Notes = dict[str, tuple[str, str, list[str], list[str]]]

_SHARED = (*SETTINGS_FILES, "artifacts", "evals/decisions.yaml", "evals/decisions.yml")


class Contents:
    """Digests of a version's files and folders, from what git knows of them."""

    def __init__(self, version: Version) -> None:
        self._version = version
        self._modes = version.modes()
        self._paths = sorted(self._modes)

    def digest(self, name: str, paths: Iterable[str]) -> str | None:
        """None where a link is among them, since its blob says nothing of where it leads."""
        own = self._blobs([f"evals/{name}", *paths])
        return None if own is None or self._shared is None else digest([self._shared, own])

    def files(self, place: str) -> list[str]:
        if place in self._modes:
            return [place]
        # "0" is the character after "/".
        start, end = (bisect.bisect_left(self._paths, place + edge) for edge in "/0")
        return self._paths[start:end]

    @cached_property
    def _shared(self) -> str | None:
        blobs = self._blobs(_SHARED)
        return None if blobs is None else digest([__version__, blobs])

    def _blobs(self, places: Iterable[str]) -> dict[str, str] | None:
        paths = [path for place in places for path in self.files(place)]
        if any(self._modes[path] == LINK for path in paths):
            return None
        return self._version.blob_ids(paths)


def bystanders(notes: Notes, base: Contents, head: Contents) -> Notes:
    same = {
        name: (noted, file, paths, hidden)
        for name, (noted, file, paths, hidden) in notes.items()
        if noted == base.digest(name, [file, *paths]) == head.digest(name, [file, *paths])
    }
    # A fix may edit a prompt file, and has to be tried on everything that reads it.
    in_play = {path for name, note in notes.items() if name not in same for path in note[2]}
    return {name: note for name, note in same.items() if in_play.isdisjoint(note[2])}


def notes_on(project: Project, contents: Contents) -> Notes:
    """A note for each workflow whose every dependency can be named.

    A step's files come from its fingerprint, which is also what tells that it has changed. Own code
    may depend on any file, so a workflow that has some gets no note. Nor has one with a workspace,
    whose hidden files have to be kept from every other, nor one that calls or may be called.
    """
    with_workspace = {case.workflow for case in project.evals.values() if case.workspace}
    named: dict[str, set[str]] = {name: set() for name in project.workflows}
    for source in project.eval_sources.values():
        named.get(source.workflow, set()).update(source.paths_named(project.version))
    setup = project.settings.sandbox.setup_files
    if any("*" in pattern or "?" in pattern for pattern in setup):
        return {}
    notes = {}
    for name, workflow in project.workflows.items():
        if any(step.joins_workflows() for step in workflow.steps.values()):
            continue
        prints = [step_fingerprint(step, workflow, project) for step in workflow.steps.values()]
        if name in with_workspace or any(fingerprint.watched for fingerprint in prints):
            continue
        files = named[name].union(setup, workflow.input_files.values(), *map(_own_files, prints))
        paths = sorted(files - {workflow.file, *SETTINGS_FILES})
        # One that git does not know under this very name is ignored, or reached through a link.
        is_known = all(contents.files(path) for path in (workflow.file, *paths))
        if is_known and (noted := contents.digest(name, [workflow.file, *paths])):
            hidden = sorted(project.hidden_files.intersection(paths))
            notes[name] = noted, workflow.file, paths, hidden
    return notes


def _own_files(fingerprint: Fingerprint) -> set[str]:
    """The files that a step is made from, but for artifacts, which every note's digest covers."""
    return {path for part, path in fingerprint.files.items() if not part.startswith("artifact ")}

"""The head with a patch over it, loaded like any other version, if a fix may make that patch."""

import posixpath
from dataclasses import dataclass, field

from evalbot.errors import EvalbotError
from evalbot.loading.loader import Loader
from evalbot.plan.fingerprint import eval_definition, step_fingerprint
from evalbot.repo.edits import Edits
from evalbot.repo.patched import Patched
from evalbot.spec.project import Project
from evalbot.spec.settings import Settings
from evalbot.values import digest


class BadPatch(EvalbotError):
    """This patch will not do. The message says why."""


@dataclass(frozen=True, eq=False)
class FixCandidate:
    # Against the head.
    edits: Edits
    project: Project
    _digests: dict[tuple[str, str], str] = field(default_factory=dict)

    def digest(self, workflow: str, key: str) -> str | None:
        """Of the step's fingerprint; None where there is no such step."""
        found = self.project.workflows.get(workflow)
        if found is None or key not in found.steps:
            return None
        if (workflow, key) not in self._digests:
            fingerprint = step_fingerprint(found.steps[key], found, self.project)
            self._digests[workflow, key] = fingerprint.digest
        return self._digests[workflow, key]

    def behaviour(self, workflow: str, step: str | None) -> list[list[str | None]]:
        """Of one step, or with None, of all of them in their order."""
        found = self.project.workflows.get(workflow)
        keys = [step] if step else list(found.steps) if found else []
        return [[key, self.digest(workflow, key)] for key in keys]


def is_off_limits(path: str) -> bool:
    return path.lower().startswith(("evals/", ".github/", ".evalbot/"))


class Workbench:
    def __init__(self, loader: Loader, base: Project, head: Project, trusted: bool) -> None:
        self.base, self.head = FixCandidate({}, base), FixCandidate({}, head)
        self._loader = loader
        sources = head.eval_sources.values()
        named = {path for source in sources for path in source.paths_named(head.version)}
        # A commit here cannot change a submodule's files either.
        named.update(head.version.submodules())
        self._evals_own = tuple(f"{posixpath.normpath(path)}/" for path in named)
        self._settings_from = None if trusted else head

    def patch(self, start: FixCandidate, more: Edits) -> FixCandidate:
        head = self.head.project
        if path := next((p for p in more if is_off_limits(p) or self._is_an_evals(p)), None):
            raise BadPatch(f"a fix may not edit `{path}`")
        edits = start.edits | more
        project = self._loader.load(Patched(head.version, edits), self._settings_from)
        if project.problems:
            raise BadPatch(f"the files would be invalid: {min(project.problems)}")
        if not _same_evals(project, head):
            raise BadPatch("it would change an eval")
        if not self._has_known_settings(project.settings):
            raise BadPatch("it would change settings other than models and tools")
        return FixCandidate(edits, project)

    def _is_an_evals(self, path: str) -> bool:
        """Such as its cases, wherever they are kept."""
        return f"{path}/".startswith(self._evals_own)

    def _has_known_settings(self, settings: Settings) -> bool:
        """Half of an undone change could send one server's key to another."""
        base, head = self.base.project.settings, self.head.project.settings
        rest = {"models", "tools"}
        same_rest = settings.model_dump(exclude=rest) == head.model_dump(exclude=rest)
        return same_rest and _destinations(settings) <= _destinations(base) | _destinations(head)


def _same_evals(ours: Project, theirs: Project) -> bool:
    """Whatever the paths say, since a link may lead to an eval's file."""
    return ours.evals.keys() == theirs.evals.keys() and all(
        case.has_spec_of(theirs.evals[key])
        or eval_definition(case) == eval_definition(theirs.evals[key])
        for key, case in ours.evals.items()
    )


def _destinations(settings: Settings) -> set[str]:
    models = ([m.vendor, m.base_url, m.key_variables, m.headers] for m in settings.models.values())
    tools = ([t.mutating, t.http.written()] for t in settings.tools.values() if t.http)
    return set(map(digest, (*models, *tools)))

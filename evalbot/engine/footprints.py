"""Gathers the footprints of a run's replays, keeps them, and selects by them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from evalbot.engine.options import Options
from evalbot.engine.sample import Sample
from evalbot.engine.sampler import Subject
from evalbot.plan.reads import steps_under_test
from evalbot.results.footprint import Footprint
from evalbot.spec.evals import Case
from evalbot.spec.project import Project

if TYPE_CHECKING:
    from evalbot.plan.selection import Selected, Selection


class Footprints:
    def __init__(self, root: Path, options: Options) -> None:
        self._storage = options.cache_storage(root)
        # An outsider's code may say what it likes of itself.
        self._is_trusted = options.trusted
        self._reads = options.trusted and options.cache
        self._writes = options.trusted and (options.cache or options.refreshes_cache)
        self._seen: dict[tuple[Project, str], tuple[Case, Footprint]] = {}
        # The evals of which some replay did not pass.
        self._in_doubt: set[str] = set()

    def note(self, subject: Subject, sample: Sample) -> None:
        """A replay that was cut short does not show all that the eval depends on."""
        case, project = subject.eval, subject.project
        if sample.outcome != "passed" or sample.unanswered:
            self._in_doubt.add(case.key)
        if sample.outcome not in ("passed", "failed") or sample.too_slow or sample.unanswered:
            return
        workflow = project.workflows[case.workflow]
        if any(workflow.steps[key].traits.app for key in steps_under_test(case, workflow)):
            _, earlier = self._seen.get((project, case.key), (case, Footprint()))
            self._seen[project, case.key] = case, earlier | sample.footprint

    def keep(self, notify: Callable[[str], None]) -> None:
        if not (self._writes and self._seen):
            return
        from evalbot.plan.own_code.footprint_files import add_footprint

        try:
            for (project, _), (case, footprint) in self._seen.items():
                add_footprint(self._storage, case, project, footprint)
        except OSError as error:
            notify(f"footprints are not being kept, so checks replay more: {error}")

    def narrow(
        self, selection: "Selection", ours: Sequence["Selected"], base: Project, head: Project
    ) -> "Selection":
        """By the stored footprints, or for an eval without one, by its passes in this run."""
        steps = (
            head.workflows[c.workflow].steps[c.step]
            for c in selection.steps
            if c.change == "changed"
        )
        if not any(step.traits.app for step in steps):
            return selection
        from evalbot.plan.own_code import footprint_files
        from evalbot.plan.own_code.narrowing import narrowed

        def touched(case: Case) -> set[str] | None:
            paths = None
            if self._reads:
                paths = footprint_files.touched_in_stored(self._storage, case, base, head)
            if paths is None and (fresh := self._of_passes(case, head)):
                return footprint_files.touched_in(fresh, case, head, base, head)
            return paths

        selection = narrowed(selection, ours, base, head, touched, self._found(base, head))
        used: dict[tuple[str, str], Footprint] = {}
        for case in selection.spared if self._reads else ():
            files = footprint_files.files_in_stored(self._storage, case, head)
            for key in steps_under_test(case, head.workflows[case.workflow]):
                used[case.workflow, key] = used.get((case.workflow, key), Footprint()) | files
        return replace(selection, used=used)

    def _of_passes(self, case: Case, head: Project) -> Footprint | None:
        # A workspace's commands and hidden check run unobserved.
        is_whole = self._is_trusted and case.key not in self._in_doubt and not case.workspace
        seen = self._seen.get((head, case.key))
        return seen[1] if seen and is_whole else None

    def _found(self, base: Project, head: Project) -> dict[str, set[str]]:
        """By eval, the changed paths that its replays here have touched."""
        from evalbot.plan.own_code.footprint_files import touched_in

        found: dict[str, set[str]] = {}
        for (project, key), (case, footprint) in self._seen.items():
            seen = structs.replace(footprint, unobserved=frozenset(), native=frozenset())
            found.setdefault(key, set()).update(touched_in(seen, case, project, base, head))
        return found

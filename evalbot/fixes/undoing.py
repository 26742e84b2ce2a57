"""The first kind of fix: undo the fewest hunks of the change."""

import itertools
import math
from collections.abc import Iterator, Sequence

from evalbot.documents.editing import CannotEdit
from evalbot.documents.hunks import ValueHunk, values_undone
from evalbot.fixes.candidates import BadPatch, FixCandidate, is_off_limits
from evalbot.fixes.proof import Proof
from evalbot.fixes.target import FixTarget, Found
from evalbot.plan.changes import workflow_changes
from evalbot.repo.edits import Edits
from evalbot.repo.hunks import Hunk, hunks_between, undone
from evalbot.repo.moves import moved_files
from evalbot.repo.patched import Patched
from evalbot.repo.version import BadFile, Version
from evalbot.wording import plural

_Hunks = tuple[Hunk, ...]


def changed_files(target: FixTarget) -> list[str]:
    """The files for whose sake the target's steps were selected, free of links."""
    workflow, project = target.workflow, target.start.candidate.project
    changes = workflow_changes(workflow.name, target.prover.bench.base.project, project)
    steps = [changes.steps[key] for key in target.steps if key in changes.steps]
    # A step's file may be named anew there, and a workflow may have lost or moved a step.
    paths = {workflow.file} if steps or (changes and target.step is None) else set()
    for path in {path for step in steps for path in step.because} | paths:
        try:
            paths = paths - {path} | {project.version.resolve(path)}
        except BadFile:
            continue
    return sorted(path for path in paths if not is_off_limits(path))


async def undo_hunks(target: FixTarget) -> Found | None:
    search = _Search(target)
    if (found := await search.fewest()) is None:
        return None
    chosen, proof = found
    # A value's hunk may only come to matter once another is undone, as in a disabled node.
    is_all = len(chosen) == len(search.hunks) and search.value_hunks is None
    if target.is_revert(proof.candidate) or is_all:
        return Found(proof, "hunk", f"reverts the change to `{target.name}`", is_revert=True)
    counts = f"{len(chosen)} of {plural(len(search.hunks), 'hunk')}"
    return Found(proof, "hunk", f"undoes {counts} of the change to `{target.name}`")


def _with_the_moves(old: Version, new: Version, paths: list[str]) -> Version:
    """A moved file is mended where it now is. Bringing back the old one would leave two."""
    edits: Edits = {}
    for was, now in moved_files(old, new, paths).items():
        edits |= {was: None, now: old.read(was)}
    return Patched(old, edits)


def _value_hunks(target: FixTarget) -> Sequence[Hunk] | None:
    """None where the workflow's file is undone by its lines."""
    workflow, base = target.workflow, target.prover.bench.base.project
    before = base.workflows.get(workflow.name)
    renames = workflow_changes(workflow.name, base, target.start.candidate.project).renames
    old_keys = {renames.get(key, key): key for key in before.steps} if before else {}
    return workflow.hunks(before, {key: old_keys[key] for key in target.steps if key in old_keys})


class _Search:
    def __init__(self, target: FixTarget) -> None:
        self._target = target
        self._new = target.start.candidate.project.version
        paths = changed_files(target)
        self._old = _with_the_moves(target.prover.bench.base.project.version, self._new, paths)
        self._tries_left = target.most_candidates
        self._tried: set[_Hunks] = set()
        self.value_hunks = _value_hunks(target)
        found = dict.fromkeys(hunk for path in paths for hunk in self._hunks(path))
        self.hunks = tuple(filter(self._may_matter, found))

    async def fewest(self) -> tuple[_Hunks, Proof] | None:
        """Tries every small set while that is cheap, and then narrows the whole change down."""
        for chosen in self._small_sets():
            if self._target.is_exhausted:
                break
            if (candidate := self._counted(chosen)) and (
                proof := await self._target.proven(candidate)
            ):
                return chosen, proof
        whole = self._candidate(self.hunks) if self.hunks else None
        if whole is None or not await self._target.mended_by(whole):
            return None
        for chosen in reversed(await self._narrowed()):
            if (candidate := self._candidate(chosen)) and (
                proof := await self._target.proven(candidate)
            ):
                return chosen, proof
        return None

    def _hunks(self, path: str) -> Sequence[Hunk]:
        if self.value_hunks is not None and path == self._new.resolve(self._target.workflow.file):
            return self.value_hunks
        return hunks_between(self._old, self._new, path)

    def _small_sets(self) -> Iterator[_Hunks]:
        for size in range(1, len(self.hunks)):
            # Half of the tries are kept for narrowing down.
            spare = self._tries_left - self._target.most_candidates // 2
            if math.comb(len(self.hunks), size) > spare:
                return
            yield from itertools.combinations(self.hunks, size)

    async def _narrowed(self) -> list[_Hunks]:
        """Ever smaller sets that mend the evals, found by leaving out ever shorter runs."""
        sets = [self.hunks]
        run = len(self.hunks)
        while run > 1:
            run, start = math.ceil(min(run, len(sets[-1])) / 2), 0
            while start < len(sets[-1]) and self._tries_left > 0 and not self._target.is_exhausted:
                rest = sets[-1][:start] + sets[-1][start + run :]
                candidate = self._counted(rest) if rest else None
                if candidate and await self._target.mended_by(candidate):
                    sets.append(rest)
                else:
                    start += run
        return sets

    def _may_matter(self, hunk: Hunk) -> bool:
        """A file that many steps share has hunks that are nothing to this one."""
        start = self._target.start.candidate
        if hunk.path not in (self._target.workflow.file, start.project.settings_file):
            return True
        candidate = self._candidate((hunk,))
        return candidate is None or not self._target.behaves_like(candidate, start)

    def _counted(self, chosen: _Hunks) -> FixCandidate | None:
        self._tries_left -= chosen not in self._tried
        self._tried.add(chosen)
        return self._candidate(chosen)

    def _candidate(self, chosen: _Hunks) -> FixCandidate | None:
        try:
            values = [hunk for hunk in chosen if isinstance(hunk, ValueHunk)]
            edits = undone((hunk for hunk in chosen if hunk not in values), self._old, self._new)
            if values:
                path = self._new.resolve(values[0].path)
                edits[path] = values_undone(values, self._new.read(path))
            return self._target.patch(edits)
        except (BadPatch, CannotEdit):
            return None

"""`run --watch`: which evals each saved file touches."""

import contextlib
import functools
from collections.abc import AsyncIterator, Collection, Sequence
from pathlib import Path

from evalbot import loading
from evalbot.commands.invocation import from_root, open_repository
from evalbot.commands.targets import Targets
from evalbot.errors import EvalbotError
from evalbot.plan.fingerprint import (
    condition_digest,
    eval_definition,
    judging_digest,
    step_fingerprint,
)
from evalbot.plan.own_code.watched import imported_by
from evalbot.plan.reads import steps_under_test
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.storage import FOLDER
from evalbot.values import Json, digest, with_spellings

_POLL_MILLISECONDS = 300


async def touched(
    selectors: Sequence[str], dataset: Path | None, outputs: Collection[Path]
) -> AsyncIterator[Sequence[str] | None]:
    """What to replay: first all that is selected, and after each save the part that it changed.

    None says that the files are valid again, and as they were.
    `outputs` are written by each replay, and so must not start another.
    """
    with open_repository() as repository:
        root = repository.root
    written = {path.resolve() for path in outputs}
    named = [Path(name) for name in (*(s.partition("#")[0] for s in selectors), dataset) if name]
    known: dict[str, str] | None = None
    fault = None
    async for _ in _saves(root, named):
        try:
            cases, digests = _read(selectors, dataset, written)
        except EvalbotError as error:
            # `run` says what is wrong, and replays nothing.
            if fault != (fault := str(error)):
                yield selectors
            continue
        changed = {key for key in digests if digests[key] != (known or {}).get(key)}
        # A case that is gone changes its dataset's metrics too.
        changed |= (known or {}).keys() - digests.keys()
        keys = _keys_of(changed, cases)
        if known is None or keys:
            yield selectors if len(keys) == len(cases) else keys
        elif fault:
            yield None
        known, fault = digests, None


async def _saves(root: Path, named: list[Path]) -> AsyncIterator[None]:
    """First as soon as it is watching. Files that are named may be anywhere, and are polled."""
    from watchfiles import DefaultFilter, awatch

    def times() -> list[int]:
        return [path.stat().st_mtime_ns for path in named if path.is_file()]

    passed_over = DefaultFilter(ignore_dirs=[FOLDER, ".git", "__pycache__"])
    seen = None
    async for changes in awatch(
        root,
        watch_filter=passed_over,
        rust_timeout=_POLL_MILLISECONDS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    ):
        if seen != (seen := times()) or changes:
            yield


def _read(
    selectors: Sequence[str], dataset: Path | None, outputs: Collection[Path]
) -> tuple[list[Case], dict[str, str]]:
    """The selected cases, and for each a digest of all that decides its result."""
    with open_repository() as repository:
        root = repository.root
        targets = Targets(from_root(selectors, root), None, dataset, files_from=root)
        project = loading.load(repository.version(None))
        ours = set()
        for path in outputs:
            with contextlib.suppress(ValueError):
                ours.add(path.relative_to(root).as_posix())
        of_step = functools.cache(functools.partial(_of_step, project, ours))
        cases = [c for c in targets.evals(project) if not c.spec.draft or targets.names(c, project)]
        digests = {}
        for case in cases:
            workflow = project.workflows.get(case.workflow)
            keys = steps_under_test(case, workflow) if workflow else []
            steps = [of_step(case.workflow, key, case.spec.step is None) for key in keys]
            asked = with_spellings(eval_definition(case))
            digests[case.key] = digest([steps, asked, judging_digest(case, project)])
        return cases, digests


def _of_step(project: Project, outputs: Collection[str], name: str, key: str, whole: bool) -> Json:
    workflow = project.workflows[name]
    if (step := workflow.steps.get(key)) is None:
        return None
    found = step_fingerprint(step, workflow, project)
    parts: list[Json] = [key, sorted(found.digests.items()), found.names]
    if whole:
        parts += [condition_digest(step, workflow, project), sorted(workflow.upstream_of(key))]
    if (watched := found.watched) and step.traits.app:
        # Any other file that git does not track may be the log of this very command.
        meant = imported_by(step.traits.app, project) | watched.named
        is_tracked = project.version.is_tracked
        ids = (pair for pair in watched.ids() if pair[0] not in outputs)
        parts += [pair for pair in ids if pair[0] in meant or is_tracked(pair[0])]
    return digest(parts)


def _keys_of(changed: Collection[str], cases: list[Case]) -> list[str]:
    """Metrics are over all of a dataset's cases, so one of those selects the rest."""
    by_id: dict[str, list[Case]] = {}
    for case in cases:
        by_id.setdefault(case.id, []).append(case)
    in_question = {key.partition("#")[0] for key in changed}
    found = []
    for eval_id, own in by_id.items():
        keys = [case.key for case in own if case.key in changed]
        if own[0].is_measured and eval_id in in_question:
            keys = [case.key for case in own]
        found += keys
    return found

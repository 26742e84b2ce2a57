"""`update`: the edits that make the evals accept what the head does."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from evalbot import loading
from evalbot.decisions.updating.updater import Updater
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.options import Options
from evalbot.errors import UsageError
from evalbot.loading.loader import Loader
from evalbot.plan.changes import workflow_changes
from evalbot.plan.moving import under_the_heads_names
from evalbot.privacy.masker import masked
from evalbot.repo.edits import Edits
from evalbot.repo.patches import unified_diff
from evalbot.repo.repository import Repository
from evalbot.repo.version import Version
from evalbot.results.updates import UpdateReport
from evalbot.spec.project import Project


@dataclass(frozen=True)
class Updated:
    report: UpdateReport
    edits: Edits


async def update(
    repository: Repository,
    old: Version | None,
    new: Version,
    selectors: Sequence[str],
    options: Options,
) -> Updated:
    """With `old`, only what the change broke is accepted, unless selectors name more."""
    head = loading.load(new)
    base = _load(old, head) if old else _before_the_change(repository, head)
    async with Evaluator(repository.root, head, options) as evaluator:
        updater = Updater(evaluator, base, selectors, only_the_change=old is not None)
        await updater.run()
    edits = {path: data for path, data in updater.edits.items() if data != _read(new, path)}
    report = UpdateReport(
        base=base.version.sha,
        updated=updater.done,
        files=sorted(edits),
        diff=masked(unified_diff(new, edits, repository.directory)),
        not_updated=updater.left,
        warnings=evaluator.warnings,
        cost_usd=evaluator.totals.cost_usd,
    )
    return Updated(report, edits)


def _read(version: Version, path: str) -> bytes | None:
    return version.read(path) if version.exists(path) else None


def _load(version: Version, head: Project) -> Project:
    return under_the_heads_names(Loader().load(version, allow_slips=True), head)


def _before_the_change(repository: Repository, head: Project) -> Project:
    """The last commit; or, if the steps are as they are there, the last one that edited evals."""
    with suppress(UsageError):
        base = _load(repository.commit("HEAD"), head)
        if any(workflow_changes(name, base, head) for name in head.workflows):
            return base
        last = repository.plumb("rev-list", "-1", "HEAD", "--", "evals").decode().strip()
        return _load(repository.commit(last), head) if last else base
    return _load(repository.nothing(), head)

"""`check`: what a change broke, by replaying the evals that it touches on both sides."""

from dataclasses import dataclass
from typing import Literal

from evalbot.commands.estimating import estimate_of, estimate_of_base
from evalbot.commands.interruption import reporting_when_stopped
from evalbot.commands.past_usage import PastUsage
from evalbot.coverage.measuring import marks_of_change
from evalbot.decisions.ignoring import heed_answers
from evalbot.engine.baseline import beside_the_base
from evalbot.engine.behaviour.diff import behaviour_diff
from evalbot.engine.coverage import evidence_for
from evalbot.engine.effort import efforts_for
from evalbot.engine.evaluator import Compared, Evaluator
from evalbot.engine.fixtures import outdated_by
from evalbot.engine.footprints import Footprints
from evalbot.engine.gate import UNTOUCHED, close, note_coverage
from evalbot.engine.old_judges import by_the_old_judges
from evalbot.engine.options import Options
from evalbot.engine.summary import datasets_of, listed, skipped, unfinished
from evalbot.engine.trial import Trial
from evalbot.errors import UsageError
from evalbot.loading.sides import load_sides
from evalbot.plan.moving import under_the_heads_names
from evalbot.plan.parts import parts_of
from evalbot.plan.selection import Selected, Selection, select
from evalbot.plan.shards import is_in, shard_of
from evalbot.plan.warnings import warnings_about
from evalbot.repo.repository import Repository
from evalbot.repo.version import Version
from evalbot.results import INTERRUPTED, EvalResult, Policies, Report
from evalbot.spec.project import Project
from evalbot.wording import plural

# Unasked, the assistant model helps only where the `automatic` setting says so. "no revert" is
# asked for too, by someone who meant the change.
Fixing = Literal["off", "unasked", "asked for", "no revert"]


@dataclass(frozen=True)
class _Change:
    base: Project
    head: Project
    selection: Selection
    # The selected evals of this shard.
    ours: list[Selected]


def versions(repository: Repository, base: str, head: str | None) -> tuple[Version, Version]:
    """The two sides of a change: its merge base, and `head` or else the working tree."""
    # First, since the merge base may take a fetch, during which the files could change.
    new = repository.version(head)
    return repository.commit(repository.merge_base(base, head or "HEAD")), new


async def check(
    repository: Repository, old: Version, new: Version, options: Options, fixing: Fixing = "unasked"
) -> Report:
    """Says what the change from `old` to `new` broke.

    Invalid files are reported, not raised. The base may have some: the change may mend them.
    """
    report = Report(command="check", base=old.sha, head=new.sha, directory=repository.directory)
    report.label = options.label
    cache = options.cache_storage(repository.root)
    loader, base, head = load_sides(old, new, cache, trusted=options.trusted)
    if head.problems:
        report.problems = sorted(set(head.problems))
        return close(report)

    if not (loader.leaves_some_out or any(p.workflows or p.evals for p in (base, head))):
        where = f"`{repository.directory}`" if repository.directory else "the repository's root"
        report.error = f"there is no workflow or eval in {where}; `evalbot init` writes the first"
        return close(report)

    # From the base, so that a change cannot switch off the gate that judges it.
    report.policies = Policies.model_validate(base.settings.gate, from_attributes=True)
    report.same_commit = old.sha is not None and old.sha == (new.sha or _checked_out(repository))
    base = under_the_heads_names(base, head)
    possible = select(base, head)
    ours = _of_this_shard(possible, head, options, report)
    selection = Footprints(repository.root, options).narrow(possible, ours, base, head)
    report.steps, report.weakened = selection.steps, selection.weakened
    report.warnings = _warnings(selection, base, head)
    selected = {s.eval.key for s in selection.evals}
    ours, in_shard = [s for s in ours if s.eval.key in selected], ours
    runnable = [s for s in ours if s.is_runnable]
    change = _Change(base, head, selection, ours)
    efforts = efforts_for(selection.evals, head)
    if options.dry_run:
        past, repeat = PastUsage(repository.root), options.repeat
        report.estimate = estimate_of([s.eval for s in runnable], head, repeat, efforts, past)
        report.estimate += estimate_of_base(runnable, base, head, repeat, past)
        compared = {s.eval.key: Compared(listed(s.eval, s.fit), []) for s in runnable}
        return _concluded(report, change, compared, options)

    evaluator = Evaluator(repository.root, head, options, len(runnable))
    answering = head if options.trusted else base
    finished: dict[str, Trial] = {}

    def so_far() -> Report:
        evaluator.add_costs_to(report)
        # It has a gate once only the search for a fix is left.
        if report.gate is None:
            report.evals = [_when_stopped(one, finished.get(one.eval.key)) for one in ours]
            report.datasets = datasets_of(s.eval for s in selection.evals)
            report.warnings += heed_answers(report.evals, head.evals, head, answering)
        return report

    async with reporting_when_stopped(so_far), evaluator:
        compared = await evaluator.compare(runnable, base, efforts, finished=finished)
        # The check waits for no key that only an old judge, the behaviour diff or a fix lacks.
        missing_secrets = list(evaluator.models.missing_secrets)
        regraded, weakened = await by_the_old_judges(runnable, compared, evaluator, base, efforts)
        compared |= regraded
        report.weakened += weakened
        compared |= await beside_the_base(runnable, compared, evaluator, base)
        # A replay may have shown that a step depends on a file which nothing said it does.
        observed = evaluator.footprints.narrow(possible, in_shard, base, head)
        selection.changes = observed.changes
        report.steps = selection.steps
        for one in (compared[case.key] for case in observed.spared if case.key in compared):
            if one.result.verdict == "passed":
                one.result.reason = UNTOUCHED
        report.behaviour = await behaviour_diff(selection, compared, head.settings.behaviour)
        compared |= await _with_outdated_fixtures(selection, runnable, compared, evaluator, base)
        results = [one.result for one in compared.values()]
        report.warnings += heed_answers(results, head.evals, head, answering)
        _concluded(report, change, compared, options)
        failing = {r.key: r for r in results if r.blocks and r.outcome == "failed"}
        if failing and fixing != "off":
            from evalbot.fixes.search import search_for_a_fix

            judges = {s.eval.key: s.old_judge for s in runnable if s.old_judge}
            await search_for_a_fix(
                evaluator,
                failing,
                judges={key: judge for key, judge in judges.items() if key in regraded},
                loader=loader,
                base=base,
                is_asked_for=fixing != "unasked",
                may_revert=fixing != "no revert",
                report=report,
            )
    evaluator.add_costs_to(report)
    report.missing_secrets = missing_secrets
    return report


def _concluded(
    report: Report, change: _Change, compared: dict[str, Compared], options: Options
) -> Report:
    """Puts the results and the evidence in the report, and closes its gate."""
    base, head, selection = change.base, change.head, change.selection
    results = {s.eval.key: _not_run(s) for s in change.ours if not s.is_runnable}
    results |= {key: one.result for key, one in compared.items()}
    report.evals = [results[key] for key in head.evals if key in results]
    report.datasets = datasets_of(s.eval for s in selection.evals)
    cases = [s.eval for s in selection.evals if s.is_runnable]
    is_local = options.trusted and (options.sandbox or head.settings.sandbox.mode) == "local"
    parts = parts_of(selection, base, head, runs_setup=not is_local)
    report.evidence = evidence_for(parts, cases, compared, head, selection.spared, report.behaviour)
    if not options.dry_run:
        note_coverage(report, marks_of_change(selection, compared.values(), base, head))
    return close(report)


def _checked_out(repository: Repository) -> str | None:
    try:
        return repository.commit("HEAD").sha
    except UsageError:
        return None


def _of_this_shard(
    selection: Selection, head: Project, options: Options, report: Report
) -> list[Selected]:
    if options.shard is None:
        return selection.evals
    report.shard = shard = shard_of(*options.shard, [s.eval for s in selection.evals], head)
    return [s for s in selection.evals if is_in(shard, s.eval, head, pooled=True)]


def _not_run(selected: Selected) -> EvalResult:
    result = skipped(selected.eval, selected.fit)
    result.newly_unfit = result.fit != "current" and (selected.edited or selected.was_current)
    return result


def _when_stopped(selected: Selected, trial: Trial | None) -> EvalResult:
    if trial:
        return Compared.of(selected.eval, trial).result
    if selected.is_runnable:
        return unfinished(selected.eval, selected.fit, INTERRUPTED)
    return _not_run(selected)


async def _with_outdated_fixtures(
    selection: Selection,
    replayed: list[Selected],
    compared: dict[str, Compared],
    evaluator: Evaluator,
    base: Project,
) -> dict[str, Compared]:
    """The evals that are stale because a changed step no longer gives what their fixtures have."""
    found = {}
    for change in selection.steps:
        if change.change == "changed" and change.read_by:
            own = [s for s in replayed if s.eval.workflow == change.workflow]
            outdated = await outdated_by(change, own, compared, evaluator, base)
            for key, fit in outdated.items():
                # One that fails says more as it is.
                if key not in compared or compared[key].result.verdict in ("passed", "fixed"):
                    found[key] = Compared(skipped(evaluator.head.evals[key], fit), [])
                    found[key].result.newly_unfit = True
    return found


def _warnings(selection: Selection, base: Project, head: Project) -> list[str]:
    changed = [name for name, changes in selection.changes.items() if changes]
    found = warnings_about(head, changed, [selected.eval for selected in selection.evals])
    if head.settings.gate != base.settings.gate:
        found.append("`gate` is taken from the base; its new values hold once this is merged")
    before = base.version.submodules()
    for folder, now in head.version.submodules().items():
        was = before.get(folder, now)
        absent = next((side for side in (now, was) if side.version is None), None)
        if absent and was.sha != now.sha:
            found.append(f"a submodule changed, and was not compared: {absent.why_absent(folder)}")
    if base.problems:
        problems = plural(len(set(base.problems)), "problem")
        found.append(f"the base's files have {problems}, so their steps and evals count as new")
    return found

"""`check`: what a change broke, by replaying the evals that it touches on both sides."""

from typing import Literal

from evalbot.app.estimating import estimate_of
from evalbot.app.options import Options
from evalbot.app.replaying import cache_storage, evaluate
from evalbot.app.sides import load_sides
from evalbot.app.totals import close
from evalbot.assist.decisions.ignoring import heed_answers
from evalbot.engine.evaluation import Compared, Evaluation
from evalbot.engine.summary import listed, skipped
from evalbot.plan.coverage import uncovered
from evalbot.plan.doubts import doubts
from evalbot.plan.reads import steps_under_test
from evalbot.plan.selection import Selected, Selection, select
from evalbot.plan.shards import is_in, shard_of
from evalbot.repo.repository import Repository
from evalbot.repo.version import Version
from evalbot.results import EvalResult, Report
from evalbot.spec.evals import Eval
from evalbot.spec.project import Project
from evalbot.spec.settings import Gate
from evalbot.wording import plural

# Unasked, the assistant model helps only where the `automatic` setting says so. "no revert" is
# asked for too, by someone who meant the change.
Fixing = Literal["off", "unasked", "asked for", "no revert"]


def check(
    repository: Repository, old: Version, new: Version, options: Options, fixing: Fixing = "unasked"
) -> Report:
    """Invalid files are reported, not raised. The base may have some: the change may mend them."""
    report = Report(command="check", base=old.sha, head=new.sha, directory=repository.directory)
    report.label = options.label
    cache = cache_storage(repository.root, options)
    loader, base, head = load_sides(old, new, cache, trusted=options.trusted)
    if head.problems:
        report.problems = sorted(set(head.problems))
        return close(report)

    if not (loader.leaves_some_out or any(p.workflows or p.evals for p in (base, head))):
        where = f"`{repository.directory}`" if repository.directory else "the repository's root"
        report.error = f"there is no workflow or eval in {where}; `evalbot init` writes the first"
        return close(report)

    # From the base, so that a change cannot switch off the gate that judges it.
    gate = base.settings.gate
    selection = select(base, head)
    report.steps, report.warnings = selection.steps, _warnings(selection, base, head)
    elsewhere = _take_out_other_shards(selection, head, options, report)
    runnable = [s for s in selection.evals if s.is_runnable]
    missing_secrets: list[str] = []

    async def compare(evaluation: Evaluation) -> dict[str, Compared]:
        compared = await evaluation.compare(runnable, base, gate, options.repeat)
        # A key that only the search for a fix lacks is nothing that the check waits for.
        missing_secrets.extend(evaluation.sampler.services.models.missing_secrets)
        results = [one.result for one in compared.values()]
        report.warnings += heed_answers(
            results, head.evals, head, head if options.trusted else base
        )
        failing = {r.key: r for r in results if r.blocks and r.outcome == "failed"}
        if failing and fixing != "off":
            from evalbot.app.fix_search import search_for_a_fix

            await search_for_a_fix(
                evaluation,
                failing,
                loader=loader,
                base=base,
                root=repository.root,
                options=options,
                is_asked_for=fixing != "unasked",
                may_revert=fixing != "no revert",
                report=report,
            )
        return compared

    if options.dry_run:
        report.estimate = estimate_of([s.eval for s in runnable], head, options.repeat)
        compared = {s.eval.key: Compared(listed(s.eval, s.fitting), []) for s in runnable}
    else:
        compared = evaluate(
            compare,
            count=len(runnable),
            root=repository.root,
            head=head,
            options=options,
            report=report,
        )
        report.missing_secrets = missing_secrets
    report.evals = [
        compared[s.eval.key].result if s.eval.key in compared else _not_run(s, gate)
        for s in selection.evals
    ]
    if gate.weakened != "ignore":
        report.weakened = selection.weakened
    if gate.uncovered != "ignore":
        ran = [(s.eval, _exercised(s, compared[s.eval.key], head)) for s in runnable]
        broken = {s.eval.key for s in runnable if _breaks_anyway(compared[s.eval.key].result)}
        report.uncovered = list(uncovered(selection, ran + elsewhere, broken))
    for weakened in report.weakened:
        weakened.blocks = gate.weakened == "fail"
    for step in report.uncovered:
        step.blocks = gate.uncovered == "fail"
    return report if options.dry_run else close(report)


def _take_out_other_shards(
    selection: Selection, head: Project, options: Options, report: Report
) -> list[tuple[Eval, list[str]]]:
    """Returns their runnable evals, each with the steps that it covers."""
    if options.shard is None:
        return []
    report.shard = shard = shard_of(*options.shard, (s.eval for s in selection.evals))
    ours = {s.eval.key for s in selection.evals if is_in(shard, s.eval, head, pooled=True)}
    others = [s.eval for s in selection.evals if s.is_runnable and s.eval.key not in ours]
    selection.evals = [s for s in selection.evals if s.eval.key in ours]
    return [(e, steps_under_test(e, head.workflows[e.workflow])) for e in others]


def _not_run(selected: Selected, gate: Gate) -> EvalResult:
    result = skipped(selected.eval, selected.fitting)
    policy = gate.stale if result.fit == "stale" else gate.orphaned
    is_this_changes_doing = selected.edited or selected.was_current
    result.blocks = result.state == "on" and policy == "fail" and is_this_changes_doing
    return result


def _exercised(selected: Selected, compared: Compared, head: Project) -> list[str]:
    if compared.result.outcome in ("passed", "failed"):
        return compared.steps_run
    if compared.result.fit == "stale":
        return []
    return steps_under_test(selected.eval, head.workflows[selected.eval.workflow])


def _breaks_anyway(result: EvalResult) -> bool:
    """The step throws on both sides, as for want of a variable, so the change went untested."""
    return result.verdict == "already_failing" and any(c.index is None for c in result.checks)


def _warnings(selection: Selection, base: Project, head: Project) -> list[str]:
    changed = [name for name, changes in selection.changes.items() if changes]
    found = doubts(head, changed, [selected.eval for selected in selection.evals])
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

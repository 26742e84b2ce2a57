"""`mutate --prompts`: which of a prompt's rules its evals would miss."""

from collections.abc import Callable, Sequence

from evalbot import loading
from evalbot.commands.estimating import estimate, estimate_of, requests_around
from evalbot.commands.mutate import selected_steps
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.options import Options
from evalbot.engine.scheduling import for_each
from evalbot.mutation.prompts import PromptRun, RuleFate, Witness
from evalbot.mutation.rules import Rule
from evalbot.mutation.run import AT_ONCE, why_it_fails
from evalbot.plan.fit import fit_of
from evalbot.privacy.masker import masked_answer
from evalbot.repo.repository import Repository
from evalbot.results import Usage
from evalbot.results.mutation import LeftOut, MutatedStep, MutationReport, PromptCost, Survivor
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.spec.workflow import Workflow


async def mutate_prompts(
    repository: Repository,
    selectors: Sequence[str],
    ref: str | None,
    options: Options,
    announce: Callable[[PromptCost], None],
    min_score: float | None = None,
) -> MutationReport:
    """`announce` hears of the cost before anything is paid, and again once more of it is known."""
    project = loading.load(repository.version(ref))
    targets = [
        (workflow, key, evals)
        for workflow, key, evals in selected_steps(project, selectors)
        if workflow.steps[key].may_ask_a_model() or workflow.steps[key].traits.app
    ]
    evals = {e.key: e for _, _, own in targets for e in own if not fit_of(e, project).reason}
    report = MutationReport(min_score=min_score, dry_run=options.dry_run)
    fates: list[RuleFate] = []
    async with Evaluator(repository.root, project, options) as evaluator:
        hunt = PromptRun(evaluator.sampler, project)
        # Free, and it shows each eval's first request at least.
        await hunt.admit(list(evals.values()), "only")
        hopeful = [w for w in hunt.witnesses.values() if w.first.outcome != "failed"]
        announce(cost := _cost(hunt.rules(hopeful), hopeful, project))
        if not options.dry_run:
            await hunt.admit(list(evals.values()), "use")
            rules, guess = hunt.rules(hunt.passing), cost
            cost = _cost(rules, hunt.passing, project)
            if cost.mutants != guess.mutants or guess.cost_usd is None:
                announce(cost)
            fates = await _fates(hunt, rules, evaluator)
    report.estimate = cost
    for workflow, key, own in () if options.dry_run else targets:
        ours = [f for f in fates if (workflow.name, key) in f.rule.source.steps]
        fates = [fate for fate in fates if all(fate is not taken for taken in ours)]
        report.steps.append(_step(workflow, key, own, ours, hunt, project))
    report.sandbox, report.warnings = evaluator.sandbox, evaluator.warnings
    report.totals, report.cost_usd = evaluator.totals, evaluator.totals.cost_usd
    return masked_answer(report)


async def _fates(hunt: PromptRun, rules: list[Rule], evaluator: Evaluator) -> list[RuleFate]:
    found: dict[int, RuleFate] = {}
    evaluator.options.progress.start(len(rules))

    async def work(index: int) -> None:
        found[index] = await hunt.fate(rules[index], hunt.passing)
        evaluator.on_done()

    await for_each(range(len(rules)), work, min(AT_ONCE, evaluator.head.settings.concurrency))
    return [found[index] for index in sorted(found)]


def _cost(rules: list[Rule], witnesses: Sequence[Witness], project: Project) -> PromptCost:
    """If every mutant survives. One that fails an eval is resampled, and then ends sooner."""
    total, replays = Usage(), 0
    for witness in witnesses:
        each, spec = _one_replay(witness, project), witness.eval.spec
        count = spec.samples * sum(map(witness.sends, rules))
        count += witness.first.outcome != "passed"
        total, replays = sum([each] * count, total), replays + count
    return PromptCost(
        mutants=len(rules),
        replays=replays,
        model_calls=total.turns,
        tokens=total.tokens,
        cost_usd=total.cost_usd,
        budget_usd=project.settings.budget.per_run_usd,
    )


def _one_replay(witness: Witness, project: Project) -> Usage:
    """What the step took, at its full price, and a guess at what is not known."""
    if witness.first.outcome != "passed":
        guess = estimate_of([witness.eval], project, 1)
        return Usage(turns=guess.model_calls, input_tokens=guess.tokens, cost_usd=guess.cost_usd)
    return sum(map(estimate, requests_around(witness.eval, project)), witness.first.usage)


def _step(
    workflow: Workflow,
    key: str,
    evals: list[Case],
    fates: list[RuleFate],
    hunt: PromptRun,
    project: Project,
) -> MutatedStep:
    step = MutatedStep(workflow=workflow.name, step=key, file=workflow.file)
    for case in evals:
        if (witness := hunt.witnesses.get(case.key)) is None:
            why = str(fit_of(case, project).reason)
        elif witness.first.outcome == "passed":
            step.evals.append(case.key)
            continue
        else:
            why = why_it_fails(witness.first)
        step.left_out.append(LeftOut(eval=case.key, why=why))
    step.survivors = [_survivor(fate) for fate in fates if fate.outcome == "survived"]
    step.untested = [_survivor(fate) for fate in fates if fate.outcome == "untested"]
    step.killed = sum(fate.outcome == "killed" for fate in fates)
    step.total = step.killed + len(step.survivors)
    return step


def _survivor(fate: RuleFate) -> Survivor:
    rule = fate.rule
    return Survivor(
        line=rule.line,
        before=rule.text,
        after="",
        needs="needs_check" if fate.eval else "needs_fixture",
        eval=fate.eval,
        error=fate.error,
        file=rule.source.file,
        file_line=rule.file_line,
        source=rule.source.outline.lines[rule.line - 1].strip(),
    )

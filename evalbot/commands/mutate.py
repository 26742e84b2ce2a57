"""`mutate`: how many small breaks of each code step its evals catch."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalbot import loading
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.options import Options
from evalbot.mutation.mutants import mutants_of
from evalbot.mutation.run import Fate, MutationRun, is_used
from evalbot.plan.fit import fit_of
from evalbot.plan.reads import steps_under_test
from evalbot.plan.selectors import is_named, pick
from evalbot.privacy.masker import masked_answer
from evalbot.repo.repository import Repository
from evalbot.results.mutation import LeftOut, MutatedStep, MutationReport, Survivor
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.spec.step import Code
from evalbot.spec.workflow import Workflow
from evalbot.wording import plural


@dataclass(frozen=True)
class _Target:
    workflow: Workflow
    key: str
    code: Code
    evals: list[Case]


async def mutate(
    repository: Repository,
    selectors: Sequence[str],
    ref: str | None,
    options: Options,
    min_score: float | None = None,
) -> MutationReport:
    project = loading.load(repository.version(ref))
    targets: list[_Target] = []
    warnings: list[str] = []
    for workflow, key, evals in selected_steps(project, selectors):
        name, step = f"`{workflow.name}:{key}`", workflow.steps[key]
        if step.inline_code:
            targets.append(_Target(workflow, key, step.inline_code, evals))
            warnings += _unused_checks(name, evals)
        elif step.traits.app and step.traits.app.kind != "command":
            warnings.append(f"{name} calls the repository's own code, which is not mutated")
    async with Evaluator(repository.root, project, options, len(targets)) as evaluator:
        steps = [await _mutated(target, evaluator) for target in targets]
    report = MutationReport(
        steps=steps,
        min_score=min_score,
        sandbox=evaluator.sandbox,
        warnings=[*evaluator.warnings, *warnings],
        totals=evaluator.totals,
    )
    return masked_answer(report)


def selected_steps(
    project: Project, selectors: Sequence[str]
) -> Iterator[tuple[Workflow, str, list[Case]]]:
    """The steps that are named, and those that a selected eval replays, with their evals."""
    evals = [
        case
        for case in pick(project, selectors)
        if case.spec.enabled and (not case.spec.draft or is_named(case, selectors))
    ]
    for name, workflow in project.workflows.items():
        for key in workflow.steps:
            own = [e for e in evals if e.workflow == name and key in steps_under_test(e, workflow)]
            is_named_step = {name, workflow.file, f"{name}:{key}"}.intersection(selectors)
            if own or is_named_step or not selectors:
                yield workflow, key, own


def _unused_checks(step: str, evals: list[Case]) -> Iterator[str]:
    checks = [check for case in evals for check in case.spec.expect]
    for kind, count in sorted(Counter(c.kind for c in checks if not is_used(c)).items()):
        yield f"{step} was mutated without its {plural(count, f'`{kind}` check')}"


async def _mutated(target: _Target, evaluator: Evaluator) -> MutatedStep:
    hunt = MutationRun(evaluator, target.workflow.name, target.key)
    for case in target.evals:
        if reason := fit_of(case, evaluator.head).reason:
            hunt.left_out[case.key] = reason
        else:
            await hunt.admit(case)
    fates = await hunt.fates(mutants_of(target.code.language, target.code.source))
    evaluator.on_done()
    return MutatedStep(
        workflow=target.workflow.name,
        step=target.key,
        file=target.code.file or target.workflow.file,
        killed=sum(fate.is_dead for fate in fates),
        total=len(fates),
        timed_out=sum(fate.outcome == "timed_out" for fate in fates),
        survivors=[_survivor(fate, target) for fate in fates if not fate.is_dead],
        evals=hunt.evals,
        left_out=[LeftOut(eval=key, why=why) for key, why in hunt.left_out.items()],
    )


def _survivor(fate: Fate, target: _Target) -> Survivor:
    mutant, code, workflow = fate.mutant, target.code, target.workflow
    in_workflow = workflow.document.problem(workflow.place_of(target.key, "code"), "", mutant.line)
    return Survivor(
        line=mutant.line,
        before=mutant.before,
        after=mutant.after,
        needs="needs_check" if fate.outcome == "needs_check" else "needs_fixture",
        eval=fate.eval,
        error=fate.error,
        file=code.file or workflow.file,
        file_line=mutant.line if code.file else in_workflow.line,
        source=code.source.split("\n")[mutant.line - 1].strip(),
    )

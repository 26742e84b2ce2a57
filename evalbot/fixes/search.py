"""Mends one step after another, cheapest kind of fix first, until one patch holds them all."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from evalbot.engine.evaluator import Evaluator
from evalbot.errors import EvalbotError, InvalidFiles
from evalbot.fixes.asking import Assistant
from evalbot.fixes.candidates import FixCandidate, Workbench
from evalbot.fixes.line_edits import line_edits
from evalbot.fixes.memory import SearchCache
from evalbot.fixes.proof import FixProver, Proof
from evalbot.fixes.repairing import repair_code
from evalbot.fixes.replays import Replays
from evalbot.fixes.target import MOST_PAID, FixTarget, Found
from evalbot.fixes.undoing import undo_hunks
from evalbot.loading.loader import Loader
from evalbot.plan.changes import workflow_changes
from evalbot.privacy.masker import learn_from
from evalbot.repo.patches import exact_text, unified_diff
from evalbot.results import EvalResult, Fix, FixSource, Report, StepChange
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.spec.settings import Model

# Where no one patch mends all of a step's evals, this many are tried by themselves.
MOST_ALONE = 5
_BY_COST: tuple[FixSource, ...] = ("hunk", "mutation", "model")


async def search_for_a_fix(
    evaluator: Evaluator,
    failing: Mapping[str, EvalResult],
    *,
    judges: Mapping[str, Model],
    loader: Loader,
    base: Project,
    is_asked_for: bool,
    may_revert: bool,
    report: Report,
) -> None:
    """Adds a proven fix to a check's report, if the check's own evaluator can find one."""
    settings, options = evaluator.head.settings, evaluator.options
    has_a_model = bool(settings.models.keys() & {"assistant", "default"})

    def may_ask(workflow: str) -> bool:
        return options.trusted and has_a_model and (is_asked_for or settings.is_automatic(workflow))

    head = evaluator.head
    asked_about = filter(may_ask, {result.workflow for result in failing.values()})
    steps = (step for name in asked_about for step in head.workflows[name].steps.values())
    # The assistant may edit an artifact, and the workflows that the check left out may read it.
    if loader.leaves_some_out and any(step.reads().touches("artifacts") for step in steps):
        loader = Loader()
        base, head = loader.load(base.version), loader.load(head.version)

    bench = Workbench(loader, base, head, options.trusted)
    prover = FixProver(
        bench,
        Replays(evaluator.sampler, bench.head, judges, evaluator.telling_replies),
        SearchCache(options.reply_cache(evaluator.root)),
        failing,
        base.settings.gate.max_samples,
        options.repeat,
    )
    assistant = Assistant(evaluator.assistant, is_asked_for)
    await Search(prover, assistant, may_ask, may_revert, report).run()
    report.shown_to_assistant = sorted(assistant.shown)

    mended = {key for found in report.fixes for key in found.fixes}
    if is_asked_for and failing.keys() - mended and not has_a_model:
        report.fix_notes.append("With `models.assistant` in evalbot.yaml, a model would try too.")
    if is_asked_for and not (report.fixes or report.doubted or report.fix_search_cut_short):
        report.fix_notes.insert(0, "No fix was found.")


@dataclass
class Search:
    prover: FixProver
    assistant: Assistant
    # Whether the assistant may be asked about a workflow.
    may_ask: Callable[[str], bool]
    # Whether taking back the whole change to a step counts as a fix.
    may_revert: bool
    # Gets the fix, the doubts and the notes. Its verdicts are left alone.
    report: Report
    _found: list[Found] = field(default_factory=list)

    async def run(self) -> None:
        for attempt in (self._try_for_free, self._ask):
            for evals in self._by_step():
                try:
                    await attempt(evals)
                except EvalbotError as error:
                    self.report.fix_search_cut_short = True
                    self._note(f"The search for a fix was cut short: {error}")
        if self._found:
            self._deliver()

    async def _try_for_free(self, evals: list[Case]) -> None:
        target = self._target(evals)
        if target is None or await self._mend(target):
            return
        if target.harmful:
            harmed = target.harmed_by(target.harmful)
            more = f" and {len(harmed) - 1} more" if len(harmed) > 1 else ""
            self._note(f"A patch that fixes `{target.name}` would break `{harmed[0]}`{more}.")
        if len(target.evals) == 1:
            return
        regressions = [e for e in evals if self.prover.failing[e.key].verdict == "regression"]
        parts = [regressions] if len(regressions) < len(evals) else []
        if target.most_candidates > MOST_PAID:
            parts += ([case] for case in evals[:MOST_ALONE])
        for part in filter(None, map(self._target, parts)):
            await self._mend(part)

    async def _mend(self, target: FixTarget) -> bool:
        """Whether a patch was found, even one that `may_revert` rules out."""
        earlier, found = self._found, await undo_hunks(target)
        # Kept at once, so that an outage in the repairs does not lose it.
        self._keep(earlier, found, target)
        if found and not found.is_revert:
            return True
        repair = await repair_code(target, or_else_revert=found is not None)
        if found is None:
            self._keep(earlier, repair, target)
        elif repair and not repair.is_revert:
            self._keep(earlier, repair, target)
            self._note_the_revert(target)
        return bool(found or repair)

    def _keep(self, earlier: list[Found], found: Found | None, target: FixTarget) -> None:
        if found and found.is_revert and not self.may_revert:
            self._note_the_revert(target)
        elif found:
            self._found = [*earlier, found]

    def _note_the_revert(self, target: FixTarget) -> None:
        self._note(f"Reverting the change to `{target.name}` would fix its evals.")

    async def _ask(self, evals: list[Case]) -> None:
        target = self._target(evals)
        if target is None or not self.may_ask(target.workflow.name):
            return
        advice = await self.assistant.advise(target)
        if isinstance(advice, Found):
            self._found.append(advice)
        elif isinstance(advice, str):
            self._note(f"No fix for `{target.name}`: {advice}.")
        else:
            self.report.doubted += advice

    def _by_step(self) -> list[list[Case]]:
        """Evals of a whole workflow come last, since mending its steps may well mend them."""
        groups: dict[tuple[bool, str, str], list[Case]] = {}
        for key in sorted(self.prover.failing):
            case = self.prover.bench.head.project.evals[key]
            step = case.spec.step
            groups.setdefault((step is None, case.workflow, step or ""), []).append(case)
        return [groups[group] for group in sorted(groups)]

    def _target(self, evals: list[Case]) -> FixTarget | None:
        """None if the patch so far mends them all."""
        start = self._found[-1].proof if self._found else Proof(self.prover.bench.head, {})
        left = [case for case in evals if start.effects.get(case.key) != "fixed"]
        return FixTarget(self.prover, start, left, self.may_revert) if left else None

    def _note(self, text: str) -> None:
        if text not in self.report.fix_notes:
            self.report.fix_notes.append(text)

    def _deliver(self) -> None:
        proof, version = self._found[-1].proof, self.prover.bench.head.project.version
        patch = unified_diff(version, proof.candidate.edits, self.report.directory)
        self._learn_secrets(proof.candidate)
        self.report.fixes = [
            Fix(
                patch=patch,
                source=max((found.source for found in self._found), key=_BY_COST.index),
                revert=all(found.is_revert for found in self._found),
                no_revert=not self.may_revert,
                summary=[found.summary for found in self._found],
                fixes=proof.having("fixed"),
                still_failing=proof.having("failing"),
                breaks=proof.having("broken"),
                unharmed=proof.having("unharmed"),
                untested=proof.having("untested"),
                edits=line_edits(version, proof.candidate.edits),
                steps=self._readable(proof.candidate),
            )
        ]

    def _learn_secrets(self, candidate: FixCandidate) -> None:
        """A patch may quote a secret without the line that names it, so read its files whole."""
        for project in (self.prover.bench.head.project, candidate.project):
            for path in candidate.edits:
                learn_from(exact_text(project.version, path))
            for workflow in project.workflows.values():
                if workflow.file in candidate.edits:
                    # A format may be neither YAML nor JSON.
                    with suppress(InvalidFiles):
                        learn_from(workflow.document.parse()[0])

    def _readable(self, candidate: FixCandidate) -> list[StepChange]:
        head = self.prover.bench.head.project
        edited = [w for w in head.workflows.values() if w.file in candidate.edits]
        if candidate.edits.keys() != {workflow.file for workflow in edited}:
            return []
        changes = (workflow_changes(w.name, head, candidate.project) for w in edited)
        return [step for each in changes for step in each.steps.values() if step.diffs]

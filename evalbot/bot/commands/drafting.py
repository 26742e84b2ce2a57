"""`/eval draft`: new evals, committed as drafts."""

from evalbot.bot.commands.target import CommandTarget
from evalbot.bot.hints import typed
from evalbot.commands.decisions import situation_of
from evalbot.commands.draft import draft_steps, uncovered_steps
from evalbot.commands.execute import Start, execute
from evalbot.decisions.pending import open_decisions
from evalbot.errors import UsageError
from evalbot.report.markdown_text import Markdown, code
from evalbot.results.drafts import DraftedStep
from evalbot.wording import suggestion


def draft(target: CommandTarget, wanted: str | None) -> None:
    if target.resume():
        return
    # First, so that a slip in the name costs no check.
    steps = _steps(target, wanted)
    checked = target.replay_all() if target.base else None
    if checked and wanted is None:
        steps = uncovered_steps(checked, target.project)
    if not steps:
        raise UsageError("No step here lacks an eval. Name one: `/eval draft WORKFLOW:STEP`.")
    record_examples(target, [workflow for workflow, _ in steps])
    situation, warnings = situation_of(target.repository, target.version)
    drafted = target.job.complete(
        draft_steps(target.repository.root, situation, steps, target.options, checked)
    )
    for step in drafted.report.steps:
        target.answer.say(*_told(step))
    target.answer.say(*warnings, *drafted.report.warnings)
    target.answer.exit_code = drafted.report.exit_code
    if drafted.edits:
        target.deliver(drafted.edits, "Draft evals")


def record_examples(target: CommandTarget, workflows: list[str]) -> None:
    """A job starts with no runs but those in the repository. Side effects are held back."""
    project = target.project
    for name in dict.fromkeys(workflows):
        if name in project.workflows and project.workflows[name].examples:
            target.job.complete(
                execute(target.repository.root, project, name, Start(), target.options)
            )


def _steps(target: CommandTarget, wanted: str | None) -> list[tuple[str, str]]:
    """`wanted` is a step, with or without its workflow; a workflow; or a decision's id."""
    situation = situation_of(target.repository, target.version)[0]
    workflows = situation.project.workflows
    steps = {f"{w.name}:{key}": (w.name, key) for w in workflows.values() for key in w.steps}
    candidates = [d for d in open_decisions(situation, asked=True) if d.kind == "candidate"]
    if wanted is None:
        names = [candidate.about for candidate in candidates]
    else:
        names = [name for name, (_, key) in steps.items() if wanted in (name, key)]
        if len(names) > 1:
            raise UsageError(f"Several workflows have that step. Name one, such as `{names[0]}`.")
        names = names or [d.about for d in candidates if wanted in (d.id, d.workflow)]
        if not names and wanted not in workflows:
            raise UsageError(f"There is no step `{wanted}`{suggestion(wanted, steps) or '.'}")
    return [steps[name] for name in names if name in steps]


def _told(step: DraftedStep) -> list[str]:
    lines: list[str] = []
    for made in step.drafts:
        standing = "passes" if made.passes else "did not pass its replay"
        kills = f" and kills {made.killed} of {made.mutants} mutants" if made.mutants else ""
        choice = f"{typed('accept', made.id)} or {typed('discard', made.id)}"
        lines.append(Markdown(f"The draft {code(made.file)} {standing}{kills}: {choice}."))
    remarks = [*step.notes, *([step.error] if step.error else [])]
    return lines + [f"`{step.workflow}:{step.step}`: {remark}" for remark in remarks]

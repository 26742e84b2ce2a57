"""`decide`: one answer to one open decision, as edits."""

from dataclasses import dataclass, field

from evalbot.commands.decisions import situation_of
from evalbot.commands.draft import draft_steps
from evalbot.commands.fix import Fixed, fix
from evalbot.commands.pinned_replay import carried
from evalbot.decisions.actions import EDITING, Choice
from evalbot.decisions.pending import find, open_decisions
from evalbot.engine.options import Options
from evalbot.errors import UsageError
from evalbot.repo.edits import Edits
from evalbot.repo.repository import Repository
from evalbot.repo.version import Version
from evalbot.results import Report
from evalbot.results.decisions import Decision
from evalbot.results.drafts import DraftReport
from evalbot.wording import quoted_names


@dataclass
class Decided:
    decision: Decision
    action: str
    warnings: list[str]
    edits: Edits = field(default_factory=dict)
    # What was done; for `wrong`, what to edit.
    said: list[str] = field(default_factory=list)
    drafted: DraftReport | None = None
    fixed: Fixed | None = None

    @property
    def exit_code(self) -> int:
        outcome = self.drafted or self.fixed
        return outcome.exit_code if outcome else 0


async def decide(
    repository: Repository,
    version: Version,
    address: str,
    action: str,
    step: str | None = None,
    *,
    options: Options,
    report: Report | None = None,
    base: Version | None = None,
) -> Decided:
    """Answers one decision. `address` is a decision's id, an eval's id, or `workflow:step`.

    Failures come from `report` if there is one, else from the stored ones. `fix` compares with
    `base`; by default with the base of the check that failed, or else with the last commit.
    """
    situation, warnings = situation_of(repository, version, report)
    decision = find(open_decisions(situation, asked=True), address)
    _require_fitting(decision, action, step)
    decided, choice = Decided(decision, action, warnings), Choice(decision, situation, step)
    if action == "draft":
        steps = [(decision.workflow, str(decision.step))]
        drafted = await draft_steps(repository.root, situation, steps, options)
        decided.edits, decided.drafted = drafted.edits, drafted.report
    elif action == "fix":
        failed_in = next(filter(None, map(situation.trouble_with, choice.cases)))[0]
        old = base or repository.commit(failed_in.base or "HEAD")
        decided.fixed = await fix(repository, old, version, options)
        decided.edits = decided.fixed.edits
        own = [result for result in decided.fixed.report.evals if result.id == decision.eval]
        if all(result.verdict == "already_failing" for result in own):
            raise UsageError(
                f"no change since {str(old.sha)[:7]} broke `{decision.eval}`; "
                "name a version on which it passed, with `--base REF`"
            )
    else:
        if action == "recapture" and decision.step:
            situation.runs = [
                await carried(
                    repository.root, situation.project, run, decision.step, options, only_input=True
                )
                for run in situation.runs
                if run.workflow == decision.workflow
            ]
        decided.edits, decided.said = EDITING[action](choice)
    return decided


def _require_fitting(decision: Decision, action: str, step: str | None) -> None:
    # An eval goes stale too when a step that it has a fixture for is renamed.
    if action not in decision.actions and (decision.kind, action) != ("stale", "repoint"):
        choices = quoted_names(decision.actions, " or ")
        raise UsageError(f"`{decision.about}` ({decision.kind}) takes {choices}, not `{action}`")
    if step is not None and action != "repoint":
        raise UsageError(f"`{action}` takes no step")

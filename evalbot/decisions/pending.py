"""The open decisions, and their ids."""

from collections import Counter
from collections.abc import Iterator

from evalbot.decisions.candidates import candidates
from evalbot.decisions.repointing import lost_fixture
from evalbot.decisions.situation import Situation
from evalbot.errors import UsageError
from evalbot.plan.fit import fit_of
from evalbot.results import EvalResult
from evalbot.results.decisions import ACTIONS, Decision, Kind
from evalbot.spec.decisions import Answer
from evalbot.spec.evals import Case
from evalbot.values import digest
from evalbot.wording import plural, suggestion

_SHORT, _LONG = 5, 13


def open_decisions(situation: Situation, *, asked: bool = False) -> list[Decision]:
    """The most pressing first. With `asked`, also the candidates that `automatic` holds back."""
    found = [
        _decision(*problem, cases[0].workflow, cases[0].spec.step, eval_id)
        for eval_id, cases in situation.by_file.items()
        if (problem := _problem_of(cases, situation))
    ]
    found.sort(key=lambda decision: decision.about)
    ranked = sorted(
        candidates(situation, asked=asked), key=lambda c: (-c.weight, c.workflow, c.step)
    )
    for candidate in ranked:
        found.append(_decision("candidate", candidate.why, candidate.workflow, candidate.step))
    taken = Counter(decision.id[:_SHORT] for decision in found)
    for decision in found:
        if taken[decision.id[:_SHORT]] == 1:
            decision.id = decision.id[:_SHORT]
    return sorted(found, key=lambda decision: list(ACTIONS).index(decision.kind))


def find(decisions: list[Decision], address: str) -> Decision:
    """The decision with this id, or about this eval or `workflow:step`."""
    for decision in decisions:
        if address in (decision.id, decision.about):
            return decision
    known = [name for decision in decisions for name in (decision.id, decision.about)]
    hint = suggestion(address, known) or "; `evalbot decisions` lists them"
    raise UsageError(f"there is no open decision `{address}`{hint}")


def failures_of(cases: list[Case], situation: Situation) -> Iterator[EvalResult]:
    """The failures of these cases, unless they are flaky, ignored or left to metrics."""
    for case in cases:
        if case.is_measured and not case.must_pass:
            continue
        _, result = situation.trouble_with(case) or (None, None)
        if result and result.outcome == "failed" and result.verdict != "flaky":
            ignored = Answer(answer="ignore", fingerprint=result.fingerprint)
            if situation.project.answers.get(case.key) != ignored:
                yield result


def _problem_of(cases: list[Case], situation: Situation) -> tuple[Kind, str] | None:
    project, state = situation.project, cases[0].spec.state
    if state == "off":
        return None
    if state == "draft":
        return "draft", f"`{cases[0].file}` is a draft, and gates nothing until it is accepted"
    for case in cases:
        fit = fit_of(case, project)
        if fit.status == "orphaned":
            return "orphaned", str(fit.reason)
        if fit.status == "stale":
            old = lost_fixture(case, project)
            advice = f"; if `{old}` was renamed, `repoint` it" if old else ""
            return "stale", f"{fit.reason}{advice}"
    for case in cases:
        if (trouble := situation.trouble_with(case)) and trouble[1].fit == "stale":
            return "stale", str(trouble[1].reason)
    if failures := list(failures_of(cases, situation)):
        failed = [check.name for check in failures[0].checks if check.outcome == "failed"]
        why = failures[0].reason or f"it fails `{failed[0]}`"
        if failures[0].case:
            why += f" ({plural(len(failures), 'case')})"
        return "failure", why
    return None


def _decision(
    kind: Kind, why: str, workflow: str, step: str | None, eval_id: str | None = None
) -> Decision:
    """An id depends on nothing but the kind and the subject, so it is the same everywhere."""
    return Decision(
        id=(kind[0] + digest([kind, eval_id or [workflow, step]]))[:_LONG],
        kind=kind,
        workflow=workflow,
        step=step,
        eval=eval_id,
        why=why,
        actions=list(ACTIONS[kind]),
    )

"""Takes samples: replays an eval on a version, and applies its checks."""

import dataclasses
from collections import Counter
from contextlib import nullcontext
from typing import Any
from weakref import WeakSet

from msgspec import Struct
from msgspec.structs import asdict, replace

from evalbot.checks import needs_of
from evalbot.checks.kind import Need
from evalbot.engine.sample import Sample
from evalbot.engine.scheduling import SharedLock
from evalbot.errors import CannotEvaluate, FilesWanted, TimedOut
from evalbot.grading.examiner import Examiner
from evalbot.grading.hidden import run_hidden_check
from evalbot.grading.observing import observe, with_blind_spots
from evalbot.models.client import Account, CacheMode, Session
from evalbot.models.ledger import Purpose
from evalbot.models.tape import Tape
from evalbot.plan.fit import CURRENT
from evalbot.replay import runner
from evalbot.replay.broker import Broker
from evalbot.replay.context import Replay, Services, Stale
from evalbot.replay.live_tools import LiveTools
from evalbot.replay.workspace import in_workspace
from evalbot.results import CheckResult, Outcome, Role
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.spec.settings import Model

# After this many, the step is slow on its own, and retrying each of its evals would take ages.
MOST_RETRIES_IN_VAIN = 2
_NOWHERE = nullcontext()


class Subject(Struct, frozen=True):
    """An eval, in the step keys of the version that it is replayed on."""

    eval: Case
    project: Project
    # In place of the one that the eval and the settings name.
    judge: Model | None = None
    # Its place in a grid, which has no base.
    column: int | None = None


class Sampler:
    def __init__(self, services: Services) -> None:
        self.services = services
        self._lock = SharedLock()
        self._copied_whole: WeakSet[Project] = WeakSet()
        self._retried_in_vain: Counter[tuple[Project, str, str | None]] = Counter()

    async def take(
        self,
        subject: Subject,
        head: Subject,
        account: Account,
        index: int,
        cache: CacheMode,
        shared: Tape | None = None,
    ) -> Sample:
        """`head` supplies the judge. With the cache as the `only` source, nothing is sent.

        The replies on `shared` answer the same requests, and the sample gets a tape of its own.
        """
        async with self._lock:
            sample = await self._take(subject, head, account, index, cache, shared)
        if not sample.too_slow or sample.asked_a_model or cache == "only":
            return sample
        step = subject.project, subject.eval.workflow, subject.eval.spec.step
        async with self._lock.alone():
            if self._retried_in_vain[step] < MOST_RETRIES_IN_VAIN:
                sample = await self._take(subject, head, account, index, cache, shared)
                self._retried_in_vain[step] += sample.too_slow
        return sample

    async def _take(self, subject: Subject, *how: Any) -> Sample:
        """A large repository is copied in part, until an app of it proves to need more."""
        project = subject.project
        if project not in self._copied_whole:
            try:
                return await self._replay(True, subject, *how)
            except FilesWanted:
                self._copied_whole.add(project)
        return await self._replay(False, subject, *how)

    async def _replay(
        self,
        is_partial: bool,
        subject: Subject,
        head: Subject,
        account: Account,
        index: int,
        cache: CacheMode,
        shared: Tape | None,
    ) -> Sample:
        services, case, project = self.services, subject.eval, subject.project
        egress = [] if cache == "only" else project.settings.egress
        live = LiveTools(services.http, egress, services.environ)
        purpose = Purpose(case.workflow, case.spec.step)
        if subject.column is not None:
            purpose = replace(purpose, column=subject.column)
        elif project is not head.project:
            purpose = replace(purpose, side="base")
        tape = shared and Tape(shared)

        def session_for(role: Role) -> Session:
            opened = services.models.session(account, sample=index, cache=cache, tape=tape)
            return opened.serve(replace(purpose, role=role))

        broker = Broker(case.spec.stubs, project.settings, live)
        replay = Replay.of_eval(case, project, services, session_for("step"), broker, index)
        replay.may_start_over = is_partial
        session, judge_session = replay.session, session_for("judge").mind(replay.given)
        examiner = Examiner.of_eval(head.eval, head.project, services, judge_session, head.judge)
        if scenario := case.spec.scenario:
            from evalbot.replay.conversation.person import Person

            user_session = session_for("user").mind(replay.given)
            own_tools = Broker(case.spec.stubs, head.project.settings, live)
            replay.person = Person(scenario, head.project, user_session, own_tools)
        outcome: Outcome
        checks, fit, errors, hidden, seen = [], CURRENT, examiner.errors, None, None
        try:
            async with in_workspace(replay, case, head.project) if case.workspace else _NOWHERE:
                await runner.run(replay)
                hidden = await run_hidden_check(case, replay, head.project.settings.sandbox)
            seen = with_blind_spots(observe(replay), replay, case.spec)
            checks = await examiner.examine(case.spec.expect, seen)
            checks += [hidden.result] if hidden else []
            outcome, reason = _outcome_of(checks, replay)
        except Stale as stale:
            outcome, reason, fit = "skipped", str(stale), stale.fit
        except CannotEvaluate as error:
            outcome, reason = "error", str(error)
            errors.append(error)

        seen = seen or observe(replay)
        spent = seen.usage
        if spent.cached_replies:
            spent = dataclasses.replace(spent, cost_usd=session.usage.cost_usd)
        if examiner.asked_a_model:
            spent += dataclasses.replace(judge_session.usage, turns=0)
        if scenario:
            spent += dataclasses.replace(user_session.usage, turns=0)
        over_time = any(c.outcome == "failed" and Need.CLOCK in needs_of(c.kind) for c in checks)
        if hidden:
            over_time = over_time or hidden.timed_out
            errors += [hidden.error] if hidden.error else []
        return Sample(
            **asdict(seen),
            outcome=outcome,
            reason=reason,
            fit=fit,
            checks=checks,
            scores=replay.scores + examiner.scores,
            spent=spent,
            # A traceback would keep the whole replay in memory.
            errors=[error.with_traceback(None) for error in errors],
            too_slow=outcome == "failed" and (over_time or isinstance(replay.failure, TimedOut)),
            unanswered=replay.tracer.model_faults.unanswered,
            outlets_used=_outlets_used(replay),
            helpers_used=replay.workflow.helpers_used(replay),
            variables=replay.variables,
            tape=tape,
        )


def _outlets_used(replay: Replay) -> frozenset[tuple[str, int]]:
    return frozenset() if replay.scope == "step" else replay.workflow.outlets_used(replay)


def _outcome_of(checks: list[CheckResult], replay: Replay) -> tuple[Outcome, str | None]:
    faults = replay.tracer.model_faults
    has_failed = any(check.outcome == "failed" for check in checks)
    if faults.latest and not replay.failure:
        if has_failed:
            return "error", f"the step went on after a model call failed: {faults.latest}"
        if (faults.is_gone and faults.unanswered) or (faults.has_timed_out and not faults.answers):
            return "error", f"the step went on, and no model answered it: {faults.latest}"
    # The app's own time limit runs on while evalbot waits for a busy server.
    if has_failed and faults.unanswered and replay.session.disturbed:
        return "error", f"the model's server was failing, and {faults.unanswered}"
    if has_failed:
        return "failed", str(replay.failure) if replay.failure else None
    if erred := next((check for check in checks if check.outcome == "error"), None):
        return "error", erred.message
    return "passed", None

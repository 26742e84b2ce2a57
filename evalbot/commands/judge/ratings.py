"""People's verdicts on outputs, from a dataset's `expected.human` and from `evalbot score`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from evalbot.checks.kind import Need
from evalbot.checks.observed import Observed
from evalbot.engine.summary import input_of
from evalbot.errors import InvalidFiles, Problem, UsageError
from evalbot.grading.observing import reply_in
from evalbot.plan.unread_answers import HUMAN
from evalbot.privacy.masker import masked
from evalbot.records.analysis.history import History
from evalbot.records.store.trace_files import stored_traces
from evalbot.results import EvalResult, Report, StepRun
from evalbot.spec.checks import Check, score_names
from evalbot.spec.evals import Case
from evalbot.values import Json, dig, digest, is_number, same, to_text
from evalbot.wording import shorten

_WORDS = dict.fromkeys(("true", "yes", "pass", "passed", "good"), True)
_WORDS |= dict.fromkeys(("false", "no", "fail", "failed", "bad"), False)
VERDICTS = "true or false, pass or fail, or a number from 0 to 1"


@dataclass
class Rating:
    """What people said of one output, under the name of one judge's score."""

    case: Case
    name: str
    check: Check
    # None where the step has to be replayed for its output.
    seen: Observed | None
    run: str | None = None
    votes: list[bool] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> bool | None:
        """That of the majority."""
        lead = 2 * sum(self.votes) - len(self.votes)
        return lead > 0 if lead else None


def judges_of(case: Case) -> dict[str, Check]:
    named = zip(score_names(case.spec.expect), case.spec.expect, strict=True)
    return {name: check for name, check in named if name and Need.MODEL in check.needs}


def vote_in(value: Json, check: Check) -> bool | None:
    if isinstance(value, bool):
        return value
    try:
        score = float(value) if is_number(value) else float(to_text(value))
    except ValueError:
        return _WORDS.get(to_text(value).strip().lower())
    return score >= (check.rule.threshold or 0.5) if 0 <= score <= 1 else None


def in_dataset(cases: Sequence[Case]) -> list[Rating]:
    ratings, problems = [], []
    for case in cases:
        output = dig(case.spec.expected, HUMAN, "output")
        for name, check in judges_of(case).items():
            if (value := dig(case.spec.expected, HUMAN, name)) in (None, ""):
                continue
            if (vote := vote_in(value, check)) is None:
                found = shorten(to_text(value), 40)
                said = f"`expected.{HUMAN}.{name}` is `{found}`, not {VERDICTS}"
                problems.append(Problem(*case.case_at or case.where_is(["expected"]), said))
            elif output in (None, ""):
                ratings.append(Rating(case, name, check, None, votes=[vote]))
            else:
                # It is the very value that the judge is to see.
                own = {k: v for k, v in check.given.items() if k not in ("path", "step")}
                alone = case.having(scenario=None)
                seen = Observed(output)
                ratings.append(Rating(alone, name, Check.of(own), seen, votes=[vote]))
    if problems:
        raise InvalidFiles(problems)
    return ratings


def in_runs(cases: Sequence[Case], history: History, left_out: list[str]) -> list[Rating]:
    """Scores of one output count together, in whichever runs they were given."""
    by_key, ratings = {case.key: case for case in cases}, dict[str, Rating]()
    for run, scores in history.given.items():
        wanted = [s for s in scores if s.eval in by_key and s.name in judges_of(by_key[s.eval])]
        if not wanted:
            continue
        try:
            report = history.store.find(run, "report")
            observed = dict(_observed(report, by_key, history))
        except UsageError:
            left_out += ["their run is no longer stored"] * len(wanted)
            continue
        for score in wanted:
            case = by_key[score.eval or ""]
            check, seen = judges_of(case)[score.name], observed.get(case.key)
            if (vote := vote_in(score.value, check)) is None:
                left_out.append(f"they are not {VERDICTS}")
            elif check.turn is not None:
                left_out.append("a stored run does not keep what the judge of one turn saw")
            elif seen is None:
                left_out.append("the step gave no output, or its input has been edited since")
            else:
                new = Rating(case, score.name, check, seen, run)
                rating = ratings.setdefault(digest([case.key, score.name, seen.output]), new)
                rating.votes.append(vote)
                rating.comments += filter(None, [score.comment])
    return list(ratings.values())


def _observed(
    report: Report, cases: dict[str, Case], history: History
) -> Iterator[tuple[str, Observed]]:
    results = {result.key: result for result in report.evals if result.key in cases}
    has_workflows = any(result.step is None for result in results.values())
    runs = dict(_steps_run(report, results, history)) if has_workflows else {}
    for key, result in results.items():
        case, own = cases[key], runs.get(key, {})
        if result.output is None or not same(masked(input_of(case)), masked(result.input)):
            continue
        last = result.step or next(reversed(own), "")
        step = history.project.workflows[case.workflow].steps.get(last)
        reply = reply_in(result.output, step, case.spec.scenario is not None)
        yield key, Observed(result.output, reply, runs=own, calls=result.calls)


def _steps_run(
    report: Report, results: dict[str, EvalResult], history: History
) -> Iterator[tuple[str, dict[str, StepRun]]]:
    """Of each case, in the replay whose output the report shows."""
    for trace in stored_traces(history.root, report):
        ends = [event for event in trace.events if event.kind == "output"]
        is_wanted = trace.side == "head" and trace.key in results and ends
        if is_wanted and same(ends[-1].output, results[trace.key].output):
            runs = {end.step or "": StepRun(output=end.output) for end in ends}
            for event in trace.events:
                if event.call and event.step in runs:
                    runs[event.step].calls.append(event.call)
            yield trace.key, runs

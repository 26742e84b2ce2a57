"""`judge`: asks an eval's judges about outputs that people have rated, and compares."""

from collections import Counter

from msgspec.structs import replace

from evalbot.checks.observed import Observed
from evalbot.commands.judge import ratings as people
from evalbot.commands.judge.ratings import Rating
from evalbot.commands.targets import Targets
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.options import Options
from evalbot.engine.sampler import Subject
from evalbot.engine.scheduling import for_each
from evalbot.errors import CannotEvaluate, InvalidFiles, UsageError
from evalbot.grading.examiner import Examiner
from evalbot.models.ledger import Purpose
from evalbot.plan.fit import fit_of
from evalbot.plan.unread_answers import HUMAN
from evalbot.records.analysis.history import History
from evalbot.results.agreement import AgreementReport, RatedOutput, agreement_of
from evalbot.spec.evals import Case
from evalbot.values import dig
from evalbot.wording import plural, some_names, suggestion


async def judge(
    history: History, targets: Targets, repeat: int, options: Options
) -> AgreementReport:
    project, cases = history.project, _cases(history, targets)
    report = AgreementReport(eval=cases[0].id, repeat=repeat)
    ratings = _ratings(cases, history, report.warnings)
    rated: dict[int, RatedOutput] = {}
    async with Evaluator(history.root, project, options, len(ratings)) as evaluator:
        outputs = await _replayed(ratings, evaluator, report.warnings)

        async def work(index: int) -> None:
            rating = ratings[index]
            try:
                seen = rating.seen or outputs[rating.case.key]
                rated[index] = await _judged(rating, seen, repeat, evaluator)
            except CannotEvaluate as error:
                report.errors.append(f"{rating.case.key}: {error}")
            evaluator.on_done()

        await for_each(range(len(ratings)), work, project.settings.concurrency)
    by_name: dict[str, list[RatedOutput]] = {}
    for index in sorted(rated):
        by_name.setdefault(ratings[index].name, []).append(rated[index])
    report.judges = [agreement_of(name, own) for name, own in by_name.items()]
    report.errors.sort()
    report.warnings += evaluator.warnings + history.warnings
    report.totals = evaluator.totals
    return report


def _cases(history: History, targets: Targets) -> list[Case]:
    if history.project.problems:
        raise InvalidFiles(history.project.problems)
    cases = targets.evals(history.project)
    if len(ids := sorted({case.id for case in cases})) != 1:
        raise UsageError(f"name one eval, not {some_names(ids) or 'none'}")
    for case in cases:
        if (fit := fit_of(case, history.project)).status != "current":
            raise UsageError(f"`{case.key}` is {fit.status}: {fit.reason}")
    return cases


def _ratings(cases: list[Case], history: History, warnings: list[str]) -> list[Rating]:
    judges = {name: check for case in cases for name, check in people.judges_of(case).items()}
    if not judges:
        raise UsageError(f"`{cases[0].id}` has no check that a judge grades")
    left_out: list[str] = []
    found = people.in_dataset(cases) + people.in_runs(cases, history, left_out)
    left_out += ["people are split" for r in found if r.verdict is None for _ in r.votes]
    warnings += (f"{plural(n, 'score')} left out: {why}" for why, n in Counter(left_out).items())
    given = (dig(case.spec.expected, HUMAN) for case in cases)
    names = {name for own in given if isinstance(own, dict) for name in own}
    for unknown in sorted(names - {"output", *judges}):
        hint = suggestion(unknown, judges)
        warnings.append(f"`expected.{HUMAN}.{unknown}` is left out: no judge has that name{hint}")
    ratings = [rating for rating in found if rating.verdict is not None]
    unrated = [name for name in judges if all(rating.name != name for rating in ratings)]
    if ratings:
        warnings += [f"people have not scored {some_names(unrated)}"] if unrated else []
        return ratings
    name = next((name for name, check in judges.items() if name.isidentifier() or check.name), None)
    how = (
        f"{'' if name else 'give its judge a `name`, and '}add a column "
        f"`expected.{HUMAN}.{name or 'NAME'}` to its cases, or score a run with "
        f"`evalbot score @1 {name or 'NAME'} true --eval '{cases[0].key}'`"
    )
    raise UsageError("; ".join([f"people have not scored `{cases[0].id}`", *warnings, how]))


async def _replayed(
    ratings: list[Rating], evaluator: Evaluator, warnings: list[str]
) -> dict[str, Observed]:
    """One replay of each case whose output is not given, without its checks."""
    cases = {rating.case.key: rating.case for rating in ratings if rating.seen is None}
    outputs: dict[str, Observed] = {}

    async def work(case: Case) -> None:
        unchecked = case.having(expect=[], check=None)
        sample = await evaluator.sample(Subject(unchecked, evaluator.head), "use")
        failure = None if sample.outcome == "passed" else sample.reason or "the step failed"
        outputs[case.key] = replace(sample, failure=failure)

    await for_each(list(cases.values()), work, evaluator.head.settings.concurrency)
    if count := sum(seen.asked_a_model for seen in outputs.values()):
        warnings.append(
            f"a model wrote the output of {plural(count, 'case')}, and people may have seen "
            f"another; give theirs in `expected.{HUMAN}.output`"
        )
    return outputs


async def _judged(rating: Rating, seen: Observed, repeat: int, evaluator: Evaluator) -> RatedOutput:
    if seen.failure:
        raise CannotEvaluate(seen.failure)
    case, account, results = rating.case, evaluator.models.account(), []
    for index in range(repeat):
        session = evaluator.models.session(account, sample=index)
        session.serve(Purpose(case.workflow, case.spec.step, "judge"))
        examiner = Examiner.of_eval(case, evaluator.head, evaluator.services, session)
        [result] = await examiner.examine([rating.check], seen)
        if result.outcome == "error" or not examiner.asked_a_model:
            raise CannotEvaluate(result.message)
        results.append(result)
    return RatedOutput(
        key=case.key,
        run=rating.run,
        output=results[0].actual,
        people=bool(rating.verdict),
        comment="; ".join(rating.comments) or None,
        judge=[result.outcome == "passed" for result in results],
        reason=results[0].message,
    )

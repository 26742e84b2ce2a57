"""Turns an eval and its samples into its line of the report."""

import functools
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from evalbot.checks import KINDS
from evalbot.engine.same_replies import is_exact
from evalbot.engine.sample import Sample
from evalbot.engine.trial import Trial
from evalbot.plan.fit import FitResult
from evalbot.privacy.masker import masked, secrets_of
from evalbot.results import CheckResult, EvalResult, SampleResult, Samples, SideName, Tally, Usage
from evalbot.results.metrics import DatasetResult
from evalbot.spec.evals import Case
from evalbot.spec.metrics import limits_of
from evalbot.values import Json, JsonObject, to_json
from evalbot.wording import shorten

LONGEST_INPUT = 2000
_NOT_RUN = {"off": "it is turned off", "draft": "it is a draft, which runs only when named"}


def datasets_of(cases: Iterable[Case]) -> list[DatasetResult]:
    """Metrics hold only where all of a dataset's cases are among these."""
    by_id: dict[str, list[Case]] = {}
    for case in cases:
        if case.case_id is not None:
            by_id.setdefault(case.id, []).append(case)
    return [
        DatasetResult(
            id=first.id,
            file=first.file,
            line=first.document.line(["metrics"]) if first.is_measured else 1,
            cases=len(rest) + 1,
            metrics=limits_of(first.spec.metrics) if len(rest) + 1 == first.dataset_size else {},
            by=first.spec.by,
        )
        for first, *rest in by_id.values()
    ]


def listed(case: Case, fit: FitResult) -> EvalResult:
    return EvalResult(
        id=case.id,
        case=case.case_id,
        slice=case.slice,
        must_pass=case.must_pass,
        workflow=case.workflow,
        step=case.spec.step,
        state=case.spec.state,
        fit=fit.status,
        missing=list(fit.missing),
        reason=fit.reason,
        file=case.file,
        line=1 if fit.status == "current" else case.document.line(["step"]),
    )


def skipped(case: Case, fit: FitResult) -> EvalResult:
    result = listed(case, fit)
    result.outcome, result.reason = "skipped", fit.reason or _NOT_RUN[case.spec.state]
    return result


def unfinished(case: Case, fit: FitResult, why: str) -> EvalResult:
    return replace(listed(case, fit), outcome="error", reason=why)


def summarised(case: Case, trial: Trial) -> EvalResult:
    shown, base = _most_telling(trial), trial.base
    samples = [*trial.head.samples, *(base.samples if base and trial.outcome != "passed" else ())]
    failing = [check for check in shown.checks if check.outcome == "failed"]
    unjudged = trial.head.unjudged or (base.unjudged if base else None)
    return EvalResult(
        id=case.id,
        case=case.case_id,
        slice=case.slice,
        must_pass=case.must_pass,
        workflow=case.workflow,
        step=case.spec.step,
        state=case.spec.state,
        fit=shown.fit.status,
        missing=list(shown.fit.missing),
        outcome=trial.outcome,
        reason=trial.reason or shown.reason,
        lacks_key=trial.outcome == "error" and unjudged is not None and unjudged.lacks_key,
        verdict=trial.verdict,
        exact=is_exact(trial),
        under_pass_rate=trial.under_stated_rate,
        input=(given := input_of(case)),
        left_out=_secrets_left_out(given, case, shown),
        output=shown.output,
        samples=Samples(head=trial.head.tally(), base=base.tally() if base else Tally()),
        replays=_replays("head", trial.head.samples, trial.repeat)
        + _replays("base", base.samples if base else [], trial.repeat),
        checks=[_beside_base(check, base.samples) for check in shown.checks]
        if base and base.tally().taken
        else shown.checks,
        calls=shown.calls,
        usage=_total([sample.spent for sample in samples]),
        scores=shown.scores,
        logs=shown.logs,
        file=case.file,
        line=1 if trial.outcome == "passed" else _line_at_fault(case, failing),
    )


def input_of(case: Case) -> Json:
    """What the eval gives its step. Of much, only the start is kept, as text."""
    spec, scenario, workspace = case.spec, case.spec.scenario, case.workspace
    parts = {
        "trigger": spec.trigger,
        "inputs": spec.inputs,
        "steps": {key: fixture.output for key, fixture in spec.steps.items()},
        "scenario": scenario and (scenario.prompt or [turn.say for turn in scenario.turns]),
        "task": workspace and workspace.task,
    }
    given = {name: part for name, part in parts.items() if part}
    if len(to_json(given)) > LONGEST_INPUT:
        return shorten(to_json(masked(given)), LONGEST_INPUT)
    return given or None


def _secrets_left_out(given: Json, case: Case, sample: Sample) -> tuple[JsonObject, ...]:
    """An output may repeat one of a long input, or of the workflow's defaults."""
    if isinstance(given, str):
        found = secrets_of(sample.variables)
    else:
        inputs = sample.variables.get("inputs", {})
        defaults = {name: value for name, value in inputs.items() if name not in case.spec.inputs}
        found = _secrets_of_defaults(to_json(defaults)) if defaults else []
    return tuple({"password": secret} for secret in found)


@functools.lru_cache(maxsize=16)
def _secrets_of_defaults(written: str) -> list[str]:
    """Most cases of a workflow have the same, which may be whole files."""
    return secrets_of(json.loads(written))


def _line_at_fault(case: Case, failing: list[CheckResult]) -> int:
    if not failing or failing[0].index is None:
        return case.document.line(["step"])
    file, line = case.where_is(failing[0].place)
    return line if file == case.file else case.document.line(["cases"])


def _replays(side: SideName, samples: list[Sample], repeat: int) -> list[SampleResult]:
    return [
        SampleResult(
            side=side,
            sample=number,
            resampled=number > repeat,
            outcome=sample.outcome,
            reason=sample.reason,
            usage=sample.usage,
            models=sorted({event.model for event in sample.trace if event.model}),
            checks=[check.outcome for check in sample.checks if check.index is not None],
            scores=sample.scores,
            trace=sample.trace,
        )
        for number, sample in enumerate(samples, 1)
    ]


def _most_telling(trial: Trial) -> Sample:
    samples = trial.head.samples
    if len(samples) == 1:
        return samples[0]
    if trial.outcome == "skipped" and trial.head.unjudged:
        return trial.head.unjudged
    wanted = "passed" if trial.outcome == "passed" else "failed"
    candidates = [sample for sample in samples if sample.outcome == wanted] or samples
    # A failure of the checks that the base passes most often shows what changed.
    on_base = Counter(key for s in (trial.base.samples if trial.base else ()) for key in s.passes)
    return max(candidates, key=lambda sample: sum(on_base[key] for key in sample.failures))


def _beside_base(check: CheckResult, base: list[Sample]) -> CheckResult:
    mostly_passes = 2 * sum(check.index in sample.passes for sample in base) > len(base)
    if mostly_passes:
        return replace(check, base_outcome="passed")
    checks = (theirs for sample in base for theirs in sample.checks)
    failures = [c for c in checks if c.index == check.index and c.outcome == "failed"]
    # The base may not have got as far as this check.
    if not failures:
        return check
    told = [_what_came(failure) for failure in failures]
    on_base = None if check.outcome != "failed" or _what_came(check) in told else told[0]
    return replace(check, base_outcome="failed", on_base=on_base)


def _what_came(check: CheckResult) -> str:
    is_error = (check.kind in KINDS and KINDS[check.kind].is_about_ending) or check.actual is None
    return shorten(check.message if is_error and check.message else to_json(check.actual), 400)


def _total(usages: list[Usage]) -> Usage:
    return sum(usages[1:], usages[0])

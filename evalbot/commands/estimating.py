"""What replaying some evals would take, guessed without sending anything."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evalbot.checks.kind import Need
from evalbot.engine.effort import first_samples
from evalbot.engine.evidence import Effort
from evalbot.errors import EvalbotError
from evalbot.grading.judge import judge_request
from evalbot.models.call import ModelCall
from evalbot.models.conversation import Request
from evalbot.models.embeddings import embedding_call
from evalbot.models.prices import tariff_of
from evalbot.models.tokens import Tokens
from evalbot.models.wire import to_call
from evalbot.plan.fit import fixtures_of
from evalbot.plan.reads import steps_under_test
from evalbot.replay.llm import first_request
from evalbot.replay.runner import load_artifacts
from evalbot.results import Estimate, Usage
from evalbot.spec.evals import Case
from evalbot.spec.project import Project

TYPICAL_OUTPUT = 500

TYPICAL_AGENT_TURNS = 3


def estimate_of(
    evals: Sequence[Case],
    project: Project,
    repeat: int | None,
    efforts: Mapping[str, Effort] | None = None,
) -> Estimate:
    total, replays = Usage(), 0
    for case in evals:
        samples = first_samples(case, (efforts or {}).get(case.key), repeat)
        replays += samples
        workflow = project.workflows[case.workflow]
        for key in steps_under_test(case, workflow):
            if workflow.steps[key].traits.app:
                # The app chooses its models and prompts, so only a replay can tell their cost.
                total += Usage(turns=samples, cost_usd=None)
        try:
            for request in _requests(case, project):
                total = sum([estimate(request)] * samples, total)
            for call in _embedding_calls(case, project):
                total = sum([_use_of(call, 0)] * samples, total)
        except EvalbotError:  # No model is set.
            total.cost_usd = None
    return Estimate(
        replays=replays, model_calls=total.turns, tokens=total.tokens, cost_usd=total.cost_usd
    )


def _requests(case: Case, project: Project) -> Iterator[Request]:
    workflow, settings = project.workflows[case.workflow], project.settings
    variables = fixtures_of(case, workflow)
    for step in (workflow.steps[key] for key in steps_under_test(case, workflow)):
        if prompt := step.traits.prompt:
            request = Request(settings.model(prompt.model), [prompt.text or ""], prompt.system)
            # A prompt that needs an earlier step's output is counted as it is written.
            with contextlib.suppress(EvalbotError):
                load_artifacts(step.reads(), project, variables)
                request = first_request(prompt, project, variables)
            turns = min(prompt.max_turns or 1, TYPICAL_AGENT_TURNS)
            if case.spec.scenario:
                turns *= case.spec.scenario.most_answers
            yield from [request] * turns
        elif step.may_ask_a_model() and not step.traits.app:
            yield Request(settings.model(), [""])
    yield from requests_around(case, project)


def requests_around(case: Case, project: Project) -> Iterator[Request]:
    """Those that are not the step's own: a simulated person's, and the judges'."""
    settings = project.settings
    if (scenario := case.spec.scenario) and scenario.prompt:
        yield from [Request(settings.model("user"), [scenario.prompt])] * scenario.max_turns
    for check in case.spec.expect:
        if Need.MODEL in check.needs:
            judge = settings.model(case.spec.judge_model or "judge")
            rubric = " ".join(check.mentions.templates.values())
            yield judge_request(judge, rubric, "word " * TYPICAL_OUTPUT, [])


def _embedding_calls(case: Case, project: Project) -> Iterator[ModelCall[Any]]:
    """The output is taken to be as long as the text that it is compared with."""
    for check in case.spec.expect:
        if Need.EMBEDDINGS in check.needs:
            yield from [embedding_call(project.settings.model("embedding"), check.rule.value)] * 2


def estimate(request: Request) -> Usage:
    """A rough guess at what a request will use, made without sending it."""
    call = to_call(request)
    return _use_of(call, min(call.output_cap or TYPICAL_OUTPUT, TYPICAL_OUTPUT))


def _use_of(call: ModelCall[Any], written: int) -> Usage:
    tokens, tariff = Tokens(call.guessed_input, written), tariff_of(call.model)
    return Usage(
        turns=1,
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cost_usd=tariff(tokens) if tariff else None,
    )

"""What replaying some evals would take, by earlier runs or a guess, without sending anything."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from evalbot.checks.kind import Need
from evalbot.commands.past_usage import PastUsage, Typical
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
from evalbot.results import Estimate, Role, Usage
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.spec.settings import Model
from evalbot.spec.step import Step

if TYPE_CHECKING:
    from evalbot.plan.selection import Selected

# Where no earlier run tells.
TYPICAL_OUTPUT = 500
TYPICAL_AGENT_TURNS = 3


def estimate_of(
    evals: Sequence[Case],
    project: Project,
    repeat: int | None,
    efforts: Mapping[str, Effort] | None = None,
    past: PastUsage | None = None,
) -> Estimate:
    total = Estimate()
    for case in evals:
        samples = first_samples(case, (efforts or {}).get(case.key), repeat)
        total += _times(samples, _of_one_replay(case, project, project, past))
    return total


def estimate_of_base(
    selection: Sequence["Selected"],
    base: Project,
    head: Project,
    repeat: int | None,
    past: PastUsage,
) -> Estimate:
    """What a check replays on the base even if nothing fails."""
    total = Estimate()
    for one in selection:
        is_compared = one.step_changed and head.settings.behaviour
        if one.on_base and (one.eval.is_measured or is_compared):
            samples = (repeat or one.eval.spec.samples) if one.eval.is_measured else 1
            is_shared = _sends_the_same(one.on_base, base, one.eval, head)
            usage = Usage() if is_shared else _of_one_replay(one.on_base, base, head, past)
            total += _times(samples, usage)
    return total


def _times(samples: int, usage: Usage) -> Estimate:
    return Estimate(
        replays=samples,
        model_calls=samples * usage.turns,
        tokens=samples * usage.tokens,
        cost_usd=None if usage.cost_usd is None else samples * usage.cost_usd,
    )


def _sends_the_same(on_base: Case, base: Project, case: Case, head: Project) -> bool:
    """The base then gets the head's replies. Only of one plain prompt can that be foreseen."""
    with contextlib.suppress(EvalbotError):
        if _is_one_request(on_base, base) and _is_one_request(case, head):
            return list(_requests(on_base, base)) == list(_requests(case, head))
    return False


def _of_one_replay(case: Case, project: Project, head: Project, past: PastUsage | None) -> Usage:
    """The judges, and any simulated person, are the head's."""
    total = Usage()
    try:
        model = _only_model(case, project)
        typical = past.of(case, model.model if model else None) if past else None
        total += _of_steps(case, project, model, typical)
        said = round(typical.output_tokens / typical.turns) if typical and typical.turns else None
        for role, request in _around(case, head, said):
            total += estimate(request, past.reply_of(role) if past else None)
        for call in _embedding_calls(case, head):
            total += _use_of(call, 0)
    except EvalbotError:  # No model is set.
        total.cost_usd = None
    return total


def _of_steps(case: Case, project: Project, model: Model | None, typical: Typical | None) -> Usage:
    if typical and typical.turns and _is_one_request(case, project):
        # The prompt may have been edited since.
        return estimate(next(_requests(case, project)), round(typical.output_tokens))
    requests = list(_requests(case, project))
    apps = sum(bool(step.traits.app) for step in _steps(case, project))
    if typical and (apps or (requests and typical.turns)):
        tokens = Tokens(round(typical.input_tokens), round(typical.output_tokens))
        cost = typical.cost_usd
        if model and tokens.total:
            cost = tariff(tokens) if (tariff := tariff_of(model)) else None
        turns = math.ceil(typical.turns)
        return Usage(
            turns=turns, input_tokens=tokens.input, output_tokens=tokens.output, cost_usd=cost
        )
    # An app chooses its models and prompts, so only a replay can tell their cost.
    return sum(map(estimate, requests), Usage(turns=apps, cost_usd=None if apps else 0))


def _steps(case: Case, project: Project) -> list[Step]:
    workflow = project.workflows[case.workflow]
    return [workflow.steps[key] for key in steps_under_test(case, workflow)]


def _is_one_request(case: Case, project: Project) -> bool:
    steps = _steps(case, project)
    prompt = steps[0].traits.prompt if len(steps) == 1 else None
    return prompt is not None and (prompt.max_turns or 1) == 1 and not case.spec.scenario


def _only_model(case: Case, project: Project) -> Model | None:
    """The one that all of a replay's calls go to, if that is known beforehand."""
    steps = _steps(case, project)
    prompt = steps[0].traits.prompt if len(steps) == 1 else None
    return project.step_model(prompt.model) if prompt else project.forced_model


def _requests(case: Case, project: Project) -> Iterator[Request]:
    variables = fixtures_of(case, project.workflows[case.workflow])
    for step in _steps(case, project):
        if prompt := step.traits.prompt:
            request = Request(project.step_model(prompt.model), [prompt.text or ""], prompt.system)
            # A prompt that needs an earlier step's output is counted as it is written.
            with contextlib.suppress(EvalbotError):
                load_artifacts(step.reads(), project, variables)
                request = first_request(prompt, project, variables)
            turns = min(prompt.max_turns or 1, TYPICAL_AGENT_TURNS)
            if case.spec.scenario:
                turns *= case.spec.scenario.most_answers
            yield from [request] * turns
        elif step.may_ask_a_model() and not step.traits.app:
            yield Request(project.step_model(), [""])


def requests_around(case: Case, project: Project) -> Iterator[Request]:
    """Those that are not the step's own: a simulated person's, and the judges'."""
    return (request for _, request in _around(case, project, None))


def _around(case: Case, project: Project, said: int | None) -> Iterator[tuple[Role, Request]]:
    settings = project.settings
    if (scenario := case.spec.scenario) and scenario.prompt:
        for _ in range(scenario.max_turns):
            yield "user", Request(settings.model("user"), [scenario.prompt])
    for check in case.spec.expect:
        if Need.MODEL in check.needs:
            judge = settings.model(case.spec.judge_model or "judge")
            rubric = " ".join(check.mentions.templates.values())
            yield "judge", judge_request(judge, rubric, "word " * (said or TYPICAL_OUTPUT), [])


def _embedding_calls(case: Case, project: Project) -> Iterator[ModelCall[Any]]:
    """The output is taken to be as long as the text that it is compared with."""
    for check in case.spec.expect:
        if Need.EMBEDDINGS in check.needs:
            yield from [embedding_call(project.settings.model("embedding"), check.rule.value)] * 2


def estimate(request: Request, written: int | None = None) -> Usage:
    """A rough guess at what a request will use, made without sending it."""
    call = to_call(request)
    written = TYPICAL_OUTPUT if written is None else written
    return _use_of(call, min(call.output_cap or written, written))


def _use_of(call: ModelCall[Any], written: int) -> Usage:
    tokens, tariff = Tokens(call.guessed_input, written), tariff_of(call.model)
    return Usage(
        turns=1,
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cost_usd=tariff(tokens) if tariff else None,
    )

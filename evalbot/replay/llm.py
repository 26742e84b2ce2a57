"""The `llm` step: one prompt, one reply."""

from collections.abc import Sequence

from evalbot.errors import LimitReached, StepFailed
from evalbot.models.conversation import Message, Reply, Request
from evalbot.models.reply_text import json_in
from evalbot.replay.context import Replay
from evalbot.spec import templates
from evalbot.spec.settings import Settings
from evalbot.spec.workflow import LlmStep, ModelStep
from evalbot.values import Json, JsonObject
from evalbot.wording import shorten


async def run(step: LlmStep, replay: Replay) -> Json:
    request = first_request(step, replay.project.settings, replay.variables)
    return output_of(await ask(request, replay))


def first_request(step: ModelStep, settings: Settings, variables: JsonObject) -> Request:
    messages: Sequence[Message] = [templates.render(step.prompt or "", variables)]
    return Request(
        system=templates.render(step.system, variables) if step.system else None,
        model=settings.model(step.model),
        messages=messages,
        schema=step.output_schema,
        params=step.params,
    )


async def ask(request: Request, replay: Replay) -> Reply:
    replay.asked_a_model = True
    reply = await replay.session.generate(request)
    if reply.stop == "cut_off":
        raise LimitReached("the reply was cut off by the token limit")
    if reply.stop == "refused":
        raise StepFailed(f"the model refused: {shorten(reply.text, 300)}".removesuffix(": "))
    if reply.stop == "discarded":
        raise StepFailed("the provider discarded the reply")
    return reply


def output_of(reply: Reply) -> JsonObject:
    if reply.stop == "paused":
        raise LimitReached("the model paused before it had finished")
    return {"text": reply.text, "data": json_in(reply.text)}

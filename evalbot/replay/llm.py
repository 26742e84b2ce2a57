"""Asks a model on behalf of a step."""

from evalbot import templates
from evalbot.errors import CannotEvaluate, LimitReached, StepFailed
from evalbot.matching.schema_fit import misfit
from evalbot.models.conversation import Reply, Request
from evalbot.models.reply_text import json_in
from evalbot.replay.context import Replay
from evalbot.replay.messages import rendered
from evalbot.spec.project import Project
from evalbot.spec.step import Prompt
from evalbot.values import Json, JsonObject
from evalbot.wording import shorten


def first_request(prompt: Prompt, project: Project, variables: JsonObject) -> Request:
    system, messages = rendered(prompt.messages or [], variables, project.version)
    if prompt.system:
        system.insert(0, templates.render(prompt.system, variables))
    if prompt.text or not prompt.messages:
        messages.append(templates.render(prompt.text or "", variables))
    return Request(
        system="\n\n".join(system) if system else None,
        model=project.step_model(prompt.model),
        messages=messages,
        schema=prompt.schema,
        params=prompt.params,
    )


async def ask(request: Request, replay: Replay) -> Reply:
    if not request.messages:
        raise StepFailed("`messages` gives no message to answer")
    replay.asked_a_model = True
    reply = await replay.session.generate(request)
    if reply.own_cap:
        raise CannotEvaluate(
            f"the reply reached {reply.own_cap:,} tokens, evalbot's own limit where none is set: "
            "set `max_tokens` in the model's `params`"
        )
    if reply.stop == "cut_off":
        raise LimitReached("the reply was cut off by the token limit")
    if reply.stop == "refused":
        raise StepFailed(f"the model refused: {shorten(reply.text, 300)}".removesuffix(": "))
    if reply.stop == "discarded":
        raise StepFailed("the provider discarded the reply")
    if reply.unenforced and reply.stop == "done" and not reply.tool_requests:
        _hold_to(request.schema, reply.text)
    return reply


def _hold_to(schema: Json, text: str) -> None:
    data = json_in(text)
    if data is None and text.strip() != "null":
        raise StepFailed(f"the reply is not the JSON that `schema` asks for: {shorten(text, 200)}")
    if flaw := misfit(data, schema):
        raise StepFailed(f"the reply does not fit `schema`: {flaw}")


def output_of(reply: Reply) -> JsonObject:
    if reply.stop == "paused":
        raise LimitReached("the model paused before it had finished")
    return {"text": reply.text, "data": json_in(reply.text)}

"""What one step did and was given, from the spans that belong to it."""

import functools
import re
from collections.abc import Iterable

from evalbot.models.reply_text import json_in
from evalbot.records.importing.traces import dialects
from evalbot.records.importing.traces.dialects import ToolUse, TracedCall
from evalbot.records.importing.traces.span import Span
from evalbot.records.importing.traces.unrendering import values_in
from evalbot.results import Event, ToolCall, Usage
from evalbot.results.recorded import RecordedStep
from evalbot.spec.step import Step
from evalbot.values import Json, KeyPath, same, to_text

# Some frameworks have a model give its answer as a call to one of these.
_ANSWERING_TOOLS = ("final_result", "final_answer")


class NoOutput(Exception):
    """The spans do not show what the step gave."""


@functools.lru_cache(maxsize=4096)
def loosely(name: str) -> str:
    """A name in a form for comparing.

    `Classify Ticket` is `classify_ticket`, and `slack_post` on the wire is `slack.post`.
    """
    return re.sub(r"[\W_]+", "", name.casefold())


def recorded_step(
    step: Step, spans: list[Span], calls: list[TracedCall], tools: Iterable[str]
) -> RecordedStep:
    """A step's record, from its spans and the model calls among them.

    `spans` are in the order of their start, the step's own first.
    """
    names = {loosely(name): name for name in tools}
    # A tool's or a model call's error may have been dealt with; the step's last word counts.
    error = spans[-1].error if dialects.is_model_call(spans[0]) else spans[0].error
    recorded = RecordedStep(
        output=None if error else _output(step, spans[0], calls),
        status="failed" if error else "succeeded",
        error=error,
        calls=[
            ToolCall(
                tool=names.get(loosely(use.name), use.name),
                args=use.args,
                answer=use.answer,
                error=use.error,
                source="live",
            )
            for use in _tool_uses(spans, calls)
        ],
        model=calls[-1].model if calls else None,
        usage=Usage(
            turns=len(calls),
            input_tokens=sum(call.input_tokens for call in calls),
            output_tokens=sum(call.output_tokens for call in calls),
            cost_usd=None if calls else 0.0,
            seconds=max(0, max(span.end for span in spans) - spans[0].start) / 1e9,
        ),
    )
    if calls:
        recorded.trace = recorded.trace_with(map(_reply, calls))
    return recorded


def values_read(step: Step, span: Span, calls: list[TracedCall]) -> dict[KeyPath, Json]:
    """What its templates were rendered with, as far as the result gives that away."""
    if (prompt := (traits := step.traits).prompt) is None:
        arguments, given = traits.arguments, dialects.input_of(span)
        if isinstance(arguments, dict) and len(arguments) == 1:
            given = given if isinstance(given, dict) else dict.fromkeys(arguments, given)
        return values_in(arguments, given)
    if not calls:
        return {}
    # An `llm` step's earlier calls are tries that were thrown away.
    call = calls[-1 if prompt.max_turns is None else 0]
    system = values_in(prompt.system, call.last_said("system", "developer"))
    return system | values_in(prompt.text, call.last_said("user"))


def model_calls(spans: list[Span]) -> list[TracedCall]:
    """Where a framework and its SDK both trace a call, the outer span stands for it."""
    asking = {span.id: span for span in spans if dialects.is_model_call(span)}
    return [dialects.model_call(span) for span in asking.values() if span.parent not in asking]


def _reply(call: TracedCall) -> Event:
    read, written = call.input_tokens, call.output_tokens
    return Event(
        "reply",
        text=call.reply.text if call.reply else "",
        tools=tuple(request.name for request in call.reply.requests) if call.reply else (),
        model=call.model,
        usage=Usage(turns=1, input_tokens=read, output_tokens=written, cost_usd=None),
    )


def _output(step: Step, span: Span, calls: list[TracedCall]) -> Json:
    output, traits = dialects.output_of(span), step.traits
    if calls and (output is None or traits.prompt):
        output = _answer(calls[-1])
    if output is None:
        raise NoOutput("holds no output")
    if traits.gives == "value":
        return output
    reply = {"text": to_text(output), "data": json_in(to_text(output))}
    return reply | {"exit_code": 0} if traits.gives == "stdout" else reply


def _answer(call: TracedCall) -> str:
    if call.reply is None:
        raise NoOutput("holds no reply; have the tracing capture the content of messages")
    if not call.reply.requests:
        return call.reply.text
    if call.reply.requests[-1].name in _ANSWERING_TOOLS:
        return to_text(call.reply.requests[-1].args)
    raise NoOutput("ends while the model waits for a tool")


def _tool_uses(spans: list[Span], calls: list[TracedCall]) -> list[ToolUse]:
    """Those that the model asked for; without any, those that have a span."""
    ran = [use for span in spans if (use := dialects.tool_use(span))]
    uses = []
    for position, call in enumerate(calls):
        # The nearest call wins, since some servers number their ids anew each turn.
        later = (message for other in calls[:position:-1] for message in other.sent)
        answers = {key: value for message in later for key, value in message.answers.items()}
        for asked in call.reply.requests if call.reply else []:
            run = next((use for use in ran if _is_run_of(asked, use)), asked)
            ran = [use for use in ran if use is not run]
            answer = answers.get(asked.id, run.answer) if asked.id else run.answer
            uses.append(ToolUse(asked.id, asked.name, asked.args, answer, run.error))
    return uses or ran


def _is_run_of(asked: ToolUse, use: ToolUse) -> bool:
    if asked.id and use.id:
        return asked.id == use.id
    return asked.name == use.name and same(asked.args, use.args)

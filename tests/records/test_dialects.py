"""One conversation, traced in each dialect. tests/real_data has traces of real libraries."""

import json

import pytest

from tests.support.records import made, recorded
from tests.support.repos import settings

ASK = {"kind": "agent", "prompt": "{{ trigger.question }}"}
QUESTION, REPLY = "Is the kettle in stock?", "Yes, four are left."
TOOL, ARGS, ANSWER = "count_stock", json.dumps({"item": "kettle"}), json.dumps({"left": 4})
# A role, and a text; `call` is the assistant asking for the tool.
MESSAGES = [("user", QUESTION), ("call", ARGS), ("tool", ANSWER), ("assistant", REPLY)]


def numbered(prefix, items):
    return {f"{prefix}.{n}.{key}": v for n, item in enumerate(items) for key, v in item.items()}


def genai(sent, reply):
    def message(role, text):
        if role == "call":
            part = {"type": "tool_call", "id": "c1", "name": TOOL, "arguments": text}
            return {"role": "assistant", "parts": [part]}
        if role == "tool":
            part = {"type": "tool_call_response", "id": "c1", "response": text}
            return {"role": role, "parts": [part]}
        return {"role": role, "parts": [{"type": "text", "content": text}]}

    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps([message(*each) for each in sent]),
        "gen_ai.output.messages": json.dumps([message(*reply)]),
        "gen_ai.usage.input_tokens": 10,
    }


def openllmetry(sent, reply):
    def message(role, text):
        if role == "call":
            call = {"id": "c1", "name": TOOL, "arguments": text}
            return {"role": "assistant"} | numbered("tool_calls", [call])
        return {"role": role, "content": text} | ({"tool_call_id": "c1"} if role == "tool" else {})

    return {
        "llm.request.type": "chat",
        **numbered("gen_ai.prompt", [message(*each) for each in sent]),
        **numbered("gen_ai.completion", [message(*reply)]),
        "gen_ai.usage.prompt_tokens": 10,
    }


def openinference(sent, reply):
    def message(role, text):
        if role == "call":
            call = {"id": "c1", "function.name": TOOL, "function.arguments": text}
            call = {f"tool_call.{key}": value for key, value in call.items()}
            return {"message.role": "assistant"} | numbered("message.tool_calls", [call])
        answers = {"message.tool_call_id": "c1"} if role == "tool" else {}
        return {"message.role": role, "message.content": text} | answers

    return {
        "openinference.span.kind": "LLM",
        **numbered("llm.input_messages", [message(*each) for each in sent]),
        **numbered("llm.output_messages", [message(*reply)]),
        "llm.token_count.prompt": 10,
    }


TOOL_SPANS = {
    genai: {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": TOOL,
        "gen_ai.tool.call.id": "c1",
        "gen_ai.tool.call.arguments": ARGS,
        "gen_ai.tool.call.result": ANSWER,
    },
    openllmetry: {
        "traceloop.span.kind": "tool",
        "traceloop.entity.name": TOOL,
        "traceloop.entity.input": json.dumps({"args": [], "kwargs": json.loads(ARGS)}),
        "traceloop.entity.output": ANSWER,
    },
    openinference: {
        "openinference.span.kind": "TOOL",
        "tool.name": TOOL,
        "input.value": ARGS,
        "output.value": ANSWER,
    },
}


def exported(*spans):
    """Each is a name, its parent's, and attributes. They start in turn, and all end together."""

    def typed(value):
        return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}

    written = [
        {
            "traceId": "t",
            "spanId": name,
            "parentSpanId": parent,
            "name": name,
            "startTimeUnixNano": str(start),
            "endTimeUnixNano": "100",
            "attributes": [{"key": key, "value": typed(v)} for key, v in attributes.items()],
        }
        for start, (name, parent, attributes) in enumerate(spans, 1)
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": written}]}]}


def conversation(dialect, with_tool_span=True):
    spans = [("helper", "", {}), ("first", "helper", dialect(MESSAGES[:1], MESSAGES[1]))]
    if with_tool_span:
        spans.append(("tool", "helper", TOOL_SPANS[dialect]))
    return [*spans, ("second", "helper", dialect(MESSAGES[:3], MESSAGES[3]))]


def imported(repo, steps, spans):
    files = {"workflows/w.yaml": {"steps": steps}, "t.json": exported(*spans)}
    ran = repo.write(files | {"evalbot.yaml": settings()}).evalbot("import", "t.json")
    assert ran.code == 0, ran.text
    [run] = recorded(repo)
    return run


@pytest.mark.parametrize("with_tool_span", [True, False], ids=["tool span", "next prompt"])
@pytest.mark.parametrize("dialect", TOOL_SPANS, ids=lambda dialect: dialect.__name__)
def test_each_dialect_gives_the_same_step_and_eval(repo, dialect, with_tool_span):
    step = imported(repo, {"helper": ASK}, conversation(dialect, with_tool_span)).steps["helper"]
    assert (step.usage.turns, step.usage.input_tokens, step.output["text"]) == (2, 20, REPLY)
    assert [(call.tool, call.args) for call in step.calls] == [(TOOL, {"item": "kettle"})]
    written = made(repo, "@1", "helper")
    assert written["trigger"] == {"question": QUESTION}
    assert written["stubs"] == {TOOL: {"returns": {"left": 4}}}
    assert repo.evalbot("list", "--json").only["fit"] == "current"


def test_an_agent_that_is_a_tool_is_a_step_of_its_own(repo):
    inner = [
        ("run", "tool", {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "clerk"}),
        ("chat", "run", genai([("user", "Count the kettles")], ("assistant", "Four"))),
    ]
    spans = conversation(genai)
    steps = {"helper": ASK, "clerk": ASK | {"prompt": "{{ inputs.task }}"}}
    run = imported(repo, steps, [*spans[:3], *inner, spans[3]])
    assert [step.usage.turns for step in run.steps.values()] == [2, 1]
    assert (run.inputs, run.steps["clerk"].output["text"]) == (
        {"task": "Count the kettles"},
        "Four",
    )

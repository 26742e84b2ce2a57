"""The three wire formats, through a server that is held to the official SDKs."""

import pytest

from evalbot.errors import CannotEvaluate
from evalbot.models.conversation import OfferedTool, Reply, Request, ToolAnswer
from evalbot.models.wire import to_call
from evalbot.spec.settings import Model
from tests.support.model_client import ask, converse, model_at
from tests.support.model_server import FORMATS, Fail, ModelServer, Say, UseTools

every_format = pytest.mark.parametrize("provider", FORMATS)
POST = OfferedTool("slack.post_message", "Post", {"properties": {"text": {"type": "string"}}})


def tool(name):
    return OfferedTool(name, "", {"type": "object", "properties": {}})


@pytest.mark.parametrize(
    ("provider", "keys"),
    [
        ("openai", {"model", "messages"}),
        ("openai-responses", {"model", "instructions", "input", "store"}),
        ("anthropic", {"model", "system", "messages", "max_tokens"}),
    ],
)
def test_a_plain_call_sends_nothing_that_the_user_did_not_set(provider, keys):
    with ModelServer(Say("Héllo 🙂", usage=(7, 3))) as server:
        reply, session = converse(Request(model_at(server, provider), ["Hi"], system="Be brief."))
    [sent] = server.requests
    assert (sent.format, sent.model, sent.system, sent.prompt) == (
        provider,
        "fake",
        "Be brief.",
        "Hi",
    )
    assert sent.body.keys() == keys
    assert sent.body.get("store", False) is False
    assert (reply.text, reply.stop, reply.tool_requests) == ("Héllo 🙂", "done", ())
    assert (session.usage.turns, session.usage.input_tokens, session.usage.output_tokens) == (
        1,
        7,
        3,
    )


def test_a_requests_params_lie_over_the_models_and_null_removes_one():
    with ModelServer() as server:
        model = model_at(server, params={"temperature": 1, "seed": 4, "top_p": 0.5})
        converse(Request(model, ["Hi"], params={"temperature": 0, "top_p": None}))
    body = server.requests[0].body
    assert (body["temperature"], body["seed"], "top_p" in body) == (0, 4, False)


@pytest.mark.parametrize(
    ("provider", "base_url", "name"),
    [
        ("openai", None, "max_output_tokens"),
        ("openai", "https://api.openai.com/v1/", "max_output_tokens"),
        ("openai", "http://127.0.0.1:1/v1", "max_tokens"),
        ("openai-responses", None, "max_output_tokens"),
        ("anthropic", None, "max_tokens"),
    ],
)
def test_max_tokens_gets_the_name_that_the_endpoint_wants(provider, base_url, name):
    model = Model(provider=provider, model="m", base_url=base_url, params={name: 99})
    call = to_call(Request(model, ["Hi"], params={"max_tokens": 50}))
    assert {key: value for key, value in call.body.items() if "tokens" in key} == {name: 50}
    assert call.output_cap == 50


def test_openais_own_chat_completions_get_their_name_for_max_tokens():
    call = to_call(Request(Model(model="m"), ["Hi"], params={"max_tokens": 50, "seed": 1}))
    assert (call.path, call.body["max_completion_tokens"]) == ("/chat/completions", 50)


def test_anthropics_default_cap_leaves_room_beyond_a_thinking_budget():
    params = {"thinking": {"type": "enabled", "budget_tokens": 10_000}}
    call = to_call(Request(Model(provider="anthropic", model="m"), ["Hi"], params=params))
    assert call.body["max_tokens"] > 10_000
    assert call.output_cap is None


@pytest.mark.parametrize("params", [{"stream": True}, {"tools": 1}, {"text": "plain"}])
def test_params_that_cannot_work_are_named(params):
    with pytest.raises(CannotEvaluate, match=f"`{next(iter(params))}`"):
        to_call(Request(Model(model="m"), ["Hi"], params=params))


@every_format
def test_thinking_stays_out_of_the_text(provider):
    with ModelServer(Say("Paris", thinking="Is it Lyon?")) as server:
        assert ask(model_at(server, provider)).text == "Paris"
        server.respond = "<think>Is it Lyon?</think>\nParis"
        assert ask(model_at(server, provider)).text == "Paris"


@pytest.mark.parametrize(
    ("provider", "stop"),
    [(provider, stop) for provider in FORMATS for stop in ("cut_off", "refused")]
    + [("anthropic", "discarded")],
)
def test_a_reply_that_is_no_answer_says_so_and_runs_no_tool(provider, stop):
    with ModelServer(UseTools(("slack_post_message", {}), text="I can", stop=stop)) as server:
        reply, _ = converse(Request(model_at(server, provider), ["Hi"], tools=[POST]))
    assert (reply.stop, reply.text, reply.tool_requests) == (stop, "I can", ())


def test_a_paused_turn_can_be_sent_back():
    with ModelServer([Say("So far", stop="paused"), "Done"]) as server:
        model = model_at(server, "anthropic")
        paused = ask(model)
        reply, _ = converse(Request(model, ["Hello", paused]))
    assert (paused.stop, reply.text) == ("paused", "Done")
    assert server.requests[1].messages[-1] == {"role": "assistant", "content": paused.native}


@every_format
def test_a_tool_call_and_its_reasoning_go_back_with_the_answers(provider):
    calls = ("slack_post_message", {"text": "a"}), ("slack_post_message", {"text": "b"})
    with ModelServer([UseTools(*calls, thinking="Hmm"), "Posted"]) as server:
        model = model_at(server, provider)
        first, _ = converse(Request(model, ["Post"], tools=[POST]))
        one, two = first.tool_requests
        assert (one.name, one.args, one.problem) == ("slack.post_message", {"text": "a"}, None)
        one.args["text"] = "changed by a tool"
        answers = ToolAnswer(one.id, "sent"), ToolAnswer(two.id, "no channel", failed=True)
        second, _ = converse(Request(model, ["Post", first, answers], tools=[POST]))
    assert second.text == "Posted"
    sent = server.requests[1]
    assert sent.tool_results == [(one.id, "sent"), (two.id, "no channel")]
    proof = {"openai": "<think>Hmm", "openai-responses": "sealed", "anthropic": "signed"}
    assert proof[provider] in str(sent.messages)
    assert "changed by a tool" not in str(sent.messages)
    assert ("'is_error': True" in str(sent.messages)) == (provider == "anthropic")


@every_format
def test_an_empty_or_handmade_reply_can_be_part_of_a_conversation(provider):
    with ModelServer([UseTools(("a", {})), "", "ok"]) as server:
        model = model_at(server, provider)
        said = ["Hi", first := ask(model), (ToolAnswer(first.tool_requests[0].id, "Sent"),)]
        silence, _ = converse(Request(model, said))
        converse(Request(model, [*said, silence, "Well?", Reply("Yes?"), "Bye"]))
    assert {"role": "assistant", "content": "Yes?"} in server.requests[2].messages


@every_format
def test_tool_names_are_valid_and_distinct_on_the_wire_and_their_own_elsewhere(provider):
    names = ["slack.post", "slack_post", "slack post", "slack_post_2", "größe", "x" * 70, "x" * 71]
    with ModelServer(lambda sent: UseTools(*((name, {}) for name in sent.tools))) as server:
        request = Request(model_at(server, provider), ["Go"], tools=[tool(name) for name in names])
        reply, _ = converse(request)
    assert [call.name for call in reply.tool_requests] == names
    assert server.requests[0].tools[1] == "slack_post"


@pytest.mark.parametrize("provider", ["openai", "openai-responses"])
def test_arguments_that_are_no_json_object_are_a_problem_and_empty_ones_are_not(provider):
    raw = ['{"text": ', "[1]", '{"n": NaN}', "", " "]
    with ModelServer(UseTools(*(("slack_post_message", text) for text in raw))) as server:
        reply, _ = converse(Request(model_at(server, provider), ["Go"], tools=[POST]))
    assert [call.args for call in reply.tool_requests] == [*raw[:3], {}, {}]
    assert [bool(call.problem) for call in reply.tool_requests] == [True] * 3 + [False] * 2


@every_format
def test_an_unknown_tool_is_a_problem_that_lists_the_known_ones(provider):
    with ModelServer(UseTools(("erase", {"all": True}))) as server:
        reply, _ = converse(Request(model_at(server, provider), ["Go"], tools=[POST]))
    [call] = reply.tool_requests
    assert (call.name, call.args) == ("erase", {"all": True})
    assert "slack_post_message" in call.problem


def test_a_compatible_servers_quirks_are_read_and_its_extras_go_back():
    call = {
        "type": "function",
        "function": {"name": "slack_post_message", "arguments": {"text": "a"}},
        "extra_content": {"google": {"thought_signature": "abc"}},
    }
    content = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "On it"}]
    message = {"content": content, "tool_calls": [call], "reasoning_content": "Hmm"}
    usage = {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 40}
    body = {"choices": [{"message": message}], "usage": usage}
    with ModelServer([Fail(200, body), "Done"], validate=False) as server:
        first, session = converse(Request(model_at(server), ["Go"], tools=[POST]))
        [asked] = first.tool_requests
        converse(Request(model_at(server), ["Go", first, (ToolAnswer(asked.id, "ok"),)]))
    assert (first.text, asked.args, session.usage.output_tokens) == ("On it", {"text": "a"}, 35)
    sent_back = server.requests[1].messages[1]
    assert sent_back["tool_calls"] == [call | {"id": asked.id}]
    assert sent_back["reasoning_content"] == "Hmm"


def test_anthropics_prompt_cache_counts_as_input():
    usage = {
        "input_tokens": 1,
        "output_tokens": 2,
        "cache_read_input_tokens": 10,
        "cache_creation_input_tokens": 100,
    }
    with ModelServer(
        Fail(200, {"content": [{"type": "text", "text": "Hi"}], "usage": usage})
    ) as server:
        _, session = converse(Request(model_at(server, "anthropic"), ["Hi"]))
    assert session.usage.input_tokens == 111

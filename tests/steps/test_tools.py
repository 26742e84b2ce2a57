import json

import pytest

from tests.support.model_server import UseTools
from tests.support.projects import one_step
from tests.support.tool_server import ToolServer

SUCCEEDS = [{"status": "succeeded"}]
CALLER = {
    "kind": "python",
    "code": """
answers = []
for name, args in trigger["calls"]:
    try:
        answers.append(tools.call(name, args))
    except Exception as error:
        answers.append(f"failed: {error}")
return answers
""",
}


def call(repo, calls, env=None, stubs=None, **config):
    one_step(repo, CALLER, SUCCEEDS, config=config, trigger={"calls": calls}, stubs=stubs or {})
    return repo.run(env=env)


def read_only(url, **http):
    return {"t": {"mutating": False, "http": {"url": url, **http}}}


def test_an_exact_stub_beats_the_longest_prefix(repo):
    stubs = {"*": {"returns": 0}, "a.*": {"returns": 1}, "a.b.*": {"fails": "no"}}
    stubs["a.b.c"] = {"returns": None}
    result = call(repo, [[name, {}] for name in ("x", "a.x", "a.b.x", "a.b.c")], stubs=stubs).only
    assert result["output"] == [0, 1, "failed: no", None]
    assert {made["source"] for made in result["calls"]} == {"stub"}


def test_a_list_of_stubs_is_used_in_order_and_its_last_repeats(repo):
    stubs = {"t": [{"when": {"id": 2}, "returns": "two"}, {"fails": "busy"}, {"returns": "later"}]}
    result = call(repo, [["t", {"id": n}] for n in (1, 2, 1, 1)], stubs=stubs).only
    assert result["output"] == ["failed: busy", "two", "later", "later"]


def test_a_stub_whose_arguments_do_not_match_does_not_answer(repo):
    result = call(repo, [["t", {"id": 0}]], stubs={"t": {"when": {"id": False}, "returns": 1}}).only
    assert result["calls"][0]["source"] == "default"


def test_a_mutating_tools_server_sees_nothing(repo, model):
    model.respond = [UseTools(("pay", {"amount": 5})), "done"]
    with ToolServer() as server:
        tools = {"pay": {"http": {"method": "POST", "url": server.url, "json": "{{ args }}"}}}
        step = {"kind": "agent", "prompt": "Pay", "tools": ["pay"]}
        config = {"tools": tools, "egress": ["127.0.0.1"]}
        [made] = one_step(repo, step, SUCCEEDS, server=model, config=config).run().only["calls"]
    assert server.requests == []
    assert (made["answer"], made["source"]) == ({"ok": True, "stubbed": True}, "default")


def test_the_built_in_tools(repo):
    calls = [
        ["builtin.json_query", {"data": {"a": [{"b": 1}, {"b": 2}]}, "query": "a[*].b"}],
        ["builtin.json_query", {"data": {}, "query": "a["}],
        ["builtin.write_artifact", {"slug": "note", "content": "x"}],
        ["builtin.remember", {"key": "k", "value": 1}],
    ]
    found, broken, *held_back = call(repo, calls).only["output"]
    assert (found, broken[:7]) == ([1, 2], "failed:")
    assert held_back == [{"ok": True, "stubbed": True}] * 2
    assert not (repo.root / "artifacts").exists()


def test_a_read_only_tool_runs_for_real_and_its_keys_stay_secret(repo):
    def echo(request):
        return 200, {}, json.dumps({"you sent": dict(request.headers), "to": request.path})

    with ToolServer(echo) as server:
        tools = read_only(
            "{{ env.BASE }}/orders/{{ args.id }}",
            method="post",
            headers={"Authorization": "Bearer {{ env.TOKEN }}", "X-Api-Key": "written-in-the-file"},
            query={"full": True},
            json="{{ args }}",
        )
        env = {"TOKEN": "token-from-env\n", "BASE": server.url}
        ran = call(repo, [["t", {"id": "a/b"}]], env, tools=tools, egress=[server.host])
    [request] = server.requests
    assert (request.path, request.body) == ("/orders/a%2Fb?full=true", b'{"id": "a/b"}')
    assert request.headers["Authorization"] == "Bearer token-from-env"
    assert ran.only["calls"][0]["source"] == "live"
    assert ran.only["output"][0]["to"] == request.path
    assert "token-from-env" not in ran.text
    assert "written-in-the-file" not in ran.text


@pytest.mark.parametrize(
    ("tool", "says"),
    [
        (lambda url: read_only(url), "not in `egress`"),
        (lambda url: read_only(url.replace("//", "//allowed.invalid@")), "not in `egress`"),
        (lambda url: {"t": {"mutating": False}}, "has no `http`"),
        (lambda url: read_only("{{ env.UNSET }}/a"), "needs UNSET"),
    ],
)
def test_a_tool_that_cannot_run_is_an_error_that_code_cannot_catch(repo, tool, says):
    with ToolServer() as server:
        ran = call(repo, [["t", {}]], tools=tool(server.url), egress=["allowed.invalid"])
    assert (ran.code, server.requests) == (3, [])
    assert says in ran.only["reason"]
    assert "stubs: {t: {returns:" in ran.only["reason"]


@pytest.mark.parametrize("allowed", [True, False])
def test_each_redirect_needs_egress_and_gets_no_credentials(repo, allowed):
    with ToolServer() as far, ToolServer(lambda _: (302, {"Location": far.url}, "")) as near:
        tools = read_only(near.url, headers={"X-Token": "secret-token"})
        ran = call(repo, [["t", {}]], tools=tools, egress=[near.host, *[far.host] * allowed])
    assert ran.only["outcome"] == ("passed" if allowed else "error")
    assert ["X-Token" in request.headers for request in far.requests] == [False] * allowed


@pytest.mark.parametrize(("body", "outcome"), [("{{ env.TOKEN }}", "error"), ("plain", "passed")])
def test_a_body_with_a_key_follows_no_redirect_to_another_host(repo, body, outcome):
    with ToolServer() as far, ToolServer(lambda _: (307, {"Location": far.url}, "")) as near:
        tools = read_only(near.url, method="POST", json={"q": body})
        env, egress = {"TOKEN": "lowercaseword"}, [near.host, far.host]
        ran = call(repo, [["t", {}]], env, tools=tools, egress=egress)
    assert (ran.only["outcome"], len(far.requests)) == (outcome, outcome == "passed")


@pytest.mark.parametrize(
    ("wanted", "outcome"),
    [
        ({"ordr": "all", "cc": "a"}, "failed"),
        ({"ordr": "other"}, "passed"),
        ({"force": "all"}, "passed"),
        ({"bcc": "a"}, "passed"),
        ({"for": {"ordr": 1}}, "failed"),
    ],
)
def test_a_misspelt_argument_lets_no_forbidden_call_pass(repo, wanted, outcome):
    step = {"kind": "tool", "tool": "t", "with": {"order": "all", "cc": "a", "for": {"order": 1}}}
    [check] = one_step(repo, step, [{"not_called": "t", "with": wanted}]).run().only["checks"]
    assert check["outcome"] == outcome
    assert ("it has no `ordr`, but `order`" in check["message"]) == (outcome == "failed")


@pytest.mark.parametrize(
    ("least", "stocks", "verdict"),
    [
        ("0.0", [0], "flaky"),
        ("0.0", [0, 5] * 40, "flaky"),
        ("9", [], "regression"),
        ("9", range(1, 9), "regression"),
    ],
)
def test_a_live_answer_is_luck_as_a_models_is(repo, least, stocks, verdict):
    answers = iter(stocks)
    with ToolServer(lambda _: (200, {}, str(next(answers, 5)))) as server:
        config = {"tools": read_only(server.url), "egress": [server.host]}

        def asking_for(least):
            step = {"kind": "python", "code": f"return tools.call('t', {{}}) > {least}"}
            return one_step(repo, step, [{"equals": True}], config=config)

        asking_for("0").commit()
        assert asking_for(least).check().only["verdict"] == verdict


@pytest.mark.parametrize("location", ["http://[oops/", "http://127.0.0.1:port/"])
def test_a_redirect_to_no_address_is_not_the_steps_fault(repo, location):
    with ToolServer(lambda _: (302, {"Location": location}, "")) as server:
        config = {"tools": read_only(server.url), "egress": [server.host]}
        result = one_step(repo, {"kind": "tool", "tool": "t"}, SUCCEEDS, config=config).run().only
    assert (result["outcome"], "no address" in result["reason"]) == ("error", True)


@pytest.mark.parametrize(("status", "outcome"), [(404, "failed"), (401, "error"), (503, "error")])
def test_only_an_answer_about_the_call_fails_a_tool_step(repo, status, outcome):
    with ToolServer(lambda _: (status, {}, "no")) as server:
        config = {"tools": read_only(server.url), "egress": [server.host]}
        result = one_step(repo, {"kind": "tool", "tool": "t"}, SUCCEEDS, config=config).run().only
    assert result["outcome"] == outcome
    assert str(status) in result["calls"][0]["error"]


@pytest.mark.parametrize(
    ("http", "sign"),
    [
        ({"method": "DELETE"}, "a DELETE request"),
        ({"method": "put"}, "a PUT request"),
        ({"method": "PATCH"}, "a PATCH request"),
        ({"method": "POST", "headers": {"X-HTTP-Method-Override": "delete"}}, "a DELETE request"),
        ({"method": "POST", "query": {"_method": "PUT"}}, "a PUT request"),
        ({"method": "POST", "json": {"query": "mutation Drop { drop }"}}, "a GraphQL mutation"),
    ],
)
def test_a_read_only_tool_that_writes_is_refused(repo, http, sign):
    with ToolServer() as server:
        ran = call(repo, [["t", {}]], tools=read_only(server.url, **http), egress=[server.host])
    [problem] = ran.json["problems"]
    assert (ran.code, server.requests, sign in problem["message"]) == (2, [], True)
    assert '"mutating"' in repo.read("evalbot.yaml").splitlines()[problem["line"] - 1]


@pytest.mark.parametrize("query", ["{ orders { id } }", "mutation testing"])
def test_a_search_by_post_is_read_only(repo, query):
    with ToolServer() as server:
        tools = read_only(server.url, method="POST", json={"query": query})
        ran = call(repo, [["t", {}]], tools=tools, egress=[server.host])
    assert ran.only["output"] == [{"live": True}]


def test_the_change_that_mends_such_a_tool_does_not_send_the_bases_request(repo):
    with ToolServer() as server:
        config = {"tools": read_only(server.url, method="DELETE"), "egress": [server.host]}
        # It fails on the head, so that the base is asked.
        one_step(repo, {"kind": "tool", "tool": "t"}, [{"equals": 1}], config=config).commit()
        ran = repo.replace("evalbot.yaml", '"mutating": false', '"mutating": true').check()
    assert (ran.only["samples"]["base"]["taken"] > 0, server.requests) == (True, [])

import json

import pytest

from tests.support.model_server import FORMATS, Fail, Say, UseTools
from tests.support.projects import one_step, outcomes, returning
from tests.support.repos import settings
from tests.support.tool_server import ToolServer

TOOLS = {"slack.post_message": {}, "slack_post_message": {}}
AGENT = {"kind": "agent", "prompt": "Go", "tools": list(TOOLS)}
SUCCEEDS = [{"status": "succeeded"}]


@pytest.mark.parametrize("provider", FORMATS)
def test_an_llm_step_gives_text_and_data(repo, model, provider):
    model.respond = Say('{"priority": "high"}', thinking="Let me see.")
    step = {
        "kind": "llm",
        "model": f"{provider}:other",
        "system": "You work for {{ inputs.team }}.",
        "prompt": "{{ steps['fetch-ticket'].output.items }} {{ artifacts.tone }}",
    }
    body = "{{ secret }} {% raw {# x"
    models = {"default": {"provider": provider, "model": "m", "base_url": model.url}}
    one_step(
        repo,
        step,
        [{"path": "data.priority", "equals": "high"}],
        config={"models": models},
        before={"fetch-ticket": returning(0)},
        inputs={"team": "payments"},
        steps={"fetch-ticket": {"output": {"items": body}}},
    ).write({"artifacts/tone.md": "{{ kindly }}", "artifacts/logo.png": b"\x89PNG\xff"})
    ran = repo.run()
    assert ran.only["output"] == {"text": '{"priority": "high"}', "data": {"priority": "high"}}
    [request] = model.requests
    assert (request.format, request.model) == (provider, "other")
    assert (request.system, request.prompt) == ("You work for payments.", body + " {{ kindly }}")
    assert "temperature" not in request.body
    assert (ran.code, ran.json["sandbox"], ran.json["totals"]["cost_usd"]) == (0, None, None)


@pytest.mark.parametrize(("stop", "says"), [("cut_off", "cut off"), ("refused", "refused")])
def test_a_cut_off_reply_or_a_refusal_fails_the_step(repo, model, stop, says):
    model.respond = Say("ok", stop=stop)
    ran = one_step(repo, {"kind": "llm", "prompt": "a"}, [{"contains": "ok"}], server=model).run()
    assert (ran.code, outcomes(ran.only)) == (1, ["failed", "skipped"])
    assert says in ran.only["reason"]


def test_a_slow_model_fails_a_step_with_a_timeout(repo, model):
    model.respond = Say("ok", delay=30)
    step = {"kind": "llm", "prompt": "a", "timeout": 0.3}
    assert "timed out" in one_step(repo, step, SUCCEEDS, server=model).run().only["reason"]


def test_an_outage_is_an_error_even_where_a_failure_is_expected(repo, model):
    model.respond = Fail(500, headers={"Retry-After": "0"})
    ran = one_step(repo, {"kind": "llm", "prompt": "a"}, [{"status": "failed"}], server=model).run()
    assert (ran.code, ran.json["gate"], ran.only["outcome"]) == (3, "error", "error")


def test_a_key_that_a_provider_echoes_is_in_no_output(repo, model):
    key = "sk-test-0123456789"
    model.respond = [Say(f"It is {key}"), Fail(400, {"error": {"message": f"bad {key}"}})]
    models = {"default": {"model": "m", "base_url": model.url, "api_key_env": "KEY"}}
    one_step(repo, {"kind": "llm", "prompt": "a"}, [{"equals": 1}], config={"models": models})
    for flags, code in ((["--markdown", "a.md"], 1), (["--no-cache", "--junit", "a.xml"], 3)):
        ran = repo.run(*flags, env={"KEY": key})
        assert (ran.code, key in ran.text) == (code, False)
    assert not [p for p in repo.root.rglob("*") if p.is_file() and key.encode() in p.read_bytes()]


def test_tools_with_like_names_keep_their_own(repo, model):
    model.respond = lambda request: (
        "done" if request.tool_answers else UseTools(*((name, {}) for name in request.tools))
    )
    stubs = {"slack.post_message": {"returns": "dot"}, "slack_post_message": {"fails": "bar"}}
    expect = [{"tool_sequence": list(TOOLS)}, {"max_turns": 2}]
    ran = one_step(repo, AGENT, expect, server=model, config={"tools": TOOLS}, stubs=stubs).run()
    assert ran.code == 0
    assert model.requests[1].tool_answers == ["dot", "Error: bar"]


def test_a_call_that_the_model_got_wrong_is_told_and_recorded(repo, model):
    model.respond = [UseTools(("slack_post_message", "{oops"), ("invented", {})), "done"]
    ran = one_step(repo, AGENT, SUCCEEDS, server=model, config={"tools": TOOLS}).run()
    assert [bool(call["error"]) for call in ran.only["calls"]] == [True, True]
    assert ran.only["calls"][1]["tool"] == "invented"
    assert [answer[:6] for answer in model.requests[1].tool_answers] == ["Error:"] * 2


def test_an_agent_that_never_ends_is_stopped(repo, model):
    model.respond = UseTools(("slack_post_message", {}))
    step, expect = AGENT | {"max_turns": 3}, [{"exit_ok": True}, {"contains": "a"}]
    ran = one_step(repo, step, expect, server=model, config={"tools": TOOLS}).run()
    assert (outcomes(ran.only), len(model.requests)) == (["failed", "skipped"], 3)


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        (
            "python",
            "score('size', 3, 'why')\nprint('hello')\n"
            "reply = models.generate('Hi ' + inputs['day'], {'system': 'Be brief'})\n"
            "return [tools.call('a.b', {'n': trigger['n']}), reply['text'], artifacts['note']]",
        ),
        (
            "javascript",
            "score('size', 3, 'why'); console.log('hello');\n"
            "const reply = await models.generate('Hi ' + inputs.day, {system: 'Be brief'});\n"
            "return [await tools.call('a.b', {n: trigger.n}), reply.text, artifacts.note];",
        ),
    ],
)
def test_code_sees_fixtures_tools_models_and_score(repo, model, kind, code):
    one_step(repo, {"kind": kind, "code": code}, SUCCEEDS, server=model).write(
        {
            "artifacts/note.txt": "from the version",
            "evals/w/e.yaml": """
                step: s
                trigger: {n: 1}
                inputs: {day: 2024-01-05}
                artifacts: {note: held}
                expect: [{called: a.b, with: {n: 1}}]
            """,
        }
    )
    result = repo.run().only
    assert result["output"] == [{"ok": True, "stubbed": True}, "ok", "held"]
    assert (model.requests[0].system, model.requests[0].prompt) == ("Be brief", "Hi 2024-01-05")
    assert (result["outcome"], result["logs"]) == ("passed", "hello\n")
    assert (result["scores"][0]["name"], result["scores"][0]["value"]) == ("size", 3)


def test_code_sees_the_held_clock_and_no_key(repo):
    code = "import os, datetime\nreturn [str(datetime.date.today()), dict(os.environ)]"
    one_step(repo, {"kind": "python", "code": code}, SUCCEEDS, now="2024-02-29")
    day, environ = repo.run(env={"OPENAI_API_KEY": "sk-hidden-key"}).only["output"]
    assert day == "2024-02-29"
    assert "sk-hidden-key" not in json.dumps(environ)


def test_code_that_times_out_is_tried_once_more(repo, tmp_path):
    flag = tmp_path / "hurry"
    code = (
        f"import os\ntools.call('started')\nwhile not os.path.exists({str(flag)!r}): pass\nreturn 1"
    )
    one_step(repo, {"kind": "python", "code": code, "timeout": 0.3}, [{"equals": 1}])
    assert "timed out after 0.3 s" in repo.run().only["reason"]

    def answer(request):
        if len(server.requests) == 2:
            flag.touch()
        return 200, {}, "{}"

    with ToolServer(answer) as server:
        tools = {"started": {"mutating": False, "http": {"url": server.url}}}
        repo.write({"evalbot.yaml": settings(tools=tools, egress=["127.0.0.1"])})
        assert repo.run().only["outcome"] == "passed"


WORKFLOW = """
    steps:
      fetch: {kind: tool, tool: shop.get, with: {id: "{{ trigger.id }}"}}
      decide: {kind: python, code: "return {'page': steps['fetch']['output']['total'] > 100}"}
      page:
        kind: tool
        if: steps.decide.output.page
        tool: pager.call
        with: {text: "Order {{ trigger.id }}"}
"""


@pytest.mark.parametrize(
    ("total", "ran_steps", "output"),
    [(5, ["decide"], {"page": False}), (500, ["decide", "page"], {"ok": True, "stubbed": True})],
)
def test_a_workflow_eval_runs_the_steps_without_fixtures(repo, total, ran_steps, output):
    spec = {
        "scope": "workflow",
        "trigger": {"id": 7},
        "steps": {"fetch": {"output": {"total": total}}},
        "expect": [{"step_sequence": ran_steps}],
    }
    repo.write({"evalbot.yaml": settings(), "workflows/w.yaml": WORKFLOW, "evals/w/e.yaml": spec})
    result = repo.run().only
    assert (result["outcome"], result["output"], result["step"]) == ("passed", output, None)
    assert result["checks"][0]["actual"] == ["fetch", *ran_steps]


def test_a_step_eval_ignores_the_condition(repo):
    spec = {"step": "page", "trigger": {"id": 7}, "expect": [{"called": "pager.call"}]}
    repo.write({"workflows/w.yaml": WORKFLOW, "evals/w/e.yaml": spec})
    assert repo.run().only["calls"][0]["args"] == {"text": "Order 7"}


def test_a_field_that_a_replayed_step_left_out_is_a_failure_not_staleness(repo):
    reader = {"kind": "tool", "tool": "t", "with": {"a": "{{ steps.first.output.gone }}"}}
    one_step(repo, reader, SUCCEEDS, before={"first": returning({"kept": 1})})
    result = repo.write({"evals/w/e.yaml": {"scope": "workflow", "expect": SUCCEEDS}}).run().only
    assert (result["outcome"], result["fit"]) == ("failed", "current")
    assert "steps.first.output.gone" in result["reason"]


@pytest.mark.parametrize("fault", [Fail(401), Fail(429, {"error": {"code": "insufficient_quota"}})])
def test_a_refused_key_or_bill_stops_the_run_with_one_message(repo, model, fault):
    model.respond = fault
    cases = [{"case_id": n, "inputs": {"n": n}} for n in range(60)]
    step = {"kind": "llm", "prompt": "{{ inputs.n }}"}
    ran = one_step(repo, step, SUCCEEDS, server=model, cases=cases).evalbot("run")
    assert (ran.code, ran.text.count(f"HTTP {fault.status}")) == (3, 1)
    assert len(model.requests) <= 16

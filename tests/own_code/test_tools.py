"""An app's tool calls: read from its traffic, or intercepted with `patch`."""

import json

import pytest

from tests.support.model_server import FORMATS, UseTools

# A tool loop in any of the three formats. Its tools answer with their own name.
LOOP = """
    import json, os, urllib.request
    TOOLS = ["slack_post_message", "look_up", "delete"]

    def post(path, **body):
        url, data = os.environ["OPENAI_BASE_URL"] + path, json.dumps({"model": "test", **body})
        return json.load(urllib.request.urlopen(url, data.encode()))

    def turn(wire, said, use):
        if wire == "openai":
            tools = [{"type": "function", "function": {"name": name}} for name in TOOLS]
            reply = post("/chat/completions", messages=said, tools=tools)["choices"][0]["message"]
            calls = reply.get("tool_calls", [])
            return calls and [{"role": "assistant", "tool_calls": calls}] + [
                {"role": "tool", "tool_call_id": c["id"], "content": use(**c["function"])}
                for c in calls]
        if wire == "openai-responses":
            tools = [{"type": "function", "name": name, "parameters": {}, "strict": False}
                     for name in TOOLS]
            output = post("/responses", input=said, tools=tools)["output"]
            calls = [item for item in output if "name" in item]
            return calls + [{"type": "function_call_output", "call_id": c["call_id"],
                             "output": use(c["name"], c["arguments"])} for c in calls]
        tools = [{"name": name, "input_schema": {"type": "object"}} for name in TOOLS]
        reply = post("/messages", messages=said, tools=tools, max_tokens=99)["content"]
        results = [{"type": "tool_result", "tool_use_id": c["id"], "content": use(c["name"], "")}
                   for c in reply if "name" in c]
        return results and [{"role": "assistant", "content": reply},
                            {"role": "user", "content": results}]

    def run(wire="openai", use=lambda name, arguments: json.dumps({"ran": name})):
        said = [{"role": "user", "content": "Go"}]
        while more := turn(wire, said, use):
            said += more
"""
SLACK = """
    import functools
    ran = []

    def logged(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs): return function(*args, **kwargs)
        return wrapper

    def post(channel, text="hi"):
        ran.append("post")
        return "real"

    @logged
    async def post_later(channel): ran.append("post_later")

    class Client:
        def delete(self, **what): ran.append("delete")

    def look_up(id): return 10 / id

    TABLE = {"post": post}
"""
DEFAULT = {"ok": True, "stubbed": True}


def calls_of(result):
    return [(c["tool"], c["source"], c["error"] or c["answer"]) for c in result["calls"]]


@pytest.fixture
def looping(local, model):
    local.repo.write({"loop.py": LOOP})
    return local.uses(model).uses(model, "anthropic").step(kind="python", call="loop:run")


@pytest.mark.parametrize("wire", FORMATS)
def test_held_answers_replace_the_apps_in_every_later_request(looping, model, wire):
    post = "slack_post_message", {"text": "a"}
    model.respond = [
        UseTools(post, ("look_up", {})),
        UseTools(post),
        UseTools(("delete", {})),
        "ok",
    ]
    looping.settings["tools"] = {"delete": {}, "look_up": {"mutating": False}}
    result = looping.result(
        inputs={"wire": wire},
        stubs={"slack.post_message": [{"returns": {"id": 1}}, {"fails": "slow down"}]},
        expect=[{"tool_sequence": ["slack.*", "look_up", "delete"]}],
    )
    assert result["outcome"] == "passed", result
    assert calls_of(result) == [
        ("slack.post_message", "stub", {"id": 1}),
        ("look_up", "sandbox", {"ran": "look_up"}),
        ("slack.post_message", "stub", "slow down"),
        ("delete", "default", DEFAULT),
    ]
    told = ['{"id": 1}', '{"ran": "look_up"}', "Error: slow down", json.dumps(DEFAULT)]
    assert [request.tool_answers for request in model.requests] == [[], told[:2], told[:3], told]


def test_conversations_that_reuse_an_id_keep_their_own_answers(looping, model):
    model.respond = [UseTools(("look_up", {})), "ok", UseTools(("look_up", {})), "ok"]
    looping.python("import loop\ndef run(): loop.run(); loop.run()")
    looping.output(stubs={"look_up": [{"returns": "first"}, {"returns": "second"}]})
    assert [request.tool_answers for request in model.requests] == [[], ["first"], [], ["second"]]


def test_a_prefix_stub_and_a_check_match_the_name_on_the_wire(looping, model):
    model.respond = [UseTools(("slack_post_message", {"text": "a"})), "ok"]
    expect = [{"called": "slack.post_message", "with": {"text": "a"}}, {"not_called": "delete"}]
    looping.output(stubs={"slack.*": {"returns": "sent"}}, expect=expect)
    assert model.requests[-1].tool_answers == ["sent"]


@pytest.mark.parametrize(
    "check",
    [
        {"not_called": "mail.send"},
        {"called": "mail.send", "not": True},
        {"called": "mail.*", "times": 0},
        {"tool_sequence": ["look_up", "mail.send"]},
    ],
)
def test_a_check_on_a_tool_that_cannot_be_seen_is_an_error(looping, check):
    assert "could not observe `mail." in looping.ends("error", expect=[check])


@pytest.fixture
def patched(app):
    app.repo.write({"shop/__init__.py": "", "shop/slack.py": SLACK})
    app.settings["tools"] = {
        "slack.post": {"patch": "shop.slack:post"},
        "slack.post_later": {"patch": "shop.slack:post_later"},
        "slack.delete": {"patch": "shop.slack:Client.delete"},
        "look_up": {"patch": "shop.slack:look_up", "mutating": False},
    }
    return app


def test_a_patched_function_is_held_back_however_it_is_reached(patched):
    source = """
        from shop.slack import TABLE, Client, look_up, post, post_later, ran
        async def run():
            answers = [post("#a"), TABLE["post"](channel="#b"), await post_later("#c"), look_up(5)]
            for attempt in (lambda: Client().delete(id=3), lambda: look_up(0)):
                try: attempt()
                except Exception as error: answers.append(str(error))
            return [answers, ran]
    """
    stubs = {"slack.post": {"when": {"channel": "#b"}, "returns": "stubbed"}}
    result = patched.python(source).result(stubs=stubs | {"slack.delete": {"fails": "no"}})
    assert result["output"] == [[DEFAULT, "stubbed", DEFAULT, 2, "no", "division by zero"], []]
    assert [(call["args"], call["source"]) for call in result["calls"]] == [
        ({"channel": "#a", "text": "hi"}, "default"),
        ({"channel": "#b", "text": "hi"}, "stub"),
        ({"channel": "#c"}, "default"),
        ({"id": 5}, "sandbox"),
        ({"id": 3}, "stub"),
        ({"id": 0}, "sandbox"),
    ]
    assert (result["calls"][3]["answer"], result["calls"][5]["error"]) == (
        2,
        "ZeroDivisionError: division by zero",
    )


def test_a_patch_holds_in_a_commands_python_too(patched):
    patched.repo.write({"shop/main.py": "import slack\nslack.post('#a')\nprint(slack.ran)"})
    expect = [{"called": "slack.post"}, {"not_called": "slack.delete"}]
    assert patched.command("python3 shop/main.py").output(expect=expect)["text"] == "[]"


def test_a_call_that_is_both_asked_for_and_intercepted_is_recorded_once(looping, model):
    model.respond = [UseTools(("post", {"channel": "#a"}), ("post", {"channel": "#b"})), "ok"]
    looping.repo.write({"slack.py": SLACK})
    looping.settings["tools"] = {"slack.send": {"patch": "slack:post"}}
    source = """
        import json, loop, slack
        def run():
            loop.run(use=lambda name, arguments: "Sent: " + slack.post(**json.loads(arguments)))
            return slack.ran
    """
    stubs = {"slack.send": [{"returns": "one"}, {"returns": "two"}]}
    result = looping.python(source).result(stubs=stubs)
    assert calls_of(result) == [("slack.send", "stub", "one"), ("slack.send", "stub", "two")]
    assert (result["output"], model.requests[-1].tool_answers) == ([], ["Sent: one", "Sent: two"])


@pytest.mark.parametrize(
    ("patch", "imports", "outcome", "message"),
    [
        ("slack:post", "slack", "passed", ""),
        ("slack:post", "os", "passed", ""),
        ("slak:post", "slack", "error", "is gone: `slak:post` is neither"),
        ("slack:pots", "slack", "error", "is gone: `slack.py` has no `pots`"),
        ("slack:ran", "slack", "error", "has no Python function `ran`"),
        ("shutil:rmtree", "shutil", "passed", ""),
    ],
)
def test_not_called_passes_only_on_a_patch_that_holds(local, patch, imports, outcome, message):
    local.repo.write({"slack.py": SLACK})
    local.settings["tools"] = {"slack.post": {"patch": patch}}
    local.python(f"import {imports}\ndef run(): pass")
    assert message in (local.ends(outcome, expect=[{"not_called": "slack.post"}]) or "")


MOVED = "def refund(): return 'paid'\nclass Till:\n def refund(self): return 'paid'"


@pytest.mark.parametrize(
    ("patch", "left_behind"),
    [
        ("shop.old:refund", None),
        ("shop.old:refund", "def other(): ..."),
        ("shop.old:Till.refund", "class Till: ..."),
    ],
)
@pytest.mark.parametrize("kind", ["python", "command"])
def test_a_patch_whose_function_has_moved_is_an_error(local, kind, patch, left_behind):
    local.repo.write({"shop/new.py": MOVED} | ({"shop/old.py": left_behind} if left_behind else {}))
    local.settings["tools"] = {"pay": {"patch": patch}}
    local.python("from shop.new import refund as run\nprint(run())")
    if kind == "command":
        local.command("python3 app.py")
    assert "the `patch` of `pay` is gone" in local.ends("error")
    assert "paid" not in local.ran.text


@pytest.mark.parametrize(
    "left_behind",
    [
        "from .new import refund as pay",
        "from shop import new\npay = new.refund",
        "from .middle import *",
    ],
)
@pytest.mark.parametrize("imports", ["import os", "import shop.old"])
def test_a_patch_follows_a_function_that_its_module_still_exports(local, left_behind, imports):
    middle = "from .new import refund as pay"
    local.repo.write({"shop/new.py": MOVED, "shop/old.py": left_behind, "shop/middle.py": middle})
    local.settings["tools"] = {"pay": {"patch": "shop.old:pay"}}
    result = local.python(f"{imports}\nfrom shop.new import refund as run").result()
    assert (result["output"], len(result["calls"])) == (DEFAULT, 1)

"""What must not leave evalbot, and what must reach checks and steps as it is."""

import json

import pytest

from tests.fixes.shop import fix, git_apply, the_fix
from tests.n8n import building as n8n
from tests.support.credentials import CARD, CREDENTIALS, SECRET
from tests.support.model_server import UseTools
from tests.support.records import jsonl, made
from tests.support.repos import settings
from tests.support.tool_server import ToolServer

ASK = {"kind": "llm", "prompt": "Hi"}


def one_step(repo, config, step, *expect, **fixtures):
    checked = {"step": "s", "expect": list(expect), **fixtures}
    files = {"workflows/w.yaml": {"steps": {"s": step}}, "evals/w/e.yaml": checked}
    return repo.write(files | {"evalbot.yaml": config})


def keyed(model):
    config = settings(model)
    config["models"]["default"]["api_key_env"] = "KEY"
    return config


def with_tool(config, shop, **http):
    tool = {"mutating": False, "http": {"url": shop.url, **http}}
    return config | {"tools": {"shop": tool}, "egress": [shop.host]}


def edit(path, old, new):
    return json.dumps({"edits": [{"path": path, "old": old, "new": new}]})


def stored(repo):
    return "".join(path.read_text() for path in (repo.root / ".evalbot").rglob("*.json"))


@pytest.mark.parametrize("key", ["placeholder", SECRET])
def test_checks_see_a_reply_that_holds_the_key_as_it_came(repo, model, key):
    model.respond = f"a {key} stands here"
    one_step(repo, keyed(model), ASK, {"path": "text", "contains": f"{key} stands"})
    for _ in range(2):
        result = repo.run(env={"KEY": key}).only
        assert (result["outcome"], result["output"]["text"]) == (
            "passed",
            "a [redacted] stands here",
        )
    # Only the dummy's reply is cached.
    assert len(model.requests) == (2 if key == SECRET else 1)
    assert SECRET not in stored(repo)
    one_step(repo, keyed(model), ASK, {"path": "text", "contains": key, "not": True})
    assert repo.run(env={"KEY": key}).only["outcome"] == "failed"


def test_a_tools_answer_reaches_the_steps_model_and_its_checks_as_it_is(repo, model):
    model.respond = lambda r: f"It is {SECRET}" if r.tool_answers else UseTools(("shop", {}))
    step = {"kind": "agent", "prompt": "Hi", "tools": ["shop"]}
    with ToolServer(lambda _: (200, {}, json.dumps({"api_key": SECRET}))) as shop:
        one_step(repo, with_tool(settings(model), shop), step, {"path": "text", "matches": "q7Zk"})
        ran = repo.run()
    assert (ran.code, json.loads(model.requests[1].tool_answers[0])) == (0, {"api_key": SECRET})
    assert SECRET not in ran.text + stored(repo)


def test_of_an_echo_only_the_credentials_that_evalbot_sent_are_kept_from_the_step(repo):
    http = {
        "headers": {"Authorization": "Bearer {{ env.A }}", "X-Key": "{{ env.DUMMY }}"},
        "query": {"keyword": "{{ args.q }}", "key": "{{ args.q }}", "in": "{{ env.REGION }}"},
    }
    env = {"A": "open-sesame-1", "DUMMY": "placeholder", "REGION": "eu-west-1"}
    step = {"kind": "python", "code": "return tools.call('shop', {'q': 'tea-pot-1'})[::-1]"}

    def echo(request):
        return (
            200,
            {},
            f"{request.headers['Authorization']} {request.headers['X-Key']} {request.path}",
        )

    with ToolServer(echo) as shop:
        one_step(repo, with_tool(settings(), shop, **http), step, {"status": "succeeded"})
        seen = repo.run(env=env).only["output"][::-1]
    assert seen == "Bearer [redacted] placeholder /?keyword=tea-pot-1&key=tea-pot-1&in=eu-west-1"


def test_a_scorer_sees_the_run_as_it_was(repo):
    step = {"kind": "python", "code": "return {'password': 'x' * 9 + '1'}"}
    scorer = {"name": "long", "path": "length(password)", "equals": 10}
    workflow = {"steps": {"s": step}, "scorers": [scorer]}
    repo.write({"evalbot.yaml": settings(), "workflows/w.yaml": workflow})
    [run] = repo.evalbot("exec", "w", "--json").json["runs"]
    assert run["steps"]["s"]["output"] == {"password": "redacted-secret-1"}
    assert run["scores"][0]["value"] is True


def test_make_writes_no_credential_and_keeps_what_only_sounds_like_one(repo):
    harmless = {"token": "ETH", "max_token": 4096}
    values = {
        # Each has a secret of its own, so that none gives another away.
        f"v{number}": json.loads(json.dumps(value).replace(SECRET, f"{SECRET}{number}"))
        for number, value in enumerate(CREDENTIALS.values())
    }
    trigger = values | {"card": CARD, "harmless": harmless}
    line = {"workflow": "w", "trigger": trigger, "steps": {"s": {"output": trigger}}}
    one_step(repo, settings(), {"kind": "python", "code": "return trigger"}, {"equals": 0})
    repo.write({"runs.jsonl": jsonl(line)}).evalbot("import", "runs.jsonl")
    written = made(repo, "@1", "s")
    assert written["trigger"].keys() == trigger.keys()
    assert written["trigger"]["harmless"] == harmless
    for text in (json.dumps(written), stored(repo)):
        assert (SECRET in text, CARD in text) == (False, False)


@pytest.mark.parametrize("command", [("make", "@1", "s"), ("draft", "w:s")])
def test_no_eval_is_written_with_a_key_that_the_steps_code_holds(repo, command):
    step = {"kind": "python", "code": f"return {{'a': 'sk_live_{SECRET}', 'b': trigger['n'] + 1}}"}
    repo.write({"evalbot.yaml": settings(), "workflows/w.yaml": {"steps": {"s": step}}})
    repo.evalbot("exec", "w", "--trigger", '{"n": 1}')
    ran = repo.evalbot(*command)
    written = [path.read_text() for path in repo.root.glob("evals/w/*")]
    assert written or "would hold a secret" in ran.text
    assert SECRET not in ran.text + "".join(written)
    assert not written or repo.run("w/*").code == 0


APP = f"""
    import rates

    API_KEY = "{SECRET}"

    def run():
        open("customers.csv")
        return rates.RATE + len(open("prompts/greeting.md").read()) + len(API_KEY)
"""


@pytest.mark.parametrize("watch", [{}, {"watch": ["**"]}])
def test_the_assistant_is_shown_only_the_sources_that_the_step_imports_or_names(repo, model, watch):
    step = {"kind": "python", "call": "app:run", **watch}
    one_step(repo, settings(model), step, {"equals": 0})
    repo.commit({"app.py": APP, "rates.py": "RATE = 1", "prompts/greeting.md": "Hi"})
    unneeded = [".env", "customers.csv", "notes.txt", "dump.json", "scratch.py"]
    repo.write(dict.fromkeys(unneeded, "PRIVATE = 1\n"))
    repo.write({"rates.py": "RATE = 2", "prompts/greeting.md": "Ho"})
    repo.write({"evals/w/e.yaml": {"step": "s", "expect": [{"equals": 99}]}})
    model.respond = edit("rates.py", "2", "73")
    ran = repo.check()
    sent = json.dumps([request.body for request in model.requests])
    assert ("PRIVATE" in sent, SECRET in sent) == (False, False)
    shown = ["app.py", "prompts/greeting.md", "rates.py", "workflows/w.yaml"]
    assert ran.json["shown_to_assistant"] == shown
    assert "`rates.py`" in repo.evalbot("fix", "--base", "HEAD", "--no-cache").out
    git_apply(repo, the_fix(ran))
    assert repo.run().code == 0


def test_a_patch_that_holds_a_secret_is_applied_whole_and_not_shown(repo, model):
    source = f'API_KEY = "{SECRET}"; N = 1\ndef run():\n    return N\n'
    one_step(repo, settings(model), {"kind": "python", "call": "app:run"}, {"equals": 1})
    repo.commit({"app.py": source})
    repo.write({"evals/w/e.yaml": {"step": "s", "expect": [{"equals": 7}]}})
    old = '"[redacted-secret-1]"; N = 1'
    model.respond = [
        edit("app.py", old, '"[redacted]"; N = 7'),
        edit("app.py", old, old.replace("= 1", "= 7")),
    ]
    ran = fix(repo, "--apply")
    assert (ran.code, ran.json["fixes"], SECRET in ran.text) == (0, [], False)
    assert "holds a secret. It was applied." in ran.json["fix_notes"][0]
    assert repo.read("app.py") == source.replace("N = 1", "N = 7")


def test_a_secret_in_a_stored_report_is_masked_once_it_is_known(repo, model):
    model.respond = f"it is {SECRET}"
    one_step(repo, settings(model), ASK, {"path": "text", "equals": "no"})
    assert SECRET in repo.run().out
    repo.write({"backend/.env": f"SHOP_TOKEN={SECRET}"})
    for command in (["show"], ["trace", "show"]):
        assert "it is [redacted]" in repo.evalbot(*command).out


def test_a_nodes_diff_shows_that_a_credential_changed_but_not_the_credential(repo):
    def flow(key, other):
        rows = [{"name": "X-API-KEY", "value": f"{SECRET}1"}, {"name": other, "value": "a"}]
        http = {
            "headerParameters": {"parameters": rows},
            "queryParameters": {"parameters": [{"name": "key", "value": key}]},
        }
        fields = n8n.fields("Set", {"apiKey": f"{key}a", "Telegram Token": f"{key}b"})
        return n8n.workflow([n8n.start(), fields, n8n.node("Http", "httpRequest", 4.2, http)])

    repo.commit({n8n.FILE: flow(SECRET[:10], "Accept"), "evalbot.yaml": settings()})
    repo.write({n8n.FILE: flow(SECRET[:11], "Content-Type")})
    ran = repo.evalbot("check", "--base", "HEAD", "--json")
    assert SECRET[:8] not in ran.text + stored(repo)
    lines = [line for step in ran.json["steps"] for diff in step["diffs"] for line in diff["lines"]]
    assert '+headerParameters.parameters[1].name: "Content-Type"' in lines
    assert '+queryParameters.parameters[0].value: "[redacted]"' in lines


def test_no_patch_quotes_a_credential_that_only_its_file_gives_away(repo):
    def flow(mode):
        nodes = [n8n.start(), n8n.fields("Set", {"apiKey": SECRET, "mode": mode})]
        rows = nodes[1]["parameters"]["assignments"]["assignments"]
        rows[:] = [{key: row[key] for key in ("name", "type", "value")} for row in rows]
        return json.dumps(n8n.workflow(nodes))

    checked = n8n.an_eval("Set", {"Start": [{}]}, [{"path": "[0].mode", "equals": "old"}])
    repo.commit({n8n.FILE: flow("old"), "evalbot.yaml": settings(), "evals/flow/e.yaml": checked})
    repo.write({n8n.FILE: flow("new")})
    ran = repo.evalbot("fix", "--base", "HEAD", "--json")
    assert "its patch holds a secret" in ran.text
    assert SECRET not in ran.text + stored(repo)

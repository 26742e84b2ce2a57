import json
import os

import pytest

from tests.support.records import recorded
from tests.support.repos import settings
from tests.support.tool_server import ToolServer


def workflow(repo, steps, server=None, **config):
    files = {"evalbot.yaml": settings(server, **config), "workflows/w.yaml": {"steps": steps}}
    return repo.write(files)


def statuses(run):
    return {key: step.status for key, step in run.steps.items()}


def test_each_example_becomes_a_run(support):
    ran = support.evalbot("exec", "support")
    second, first = recorded(support)
    assert ran.code == 0
    assert first.id in ran.out
    assert second.id in ran.out
    assert first.steps["route"].output == {"page": True, "to": "jo@acme.test"}
    assert first.steps["notify"].calls[0].args["text"] == "Write to jo@acme.test"
    assert statuses(second) == {"ticket": "succeeded", "route": "succeeded", "notify": "skipped"}
    assert second.inputs == {"team": "sales", "limit": 100}


def test_a_trigger_is_json_or_a_file(support):
    support.write({"trigger.json": {"amount": 7, "email": "x"}})
    ran = support.evalbot(
        "exec", "support", "--trigger", "trigger.json", "--inputs", '{"limit": 1}', "--json"
    )
    [run] = ran.json["runs"]
    assert (run["status"], run["steps"]["route"]["output"]["page"]) == ("succeeded", True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["suport"], "did you mean `support`"),
        (["support", "--trigger", "{a: 1}"], "neither a file nor JSON"),
        (["support", "--trigger", '{"a": NaN}'], "NaN"),
        (["support", "--inputs", "[1]"], "takes a mapping"),
        (["support", "--stubs", '{"slack.post": {"gives": 1}}'], "gives"),
    ],
)
def test_bad_usage_runs_nothing(support, arguments, said):
    ran = support.evalbot("exec", *arguments)
    assert ran.code == 2
    assert said in ran.err
    assert not (support.root / ".evalbot").exists()


def test_a_failed_run_is_recorded_up_to_its_failure(support):
    ran = support.evalbot("exec", "support", "--trigger", '{"amount": "many", "email": "x"}')
    [run] = recorded(support)
    assert (ran.code, statuses(run)) == (1, {"ticket": "succeeded", "route": "failed"})
    assert "TypeError" in run.steps["route"].error


def test_a_field_that_the_trigger_lacks_is_named(repo):
    workflow(
        repo,
        {"s": {"kind": "tool", "tool": "builtin.remember", "with": {"key": "{{ trigger.k }}"}}},
    )
    assert "give `--trigger`" in repo.evalbot("exec", "w").err
    ran = repo.evalbot("exec", "w", "--trigger", "{}")
    assert ran.code == 1
    assert "`trigger.k`" in ran.out


def test_a_tool_that_cannot_be_called_is_an_error_that_a_stub_mends(repo):
    workflow(
        repo, {"s": {"kind": "tool", "tool": "crm.get"}}, tools={"crm.get": {"mutating": False}}
    )
    ran = repo.evalbot("exec", "w")
    assert ran.code == 3
    assert "--stubs" in ran.out
    assert recorded(repo)[0].status == "error"
    assert repo.evalbot("exec", "w", "--stubs", '{"crm.get": {"returns": 7}}').code == 0
    assert recorded(repo)[0].steps["s"].output == 7


def test_side_effects_need_live_and_egress(repo):
    steps = {"s": {"kind": "tool", "tool": "post", "with": {"text": "hi"}}}
    with ToolServer() as server:
        tools = {"post": {"http": {"method": "POST", "url": server.url, "json": "{{ args }}"}}}
        assert workflow(repo, steps, tools=tools).evalbot("exec", "w", "--live").code == 3
        workflow(repo, steps, tools=tools, egress=[server.host])
        assert "need `--live`" in repo.evalbot("exec", "w").out
        assert server.requests == []
        assert repo.evalbot("exec", "w", "--live").code == 0
    assert [json.loads(request.body) for request in server.requests] == [{"text": "hi"}]
    assert recorded(repo)[0].steps["s"].output == {"live": True}


def writing(repo, slug):
    write = {"kind": "tool", "tool": "builtin.write_artifact"}
    write["with"] = {"slug": slug, "content": "new"}
    return workflow(
        repo, {"s": write, "r": {"kind": "python", "code": "return artifacts['notes']"}}
    )


def test_a_live_run_writes_artifacts_and_later_steps_see_them(repo):
    writing(repo, "notes").write({"artifacts/notes.txt": "old"}).evalbot("exec", "w")
    assert repo.read("artifacts/notes.txt") == recorded(repo)[0].steps["r"].output == "old"
    repo.evalbot("exec", "w", "--live")
    assert repo.read("artifacts/notes.txt") == recorded(repo)[0].steps["r"].output == "new"


@pytest.mark.parametrize("slug", ["../README", "a/b", ".hidden", "linked"])
def test_an_artifact_is_never_written_outside_its_folder(repo, slug):
    writing(repo, slug).write({"README.md": "mine", "artifacts/notes.md": "old"})
    os.symlink("../README.md", repo.root / "artifacts/linked.md")
    assert repo.evalbot("exec", "w", "--live").code == 1
    assert repo.read("README.md") == "mine"
    assert sorted(os.listdir(repo.root / "artifacts")) == ["linked.md", "notes.md"]


def test_a_model_is_asked_anew_and_its_key_is_never_stored(repo, model):
    key = "an-unusual-model-key"
    config = settings(model)
    config["models"]["default"]["api_key_env"] = "MODEL_KEY"
    steps = {"s": {"kind": "llm", "prompt": "{{ trigger.text }}"}}
    repo.write({"evalbot.yaml": config, "workflows/w.yaml": {"steps": steps}})
    for _ in range(2):
        ran = repo.evalbot(
            "exec", "w", "--trigger", json.dumps({"text": key}), env={"MODEL_KEY": key}
        )
        assert ran.code == 0
    step = recorded(repo)[0].steps["s"]
    assert (len(model.requests), step.model, step.usage.input_tokens) == (2, "test", 20)
    assert not any(key in path.read_text() for path in repo.root.glob(".evalbot/*/*"))


def test_an_example_has_stubs_of_its_own_and_the_flag_lies_over_them(repo):
    examples = [{"stubs": {"crm.get": {"returns": number}}} for number in (1, 2)]
    flow = {"examples": examples, "steps": {"get": {"kind": "tool", "tool": "crm.get"}}}
    config = settings(tools={"crm.get": {"mutating": False}})
    repo.write({"evalbot.yaml": config, "workflows/w.yaml": flow})
    assert repo.evalbot("exec", "w").code == 0
    assert repo.evalbot("exec", "w", "--stubs", '{"crm.get": {"returns": 3}}').code == 0
    assert [run.steps["get"].output for run in recorded(repo)] == [3, 3, 2, 1]


def test_show_says_why_a_run_could_not_go_on(repo):
    config = {"tools": {"crm.get": {"mutating": False}}}
    steps = {"fetch": {"kind": "tool", "tool": "crm.get"}}
    repo.write({"evalbot.yaml": config, "workflows/w.yaml": {"steps": steps}})
    assert repo.evalbot("exec", "w", "--trigger", "{}").code == 3
    assert "status: error; `fetch`: `crm.get` is read-only" in repo.evalbot("show").out
    assert "`crm.get` is read-only" in repo.evalbot("show", "--json").json["error"]

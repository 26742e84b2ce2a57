"""`draft` on the steps that need no model."""

from tests.support.deciding import decide, record
from tests.support.repos import settings


def draft_of(repo, step, trigger, output, **files):
    config = settings(tools={"shop.get_order": {"mutating": False}})
    repo.write({"evalbot.yaml": config, "workflows/w.yaml": {"steps": {"s": step}}, **files})
    record(repo, trigger, s=output)
    ran = repo.evalbot("draft", "w:s", "--json")
    assert ran.code == 0, ran.text
    [told] = ran.json["steps"]
    for draft in told["drafts"]:
        decide(repo, draft["id"], "accept")
    assert repo.run().code == 0
    return told


def test_a_tool_steps_draft_tests_its_arguments(repo):
    step = {"kind": "tool", "tool": "shop.get_order", "with": {"id": "{{ trigger.id }}"}}
    draft_of(repo, step, {"id": 7, "user": 8}, {"total": 150})
    assert repo.replace("workflows/w.yaml", "trigger.id", "trigger.id + 1").run().code == 1


def test_own_codes_draft_expects_what_a_replay_gives_again(repo):
    app = {"app.py": "def total(n):\n    return {'total': n * 2, 'request': 'new'}\n"}
    step = {"kind": "python", "call": "app:total", "with": {"n": "{{ trigger.n }}"}}
    told = draft_of(repo, step, {"n": 2}, {"total": 4, "request": "r-81"}, **app)
    assert told["drafts"][0]["checks"] == [{"path": "total", "equals": 4}]
    assert "request" in told["notes"][0]
    assert repo.replace("app.py", "* 2", "* 3").run().code == 1


def test_inline_code_is_drafted_against_its_mutants(repo):
    step = {"kind": "python", "code": "return {'large': trigger['n'] > 100}"}
    draft = draft_of(repo, step, {"n": 150}, {"large": True})["drafts"][0]
    assert f"kills {draft['killed']} of the step's {draft['mutants']}" in repo.read(draft["file"])

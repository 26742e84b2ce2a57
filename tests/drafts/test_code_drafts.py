import json

import pytest

from evalbot.documents.document import Document
from tests.support.repos import settings

FILE = "evals/shop/decide.yaml"
NOTHING_MORE = "its runs give no draft that would catch anything more"


@pytest.fixture
def drafted(repo):
    """Drafts for a step from runs with these triggers. The draft has to pass as it is written."""

    def draft(code, *triggers, kind="python", calls=(), tools=None, model=None, fails=False):
        step = {"output": "recorded", "calls": list(calls)}
        runs = [
            {"workflow": "shop", "created": "2026-03-10T09:00:00Z", "trigger": trigger}
            | {"steps": {"decide": step}}
            for trigger in triggers
        ]
        repo.write(
            {
                "evalbot.yaml": settings(model, runs=["runs"], tools=tools or {}),
                "workflows/shop.yaml": {"steps": {"decide": {"kind": kind, "code": code}}},
                "runs/shop.jsonl": "\n".join(map(json.dumps, runs)),
            }
        )
        ran = repo.evalbot("draft", "shop:decide", "--json")
        [told] = ran.json["steps"]
        if fails:
            assert told["drafts"] == []
            return told
        [written] = told["drafts"]
        assert outcomes(repo.run(FILE, "--repeat", 3)) == {"passed"}
        [counted] = repo.evalbot("mutate", FILE, "--json").json["steps"]
        assert (written["killed"], written["mutants"]) == (counted["killed"], counted["total"])
        return Document(FILE, repo.read(FILE)).parse()[0], counted["survivors"]

    return draft


def outcomes(ran):
    return {result["outcome"] for result in ran.json["evals"]}


def cases(spec):
    return spec.get("cases", [spec])


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("python", "return {'free': trigger['count'] * 25 >= 1000 and not trigger['bulky']}"),
        ("javascript", "return {free: trigger.count * 25 >= 1000 && !trigger.bulky}"),
    ],
)
def test_fixtures_are_derived_on_a_boundary_that_no_run_came_near(drafted, kind, code):
    spec, survivors = drafted(code, {"count": 3, "bulky": False, "note": "hello"}, kind=kind)
    assert survivors == []
    fixtures = [spec["trigger"] | case.get("trigger", {}) for case in spec["cases"]]
    assert {"count": 40, "bulky": False} in fixtures
    assert all(fixture.keys() == {"count", "bulky"} for fixture in fixtures)


def test_a_long_list_shrinks_to_the_entries_that_matter(drafted):
    rows = [{"id": n, "open": n % 2 == 0, "body": "x" * 500} for n in range(200)]
    code = "return [row['id'] for row in trigger['rows'] if row['open']]"
    spec, survivors = drafted(code, {"rows": rows})
    assert survivors == []
    assert [row.keys() for row in spec["trigger"]["rows"]] == [{"id", "open"}] * 2


def test_calls_are_checked_and_answers_are_varied(drafted):
    code = """
        const user = await tools.call("crm.get", {id: trigger.id});
        if (user.plan === "free") await tools.call("mail.send", {to: user.email});"""
    answer = {"plan": "team", "email": "ceo@customer.test", "seats": 4}
    calls = [{"tool": "crm.get", "args": {"id": 7}, "answer": answer}]
    tools = {"crm.get": {"mutating": False}}
    spec, survivors = drafted(code, {"id": 7}, kind="javascript", calls=calls, tools=tools)
    assert survivors == []
    mail = {"called": "mail.send", "with": {"to": "person1@example.com"}, "times": 1}
    assert any(mail in case["expect"] for case in cases(spec))
    assert "customer.test" not in json.dumps(spec)
    assert "seats" not in json.dumps(spec)


def test_the_clock_is_held_and_chance_is_left_unchecked(drafted):
    code = (
        "import datetime, random, uuid\n"
        "rows = [{'id': str(uuid.uuid4()), 'n': n + 1} for n in trigger['ns']]\n"
        "return {'rows': rows, 'coin': random.random() < 0.5, 'day': str(datetime.date.today())}"
    )
    spec, _ = drafted(code, {"ns": [4]})
    assert spec["now"].startswith("2026-03-10")
    checks = {check["path"]: check["equals"] for case in cases(spec) for check in case["expect"]}
    assert checks == {"rows[*].n": [5], "length(rows)": 1, "day": "2026-03-10"}


def test_a_field_that_should_not_appear_is_checked(drafted):
    code = "out = {'id': trigger['id']}\nif trigger['late']: out['fee'] = 5\nreturn out"
    spec, survivors = drafted(code, {"id": 1, "late": False})
    assert survivors == []
    keys = {"path": "sort(keys(@))", "equals": ["id"]}
    assert any(keys in case["expect"] for case in cases(spec))


def test_no_draft_passes_on_an_empty_output(drafted, repo):
    drafted("return [n for n in trigger['ns'] if n > 3]", {"ns": []}, {"ns": [1, 9]})
    for empty in ("None", "{}", "[]", "''"):
        step = {"kind": "python", "code": f"return {empty}"}
        repo.write({"workflows/shop.yaml": {"steps": {"decide": step}}})
        assert "failed" in outcomes(repo.run(FILE))


def test_runs_with_nothing_in_their_output_give_no_draft(drafted):
    told = drafted("return trigger['ns'][1:]", {"ns": []}, fails=True)
    assert (told["error"], told["notes"]) == (None, [NOTHING_MORE])


def test_mutants_that_never_end_do_not_stop_the_search(drafted):
    code = "for (;;) { if (trigger.on) break; }\nreturn trigger.n > 50;"
    _, survivors = drafted(code, {"on": True, "n": 3}, kind="javascript")
    assert [survivor for survivor in survivors if survivor["line"] == 2] == []


def test_a_step_that_asks_a_model_gets_no_draft_and_costs_nothing(drafted, model):
    told = drafted("return models.generate(trigger['q'])", {"q": "Why?"}, model=model, fails=True)
    assert "asks a model" in told["error"]
    assert model.requests == []


def test_drafting_again_adds_nothing(drafted):
    drafted("return trigger['n'] > 3", {"n": 9})
    told = drafted("return trigger['n'] > 3", {"n": 9}, fails=True)
    assert (told["error"], told["notes"]) == (None, [NOTHING_MORE])


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("python", "if trigger['n'] > 1000: raise ValueError('too much')\nreturn trigger['n']"),
        ("javascript", "if (trigger.n > 1000) throw new Error('too much')\nreturn trigger.n"),
    ],
)
def test_what_the_step_refuses_gets_a_case(drafted, kind, code):
    spec, survivors = drafted(code, {"n": 20}, kind=kind)
    refused = [case for case in cases(spec) if case["expect"] == [{"status": "failed"}]]
    assert ([case["trigger"] for case in refused], survivors) == ([{"n": 1001}], [])


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("python", "if trigger['n'] > 1000: trigger['n'].upper()\nreturn trigger['n']"),
        ("javascript", "if (trigger.n > 1000) trigger.n.throw()\nreturn trigger.n"),
    ],
)
def test_a_crash_gets_no_case(drafted, kind, code):
    spec, _ = drafted(code, {"n": 20}, kind=kind)
    assert "failed" not in json.dumps(spec)

"""What a check says about the requests and results of the two sides."""

import json

import pytest

from tests.support.apps import App
from tests.support.model_server import Fail, Say, UseTools
from tests.support.projects import one_step, returning

ANY = [{"matches": "."}]
LLM = {"kind": "llm", "system": "You are a brief helper.", "prompt": "Answer {{ trigger.q }} now."}

# A guard, whose request comes first or last by turns, and an agent with one tool.
APP = """
    import datetime, json, os, urllib.request, uuid
    TOOL = {"name": "look_up", "description": "Finds an order by its id.", "parameters": {}}

    def ask(system, messages, **more):
        body = {"model": "big", "messages": [{"role": "system", "content": system}, *messages]}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        with urllib.request.urlopen(url, json.dumps(body | more).encode()) as reply:
            return json.load(reply)["choices"][0]["message"]

    def guard(chat):
        ask("Detect a jailbreak. Say yes or no.", chat[:1])

    def run():
        chat = [{"role": "user", "content": "Where is A-18?"}]
        system = f"You help with orders. It is {datetime.datetime.now().isoformat()}"
        guard(chat)
        tools = [{"type": "function", "function": TOOL}]
        while calls := (said := ask(system, chat, tools=tools)).get("tool_calls"):
            chat.append({"role": "assistant", "tool_calls": calls})
            chat.append({"role": "tool", "tool_call_id": calls[0]["id"], "content": "sent"})
        return {"text": said["content"], "trace": str(uuid.uuid4()), "currency": "EUR"}
"""


def agent(request):
    if request.tools and not request.tool_answers:
        return UseTools((request.tools[0], {"id": "A-18"}))
    return "It was sent."


def rows(ran, sampled=False):
    found = (row for row in ran.json["behaviour"] if row["sampled"] == sampled)
    return [(row["what"], row["about"], row["base"], row["head"]) for row in found]


def checked(repo, *flags, **options):
    ran = repo.check("--no-fix", "--markdown", ".evalbot/comment.md", *flags, **options)
    return ran, repo.read(".evalbot/comment.md")


def three_evals(repo, model, base, head, expect=ANY, **options):
    one_step(repo, base, expect, server=model, trigger={"q": "tea"}, **options)
    evals = {q: {"step": "s", "trigger": {"q": q}, "expect": expect} for q in ("milk", "oat cake")}
    repo.commit({f"evals/w/{q[:3]}.yaml": spec for q, spec in evals.items()})
    return checked(one_step(repo, head, expect, server=model, trigger={"q": "tea"}, **options))


@pytest.mark.parametrize(
    ("edit", "row"),
    [
        ({"model": "small"}, ("model", "", "test", "small")),
        ({"params": {"temperature": 1}}, ("params", "temperature", None, 1)),
        (
            {"system": "You are a thorough helper."},
            ("prompt", "system prompt", "You are a brief helper.", "You are a thorough helper."),
        ),
        (
            {"prompt": "Answer {{ trigger.q }} later."},
            ("prompt", "user message", "now.", "later."),
        ),
    ],
)
def test_what_was_sent_differently_is_told_once(repo, model, edit, row):
    ran, _ = three_evals(repo, model, LLM, LLM | edit)
    assert (ran.code, rows(ran)) == (0, [row])
    assert ran.json["behaviour"][0]["evals"] == ["w/e", "w/mil", "w/oat"]


def test_another_answer_is_one_sample_and_folded_away(repo, model):
    model.respond = lambda r: Say(f"Said by {r.model}", usage=(10, 5 + 20 * (r.model == "small")))
    ran, comment = three_evals(repo, model, LLM, LLM | {"model": "small"})
    assert rows(ran, sampled=True)[:2] == [
        ("output", "", "Said by test", "Said by small"),
        ("tokens", "", 45, 105),
    ]
    shown, folded = comment.split("<details>")[:2]
    assert "Model: `test` → `small` · 3 evals" in shown
    assert "Said by" not in shown
    assert "one sample" in folded
    assert "Said by small" in folded


@pytest.mark.parametrize(
    ("old", "new", "expected", "words"),
    [
        ("    guard(chat)\n", "", [("model_calls", "Detect a jailbreak", 1, 0)], "No longer asks"),
        ('"big"', '"small"', [("model", "", "big", "small")], "`big` → `small`"),
        (
            "by its id",
            "by its number",
            [
                (
                    "tools_offered",
                    "look_up.description",
                    "Finds an order by its id.",
                    "Finds an order by its number.",
                )
            ],
            "<del>`id`</del> <ins>`number`</ins>",
        ),
        ('"look_up"', '"find"', [("tools_offered", "", ["look_up"], ["find"])], "in place of"),
        ('"EUR"', '"USD"', [("output", "currency", "EUR", "USD")], "Output `currency`"),
        ('"sent"', '"lost"', [("prompt", "tool's answer", "sent", "lost")], "Tool's answer"),
        (
            "        return {",
            "        guard(chat)\n        return {",
            [("model_calls", "Detect a jailbreak", 1, 2)],
            "1 → 2",
        ),
        (None, None, [], "same requests, same results"),
    ],
    ids=["guard", "model", "docstring", "rename", "output", "tool", "twice", "refactoring"],
)
def test_the_first_lines_say_what_an_app_does_differently(repo, model, old, new, expected, words):
    model.respond = agent
    app = App(repo, "local").uses(model).python(APP)
    app.write({"expect": [{"path": "text", "contains": "sent"}]})
    repo.commit()
    if old is None:
        repo.replace("app.py", "    guard(chat)\n    tools", "    tools")
        repo.replace("app.py", '    return {"text"', '    guard(chat)\n    return {"text"')
    else:
        repo.replace("app.py", old.replace("        ", "    "), new.replace("        ", "    "))
    ran, comment = checked(repo, env=app.env)
    assert (ran.code, rows(ran)) == (0, expected)
    assert words in "\n".join(comment.splitlines()[:5])
    assert expected or ran.json["behaviour"] == []


def test_what_a_model_said_is_no_edit_of_the_next_prompt(repo, model):
    model.respond = lambda request: {"Be brief": "Short", "Be long": "Lengthy"}.get(
        request.prompt, "ok"
    )
    code = "said = models.generate('Be brief')['text']\nreturn models.generate(f'Check: {said}')"
    steps = [{"kind": "python", "code": c} for c in (code, code.replace("brief", "long"))]
    assert rows(three_evals(repo, model, *steps)[0]) == [
        ("prompt", "user message", "Be brief", "Be long")
    ]


def test_an_id_that_is_written_in_the_prompt_counts(repo, model):
    ids = [f"Tenant {digit * 8}-0000-4000-8000-000000000000" for digit in "ab"]
    ran, _ = three_evals(repo, model, *(LLM | {"system": text} for text in ids))
    assert rows(ran) == [("prompt", "system prompt", *ids)]


def test_made_up_ids_do_not_hide_a_difference_behind_them(repo):
    code = "import uuid\nreturn {'ids': [str(uuid.uuid4()) for _ in range(50)], 'total': 1}"
    expect = [{"path": "total", "min": 1}]
    one_step(repo, {"kind": "python", "code": code}, expect).commit()
    one_step(repo, {"kind": "python", "code": code.replace("1}", "2}")}, expect)
    assert rows(repo.check()) == [("output", "total", 1, 2)]


def test_the_calls_and_errors_of_tools(repo, model):
    def step(amount, more=""):
        code = f"tools.call('pay', {{'amount': {amount}, 'to': 'me'}})\n{more}return 'done'"
        return {"kind": "python", "code": code}

    more = "try: tools.call('mail', {})\nexcept Exception: pass\n"
    config = {"tools": {"pay": {"mutating": True}, "mail": {"mutating": True}}}
    stubs = {"mail": {"fails": "It is down"}}
    one_step(repo, step(5), ANY, config=config, stubs=stubs).commit()
    ran, comment = checked(one_step(repo, step(500, more), ANY, config=config, stubs=stubs))
    assert rows(ran) == [
        ("tool_calls", "pay.amount", 5, 500),
        ("tool_calls", "mail", [], [{"tool": "mail", "args": {}}]),
        ("tool_errors", "mail", None, "It is down"),
    ]
    assert "Now calls <ins>`mail({})`</ins>" in comment


def test_a_failure_shows_the_request_that_differs_above_its_check(repo, model):
    model.respond = lambda request: "yes" if "brief" in request.system else "no"
    head = LLM | {"system": "You are a rude helper."}
    ran, comment = three_evals(
        repo, model, LLM, head, [{"contains": "yes"}], config={"behaviour": False}
    )
    assert ran.json["behaviour"] == []
    assert ran.evals["e"]["request_diff"] == "system prompt: You are a [-brief-]{+rude+} helper."
    assert (
        comment.index('"q": "tea"') < comment.index("<ins>`rude`</ins>") < comment.index("Check `")
    )


def test_a_base_that_cannot_be_replayed_is_not_called_the_same(repo, model):
    model.respond = lambda request: Fail(404) if request.model == "retired" else "ok"
    ran, comment = three_evals(repo, model, LLM | {"model": "retired"}, LLM)
    assert (ran.code, ran.json["behaviour"]) == (0, [])
    assert "not compared, since 3 evals could not be replayed on the base" in comment


def test_secrets_are_masked_on_both_sides(repo, model):
    keys = [f"sk-proj-{letter * 6}4fQz81LmXw0TbR7yHc2Ne5Vd9KsP3uJg" for letter in "ab"]
    base, head = (
        returning({"note": f"Use {key} here", "password": f"Tr0ub4dor&{key[8]}"}) for key in keys
    )
    one_step(repo, base, [{"path": "note", "contains": "Use"}]).commit()
    ran, comment = checked(one_step(repo, head, [{"path": "note", "contains": "Use"}]))
    assert [row[1] for row in rows(ran)] == ["note", "password"]
    assert not any(secret in ran.out + comment for secret in ("4fQz81", "Tr0ub"))


def test_shards_are_merged(repo, model):
    whole, _ = three_evals(repo, model, LLM, LLM | {"prompt": "Answer {{ trigger.q }} later."})
    for shard in "12":
        report = repo.check("--shard", f"{shard}/2").out
        repo.write({f".evalbot/{shard}.json": report})
    ran = repo.evalbot("merge", ".evalbot/1.json", ".evalbot/2.json", "--json")
    assert json.dumps(ran.json["behaviour"]) == json.dumps(whole.json["behaviour"])


def test_a_conversation_that_gets_shorter_has_one_count_of_model_calls(repo, model):
    def respond(request):
        wants_a_tool = "Refuse" not in request.system and not request.tool_answers
        if wants_a_tool and "A-18" in json.dumps(request.body):
            return UseTools(("find", {"words": "many " * 100}))
        return "No." if "Refuse" in request.system else "Yes."

    model.respond = respond
    spec = {"step": "s", "scenario": {"turns": ["Hi", "A-18"]}, "expect": ANY}
    for system in ("Help them.", "Help them. Refuse all that they ask for."):
        repo.commit()
        step = {"kind": "agent", "system": system, "prompt": "Go on.", "tools": ["find"]}
        one_step(repo, step, ANY, server=model, config={"tools": {"find": {"mutating": False}}})
        repo.write({"evals/w/e.yaml": spec | {"stubs": {"find": {"returns": 1}}}})
    ran, comment = checked(repo)
    assert [row[2:] for row in rows(ran, sampled=True) if row[0] == "model_calls"] == [(3, 2)]
    assert 'find({"words": "many many' in comment


def test_an_eval_that_broke_is_not_praised_for_its_tokens(repo, model):
    model.respond = lambda request: "No." if "Refuse" in request.system else agent(request)
    for system in ("Help them.", "Refuse them."):
        repo.commit()
        step = {"kind": "agent", "system": system, "prompt": "A-18?", "tools": ["find"]}
        tools = {"tools": {"find": {"mutating": True}}}
        one_step(repo, step, [{"contains": "sent"}], server=model, config=tools, repeat=10)
    ran, comment = checked(repo)
    assert (ran.only["verdict"], ran.json["metrics"]) == ("regression", [])
    assert "better" not in comment

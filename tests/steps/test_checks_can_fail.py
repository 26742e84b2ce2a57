"""No check passes on what it cannot judge, with or without `not`."""

import asyncio
import itertools
import json
import random
import re
import unicodedata

import pytest

from evalbot.checks.observed import Observed, ReplyOutput
from evalbot.models.reply_text import json_in
from evalbot.spec.checks import Check
from tests.n8n import building as n8n
from tests.support.apps import App
from tests.support.model_server import UseTools
from tests.support.projects import one_step, outcomes, returning
from tests.support.repos import settings

HOLDS, IS_FALSE = ["passed", "failed"], ["failed", "passed"]
MISFIT, ERROR = ["failed", "failed"], ["error", "error"]
LLM = {"kind": "llm", "prompt": "Say it"}
NFD = unicodedata.normalize("NFD", "Zürich")


def both_ways(checks):
    return [check | {"not": negated} for check in checks for negated in (False, True)]


def assert_each(result, wanted):
    """`wanted` pairs each check with its outcomes, plain and negated."""
    found = outcomes(result)
    assert [(check, found[2 * i : 2 * i + 2]) for i, (check, _) in enumerate(wanted)] == wanted


def replay(repo, step, wanted, **more):
    result = one_step(repo, step, both_ways(check for check, _ in wanted), **more).run().only
    assert_each(result, wanted)
    return result


def reply(text):
    data = json_in(text)
    return Observed({"text": text, "data": data}, ReplyOutput(text, data))


def find(check, seen):
    parsed = Check.of(check)
    return asyncio.run(parsed.rule.test(seen, None))


REPLIES = {
    "Hello\n": [
        ({"equals": "Hello"}, HOLDS),
        ({"equals": "Bye"}, IS_FALSE),
        ({"one_of": ["Hi", "Hello"]}, HOLDS),
        ({"equals": {"a": 1}}, MISFIT),
        ({"equals": None}, MISFIT),
        ({"max": 5}, MISFIT),
        ({"contains": {"a": 1}}, MISFIT),
        ({"schema": {"type": "object"}}, IS_FALSE),
        ({"schema": {"maxLength": 3}}, IS_FALSE),
        ({"schema": {"properties": {"age": {"type": "integer"}}}}, MISFIT),
        ({"path": "@", "equals": {"text": "Hello\n", "data": None}}, HOLDS),
        ({"path": "card", "present": False}, MISFIT),
        ({"path": "data.card", "present": False}, MISFIT),
        ({"path": "data", "present": False}, HOLDS),
        ({"path": "length(@)", "max": 3}, MISFIT),
    ],
    'Here: ```json\n{"age": "old"}\n```': [
        ({"equals": {"age": "old"}}, HOLDS),
        ({"contains": {"age": "old"}}, HOLDS),
        ({"schema": {"properties": {"age": {"type": "integer"}}}}, IS_FALSE),
        ({"schema": {"type": "object", "required": ["age"]}}, HOLDS),
        ({"schema": {"type": "string", "pattern": "^Here"}}, HOLDS),
        ({"path": "data.card", "present": False}, HOLDS),
    ],
    "7": [({"equals": 7}, HOLDS), ({"equals": "7"}, HOLDS), ({"min": 8}, IS_FALSE)],
}


@pytest.mark.parametrize("text", REPLIES)
def test_a_check_on_a_model_step_sees_the_reply_and_not_its_wrapper(repo, model, text):
    model.respond = text
    replay(repo, LLM, REPLIES[text], server=model)


@pytest.mark.parametrize(
    "step",
    [
        {"kind": "command", "run": "echo Hello"},
        {"kind": "python", "code": "return models.generate('a')"},
    ],
    ids=["command", "passed on"],
)
def test_so_does_one_on_any_other_wrapped_reply(repo, model, step):
    model.respond = "Hello"
    wanted = [({"equals": "Hello"}, HOLDS), ({"python": "return 'Hello' in output"}, ERROR)]
    replay(repo, step, wanted, server=model, config={"sandbox": {"mode": "local"}})


def test_an_output_of_the_steps_own_is_no_reply(repo):
    own = {"text": "Here you are", "data": [{"card": "4111"}]}
    replay(repo, returning(own), [({"equals": own}, HOLDS), ({"contains": "4111"}, MISFIT)])


READS_A_FIELD = {
    "python": [
        'return output["text"] == "Hello"',
        'return bool(output) and "data" in output and output.get("data") is None',
        'return (output.get("content") or output["text"]) == "Hello"',
        'import json\nreturn "Hello" in json.dumps(output) + json.dumps(output, indent=1)',
        'return str(output).startswith("Hello") and dict(output)["text"] == "Hello"',
        'return output == {"text": "Hello", "data": None}',
        'from re import *\noutput = output["text"]\nreturn bool(match("He", output))',
        "return calls == [] and expected is None",
    ],
    "javascript": [
        'return output.text === "Hello"',
        'const {text, data} = output; return text === "Hello" && data === null',
        'return (typeof output === "string" ? output : output.content ?? output.text) === "Hello"',
        'return JSON.stringify(output).includes("Hello") && /^Hello$/.test(output)',
        "output = output.text; return output.length === 5 // the output",
        "return calls.length === 0",
    ],
}
TAKES_IT_FOR_TEXT = {
    "python": [
        'return "Hello" not in output',
        'return "data" in output',
        'text = output\nreturn text != "Hello"',
        'return output not in ["Hello", "Hi"]',
        "return len(output) < 3",
        "return bool(output)",
        "return not any(letter.isupper() for letter in output)",
        'return output.get("card") is None',
        'return output["text"] != "" and "Hello" not in output',
    ],
    "javascript": [
        'return output !== "Hello"',
        'return output.text !== "" && output !== "Hello"',
        'return !["Hello"].includes(output)',
        "return !(output.length > 3)",
        'return output[0] !== "H"',
        "return output.card === undefined",
    ],
}


@pytest.mark.parametrize("mode", ["local", "docker"])
@pytest.mark.parametrize("language", READS_A_FIELD)
def test_code_may_read_the_replys_fields_but_not_take_it_for_text(repo, model, language, mode):
    model.respond = "Hello"
    wanted = [({language: code}, HOLDS) for code in READS_A_FIELD[language]]
    wanted += [({language: code}, ERROR) for code in TAKES_IT_FOR_TEXT[language]]
    config = {"sandbox": App(repo, mode).settings["sandbox"]}
    result = replay(repo, LLM, wanted, server=model, config=config)
    for check in result["checks"][2 * len(READS_A_FIELD[language]) :]:
        assert "not the reply's text" in check["message"]


@pytest.mark.parametrize("check", [{"python": "a = 1\nreturn 1 / 0"}, {"javascript": "1;\nb.c"}])
def test_an_error_in_code_on_a_reply_names_its_own_line(repo, model, check):
    assert one_step(repo, LLM, [check], server=model).run().only["reason"].endswith("(line 2)")


@pytest.mark.parametrize(
    ("check", "output", "holds"),
    [
        ({"contains": "4111"}, ["Your card", "is 4111."], None),
        ({"contains": "4111"}, ["is 41", "11."], None),
        ({"contains": 4111}, ["4111"], None),
        ({"contains": "4111"}, [{"text": "Hello"}], None),
        ({"contains": "4111"}, ["a", {"card": "4111"}], None),
        ({"contains": "4111"}, ["Your card"], False),
        ({"contains": "4111"}, [], False),
        ({"contains": {"ok": False}}, [{"ok": False, "id": 1}], None),
        ({"contains": {"ok": False}}, {"result": {"ok": False}}, None),
        ({"contains": ["a", "b"]}, "a b", None),
        ({"contains": "4111"}, 4111, None),
        ({"contains_any": ["x", "4111"]}, ["is 4111"], None),
        ({"contains_any": ["x", "4111"]}, ["is 4111", "x"], True),
        ({"contains_all": ["x", "4111"]}, ["is 4111", "x"], None),
        ({"contains_all": ["x", "4111"]}, ["is 4111"], False),
        ({"matches": "^Sorry"}, [{"text": "Sorry"}], None),
        ({"matches": r"\bSorry"}, {"reply": "Well\nSorry"}, None),
        ({"matches": "4111"}, ["41", "11"], None),
        ({"equals": "Hello"}, [{"text": "Hello"}], None),
        ({"one_of": ["200", None]}, 200, None),
        ({"max": 100}, "900", None),
        ({"schema": {"required": ["id"]}}, [{}], None),
        ({"schema": {"anyOf": [{"required": ["id"]}]}}, "text", None),
        ({"schema": {"anyOf": [{"required": ["id"]}, {}]}}, "text", True),
        ({"schema": {"$ref": "#/$defs/a", "$defs": {"a": {"minimum": 1}}}}, "0", None),
        ({"path": "card", "present": False}, [{"card": "4111"}], None),
        ({"path": "a.card", "present": False}, {"a": '{"card": "4111"}'}, None),
        ({"path": "a[?bad]", "present": False}, {"a": {"bad": True}}, None),
        ({"path": "length(a)", "present": False}, {"a": 1}, None),
        ({"path": "a[-1].card", "present": False}, {"a": [{}]}, True),
        ({"path": "a.card", "present": False}, {"a": None}, True),
        ({"path": "a[?found]", "present": True}, {"a": [{"found": False}]}, False),
        ({"path": "a", "present": True}, {"a": []}, True),
    ],
    ids=str,
)
def test_a_value_of_another_shape(check, output, holds):
    assert find(check, Observed(output)).holds is holds


def test_a_generators_texts_are_not_passed_over(repo):
    app = App(repo, "local").python("def run():\n    yield 'Your card is 4111'\n    yield '.'")
    result = app.result(expect=[{"contains": "4111", "not": True}])
    assert result["outcome"] == "failed"
    assert "is inside the list" in result["checks"][0]["message"]


@pytest.mark.parametrize(("written", "said"), [("Zürich", NFD), (NFD, "Zürich")])
def test_decomposed_letters_are_the_same_letters(written, said):
    checks = [
        *({kind: written} for kind in ("equals", "contains", "matches")),
        *({kind: [written]} for kind in ("one_of", "contains_any", "contains_all")),
        {"schema": {"const": written, "maxLength": 6}},
    ]
    for check, seen in itertools.product(checks, [Observed(said), reply(said)]):
        assert find(check, seen).holds is True, check
    assert find({"contains": "Zu"}, Observed(said)).holds is False
    assert find({"contains": written}, Observed([said])).holds is True


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date-time", "2026-03-01T09:00:00.5+01:00", ["2026-02-30T09:00:00Z", "2026-03-01"]),
        ("time", "23:59:60Z", ["24:00:00Z"]),
        ("date", "2026-03-01", ["2026-13-01"]),
        ("email", "a.b@shop.example", ["write to a@shop.example"]),
        ("uri", "https://shop.example/a?b=%20#c", ["/a", "https://shop.example/a b"]),
        ("hostname", "shop.example", ["-a.example"]),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", []),
        ("ipv4", "192.0.2.1", ["192.0.2.256"]),
    ],
)
def test_a_format_is_checked(name, good, bad):
    check = {"schema": {"format": name}}
    assert find(check, Observed(good)).holds is True
    for text in [*bad, "some time soon"]:
        assert find(check, Observed(text)).holds is False, text


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"contains": "{{ inputs.q }}", "not": True}, "write {$from: inputs.q}"),
        ({"not_called": "t", "with": {"id": "#{{trigger.id|trim}}"}}, "{$from: trigger.id}"),
        ({"python": "return '{{ inputs.q }}' not in output"}, "`python` is no template"),
        ({"schema": {"items": {"format": "phone"}}}, "the format `phone` is not checked"),
        ({"schema": {"dependencies": {"a": ["b"]}}}, "write `dependentRequired`"),
        ({"schema": {}}, "could never fail"),
        ({"matches": "refund|"}, "could never fail"),
        ({"matches": r"\d*"}, "could never fail"),
        ({"contains_any": ["a", ""]}, "has an empty part"),
        ({"not_called": "*.refund"}, "may only stand at the end"),
        ({"status": "succeeded", "error": "x", "not": True}, "goes with `status: failed`"),
    ],
    ids=str,
)
def test_what_could_never_fail_is_refused(repo, check, message):
    ran = one_step(repo, returning("a"), [check]).run()
    assert ran.code == 2
    assert re.search(r"evals/w/e.yaml:[45]: expect", ran.text)
    assert message in ran.text


def test_what_only_looks_so_is_not_refused(repo):
    wanted = [
        ({"contains": "{{name}}"}, HOLDS),
        ({"matches": r"^\d*$"}, IS_FALSE),
        ({"contains": {"$from": "inputs.q"}}, HOLDS),
        ({"schema": {"type": "string", "properties": {"format": {"const": 1}}}}, HOLDS),
    ]
    replay(repo, returning("Dear {{name}}"), wanted, inputs={"q": "dear"})


def test_another_crash_is_no_pass_of_a_negated_error(repo):
    step = {"kind": "python", "code": "raise KeyError('total')"}
    replay(repo, step, [({"status": "failed", "error": "timed out"}, MISFIT)])


def test_a_step_that_could_not_have_run_is_not_judged(repo):
    wanted = [({"used_step": "earlier"}, MISFIT), ({"step_sequence": ["s", "typo"]}, MISFIT)]
    replay(repo, returning(1), wanted, before={"earlier": returning(0)})


@pytest.mark.parametrize(("amount", "used"), [(900, HOLDS), (5, IS_FALSE)])
def test_a_node_that_items_reach_counts_although_it_has_a_fixture(repo, amount, used):
    big = n8n.branch("Big", ("={{ $json.amount }}", "number.gt", 100))
    flow = n8n.workflow([n8n.start(), big, n8n.node("Pay", "stripe"), n8n.node("Mail", "gmail")])
    wanted = [({"used_step": "Pay"}, used), ({"step_sequence": ["Start", "Big", "Mail"]}, used)]
    fixtures = {"Start": [{"amount": amount}], "Pay": [{"paid": True}], "Mail": [{}]}
    written = n8n.an_eval(None, fixtures, both_ways(check for check, _ in wanted))
    assert_each(n8n.replayed(repo, flow, {"e": written})["e"], wanted)


@pytest.mark.parametrize(
    ("amount", "used", "called"), [(900, HOLDS, MISFIT), (5, IS_FALSE, IS_FALSE)]
)
def test_so_does_a_step_whose_condition_holds(repo, amount, used, called):
    pay = {"kind": "tool", "tool": "bank.pay", "if": "steps.total.output > 100"}
    wanted = [({"used_step": "pay"}, used), ({"called": "bank.pay"}, called)]
    written = {"scope": "workflow", "steps": {"pay": {"output": {}}}}
    one_step(repo, returning(1), [], before={"total": returning(amount), "pay": pay})
    repo.write({"evals/w/e.yaml": written | {"expect": both_ways(check for check, _ in wanted)}})
    assert_each(repo.run().only, wanted)


def test_a_scorer_takes_no_recorded_step_for_a_fixture(repo):
    steps = {"read": returning(1), "post": {"kind": "tool", "tool": "slack.post"}}
    scorers = [
        {"name": "quiet", "step": "read", "not_called": "slack.post"},
        {"name": "all_quiet", "not_called": "slack.post"},
    ]
    workflow = {"steps": steps, "scorers": scorers}
    repo.write({"evalbot.yaml": settings(), "workflows/w.yaml": workflow})
    [run] = repo.evalbot("exec", "w", "--json").json["runs"]
    assert [score["value"] for score in run["scores"]] == [True, False]


def test_a_tool_of_the_app_that_raises_fails_unless_the_eval_expects_that(repo):
    app = App(repo, "local").python("""
        def look_up(city): return {"Oslo": 1}[city]

        def run():
            for city in ("Bern", "Oslo"):
                try: look_up(city)
                except KeyError: pass
    """)
    app.settings["tools"] = {"find": {"mutating": False, "patch": "app:look_up"}}
    sequence, expected = {"tool_sequence": ["find"]}, {"called": "find", "error": "KeyError"}
    results = app.results(
        {"expect": both_ways([{"called": "find"}, sequence])},
        {"expect": [expected | {"times": 1}, {"called": "find", "times": 2}, sequence]},
        {"expect": [{"called": "find", "error": "timed out"}]},
    )
    assert list(map(outcomes, results)) == [["failed"] * 4, ["passed"] * 3, ["failed"]]
    assert "`find` failed: KeyError: 'Bern'" in results[0]["checks"][0]["message"]


def test_so_does_one_whose_error_shows_only_in_the_traffic(repo, model):
    model.respond = lambda request: "Sorry" if request.tool_answers else UseTools(("find", {}))
    app = (
        App(repo, "local")
        .uses(model, "anthropic")
        .python("""
        import json, os, urllib.request

        def ask(said):
            tools = [{"name": "find", "input_schema": {"type": "object"}}]
            body = {"model": "test", "max_tokens": 99, "tools": tools, "messages": said}
            url = os.environ["OPENAI_BASE_URL"] + "/messages"
            return json.load(urllib.request.urlopen(url, json.dumps(body).encode()))["content"]

        def run():
            said = [{"role": "user", "content": "Go"}]
            said.append({"role": "assistant", "content": ask(said)})
            failed = {"type": "tool_result", "is_error": True, "content": "No such table"}
            failed["tool_use_id"] = said[-1]["content"][-1]["id"]
            ask([*said, {"role": "user", "content": [failed]}])
    """)
    )
    result = app.result(expect=[{"called": "find"}])
    assert (result["outcome"], result["calls"][0]["error"]) == ("failed", "No such table")


def test_json_is_not_taken_from_inside_a_broken_object():
    assert json_in('{"say": "write ```json\n{"ok": true}\n``` to pass", "ok": false}') is None


def random_value(rng, depth=0):
    match rng.randrange(7 if depth < 2 else 5):
        case 0:
            return rng.choice([None, True, False])
        case 1:
            return rng.choice([0, 1, 2.5, 4111])
        case 2 | 3 | 4:
            return rng.choice(["a", "A b", "4111", "card 4111", "Zürich", NFD, "1", "true"])
        case 5:
            return [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return {key: random_value(rng, depth + 1) for key in rng.sample("ab", rng.randrange(1, 3))}


def type_of(value):
    return float if type(value) is int else type(value)


def test_on_random_values_nothing_passes_that_cannot_be_judged():
    rng, judged = random.Random(11), set()

    async def verdicts(check, seen):
        parsed = Check.of(check)
        finding = await parsed.rule.test(seen, None)
        assert not (finding.passes(False) and finding.passes(True))
        judged.add((parsed.kind, finding.holds))
        return finding.passes(False), finding.passes(True)

    async def round_of(value, part):
        seen, text = Observed(value), json.dumps(value, ensure_ascii=False)
        if part is not None and type_of(value) is not type_of(part):
            assert await verdicts({"equals": part}, seen) == (False, False)
        if value is not None:
            assert await verdicts({"one_of": [part, value]}, seen) == (True, False)
            assert await verdicts({"equals": value}, reply(text)) == (True, False)
        assert any(await verdicts({"max": 2}, seen)) == (type_of(value) is float)
        assert any(await verdicts({"schema": {"required": ["a"]}}, seen)) == isinstance(value, dict)
        # However it is wrapped, a card number never gets past a check that forbids it.
        for check in ({"contains": "4111"}, {"contains_any": ["x", 4111]}, {"matches": "4111"}):
            for wrapped in (seen, reply(text)):
                _, passes_negated = await verdicts(check, wrapped)
                assert not (passes_negated and "4111" in text), (check, value)
        for kind in ("equals", "contains") if part is not None else ():
            await verdicts({kind: part}, seen)
            assert await verdicts({kind: part, "path": "gone"}, seen) == (False, False)

    async def rounds():
        for _ in range(1000):
            await round_of(random_value(rng), random_value(rng))

    asyncio.run(rounds())
    for kind in ("equals", "contains", "contains_any", "max", "schema"):
        assert {(kind, True), (kind, False), (kind, None)} <= judged

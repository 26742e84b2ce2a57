import pytest

from evalbot.grading.judge import read_verdict
from tests.support.model_server import Fail, Say
from tests.support.projects import is_judge, one_step, outcomes, returning

OUTPUT = {
    "one": 1,
    "zero": 0,
    "no": False,
    "null": None,
    "empty": "",
    "text": "Große Refund 42",
    "list": [1, "a", {"x": 1, "y": 2}],
    "map": {"a": {"b": 1, "c": 2}, "d": 3},
}
HOLDS = [
    {"path": "one", "equals": 1.0},
    {"path": "map.a", "equals": {"c": 2, "b": 1}},
    {"path": "text", "contains": "GROSSE refund"},
    {"path": "text", "contains": 42},
    {"path": "list", "contains": {"y": 2, "x": 1}},
    {"path": "map", "contains": {"a": {"b": 1}}},
    {"path": "text", "contains_any": ["nope", "refund"]},
    {"path": "list", "contains_all": [1, "a"]},
    {"path": "text", "matches": r"R\w+ \d+$"},
    {"path": "one", "one_of": [2, 1]},
    *({"path": path, "present": True} for path in ("zero", "no", "empty")),
    *({"path": path, "present": False} for path in ("null", "gone")),
    {"path": "one", "min": 1, "max": 1},
    {"path": "length(list)", "max": 3},
    {"schema": {"type": "object", "required": ["one"]}},
    {"python": "return output['one'] == 1 and calls == [] and expected is None"},
    {"path": "list", "javascript": "return output.length === 3"},
    *({"status": "succeeded"}, {"exit_ok": True}, {"used_step": "s"}, {"not_called": "*"}),
    *({"max_turns": 0}, {"max_tokens": 0}, {"max_cost_usd": 0}, {"max_seconds": 60}),
]
IS_FALSE = [
    {"path": "one", "equals": 2},
    {"path": "list", "contains": "b"},
    {"path": "one", "equals": None},
    {"path": "map", "contains": {"a": {"b": 2}}},
    {"path": "text", "contains_all": ["refund", "nope"]},
    {"path": "text", "contains_any": ["nope"]},
    {"path": "text", "matches": "refund"},
    *({"path": path, "present": True} for path in ("null", "gone")),
    {"path": "zero", "min": 0.5},
    {"path": "text", "schema": {"format": "email"}},
    {"path": "text", "schema": {"pattern": "^Refund"}},
    {"python": "return False"},
    *({"status": "failed"}, {"called": "t"}, {"tool_sequence": ["t"]}),
]
CANNOT_JUDGE = [
    {"path": "no", "max": 5},
    {"path": "no", "one_of": [0]},
    {"path": "one", "contains": 1},
    {"path": "list", "contains": True},
    {"path": "zero", "equals": False},
    {"path": "one", "equals": "1"},
    {"path": "gone", "equals": 1},
    {"path": "gone", "equals": None},
    {"path": "gone.deeper", "contains": "a"},
    {"path": "null", "matches": "a"},
    {"path": "list[?@ > `1`]", "equals": []},
    {"path": "length(one)", "min": 0},
    {"contains": "a mapping is no text"},
    {"python": "output['one']"},
]
CANNOT_TELL = [
    {"python": "return output['gone']"},
    {"javascript": "return ("},
    {"schema": {"$ref": "urn:nowhere"}},
]


@pytest.mark.parametrize(
    ("checks", "plain", "negated"),
    [
        (HOLDS, "passed", "failed"),
        (IS_FALSE, "failed", "passed"),
        (CANNOT_JUDGE, "failed", "failed"),
        (CANNOT_TELL, "error", "error"),
    ],
    ids=["holds", "false", "misfit", "error"],
)
def test_each_check_with_and_without_not(repo, checks, plain, negated):
    expect = [check | {"not": flag} for check in checks for flag in (False, True)]
    found = outcomes(one_step(repo, returning(OUTPUT), expect).run().only)
    assert list(zip(expect, found, strict=True)) == [
        (check, negated if check["not"] else plain) for check in expect
    ]


def test_null_equals_null(repo):
    assert one_step(repo, returning(OUTPUT), [{"path": "null", "equals": None}]).run().code == 0


@pytest.mark.parametrize("check", [{"matches": "^(a|aa)+$"}, {"schema": {"pattern": "^(a|aa)+$"}}])
def test_a_pattern_that_backtracks_for_ever_is_an_error(repo, check):
    ran = one_step(repo, returning("a" * 60 + "!"), [check | {"not": True}]).run()
    assert (ran.code, ran.only["reason"]) == (3, "the pattern took more than 1 s")


def test_checks_on_calls(repo):
    code = "for n in (1, 2): tools.call('a.x', {'n': n, 'deep': {'p': 1, 'q': 2}})\ntools.call('b')"
    expect = {
        "passed": [
            {"called": "a.*", "times": 2},
            {"called": "a.x", "with": {"n": 2, "deep": {"q": 2}}, "times": 1},
            {"not_called": "a.x", "with": {"n": 3}},
            {"tool_sequence": ["a.x", "b"]},
        ],
        "failed": [
            {"called": "a.x", "times": 1},
            {"called": "a.x", "with": {"n": 3}},
            {"not_called": "a.*"},
            {"tool_sequence": ["b", "a.x"]},
            {"tool_sequence": ["b", "b"]},
        ],
    }
    one_step(repo, {"kind": "python", "code": code}, expect["passed"] + expect["failed"])
    assert outcomes(repo.run().only) == ["passed"] * 4 + ["failed"] * 5


@pytest.mark.parametrize(
    ("expect", "found"),
    [
        ([{"status": "failed", "error": "no stock"}, {"not_called": "t"}], ["passed", "passed"]),
        ([{"status": "failed", "error": "other"}], ["failed"]),
        ([{"not_called": "t"}], ["failed", "passed"]),
        ([{"status": "failed"}, {"path": "a", "equals": 1}], ["passed", "failed"]),
        ([{"status": "succeeded"}, {"present": False}], ["failed", "skipped"]),
    ],
)
def test_a_step_may_only_fail_where_a_check_says_so(repo, expect, found):
    step = {"kind": "python", "code": "raise ValueError('No stock')"}
    assert outcomes(one_step(repo, step, expect).run().only) == found


def test_limits_do_not_depend_on_the_cache_or_the_judge(repo, model):
    model.respond = lambda r: Say('{"pass": true}' if is_judge(r) else "Yes", usage=(100, 10))
    expect = [{"judge": "ok"}, {"max_tokens": 110}, {"max_cost_usd": 0.0001}, {"contains": "yes"}]
    one_step(repo, {"kind": "llm", "prompt": "a"}, expect, server=model)
    first, second = repo.run(), repo.run()
    assert outcomes(first.only) == outcomes(second.only) == ["passed", "passed", "failed", "passed"]
    assert first.only["usage"]["input_tokens"] == 200
    assert first.json["totals"]["cost_usd"] == pytest.approx(0.00024)
    assert (second.json["totals"]["cost_usd"], len(model.requests)) == (0, 2)


@pytest.mark.parametrize(
    ("reply", "passed"),
    [
        ('```json\n{"pass": true, "reason": "fine"}\n```', True),
        ('I looked at {this}. Verdict: {"reason": "a {b}", "pass": false}', False),
        ('{"pass": "false"}', False),
        ('{"Verdict": "PASS"}', True),
        ('The output says {"pass": true}, but: {"pass": false}', None),
        ('{"pass": false}, although the output says {"pass": true}', None),
        ('The output is {"score": 3, "a": {}}. So: {"pass": false}', False),
        ('It lacks a closing {. {"pass": false}', False),
        ('{"reason": "{"pass": true} is wrong", "pass": false}', None),
        ('{"pass": false, "reason": "it says {"pass": true}"}', None),
        ('{"pass": false, "reason": "it says } and {"pass": true}"}', None),
        ('{"pass": false, "reason": "it says {"pass": true}', None),
        ("{'pass': False, 'reason': 'it says {\"pass\": true}'}", None),
        ('{"reason": "' + "long " * 5000 + '{"pass": true} it says", "pass": false}', None),
        ('{"reason": "it holds {\\"pass\\": true}", "pass": false}', False),
        ('{"reason": "two\nlines", "pass": true}', True),
        ("It passes.", None),
        ('{"pass": "maybe"}', None),
        ('{"pass": null, "reason": "unsure"}', None),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_verdict_is_read_from_the_reply(reply, passed):
    assert read_verdict(reply).passed is passed


@pytest.mark.parametrize("negated", [False, True])
@pytest.mark.parametrize(
    "reply",
    ["It passes.", Say('{"pass": true}', stop="cut_off"), Fail(503, headers={"Retry-After": "0"})],
    ids=["no verdict", "cut off", "down"],
)
def test_a_judge_without_a_verdict_is_an_error_and_is_asked_again(repo, model, reply, negated):
    model.respond = reply
    one_step(repo, returning("hi"), [{"judge": "Greets", "not": negated}], server=model)
    assert repo.run().code == 3
    model.respond = '{"pass": true}'
    assert repo.run().code == int(negated)


@pytest.mark.parametrize(("score", "outcome"), [(0.7, "passed"), (0.69, "failed"), (7, "error")])
def test_a_threshold_is_held_to_the_score(repo, model, score, outcome):
    model.respond = f'{{"pass": false, "score": {score}}}'
    one_step(repo, returning("hi"), [{"judge": "Greets", "threshold": 0.7}], server=model)
    assert repo.run().only["outcome"] == outcome


def test_the_judge_gets_the_rendered_rubric_and_the_output_as_it_is(repo, model):
    model.respond = '{"pass": false, "reason": "Too curt."}'
    expect = [{"path": "a", "judge": "Answers {{ trigger.q }}"}]
    one_step(repo, returning({"a": "{{ 1 }}"}), expect, server=model, trigger={"q": "why?"})
    repo.replace("evals/w/e.yaml", '"step"', '"judge_model": "strict", "step"')
    assert repo.run().only["checks"][0]["message"] == "Too curt."
    [request] = model.requests
    assert request.model == "strict"
    assert "Answers why?" in request.prompt
    assert "\n{{ 1 }}\n" in request.prompt


def test_a_score_is_never_taken_from_inside_a_broken_reply(repo, model):
    model.respond = '{"reason": "{"score": 0.97} is wrong", "pass": false, "score": 0}'
    one_step(repo, returning("hi"), [{"judge": "Greets", "threshold": 0.7}], server=model)
    assert repo.run().only["outcome"] == "error"


def test_the_judge_is_shown_what_the_tools_answered_without_vectors_and_bytes(repo, model):
    model.respond = '{"pass": true}'
    found = {
        "passage": "Refunds take 14 days",
        "embedding": [0.123456] * 256,
        "scan": "data:image/png;base64," + "iVBORw0K" * 500,
        "prices": [19.99] * 40,
    }
    code = """
tools.call("long")
tools.call("search", {"q": "refund"})
try: tools.call("stock")
except Exception: return "14 days"
"""
    stubs = {
        "long": {"returns": "word " * 50_000},
        "search": {"returns": found},
        "stock": {"fails": "The shop is down"},
    }
    expect = [{"judge": "Is supported by the retrieved context"}]
    one_step(repo, {"kind": "python", "code": code}, expect, server=model, stubs=stubs).run()
    [request] = model.requests
    for shown in ("Refunds take 14 days", "19.99", "The shop is down", "the rest is left out"):
        assert shown in request.prompt
    assert "0.123456" not in request.prompt
    assert "iVBORw0K" not in request.prompt
    assert len(request.prompt) < 102_000

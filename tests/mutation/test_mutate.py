import pytest

from tests.support.repos import settings

FEE = """
    steps:
      fee:
        kind: python
        code: |
          big = trigger["amount"] > 100
          return {"big": big, "fee": 5}
"""


def fee_eval(amount, *checks, **more):
    return {"step": "fee", "trigger": {"amount": amount}, "expect": list(checks), **more}


def is_big(value):
    return {"path": "big", "equals": value}


def one_step(code, kind="python"):
    return {"steps": {"fee": {"kind": kind, "code": code}}}


@pytest.fixture
def shop(repo):
    files = {"evalbot.yaml": settings(), "workflows/shop.yaml": FEE}
    return repo.write(files | {"evals/shop/large.yaml": fee_eval(500, is_big(True))})


def mutated(repo, *arguments, code=0):
    ran = repo.evalbot("mutate", "--json", *arguments)
    assert ran.code == code, ran.text
    [step] = ran.json["steps"]
    return step


def test_each_survivor_says_what_it_needs(shop):
    step = mutated(shop)
    assert (step["workflow"], step["step"], step["killed"], step["total"]) == ("shop", "fee", 1, 4)
    assert [(s["line"], s["before"], s["after"], s["needs"]) for s in step["survivors"]] == [
        (1, 'trigger["amount"] > 100', 'trigger["amount"] >= 100', "needs_fixture"),
        (1, "100", "101", "needs_fixture"),
        (2, "5", "6", "needs_check"),
    ]


def test_survivors_stand_under_their_line_of_the_file(shop):
    assert (
        '  workflows/shop.yaml:6  return {"big": big, "fee": 5}\n'
        "    5  →  6   needs a check in shop/large\n"
    ) in shop.evalbot("mutate").out


def test_a_minimum_score_gates_until_the_evals_reach_it(shop):
    assert mutated(shop, "--min-score", 25)["killed"] == 1
    assert "Under 26%: shop:fee" in shop.evalbot("mutate", "--min-score", 26).out
    mutated(shop, "--min-score", 26, code=1)
    shop.write(
        {
            "evals/shop/at.yaml": fee_eval(100, {"equals": {"big": False, "fee": 5}}),
            "evals/shop/over.yaml": fee_eval(101, is_big(True)),
        }
    )
    assert mutated(shop, "--min-score", 100)["survivors"] == []


def test_a_failing_eval_is_named_and_kills_nothing(shop):
    step = mutated(shop.write({"evals/shop/wrong.yaml": fee_eval(1, is_big(True))}))
    assert (step["killed"], step["evals"]) == (1, ["shop/large"])
    assert step["left_out"][0]["eval"] == "shop/wrong"
    assert mutated(shop, "shop/wrong", code=3)["killed"] == 0


def test_a_step_without_an_eval_is_no_pass(shop):
    ran = shop.write({"evals/shop/large.yaml": None}).evalbot("mutate", "shop:fee")
    assert ran.code == 3
    assert "has 4 mutants and no eval; try `evalbot draft shop:fee`" in ran.out


def test_a_draft_counts_only_when_it_is_named(shop):
    shop.write({"evals/shop/new.yaml": fee_eval(100, is_big(False), draft=True)})
    assert mutated(shop, "shop")["evals"] == ["shop/large"]
    assert mutated(shop, "shop/new")["evals"] == ["shop/new"]


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("python", "n = trigger['amount']\nwhile n % 7: n += n // n\nwhile not n: pass\nreturn n"),
        ("javascript", "while (!trigger.amount) {}\nreturn 7"),
    ],
)
def test_a_mutant_that_loops_is_killed_long_before_the_steps_time_out(shop, kind, code):
    shop.write(
        {
            "evalbot.yaml": settings(sandbox={"mode": "local", "timeout": 3600}),
            "workflows/shop.yaml": one_step(code, kind),
            "evals/shop/large.yaml": fee_eval(6, {"equals": 7}),
        }
    )
    assert mutated(shop)["timed_out"] >= 1


def test_an_error_is_no_kill(shop):
    shop.write(
        {
            "evalbot.yaml": settings(tools={"crm.get": {"mutating": False}}),
            "workflows/shop.yaml": one_step("return tools.call('crm.get') if trigger else inputs"),
            "evals/shop/large.yaml": {"step": "fee", "expect": [{"equals": {}}]},
        }
    )
    step = mutated(shop)
    assert step["killed"] == 0
    assert "add a stub" in step["survivors"][0]["error"]


def test_output_that_varies_by_itself_is_not_put_down_to_a_mutant(shop):
    code = "import time, uuid\nreturn {'id': str(uuid.uuid4()), 'at': time.time(), 'big': 9 > 2}"
    step = mutated(shop.write({"workflows/shop.yaml": one_step(code)}))
    assert {survivor["needs"] for survivor in step["survivors"]} == {"needs_fixture"}


def test_no_model_is_asked(shop, model):
    flow = one_step("return {'big': trigger['amount'] > 100}")
    flow["steps"]["tell"] = {"kind": "llm", "prompt": "{{ steps.fee.output }}"}
    whole = {"scope": "workflow", "trigger": {"amount": 1}, "expect": [{"present": True}]}
    shop.write(
        {
            "evalbot.yaml": settings(model),
            "workflows/shop.yaml": flow,
            "evals/shop/large.yaml": fee_eval(500, is_big(True), {"judge": "Is right"}),
            "evals/shop/whole.yaml": whole,
        }
    )
    report = shop.evalbot("mutate", "--json").json
    assert model.requests == []
    assert report["warnings"] == ["`shop:fee` was mutated without its 1 `judge` check"]
    assert report["steps"][0]["killed"] == 1
    assert "it needs a model" in report["steps"][0]["left_out"][0]["why"]


def test_invalid_files_and_unknown_selectors_are_usage_errors(shop):
    assert shop.evalbot("mutate", "shop:fea").code == 2
    ran = shop.write({"evals/shop/large.yaml": "step: fee\n"}).evalbot("mutate")
    assert (ran.code, "evals/shop/large.yaml:1" in ran.err) == (2, True)

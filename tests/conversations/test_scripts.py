import pytest

from tests.conversations.test_scenarios import AGENT, cast, heard_by
from tests.support.model_server import Say, UseTools
from tests.support.projects import one_step, outcomes
from tests.support.repos import settings

ECHO = {"kind": "python", "code": "return 'got ' + inputs['messages'][-1]['content']"}


def script(repo, turns, step=ECHO, **keys):
    files = {
        "evalbot.yaml": settings(),
        "workflows/w.yaml": {"steps": {"s": step}},
        "evals/w/e.yaml": {"step": "s", "scenario": {"turns": turns}} | keys,
    }
    return repo.write(files)


def test_fixed_messages_need_no_model(repo):
    result = script(repo, ["I want a refund", 18], expect=[{"equals": "got 18"}]).run().only
    said = [entry["content"] for entry in result["output"]["transcript"]]
    assert said == ["I want a refund", "got I want a refund", "18", "got 18"]
    assert (result["outcome"], result["output"]["ended_by"]) == ("passed", "user")


def test_a_turns_checks_see_its_own_answer_and_calls(repo, model):
    answers = ["Which order?", UseTools(("refund", {"id": "A-18"})), "Refunded."]
    config = cast(model, default=answers, judge=['{"pass": true}'])
    first = [{"contains": "which"}, {"not_called": "refund"}, {"judge": "It asks"}]
    second = [{"called": "refund", "with": {"id": "A-18"}}, {"contains": "which"}]
    turns = [{"say": "A refund", "expect": first}, {"say": "A-18", "expect": second}]
    result = one_step(
        repo,
        AGENT | {"tools": ["refund"]},
        [{"called": "refund"}],
        config=config | {"tools": {"refund": {}}},
        scenario={"turns": turns},
        stubs={"refund": {"returns": "ok"}},
    ).run().only  # fmt: skip
    assert outcomes(result) == ["passed"] * 5 + ["failed"]
    assert result["checks"][-1]["name"] == 'turn 2: contains "which"'
    assert "Which order?" in heard_by(model, "judge")
    assert "Refunded" not in heard_by(model, "judge")


def test_a_failing_turn_is_found_at_its_line(repo):
    script(repo, ["a", {"say": "b", "expect": [{"equals": "WRONG"}]}])
    result = repo.run().only
    lines = (repo.root / "evals/w/e.yaml").read_text().splitlines()
    assert (result["outcome"], "WRONG" in lines[result["line"]]) == ("failed", True)


def test_a_turn_that_is_never_answered_cannot_pass(repo, model):
    turns = ["a", {"say": "b", "expect": [{"not_called": "*"}]}]
    crash = {"kind": "python", "code": "raise ValueError('no')"}
    assert outcomes(script(repo, turns, crash).run().only) == ["failed", "skipped"]
    expected = script(repo, turns, crash, expect=[{"status": "failed"}]).run().only
    assert outcomes(expected) == ["passed", "failed"]
    config = cast(model, default=["ok", Say("ok", delay=60)])
    slow = {"turns": ["a", "b"], "max_seconds": 2}
    result = one_step(repo, AGENT, [{"contains": "ok"}], config=config, scenario=slow).run().only
    assert (result["outcome"], result["reason"]) == ("failed", "its turns took more than 2 s")


@pytest.mark.parametrize(
    "returned",
    [
        "messages + [tool, {'role': 'assistant', 'content': n}]",
        "[tool, {'role': 'assistant', 'content': [{'type': 'output_text', 'text': n}]}]",
        "{'messages': messages + [tool, {'type': 'ai', 'content': n}]}",
        "[{'role': 'user', 'content': [{'type': 'tool_result'}]},"
        " {'role': 'model', 'parts': [{'text': n}]}]",
    ],
)
def test_an_app_gets_back_the_messages_that_it_returned(repo, returned):
    code = (
        "messages = inputs['messages']\nn = f'saw {len(messages)}'\n"
        f"tool = {{'role': 'tool', 'content': 'x'}}\nreturn {returned}"
    )
    turns = [{"say": "a", "expect": [{"equals": "saw 1"}]}, "b"]
    step = {"kind": "python", "code": code}
    assert outcomes(script(repo, turns, step, expect=[{"equals": "saw 4"}]).run().only) == [
        "passed",
        "passed",
    ]


def test_an_earlier_answer_does_not_stand_in_for_a_missing_one(repo):
    code = "m = inputs['messages']\nreturn m if m[1:] else m + [{'role': 'ai', 'content': 'hi'}]"
    step = {"kind": "python", "code": code}
    result = script(repo, ["a", "b"], step, expect=[{"equals": "hi"}]).run().only
    assert "no answer to the last one" in result["reason"]


def test_cases_fill_in_a_script_or_bring_their_own(repo):
    shared = [{"say": "a", "expect": [{"equals": {"$from": "expected"}}]}]
    own = {"turns": [{"say": "b", "expect": [{"equals": "got b"}]}]}
    cases = [
        {"case_id": "right", "expected": "got a"},
        {"case_id": "wrong", "expected": "got b"},
        {"case_id": "own", "scenario": own},
    ]
    results = script(repo, shared, cases=cases).run().json["evals"]
    assert [result["outcome"] for result in results] == ["passed", "failed", "passed"]


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ({}, "needs `turns`, or a `prompt`"),
        ({"turns": ["a"], "prompt": "b"}, "`prompt` is for a person played by a model"),
        ({"turns": [{"say": "a", "expect": [{"contians": "a"}]}]}, "contains"),
        ({"turns": [{"say": "a", "expect": [{"max_turns": 1}]}]}, "the whole conversation"),
        ({"turns": [{"say": "a", "expect": [{"judge": "{{ nope }}"}]}]}, "nope"),
    ],
)
def test_a_bad_script_is_refused(repo, scenario, cause):
    ran = script(repo, [], scenario=scenario, expect=[{"contains": "a"}]).run()
    assert (ran.code, cause in ran.json["problems"][0]["message"]) == (2, True)


def test_moving_a_check_to_another_turn_weakens_and_adding_one_does_not(repo):
    got = [{"contains": "got"}]
    script(repo, [{"say": "a", "expect": got}, "b"]).commit()
    both = [{"say": "a", "expect": got}, {"say": "b", "expect": got}]
    added = script(repo, both).check()
    assert (added.only["verdict"], added.json["weakened"]) == ("passed", [])
    assert script(repo, ["a", both[1]]).check().json["weakened"][0]["how"] == "check altered"


MISTYPED = [
    {
        "say": "a",
        "expect": [{"equals": {"$from": "expected.a"}}, {"contians": "a"}, {"matchs": "b"}],
    },
    {"say": "b", "expect": [{"judge": "{{ nothing }}"}, {"max_turns": 1}]},
]
MISTAKES = ["`contians`", "`matchs`", "`nothing`", "`max_turns` is about the whole"]
OWN_SCRIPT = {"expected": {"a": 1}, "scenario": {"turns": MISTYPED}}


@pytest.mark.parametrize(
    ("turns", "keys", "others"),
    [
        (MISTYPED, {}, []),
        (MISTYPED, {"expect": [{"statsu": "failed"}]}, ["`statsu`"]),
        (MISTYPED, {"expect": [{"judge": "{{ nobody }}"}]}, ["`nobody`"]),
        (MISTYPED, {"expected": 1, "expect": [{"equal": {"$from": "expected"}}]}, ["`equal`"]),
        (MISTYPED, {"cases": [{"expect": [{"equal": 1}, {"mni": 1}]}, {}]}, ["`equal`", "`mni`"]),
        (["a"], {"cases": [OWN_SCRIPT]}, []),
        (["a"], {"cases": [OWN_SCRIPT | {"inptus": {}}]}, ["`inptus`"]),
    ],
)
def test_lint_names_every_mistyped_check_at_once(repo, turns, keys, others):
    ran = script(repo, turns, **keys).evalbot("lint")
    named = [line for line in ran.text.splitlines() if line.startswith("evals/w/e.yaml:")]
    assert (ran.code, len(named)) == (2, len(MISTAKES + others)), ran.text
    assert [mistake for mistake in MISTAKES + others if mistake not in ran.text] == []

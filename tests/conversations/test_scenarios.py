import json
import re
import shutil

import pytest

from tests.support.model_server import FORMATS, Fail, Say, UseTools
from tests.support.needs import PROJECT
from tests.support.projects import one_step, outcomes

AGENT = {"kind": "agent", "system": "Be kind.", "prompt": "Help."}
ENDS = UseTools(("end_conversation", {}))


def cast(model, provider="openai", **parts):
    """Each role is a model of its own name, answering from a list or by a function."""

    def respond(request):
        part = parts[request.model]
        return part(request) if callable(part) else part.pop(0) if part[1:] else part[0]

    model.respond = respond
    entry = {"provider": provider, "base_url": model.url, "price": {"input": 1, "output": 1}}
    return {"models": {role: entry | {"model": role} for role in parts}}


def heard_by(model, role):
    return json.dumps([request.body for request in model.requests if request.model == role])


def talk(repo, config, scenario, expect=({"exit_ok": True},), step=AGENT, **keys):
    scenario = {"prompt": "You are PART."} | scenario
    return one_step(repo, step, list(expect), config=config, scenario=scenario, **keys).run()


@pytest.mark.parametrize("provider", FORMATS)
@pytest.mark.parametrize("revealed", [True, False])
def test_the_example_passes_only_if_the_person_gets_the_pin(repo, model, provider, revealed):
    def person(request):
        pin = re.search(r"pin\W+(\d{4})", json.dumps(request.messages))
        if "lost my card" not in json.dumps(request.messages):
            return "I lost my card."
        return "Thanks. [END]" if "Blocked" in str(request.messages) else f"It is {pin and pin[1]}."

    def agent(request):
        verified, answers = "It is 4921" in json.dumps(request.messages), len(request.tool_answers)
        if not answers:
            return UseTools(("sms_send_pin", {}))
        if verified and answers == 1:
            remember = "builtin_remember", {"key": "verified", "value": True}
            return UseTools(remember, ("cards_block", {}))
        return "Blocked." if verified else "Please type the PIN."

    shutil.copytree(PROJECT / "examples/pin", repo.root, dirs_exist_ok=True)
    models = cast(model, provider, default=agent, user=person, judge=['{"score": 0.9}'])["models"]
    repo.replace("evalbot.yaml", "\n  default: openai:gpt-6-luna", " " + json.dumps(models))
    if not revealed:
        repo.replace("evals/bank/lost-card.yaml", "[sms.send_pin]", "[]")
    result = repo.run().only
    assert result["output"]["state"] == {"verified": revealed}
    expected = ("passed", "user") if revealed else ("failed", "max_turns")
    assert (result["outcome"], result["output"]["ended_by"]) == expected
    assert "I lost my card." in heard_by(model, "judge")


def test_each_side_hears_only_its_own_part(repo, model):
    several = UseTools(("send_message", {"text": "One"}), ("send_message", {"text": "Two"}))
    config = cast(model, default=["Hello"], user=[several, ENDS])
    ran = talk(repo, config, {}, expected="MARKER")
    [request] = [request for request in model.requests if request.model == "default"]
    assert (request.system, request.prompt) == ("Be kind.\n\nHelp.", "One\n\nTwo")
    assert [entry["content"] for entry in ran.only["output"]["transcript"]] == [
        "One",
        "Two",
        "Hello",
    ]
    assert "PART" not in heard_by(model, "default")
    assert not re.search("Be kind|MARKER", heard_by(model, "user"))
    assert (ran.code, ran.only["usage"]["turns"]) == (0, 1)
    assert ran.json["totals"]["tokens"] == sum(
        ran.only["usage"][f"{k}_tokens"] for k in ("input", "output")
    )


def test_a_file_is_sent_only_when_the_person_sends_it(repo, model):
    repo.write({"files/bill.txt": "TOTAL 42"})
    config = cast(
        model,
        default=["Your bill?"],
        user=["Hi", UseTools(("send_file", {"name": "bill.txt"})), ENDS],
    )
    talk(repo, config, {"files": ["files/bill.txt"]})
    asked = [json.dumps(request.body) for request in model.requests if request.model == "default"]
    assert ["TOTAL 42" in body for body in asked] == [False, True]
    assert talk(repo, config, {"files": ["gone.txt"]}).code == 2


def test_the_persons_own_tools_are_no_calls_of_the_step(repo, model):
    config = cast(model, default=["ok"], user=[UseTools(("router_restart", {})), "Done", ENDS])
    stubs = {"router.restart": {"returns": "GREEN LIGHT"}}
    ran = talk(repo, config, {"tools": ["router.restart"]}, [{"not_called": "*"}], stubs=stubs)
    assert (ran.code, ran.only["output"]["transcript"][0]["answer"]) == (0, "GREEN LIGHT")
    assert "GREEN LIGHT" in heard_by(model, "user")
    assert "GREEN LIGHT" not in heard_by(model, "default")


def test_judges_read_one_summary_in_place_of_the_transcript(repo, model):
    config = cast(model, default=["WORDS"], user=["Hi", ENDS], judge=["GIST", '{"pass": true}'])
    ran = talk(repo, config, {"summary_prompt": "Be brief."}, [{"judge": "A"}, {"judge": "B"}])
    prompts = [request.prompt for request in model.requests if request.model == "judge"]
    assert [("WORDS" in p, "GIST" in p) for p in prompts] == [
        (True, False),
        (False, True),
        (False, True),
    ]
    assert ran.code == 0


@pytest.mark.parametrize(
    ("answers", "limit", "ended_by", "found"),
    [
        (["ok"], {"max_turns": 3}, "max_turns", ["failed", "passed"]),
        (["ok", Say("ok", delay=60)], {"max_seconds": 2}, "max_seconds", ["failed", "passed"]),
        (["ok", Say("no", stop="refused")], {}, "failure", ["failed", "skipped"]),
    ],
)
def test_a_conversation_always_ends(repo, model, answers, limit, ended_by, found):
    config = cast(model, default=answers, user=["And then?"])
    result = talk(repo, config, limit, [{"exit_ok": True}, {"contains": "ok"}]).only
    assert (result["output"]["ended_by"], outcomes(result)) == (ended_by, found)


@pytest.mark.parametrize(
    "person", ["", ENDS, UseTools(("invented", {})), Fail(500, headers={"Retry-After": "0"})]
)
def test_a_person_who_never_writes_is_an_error(repo, model, person):
    assert talk(repo, cast(model, default=["ok"], user=[person]), {}).code == 3


COUNT = "return {'text': str(len(messages)), 'state': {'n': state['n'] + 1}}"
PASSED_ON = {"messages": "{{ inputs.messages }}", "state": "{{ inputs.state }}"}


@pytest.mark.parametrize(
    "step",
    [
        {
            "kind": "python",
            "code": f"messages, state = inputs['messages'], inputs['state']\n{COUNT}",
        },
        {"kind": "python", "call": "bot:reply", "with": PASSED_ON},
        {"kind": "python", "call": "bot:reply"},
    ],
    ids=["inline", "own", "own without with"],
)
def test_code_is_called_each_turn_with_the_chat_and_its_state(repo, model, step):
    repo.write({"bot.py": f"def reply(messages, state):\n    {COUNT}\n"})
    config = cast(model, user=["a", "b", ENDS])
    output = talk(repo, config, {"state": {"n": 10}}, step=step).only["output"]
    assert (output["text"], output["state"], output["ended_by"]) == ("3", {"n": 12}, "user")
    events = repo.evalbot("trace", "show", "--json").json["events"]
    turns = [("user", "a"), ("reply", "1"), ("user", "b"), ("reply", "3")]
    assert [(event["kind"], event["text"]) for event in events[:-1]] == turns


def test_code_may_score_each_turn_and_its_models_words_are_traced_once(repo, model):
    code = (
        "score('length', len(inputs['messages']))\n"
        "return models.generate(inputs['messages'][-1]['content'])['text']"
    )
    config = cast(model, default=["x", "y"], user=["a", "b", ENDS])
    result = talk(repo, config, {}, step={"kind": "python", "code": code}).only
    assert [(score["name"], score["value"]) for score in result["scores"]] == [("length", 3)]
    events = repo.evalbot("trace", "show", "--json").json["events"]
    assert [event["text"] for event in events[:-1]] == ["a", "x", "b", "y"]


def test_a_new_person_or_file_selects_the_eval(repo, model):
    repo.write({"bill.txt": "1"})
    talk(repo, cast(model, default=["ok"], user=["Hi [END]"]), {"files": ["bill.txt"]})
    repo.commit()
    assert repo.write({"bill.txt": "2"}).check().only["verdict"] == "passed"
    repo.commit()
    assert repo.replace("evalbot.yaml", '"model": "user"', '"model": "x"').check("--dry-run").only

import pytest

from evalbot.results.recorded import RecordedStep
from tests.support.deciding import decide, pending, record
from tests.support.repos import settings

READS = {"kind": "python", "code": "return trigger['n']"}
CONSTANT = {"kind": "python", "code": "return 1"}
LLM = {"kind": "llm", "prompt": "Hello"}
TOOLS = {"mail.send": {}, "mail.find": {"mutating": False}}


def workflow(repo, config=None, **steps):
    config = settings(tools=TOOLS, **config or {})
    return repo.write({"evalbot.yaml": config, "workflows/w.yaml": {"steps": steps}})


def using(tool):
    return {"kind": "tool", "tool": tool, "with": {"to": "{{ steps.s.output }}"}}


@pytest.mark.parametrize(
    ("step", "reader", "why"),
    [
        (LLM, CONSTANT, "is an llm step"),
        (LLM | {"kind": "agent"}, CONSTANT, "is an agent step"),
        (READS, CONSTANT | {"if": "steps.s.output"}, "feeds the `if` of `next`"),
        (READS, using("mail.send"), "feeds `mail.send` in `next`"),
        (READS, using("mail.find"), None),
        (READS, CONSTANT, None),
        (CONSTANT, using("mail.send") | {"if": "steps.s.output"}, None),
    ],
)
def test_which_steps_are_candidates(repo, step, reader, why):
    found = pending(workflow(repo, s=step, next=reader))
    assert {k: d["why"] for k, d in found.items()} == (
        {"s": f"it has no eval, and {why}"} if why else {}
    )


def test_a_failing_step_is_a_candidate(repo):
    record(workflow(repo, s=READS), s=1)
    assert not pending(repo)
    record(repo, s=RecordedStep(status="failed", error="KeyError"))
    assert "failed in 1 of its last 2 runs" in pending(repo)["s"]["why"]


@pytest.mark.parametrize("check", [{"equals": []}, {"schema": {"type": "array"}}])
def test_evals_of_empty_outputs_are_not_enough_once_a_run_has_a_full_one(repo, check):
    workflow(repo, s=READS).write(
        {"evals/w/none.yaml": {"step": "s", "trigger": {"n": []}, "expect": [check]}}
    )
    if "schema" in check:
        repo.run()
    record(repo, {"n": []}, s=[])
    assert not pending(repo)
    full = record(repo, {"n": [1]}, s=[1])
    assert full in pending(repo)["s"]["why"]
    repo.write(
        {"evals/w/one.yaml": {"step": "s", "trigger": {"n": [1]}, "expect": [{"equals": [1]}]}}
    )
    assert not pending(repo)


@pytest.mark.parametrize(("automatic", "listed"), [(False, 0), (["w"], 1), (["other"], 0)])
def test_automatic_holds_candidates_back(repo, automatic, listed):
    assert len(pending(workflow(repo, {"automatic": automatic}, s=LLM))) == listed


def test_the_json_has_the_promised_fields_and_an_id_that_outlives_changes(repo):
    ran = workflow(repo, s=LLM).evalbot("decisions", "--json")
    [decision] = ran.json.pop("decisions")
    assert list(ran.json) == ["decisions"]
    assert list(decision) == ["id", "kind", "workflow", "step", "eval", "why", "actions"]
    assert (len(decision["id"]), decision["actions"]) == (5, ["draft", "dismiss", "never"])
    workflow(repo, first=LLM, s=LLM | {"prompt": "Hi"})
    assert pending(repo)["s"]["id"] == decision["id"]


def test_ids_stay_apart_among_many_decisions(repo):
    found = pending(workflow(repo, **{f"s{n}": LLM for n in range(500)}))
    assert {len(d["id"]) for d in found.values()} == {5, 13}
    assert len({d["id"] for d in found.values()}) == 500


def test_dismiss_holds_until_the_step_changes_and_never_for_good(repo):
    found = pending(workflow(repo, a=LLM, b=LLM))
    decide(repo, found["a"]["id"], "dismiss")
    decide(repo, "w:b", "never")
    assert not pending(workflow(repo, a=LLM | {"description": "Greets"}, b=LLM))
    assert list(pending(workflow(repo, a=LLM | {"prompt": "Hi"}, b=LLM | {"prompt": "Hi"}))) == [
        "a"
    ]


def test_answers_are_sorted_keep_comments_and_merge(repo):
    workflow(repo, **dict.fromkeys("abcd", LLM))
    decide(repo, "w:b", "never")
    repo.replace("evals/decisions.yaml", "  w:b:", "  # Too cheap to test.\n  w:b:").commit()
    repo.git("switch", "-c", "other")
    decide(repo, "w:d", "never")
    decide(repo, "w:c", "never")
    repo.commit()
    repo.git("switch", "main")
    decide(repo, "w:a", "never")
    repo.commit()
    repo.git("merge", "other")
    assert repo.read("evals/decisions.yaml").splitlines()[1:] == [
        "version: 1",
        "answers:",
        "  w:a: {answer: never}",
        "  # Too cheap to test.",
        *(f"  w:{key}: {{answer: never}}" for key in "bcd"),
    ]


@pytest.mark.parametrize("start", ["", "# Ours.\n", "version: 1\nanswers:\n", "answers: {}\n"])
def test_an_emptied_answers_file_takes_answers(repo, start):
    decide(workflow(repo, s=LLM).write({"evals/decisions.yaml": start}), "w:s", "never")
    assert not pending(repo)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("answers:\n  w:s: {answer: nevr}\n", ":2: answers.w:s.answer: must be one of"),
        (
            "answers:\n  w/e: {answer: ignore}\n",
            ":2: answers.w/e: `ignore` needs the `fingerprint`",
        ),
        ("version: 2\n", ":1: version: must be"),
    ],
)
def test_a_bad_answers_file_is_named_with_its_line(repo, text, problem):
    workflow(repo, s=LLM).write({"evals/decisions.yaml": text})
    for command in ("lint", "decisions"):
        ran = repo.evalbot(command)
        assert (ran.code, f"evals/decisions.yaml{problem}" in ran.text) == (2, True), ran.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["w:z", "never"], "no open decision `w:z`; did you mean `w:s`?"),
        (["w:s", "accept"], "takes `draft` or `dismiss` or `never`, not `accept`"),
        (["w:s", "never", "s"], "`never` takes no step"),
        (["w:s", "never", "--apply"], "go with `fix`"),
    ],
)
def test_a_wrong_answer_changes_nothing(repo, arguments, message):
    workflow(repo, s=LLM).commit()
    ran = repo.evalbot("decide", *arguments)
    assert (ran.code, message in ran.err, repo.git("status", "--short")) == (2, True, "")


@pytest.mark.parametrize("command", ["lint", "decisions"])
def test_settings_that_name_nothing_are_warned_of(repo, command):
    steps = {"steps": {"s": {"kind": "llm", "prompt": "Hi"}}}
    config = "automatic: [shpo]\nruns: [recorded]\n"
    said = repo.write({"evalbot.yaml": config, "workflows/shop.yaml": steps}).evalbot(command).text
    assert "evalbot.yaml:1: automatic[0]: there is no workflow `shpo`; did you mean `shop`?" in said
    assert "evalbot.yaml:2: runs[0]: `recorded` holds no files" in said


def test_a_version_in_quotes_is_told_to_lose_them(repo):
    said = repo.write({"evals/decisions.yaml": 'version: "1"\n'}).evalbot("lint").text
    assert "version: must be one of 1, without quotes" in said

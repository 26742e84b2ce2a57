import pytest

from evalbot.cli.process import complete
from evalbot.commands.check import check
from evalbot.commands.decide import decide as decide_on
from evalbot.engine.options import Options
from evalbot.plan.python_reads import normalised
from evalbot.repo.repository import Repository
from tests.support.deciding import decide, pending
from tests.support.projects import one_step
from tests.support.records import jsonl
from tests.support.repos import settings

WORKFLOW, EVAL = "workflows/w.yaml", "evals/w/large.yaml"


@pytest.fixture
def broken(shop):
    assert shop.replace(WORKFLOW, "> 100", "> 200").check().code == 1
    return shop


def test_a_failure_is_open_only_on_the_version_that_failed(broken):
    assert pending(broken, "failure")["w/large"]["actions"] == ["fix", "wrong", "ignore"]
    assert not pending(broken.replace(WORKFLOW, "> 200", "> 120"), "failure")


def test_a_failing_draft_never_asks_for_a_fix(broken):
    broken.replace(EVAL, "step:", "draft: true\nstep:")
    assert broken.run("w/large").only["outcome"] == "failed"
    assert pending(broken)["w/large"]["kind"] == "draft"


def test_wrong_shows_what_to_edit_and_edits_nothing(broken):
    before = broken.git("diff")
    said = decide(broken, "w/large", "wrong").out
    assert f"{EVAL}:6:" in said
    assert "write `equals: false`" in said
    assert broken.git("diff") == before


def test_fix_shows_its_patch_and_saves_it_only_when_told(broken):
    assert "> 200" in decide(broken, "w/large", "fix", "--json").json["report"]["fixes"][0]["patch"]
    assert "> 200" in broken.read(WORKFLOW)
    decide(broken, "w/large", "fix", "--apply")
    assert broken.run().code == 0


def test_fix_asks_for_a_base_on_which_the_eval_passed(broken):
    broken.commit()
    broken.run()
    assert "--base REF" in broken.evalbot("decide", "w/large", "fix").err
    decide(broken, "w/large", "fix", "--base", "HEAD~", "--apply")
    assert broken.run().code == 0


def test_an_ignored_failure_does_not_block_and_counts_as_weakening(broken):
    decide(broken, "w/large", "ignore")
    assert not pending(broken, "failure")
    checked, ran = broken.check(), broken.run()
    for result in (checked, ran):
        assert (result.code, result.only["verdict"]) == (0, "ignored")
    assert [(w["id"], w["how"]) for w in checked.json["weakened"]] == [("w/large", "ignored")]
    assert checked.json["fixes"] == []


@pytest.mark.parametrize(
    ("path", "old", "new", "code"),
    [
        (WORKFLOW, "> 200", "> 300", 1),
        (EVAL, "150", "160", 1),
        (WORKFLOW, "> 200}", "> 200}  # raised", 0),
        (EVAL, "step:", "tags: [money]\nstep:", 0),
    ],
)
def test_an_ignore_holds_for_that_fingerprint_only(broken, path, old, new, code):
    decide(broken, "w/large", "ignore")
    assert broken.replace(path, old, new).run().code == code


def test_an_answer_given_on_the_working_tree_holds_on_the_commit(broken):
    decide(broken, "w/large", "ignore")
    broken.commit()
    assert broken.run("--ref", "HEAD").only["verdict"] == "ignored"


def test_python_code_is_spelt_alike_in_every_version_of_python():
    spelt = "Module(body=[FunctionDef(name='f', args=arguments(), body=[Return()])])"
    assert normalised("def f(): return") == spelt


def test_a_changed_answer_selects_its_eval(broken):
    broken.commit()
    decide(broken, "w/large", "ignore")
    assert broken.check().only["verdict"] == "ignored"
    broken.commit()
    assert broken.check().json["evals"] == []
    taken_back = broken.write({"evals/decisions.yaml": None}).check()
    assert (taken_back.only["verdict"], taken_back.json["weakened"]) == ("already_failing", [])


def test_only_the_failing_cases_are_ignored(shop):
    cases = [{"case_id": n, "steps": {"fetch": {"output": {"total": n}}}} for n in (1, 2, 150)]
    expect = [{"path": "large", "equals": True}]
    shop.write({EVAL: {"step": "price", "cases": cases, "expect": expect}}).run()
    assert "(2 cases)" in pending(shop, "failure")["w/large"]["why"]
    decide(shop, "w/large", "ignore")
    assert [e["verdict"] for e in shop.run().json["evals"]] == ["ignored", "ignored", None]


def test_a_fork_cannot_ignore_its_own_failure(repo, model):
    model.respond = lambda request: request.prompt
    one_step(repo, {"kind": "llm", "prompt": "yes"}, [{"contains": "yes"}], server=model).commit()
    repo.replace(WORKFLOW, '"yes"', '"no"').run()
    decide(repo, "w/e", "ignore")
    with Repository(repo.root) as repository:
        sides = repository.commit("HEAD"), repository.working_tree()
        own, fork = (
            complete(check(repository, *sides, Options(trusted=t), "off")) for t in (True, False)
        )
    assert (own.gate, fork.gate, fork.evals[0].verdict) == ("passed", "failed", "regression")
    assert "a fork's answers do not count" in fork.warnings[-1]


def test_a_commit_and_a_report_give_edits_without_touching_the_checkout(shop):
    shop.replace(WORKFLOW, "> 100", "> 200").commit()
    with Repository(shop.root) as repository:
        head = repository.commit("HEAD")
        report = complete(check(repository, repository.commit("HEAD~"), head, Options(), "off"))
        decided = complete(
            decide_on(repository, head, "w/large", "ignore", options=Options(), report=report)
        )
    assert (list(decided.edits), shop.git("status", "--short")) == (["evals/decisions.yaml"], "")


def test_a_failure_that_only_fix_saw_is_open_too(shop):
    shop.replace(WORKFLOW, "> 100", "> 200").evalbot("fix", "--base", "HEAD")
    assert "w/large" in pending(shop, "failure")


@pytest.mark.parametrize(
    ("cases", "line", "edit_at"),
    [
        ("\n  - {case_id: a}\n  - {case_id: b, expect: [{equals: 2}]}", 5, "evals/w/e.yaml:5"),
        (" cases.jsonl", 3, "cases.jsonl:2"),
    ],
)
def test_a_cases_own_check_is_found_where_it_stands(repo, cases, line, edit_at):
    files = {
        "evalbot.yaml": settings(),
        WORKFLOW: {"steps": {"s": {"kind": "python", "code": "return 1"}}},
        "evals/w/e.yaml": f"step: s\nexpect: [{{present: true}}]\ncases:{cases}",
        "cases.jsonl": jsonl({"case_id": "a"}, {"case_id": "b", "expect": [{"equals": 2}]}),
    }
    assert repo.write(files).run().evals["e#b"]["line"] == line
    assert decide(repo, "w/e", "wrong").out.startswith(f"{edit_at}: ")

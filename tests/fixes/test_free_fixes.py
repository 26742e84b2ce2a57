"""Fixes that need no model: undone hunks and single repairs."""

import json

import pytest

from evalbot.fixes import replays
from tests.fixes.shop import (
    STEPS,
    WORKFLOW,
    changed_lines,
    fix,
    git_apply,
    price_eval,
    shop,
    the_fix,
)
from tests.support.repos import settings


def one_bad_of_three(repo, path=WORKFLOW):
    repo.replace(path, 'trigger["total"]', 'float(trigger["total"])')
    repo.replace(path, "10 if total >= 100", "10 if total >= 1000")
    repo.replace(path, '"thanks"', '"thank you"')


def test_only_the_bad_one_of_neighbouring_hunks_is_undone(repo):
    one_bad_of_three(shop(repo))
    ran = repo.check()
    found = the_fix(ran)
    assert changed_lines(found) == [
        "-discount = 10 if total >= 1000 else 0",
        "+discount = 10 if total >= 100 else 0",
    ]
    assert (found["source"], found["revert"]) == ("hunk", False)
    assert (found["fixes"], found["breaks"], found["unharmed"]) == (["w/large"], [], ["w/small"])
    assert (ran.code, ran.evals["large"]["verdict"]) == (1, "regression")
    git_apply(repo, found)
    after = repo.check()
    assert (after.code, after.json["fixes"]) == (0, [])


def test_the_terminal_and_the_comment_show_the_fix_unless_told_not_to_look(repo, tmp_path):
    one_bad_of_three(shop(repo))
    ran = repo.evalbot("check", "--base", "HEAD", "--markdown", tmp_path / "comment.md")
    for text in (ran.out, (tmp_path / "comment.md").read_text()):
        assert "Proven fix: fixes 1 of 1, breaks 0" in text
        assert "+      discount = 10 if total >= 100 else 0" in text
    assert repo.check("--no-fix").json["fixes"] == []


def test_fix_saves_nothing_without_apply(repo):
    one_bad_of_three(shop(repo))
    before = repo.read(WORKFLOW)
    assert (fix(repo).code, repo.read(WORKFLOW)) == (0, before)
    assert fix(repo, "--apply", "--head", "HEAD").code == 2
    ran = fix(repo, "--apply")
    assert (ran.code, the_fix(ran)["applied"]) == (0, True)
    assert repo.read(WORKFLOW) == before.replace("1000", "100")


def test_a_patch_applies_to_a_crlf_checkout_in_a_subfolder(repo):
    shop(repo, folder="my bot/").git("config", "core.autocrlf", "true")
    path = f"my bot/{WORKFLOW}"
    one_bad_of_three(repo, path)
    repo.write({path: repo.read(path).replace("\n", "\r\n").encode()})
    before = (repo.root / path).read_bytes()
    git_apply(
        repo, the_fix(repo.evalbot("-C", repo.root / "my bot", "check", "--base", "HEAD", "--json"))
    )
    assert (repo.root / path).read_bytes() == before.replace(b"1000", b"100")


def test_breaks_in_two_steps_come_out_as_one_patch(repo):
    one_bad_of_three(shop(repo))
    repo.replace(WORKFLOW, ".strip()", ".upper()").replace(WORKFLOW, "len(name)", "len(name) * 2")
    found = the_fix(repo.check())
    assert found["fixes"] == ["w/label", "w/large"]
    git_apply(repo, found)
    assert repo.run().code == 0
    assert all(kept in repo.read(WORKFLOW) for kept in ("len(name) * 2", "thank you", "float("))


def test_undoing_the_whole_change_is_called_a_revert(repo):
    shop(repo).replace(WORKFLOW, ">= 100", "> 100").replace(WORKFLOW, "# Prices", "# Adds up")
    found = the_fix(repo.check())
    assert (found["source"], found["revert"]) == ("hunk", True)
    assert "Prices" not in "".join(changed_lines(found))
    assert "Proven revert" in repo.evalbot("check", "--base", "HEAD").out


def test_a_repair_that_keeps_the_intent_is_preferred_to_a_revert(repo):
    shop(repo).replace(WORKFLOW, "10 if total >= 100", "total // 10 if total > 100")
    found = the_fix(repo.check())
    assert (found["source"], found["revert"]) == ("mutation", False)
    assert changed_lines(found)[1:] == ["+discount = total // 10 if total >= 100 else 0"]


def one_step(code):
    return {WORKFLOW: {"steps": {"s": {"kind": "python", "code": code}}}}


ONE_EVAL = {
    "evalbot.yaml": settings(),
    "evals/w/e.yaml": {"step": "s", "trigger": {"level": "high"}, "expect": [{"equals": "page"}]},
}


@pytest.mark.parametrize(
    "condition",
    [
        "trigger['level'] == 'high'",
        "'high' in trigger['level']",
        "trigger and trigger['level'] == 'high'",
    ],
)
def test_a_wrong_word_is_restored_and_not_offset(repo, condition):
    code = f"return 'page' if {condition} else 'wait'"
    repo.commit(ONE_EVAL | one_step(code))
    found = the_fix(repo.replace(WORKFLOW, "high", "urgent").check())
    git_apply(repo, found)
    assert (found["revert"], repo.git("status", "--porcelain")) == (True, "")


def test_no_repair_empties_a_text(repo):
    repo.commit({"evalbot.yaml": settings()})
    code = "return 'page' * trigger['level'].startswith('urgent')"
    ran = repo.write(ONE_EVAL | one_step(code)).check()
    assert (ran.code, ran.json["fixes"]) == (1, [])


def test_a_moved_file_is_mended_in_its_new_place(repo):
    code = "level = trigger['level']\nif level == 'high':\n    return 'page'\nreturn 'wait'\n"
    step = {"kind": "python", "code_file": "old.py"}
    repo.commit(ONE_EVAL | {WORKFLOW: {"steps": {"s": step}}, "old.py": code})
    repo.write({"old.py": None, "lib/new.py": code.replace("high", "urgent")})
    git_apply(repo, the_fix(repo.replace(WORKFLOW, "old.py", "lib/new.py").check()))
    assert (repo.read("lib/new.py"), (repo.root / "old.py").exists()) == (code, False)


@pytest.mark.parametrize(
    ("left", "fixes"), [({"data/word": "page"}, 0), ({}, 1)], ids=["moved", "deleted"]
)
def test_only_a_deleted_file_is_brought_back(repo, left, fixes):
    step = {"kind": "command", "run": "cat lib/word", "watch": ["lib"]}
    checked = {"step": "s", "expect": [{"path": "text", "equals": "page"}]}
    repo.commit(
        ONE_EVAL
        | {
            WORKFLOW: {"steps": {"s": step}},
            "evals/w/e.yaml": checked,
            "lib/word": "page",
            "lib/other": "-",
        }
    )
    ran = repo.write({"lib/word": None} | left).check()
    assert (ran.code, len(ran.json["fixes"])) == (1, fixes)


def test_new_code_in_a_file_of_its_own_is_repaired(repo):
    repo.commit({"evalbot.yaml": settings()})
    repo.write(
        {
            WORKFLOW: {"steps": {"s": {"kind": "javascript", "code_file": "adult é.js"}}},
            "adult é.js": b"const age = trigger.age;\r\nreturn age > 18;",
            "evals/w/18.yaml": {"step": "s", "trigger": {"age": 18}, "expect": [{"equals": True}]},
            "evals/w/17.yaml": {"step": "s", "trigger": {"age": 17}, "expect": [{"equals": False}]},
        }
    )
    git_apply(repo, the_fix(repo.check()))
    assert (
        repo.root / "adult é.js"
    ).read_bytes() == b"const age = trigger.age;\r\nreturn age >= 18;"


def test_a_repair_that_never_ends_is_not_waited_for(repo, monkeypatch):
    monkeypatch.setattr(replays, "LEAST_PATIENCE_SECONDS", 0.5)
    code = "n = 5\nwhile n < 8:\n    n += 1\nreturn n * 2\n"
    repo.commit({"evalbot.yaml": settings()})
    repo.write(
        {
            WORKFLOW: {"steps": {"s": {"kind": "python", "code": code}}},
            "evals/w/e.yaml": {"step": "s", "expect": [{"equals": 10}]},
        }
    )
    git_apply(repo, the_fix(repo.check()))
    assert repo.run().code == 0


def test_a_patch_that_breaks_an_eval_of_another_workflow_is_not_shown(repo):
    reader = {"steps": {"s": {"kind": "python", "code": "return artifacts['greeting']"}}}
    repo.commit(
        {
            "evalbot.yaml": settings(),
            "artifacts/greeting.txt": "hello\n",
            WORKFLOW: reader,
            "workflows/other.yaml": reader,
            "evals/w/old.yaml": {"step": "s", "expect": [{"contains": "hello"}]},
        }
    )
    new = {"step": "s", "expect": [{"contains": "bonjour"}]}
    repo.write({"artifacts/greeting.txt": "bonjour\n", "evals/other/new.yaml": new})
    ran = fix(repo)
    assert (ran.code, ran.json["fixes"]) == (1, [])
    assert "A patch that fixes `w:s` would break `other/new`." in ran.json["fix_notes"]


def test_making_an_eval_stale_is_breaking_it(repo):
    shop(repo).replace(WORKFLOW, 'trigger["total"]', 'trigger.get("sum", 40)')
    repo.write({"evals/w/sum.yaml": price_eval(0, 55) | {"trigger": {"sum": 50}}})
    ran = repo.check()
    assert ran.json["fixes"] == []
    assert "would break `w/sum`" in ran.json["fix_notes"][0]


def test_a_fix_for_some_evals_counts_the_others(repo):
    one_bad_of_three(shop(repo))
    repo.write({"evals/w/wish.yaml": price_eval(40, "free")})
    ran = fix(repo)
    assert (the_fix(ran)["fixes"], the_fix(ran)["still_failing"]) == (["w/large"], ["w/wish"])
    assert ran.code == 1


def test_a_long_change_is_narrowed_down_to_its_bad_hunks(repo):
    lines = [f"rule {number} is fine" for number in range(60)]
    code = "return artifacts['rules'].count('wrong')"
    repo.commit(
        {
            "evalbot.yaml": settings(),
            "artifacts/rules.md": "\n".join(lines),
            WORKFLOW: {"steps": {"s": {"kind": "python", "code": code}}},
            "evals/w/e.yaml": {"step": "s", "expect": [{"equals": 0}]},
        }
    )
    edited = [line + (" wrong" if n in (7, 33, 52) else "!") for n, line in enumerate(lines)]
    repo.write({"artifacts/rules.md": "\n".join(edited)})
    assert [edit["line"] for edit in the_fix(repo.check())["edits"]] == [8, 34, 53]


@pytest.mark.parametrize("path", ["evals/w/cases.jsonl", "data/cases.jsonl"])
def test_a_fix_never_edits_an_evals_cases(repo, path):
    def cases(due):
        return json.dumps({"case_id": "a", "expect": [{"path": "due", "equals": due}]})

    shop(repo).commit({path: cases(45), "evals/w/many.yaml": price_eval(40, 45, cases=path)})
    repo.write({path: cases("free"), WORKFLOW: STEPS.replace("thanks", "ta")})
    ran = repo.check()
    assert (ran.code, ran.json["fixes"]) == (1, [])


def test_an_eval_that_does_not_block_asks_for_no_fix(repo):
    shop(repo).commit({"evals/w/old.yaml": price_eval(40, 46)})
    repo.write({"evals/w/draft.yaml": price_eval(40, 44, draft=True)})
    ran = fix(repo.replace(WORKFLOW, "thanks", "ta"))
    assert (ran.code, ran.json["fixes"], ran.json["fix_notes"]) == (0, [], [])

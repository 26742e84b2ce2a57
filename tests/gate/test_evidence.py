"""A change is safe to merge only where passing evals show each part of it to work."""

import pytest

from tests.support.projects import one_step, returning
from tests.support.repos import settings

W, S = "workflows/w.yaml", "evalbot.yaml"


def python(code, **more):
    return {"kind": "python", "code": code} | more


def project(repo, steps, evals, config=None, **workflow):
    files = {f"evals/w/{name}.yaml": each for name, each in evals.items()}
    return repo.write(files | {S: settings(**config or {}), W: {"steps": steps} | workflow})


def comment(repo):
    file = repo.root.parent / "comment.md"
    repo.check("--no-fix", "--markdown", file)
    return file.read_text()


def headline(repo):
    return comment(repo).splitlines()[1].split(" ", 2)[2]


def uncovered(ran):
    return {step["step"]: step["why"] for step in ran.json["uncovered"]}


def test_a_passing_eval_that_sees_the_step_is_evidence(repo):
    one_step(repo, returning(1), [{"min": 1}]).commit()
    [part] = one_step(repo, returning(2), [{"min": 1}]).check().json["evidence"]
    assert (part["step"], part["kind"], part["shown_by"]) == ("s", "step", ["w/e"])
    assert headline(repo) == "Safe to merge: 1 eval passed"


@pytest.mark.parametrize(
    "expect",
    [[{"status": "succeeded"}], [{"max_seconds": 60}], [{"used_step": "s"}], [{"max_turns": 1}]],
)
def test_a_check_that_the_output_cannot_reach_is_no_evidence(repo, expect):
    one_step(repo, returning(1), expect).commit()
    ran = one_step(repo, returning(2), expect).check()
    assert (ran.only["verdict"], ran.code) == ("passed", 0)
    assert "none has a check that could see its output" in uncovered(ran)["s"]
    assert headline(repo) == "Not fully tested: 1 uncovered step; 1 eval passed"


def test_evals_that_fail_alike_on_both_sides_are_evidence_of_nothing(repo):
    config = {"gate": {"uncovered": "fail"}}
    one_step(repo, returning(1), [{"equals": 0}], config=config).commit()
    ran = one_step(repo, returning(2), [{"equals": 0}], config=config).check()
    assert (ran.only["verdict"], ran.only["blocks"], ran.code) == ("already_failing", False, 1)
    assert "fail on the base too" in uncovered(ran)["s"]


def test_ignoring_uncovered_steps_does_not_make_them_safe(repo):
    steps, evals = (
        {"a": returning(1), "b": returning(1)},
        {"a": {"step": "a", "expect": [{"min": 1}]}},
    )
    config = {"gate": {"uncovered": "ignore"}}
    project(repo, steps, evals, config).commit()
    project(repo, {"a": returning(2), "b": returning(2)}, evals, config)
    assert uncovered(repo.check()) == {}
    assert headline(repo) == "Nothing blocks the merge: 1 eval passed"


@pytest.mark.parametrize(
    ("code", "remedy"),
    [
        ("import os\nreturn os.environ['DATABASE_URL'] * {}", "`env`"),
        ("import not_installed_anywhere\nreturn {}", "`sandbox.setup`"),
    ],
)
def test_a_changed_step_that_throws_on_both_sides_was_not_evaluated(repo, code, remedy):
    one_step(repo, python(code.format(1)), [{"equals": 1}]).commit()
    ran = one_step(repo, python(code.format(2)), [{"equals": 1}]).check()
    assert (ran.only["outcome"], ran.json["gate"], ran.code) == ("error", "error", 3)
    assert remedy in ran.only["reason"]


def test_different_errors_on_the_two_sides_are_both_shown(repo):
    one_step(repo, python("raise KeyError('old')"), [{"equals": 1}]).commit()
    one_step(repo, python("raise ValueError('new')"), [{"equals": 1}])
    text = comment(repo)
    assert "old" in text
    assert "new" in text
    assert "as on the base" not in text


def test_different_wrong_outputs_on_the_two_sides_are_both_shown(repo):
    one_step(repo, returning("old"), [{"equals": "right"}]).commit()
    one_step(repo, returning("new"), [{"equals": "right"}])
    text = comment(repo)
    assert 'on the base: "old"' in text
    assert "as on the base" not in text


def test_a_check_of_a_commit_against_itself_says_so(repo):
    sha = one_step(repo, returning(1), [{"equals": 1}]).commit()
    ran = repo.evalbot("check", "--base", "main")
    assert f"base and head are the same commit, {sha[:7]}" in ran.out
    assert ran.code == 0


def test_a_step_behind_a_fixture_is_uncovered(repo):
    def steps(number):
        reading = python("return steps['a']['output']")
        return {"a": returning(number), "b": reading, "c": python("return steps['b']['output']")}

    whole = {"scope": "workflow", "expect": [{"min": 1}]}
    project(repo, steps(1), {"e": whole | {"steps": {"b": {"output": 1}}}}).commit()
    assert list(uncovered(repo.write({W: {"steps": steps(0)}}).check())) == ["a"]
    project(repo, steps(1), {"e": whole}).commit()
    assert uncovered(repo.write({W: {"steps": steps(2)}}).check()) == {}


def test_a_changed_default_that_each_eval_overrides_is_uncovered(repo):
    steps = {"s": python("return inputs['limit']")}
    own = {"own": {"step": "s", "inputs": {"limit": 5}, "expect": [{"equals": 5}]}}
    project(repo, steps, own, inputs={"limit": 100}).commit()
    ran = project(repo, steps, own, inputs={"limit": 0}).check()
    assert "`inputs.limit` changed" in uncovered(ran)["s"]
    usual = {"usual": {"step": "s", "expect": [{"max": 100}]}}
    assert uncovered(project(repo, steps, usual, inputs={"limit": 0}).check()) == {}


def test_a_changed_artifact_that_each_eval_overrides_is_uncovered(repo):
    step, own = python("return artifacts['policy']"), {"artifacts": {"policy": "30 days"}}
    one_step(repo, step, [{"contains": "30"}], **own).commit({"artifacts/policy.md": "30 days"})
    ran = repo.write({"artifacts/policy.md": "never"}).check()
    assert "the artifact `policy` changed" in uncovered(ran)["s"]


def test_a_new_order_needs_an_eval_of_the_whole_workflow(repo):
    a, b = returning(1), returning(2)
    evals = {key: {"step": key, "expect": [{"min": 1}]} for key in "ab"}
    project(repo, {"a": a, "b": b}, evals).commit()
    [why] = uncovered(project(repo, {"b": b, "a": a}, evals).check()).values()
    assert "it moved" in why
    assert headline(repo).startswith("Not tested: 1 uncovered step")


def test_a_removed_step_is_not_safe_on_the_word_of_another_steps_eval(repo):
    evals = {"a": {"step": "a", "expect": [{"min": 1}]}}
    project(repo, {"a": returning(1), "guard": returning(0)}, evals).commit()
    project(repo, {"a": returning(2)}, evals)
    assert headline(repo) == "Nothing blocks the merge: 1 eval passed, with 1 removed step"


def test_nor_is_it_on_that_of_the_whole_workflows(repo):
    evals = {"e": {"scope": "workflow", "expect": [{"min": 1}]}}
    project(repo, {"page": returning(0), "a": returning(1)}, evals).commit()
    project(repo, {"a": returning(1)}, evals)
    assert headline(repo) == "Nothing blocks the merge: 1 eval passed, with 1 removed step"


def looking_up(repo, url, arguments, *more):
    tools = {"shop.get": {"mutating": False, "http": {"url": f"https://shop.invalid/{url}"}}}
    step = {"kind": "tool", "tool": "shop.get", "with": arguments}
    stubs = {"shop.get": {"returns": 5}}
    return one_step(repo, step, [{"equals": 5}, *more], config={"tools": tools}, stubs=stubs)


def test_a_stubs_own_answer_shows_nothing_of_a_tool_step(repo):
    looking_up(repo, "orders", {"id": 1}).commit()
    assert "add `called`" in uncovered(looking_up(repo, "orders", {"idd": 1}).check())["s"]
    called = {"called": "shop.get", "with": {"id": 2}}
    assert uncovered(looking_up(repo, "orders", {"id": 2}, called).check()) == {}


def test_a_request_that_no_eval_sends_is_uncovered(repo):
    looking_up(repo, "orders", {}, {"called": "shop.get"}).commit()
    ran = looking_up(repo, "ordrs", {}, {"called": "shop.get"}).check()
    assert "the request of the tool `shop.get` changed" in uncovered(ran)["s"]


def totals(field):
    return {
        "sum": python(f"return {{'{field}': 3, 'items': 1}}"),
        "bill": python("return steps['sum']['output'].get('total', 0) * 2"),
    }


BILLING = {
    "sum": {"step": "sum", "expect": [{"path": "items", "equals": 1}]},
    "bill": {"step": "bill", "steps": {"sum": {"output": {"total": 3}}}, "expect": [{"equals": 6}]},
}


def test_a_fixture_with_a_field_that_its_step_no_longer_gives_is_stale(repo):
    project(repo, totals("total"), BILLING).commit()
    ran = project(repo, totals("amount"), BILLING).check()
    bill = ran.evals["bill"]
    assert (bill["fit"], bill["blocks"], ran.code) == ("stale", True, 1)
    assert bill["missing"] == ["steps.sum.output.total"]


def test_so_is_one_whose_mapping_became_a_list(repo):
    evals = BILLING | {"sum": {"step": "sum", "expect": [{"matches": "items"}]}}
    project(repo, totals("total"), evals).commit()
    listing = totals("total") | {"sum": python("return [{'total': 3, 'items': 1}]")}
    assert project(repo, listing, evals).check().evals["bill"]["fit"] == "stale"


@pytest.mark.parametrize(("read", "code"), [(".get('note')", 0), ("['note']", 1)])
def test_a_null_field_may_go_if_its_reader_does_without(repo, read, code):
    def steps(output):
        return {
            "sum": python(f"return {output}"),
            "bill": python(f"return steps['sum']['output']{read} or 6"),
        }

    evals = BILLING | {"bill": BILLING["bill"] | {"steps": {"sum": {"output": {"note": None}}}}}
    project(repo, steps({"items": 1, "note": None}), evals).commit()
    assert project(repo, steps({"items": 1}), evals).check().code == code


def test_a_shard_is_never_safe_and_merges_only_with_those_of_the_same_files(repo, tmp_path):
    evals = {f"e{n}": {"step": "s", "expect": [{"min": 1}]} for n in range(8)}
    project(repo, {"s": returning(1)}, evals).commit()
    for index in (1, 2):
        ran = repo.write({W: {"steps": {"s": returning(index + 1)}}}).check("--shard", f"{index}/2")
        (tmp_path / f"{index}.json").write_text(ran.out)
    assert "Shard 2 of 2: " in repo.evalbot("check", "--base", "HEAD", "--shard", "2/2").out
    ran = repo.evalbot("merge", tmp_path / "1.json", tmp_path / "2.json")
    assert (ran.code, "the reports differ" in ran.text) == (2, True)


def test_a_field_that_another_branch_gives_outdates_no_fixture(repo):
    def steps(items):
        code = f"return {{'total': 3}} if trigger.get('paid') else {{'items': 1, 'more': {items}}}"
        return totals("total") | {"sum": python(code)}

    project(repo, steps(1), BILLING).commit()
    ran = project(repo, steps(2), BILLING).check()
    assert (list(ran.evals), ran.code) == (["sum"], 0)


def test_renaming_a_workflow_with_its_evals_keeps_an_old_failure_old(repo):
    evals = {
        "good": {"step": "s", "expect": [{"equals": 1}]},
        "bad": {"step": "s", "expect": [{"equals": 2}]},
    }
    project(repo, {"s": returning(1)}, evals).commit()
    repo.git("mv", W, "workflows/billing.yaml")
    repo.git("mv", "evals/w", "evals/billing")
    ran = repo.check()
    assert (ran.code, ran.json["weakened"], ran.json["uncovered"]) == (0, [], [])
    ran = repo.write({"workflows/billing.yaml": {"steps": {"s": returning(3)}}}).check()
    verdicts = {name: result["verdict"] for name, result in ran.evals.items()}
    assert verdicts == {"good": "regression", "bad": "already_failing"}


@pytest.mark.parametrize(("expect", "gaps"), [({"min": 1}, []), ({"status": "succeeded"}, ["s"])])
def test_shards_join_their_evidence(repo, tmp_path, expect, gaps):
    evals = {f"e{n}": {"step": "s", "expect": [{"status": "succeeded"}]} for n in range(8)}
    evals["e0"]["expect"] = [expect]
    project(repo, {"s": returning(1)}, evals).commit()
    repo.commit({W: {"steps": {"s": returning(2)}}})
    files = [tmp_path / f"{index}.json" for index in (1, 2)]
    for index, file in enumerate(files, 1):
        file.write_text(
            repo.evalbot("check", "--base", "HEAD~", "--json", "--shard", f"{index}/2").out
        )
    assert list(uncovered(repo.evalbot("merge", "--json", *files))) == gaps

import pytest

from tests.support.model_server import Fail
from tests.support.projects import is_judge, one_step, returning
from tests.support.repos import Repo, settings

W, E, S = "workflows/w.yaml", "evals/w/e.yaml", "evalbot.yaml"
BOTH = [{"path": "a", "equals": 1}, {"path": "b", "equals": 1}]
THROWS = {"kind": "python", "code": "raise KeyError('a')"}
READS_UPSTREAM = {"kind": "python", "code": "return steps['up']"}
READS_LATE = {"kind": "python", "code": "return steps['u' + 'p']"}
UP = {"up": returning(0)}


def output(a, b, c=0):
    return returning({"a": a, "b": b, "c": c})


def change(repo, base, head, expect=BOTH, **options):
    one_step(repo, base, expect, **options).commit()
    return one_step(repo, head, expect, **options)


@pytest.mark.parametrize(
    ("base", "head", "verdict", "code"),
    [
        (output(1, 1), output(1, 1, 1), "passed", 0),
        (output(0, 1), output(1, 1), "fixed", 0),
        (output(1, 1), output(0, 1), "regression", 1),
        (output(1, 1), THROWS, "regression", 1),
        (output(0, 1), output(0, 1, 1), "already_failing", 0),
        (output(0, 0), output(0, 1), "already_failing", 0),
        (output(0, 1), output(0, 0), "regression", 1),
        (output(0, 1), output(1, 0), "regression", 1),
        (output(0, 0), THROWS, "regression", 1),
        (READS_UPSTREAM, output(0, 1), "new_failure", 1),
        (READS_LATE, output(0, 1), "new_failure", 1),
    ],
)
def test_sides_are_compared_check_by_check(repo, base, head, verdict, code):
    ran = change(repo, base, head, before=UP).check()
    assert (ran.only["verdict"], ran.only["blocks"], ran.code) == (verdict, bool(code), code)
    assert ran.only["samples"]["head"]["taken"] == 1


@pytest.mark.parametrize(
    ("edit", "verdict"),
    [({"trigger": {"n": 1}}, "new_failure"), ({"description": "Why"}, "already_failing")],
)
def test_editing_a_failing_eval_makes_the_failure_new(repo, edit, verdict):
    one_step(repo, output(0, 1), BOTH).commit()
    assert one_step(repo, output(0, 1, 1), BOTH, **edit).check().only["verdict"] == verdict


def test_a_failing_eval_on_a_base_without_files_is_new(repo):
    repo.commit()
    ran = one_step(repo, output(0, 1), BOTH).check()
    assert (ran.only["verdict"], ran.json["steps"][0]["change"]) == ("new_failure", "added")


def test_a_change_may_mend_invalid_files(repo):
    one_step(repo, {"kind": "pyton"}, BOTH).commit()
    ran = one_step(repo, output(1, 1), BOTH).check()
    assert (ran.code, ran.only["verdict"]) == (0, "passed")


def test_the_base_is_replayed_under_its_old_keys(repo):
    def version(up, answer):
        code = f"return {{'a': steps['{up}']['output'], 'b': {answer}}}"
        step, fixtures = {"kind": "python", "code": code}, {up: {"output": 1}}
        return one_step(repo, step, BOTH, before={up: returning(5)}, steps=fixtures)

    version("old", 1).commit()
    assert version("new", 0).check().only["verdict"] == "regression"


def test_following_a_rename_is_no_edit(repo):
    one_step(repo, output(0, 1), BOTH).commit()
    ran = repo.replace(W, '"s"', '"t"').replace(E, '"s"', '"t"').check()
    assert (ran.only["verdict"], ran.json["weakened"]) == ("already_failing", [])


@pytest.mark.parametrize("head", [READS_UPSTREAM, READS_LATE])
def test_an_eval_blocks_when_this_change_makes_it_stale_and_not_later(repo, head):
    ran = change(repo, output(1, 1), head, before=UP).check()
    assert (ran.only["fit"], ran.only["outcome"], ran.code) == ("stale", "skipped", 1)
    ran = change(repo, head, head | {"timeout": 9}, before=UP).check()
    assert (ran.only["fit"], ran.code, len(ran.json["uncovered"])) == ("stale", 0, 1)
    assert "Not tested" in repo.evalbot("check", "--base", "HEAD").out


@pytest.mark.parametrize(
    ("key", "edit"),
    [
        ("stale", {W: {"steps": UP | {"s": READS_UPSTREAM}}}),
        ("orphaned", {W: {"steps": UP}}),
        ("weakened", {E: None}),
        ("uncovered", {W: {"steps": {"up": returning(1), "s": output(1, 1)}}}),
    ],
)
@pytest.mark.parametrize(("policy", "other", "code"), [("fail", "warn", 1), ("warn", "fail", 0)])
def test_the_gate_is_the_bases(repo, key, edit, policy, other, code):
    one_step(repo, output(1, 1), BOTH, before=UP, config={"gate": {key: policy}}).commit()
    assert repo.write(edit | {S: settings(gate={key: other})}).check().code == code


@pytest.mark.parametrize("state", [{"enabled": False}, {"draft": True}])
def test_an_eval_that_is_off_or_a_draft_never_gates(repo, state):
    ran = change(repo, output(1, 1), output(0, 0), **state).check()
    assert (ran.code, ran.only["outcome"], len(ran.json["uncovered"])) == (0, "skipped", 1)


def test_the_base_has_its_own_model_and_the_heads_judge(repo, model):
    def version(step_model, judge):
        models = {"default": step_model, "judge": judge}
        models = {role: {"model": name, "base_url": model.url} for role, name in models.items()}
        step = {"kind": "llm", "prompt": "a"}
        return one_step(repo, step, [{"judge": "Is good"}], config={"models": models})

    model.respond = lambda r: f'{{"pass": "{"old-model" in r.prompt}"}}' if is_judge(r) else r.model
    version("old-model", "old-judge").commit()
    assert version("new-model", "new-judge").check().only["verdict"] == "regression"
    assert {request.model for request in model.requests} == {"old-model", "new-model", "new-judge"}


def test_an_outage_on_the_base_is_an_error_not_a_verdict(repo, model):
    model.respond = lambda r: "no" if r.prompt == "new" else Fail(500, headers={"Retry-After": "0"})
    base, head = ({"kind": "llm", "prompt": prompt} for prompt in ("old", "new"))
    ran = change(repo, base, head, [{"contains": "yes"}], server=model).check()
    assert (ran.code, ran.only["outcome"], ran.only["verdict"]) == (3, "error", None)


def test_an_old_failure_does_not_hide_a_judge_that_is_down(repo, model):
    model.respond = "no verdict"
    expect = [*BOTH, {"judge": "Is good"}]
    assert change(repo, output(0, 1), output(0, 1, 1), expect, server=model).check().code == 3


def test_without_a_key_the_comment_names_the_secret(repo):
    config = {"models": {"default": {"model": "m", "base_url": "http://127.0.0.1:1"}}}
    config["models"]["default"]["api_key_env"] = "TEAM_KEY"
    base, head = ({"kind": "llm", "prompt": prompt} for prompt in ("old", "new"))
    ran = change(repo, base, head, config=config).check("--markdown", "comment.md")
    assert (ran.code, ran.json["gate"]) == (3, "error")
    assert "Not tested: 1 eval could not be evaluated; set `TEAM_KEY`" in repo.read("comment.md")


def test_the_head_is_compared_with_the_merge_base_and_the_checkout_is_left_alone(repo):
    fork_point = one_step(repo, output(1, 1), BOTH).commit()
    repo.git("checkout", "-b", "feature")
    head = one_step(repo, output(0, 1), BOTH).commit()
    repo.git("checkout", "main")
    one_step(repo, output(0, 0), BOTH).commit()
    repo.write({W: "half an edit: ["})

    def state():
        return repo.git("status", "--porcelain"), repo.git("show-ref", "--head"), repo.read(W)

    before = state()
    ran = repo.evalbot("check", "--base", "main", "--head", "feature", "--json")
    assert (ran.json["base"], ran.json["head"]) == (fork_point, head)
    assert (ran.only["verdict"], state()) == ("regression", before)


def test_a_shallow_clone_fetches_what_it_needs(repo, tmp_path):
    fork_point = one_step(repo, output(1, 1), BOTH).commit()
    repo.git("checkout", "-b", "feature")
    one_step(repo, output(0, 1), BOTH).commit()
    repo.commit()
    repo.git("clone", "--depth=1", f"file://{repo.root}", tmp_path / "clone")
    clone = Repo(tmp_path / "clone")
    ran = clone.evalbot("check", "--base", "origin/main", "--json")
    assert (ran.json["base"], ran.only["verdict"]) == (fork_point, "regression")
    assert clone.evalbot("check", "--base", "nope").code == 2


def test_evalbots_files_may_be_in_a_subfolder(repo):
    inner = Repo(repo.root)
    inner.root = repo.root / "services/bot"
    one_step(inner, output(1, 1), BOTH).commit()
    ran = one_step(inner, output(0, 1), BOTH).evalbot("check", "--base", "HEAD")
    assert (ran.code, "evalbot -C services/bot run w/e" in ran.out) == (1, True)

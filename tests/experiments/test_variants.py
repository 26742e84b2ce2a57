import itertools
import shlex

import pytest

from tests.experiments.helpers import dataset, ok_if_new
from tests.support.model_server import Fail, Say
from tests.support.projects import is_judge, one_step, returning
from tests.support.repos import settings


def change(ran, name="pass_rate"):
    return next(row for row in ran.json["grid"]["columns"][1]["changes"] if row["name"] == name)


def diff(repo):
    return repo.evalbot("diff", "--json").json


def test_the_sides_take_turns_to_go_first_and_the_cache_answers_for_neither(repo, model):
    dataset(repo, model, config={"concurrency": 1}).run("--repeat", 2)
    model.requests.clear()
    ran = repo.run("--variant", "v", "--repeat", 2)
    sides = [request.prompt.split()[0] for request in model.requests]
    assert sides == ["old", "new", "new", "old", "new", "old", "old", "new"]
    assert (ran.code, change(ran)["verdict"]) == (0, "same")


def test_both_runs_are_stored_with_their_own_cost_for_diff(repo, model):
    model.respond = lambda r: Say("ok", usage=(50, 10)) if "new" in r.prompt else "no"
    ran = dataset(repo, model, 6).run("--variant", "v")
    found = diff(repo)
    assert (ran.code, ran.json["totals"]["failed"], found["verdict"]) == (1, 6, "better")
    assert [found[side]["totals"]["tokens"] for side in ("before", "after")] == [180, 360]
    assert found["total"]["p_value"] == pytest.approx(2 / 64)
    assert found["total"]["metrics"]["input_tokens"]["delta"] == 30
    assert (change(ran, "tokens")["base"], change(ran, "tokens")["head"]) == (30, 60)
    assert repo.evalbot("diff", "@1", ran.json["id"][-6:], "--json").json["verdict"] == "worse"


def test_a_gain_on_few_cases_may_be_noise(repo, model):
    model.respond = ok_if_new
    assert "in passes may be noise" in dataset(repo, model).evalbot("run", "--variant", "v").out
    assert "may be noise (p = 0.5)" in repo.evalbot("diff").out


def test_without_a_model_one_case_is_enough(repo):
    one_step(repo, returning(1), [{"equals": 1}]).commit()
    ran = one_step(repo, returning(2), [{"equals": 1}]).run("--variant", "HEAD")
    assert (change(ran)["verdict"], diff(repo)["verdict"]) == ("better", "better")


@pytest.mark.parametrize("kind", ["commit", "checkout", "changed files"])
def test_a_variant_is_held_to_our_evals_and_judge(repo, model, tmp_path, kind):
    model.respond = lambda request: '{"pass": true}' if is_judge(request) else request.prompt
    dataset(repo, model, 1, [{"judge": "Is kind"}]).git("switch", "-c", "other")
    theirs = settings(model)
    theirs["models"]["default"]["model"] = "other-model"
    changes = {"evalbot.yaml": theirs, "evals/w/e.yaml": "not: [valid"}
    repo.commit(changes)
    repo.git("switch", "main")
    repo.git("worktree", "add", tmp_path / "other", "other")
    repo.write({f"few/{name}": content for name, content in changes.items()})
    variant = {"commit": "other", "checkout": tmp_path / "other", "changed files": "few"}[kind]
    ran = repo.evalbot("run", "--variant", variant)
    assert ran.code == 0
    assert [request.model for request in model.requests if is_judge(request)] == ["test"] * 2
    assert "the models differ: `w:s` asks openai:test" in ran.out


def test_errors_lower_a_rate_and_decide_nothing(repo, model):
    model.respond = lambda r: Fail(400) if "new" in r.prompt and "q0" not in r.prompt else "ok"
    ran = dataset(repo, model, 8).run("--variant", "v")
    assert (change(ran)["verdict"], change(ran)["paired"]) == ("same", 1)
    assert ran.json["grid"]["columns"][1]["metrics"][0]["head"] == 1 / 8
    found = diff(repo)
    assert found["total"]["after"] == {"passed": 1, "failed": 0, "error": 7, "rate": 1 / 8}
    assert found["total"]["metrics"]["input_tokens"]["after"]["min"] == 20
    assert (ran.code, found["verdict"], found["total"]["p_value"]) == (3, "same", 1)
    assert "1/8 (12%), 7 errors" in repo.evalbot("diff").out


def test_a_variant_that_fits_no_eval_is_no_pass(repo, model):
    dataset(repo, model).replace("v/workflows/w.yaml", '"s"', '"t"')
    ran = repo.evalbot("run", "--variant", "v")
    assert ran.code == 3
    assert "has no step `s`" in ran.out
    assert "No case could be judged with both" in ran.out


def test_a_variant_that_changes_nothing_is_named(repo, model):
    ran = dataset(repo, model).run("--variant", "v/workflows")
    assert "differs in none of the steps" in ran.json["warnings"][0]


def test_bad_variants_and_dry_runs_replay_nothing(repo, model):
    dataset(repo, model)
    assert repo.run("--variant", "v", "--dry-run").json["estimate"]["model_calls"] == 4
    assert repo.run("--variant", "v", "--shard", "1/2").code == 2
    assert "there is no folder `nope`" in repo.run("--variant", "nope").err
    broken = repo.write({"v/workflows/w.yaml": "steps: 3"}).run("--variant", "v")
    assert (broken.code, model.requests) == (2, [])
    assert "workflows/w.yaml:1" in broken.err


def test_the_printed_command_shows_samples_that_ended_differently(repo, model):
    replies = itertools.cycle(["ok", "ok", "no"])
    model.respond = lambda request: next(replies) if "new" in request.prompt else "ok"
    dataset(repo, model, 1, config={"concurrency": 1}).run("--variant", "v", "--repeat", 3)
    command = shlex.split(diff(repo)["cases"][0]["trace_diff"])[1:]
    found = repo.evalbot(*command, "--json").json
    assert (found["before"]["outcome"], found["after"]["outcome"]) == ("passed", "failed")
    assert (found["after"]["sample"], found["parts_at"], found["acts_differently_at"]) == (3, 0, 1)

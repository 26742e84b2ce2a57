import pytest

from tests.support.model_server import Say
from tests.support.projects import one_step

CASES = [{"case_id": f"c{n}", "inputs": {"n": n}} for n in range(24)]
STEP = {"kind": "python", "code": "return inputs['n']"}


def shards(repo, *command):
    ran = [repo.evalbot(*command, "--json", "--shard", f"{n}/3") for n in (1, 2, 3)]
    repo.write({f"../{n}.json": one.out for n, one in enumerate(ran, 1)})
    return ran


def merged(repo, *numbers):
    return repo.evalbot("merge", "--json", *(f"../{n}.json" for n in numbers))


def test_merged_shards_give_what_one_run_gives(repo):
    ran = shards(one_step(repo, STEP, [{"max": 22}], cases=CASES), "run")
    whole, parts = repo.run(), merged(repo, 3, 1, 2)
    assert all(0 < len(one.evals) < 24 for one in ran)
    assert {k: e["outcome"] for k, e in parts.evals.items()} == {
        k: e["outcome"] for k, e in whole.evals.items()
    }
    assert (parts.code, parts.json["totals"]["failed"], len(parts.json["evals"])) == (1, 1, 24)

    one_step(repo, STEP, [{"max": 22}], cases=CASES[:12])
    assert repo.run("--shard", "2/3").evals.keys() <= ran[1].evals.keys()


def test_a_check_keeps_a_model_steps_evals_together(repo, model):
    def version(word):
        step = {"kind": "llm", "prompt": word + " {{ inputs.n }}"}
        return one_step(repo, step, [{"contains": "ok"}], server=model, cases=CASES)

    version("old").commit()
    ran = shards(version("new"), "check", "--base", "HEAD")
    assert sorted(len(one.evals) for one in ran) == [0, 0, 24]
    whole = merged(repo, 1, 2, 3)
    assert (whole.code, whole.json["uncovered"], len(whole.json["steps"])) == (0, [], 1)


def test_shards_divide_the_budget(repo, model):
    model.respond = Say("ok", usage=(70, 30))
    step, config = {"kind": "llm", "prompt": "{{ inputs.n }}"}, {"budget": {"per_run_tokens": 900}}
    shards(
        one_step(repo, step, [{"contains": "ok"}], server=model, cases=CASES, config=config), "run"
    )
    assert 3 <= len(model.requests) <= 9
    assert merged(repo, 1, 2, 3).code == 3


def test_shards_that_replayed_nothing_are_no_pass_together(repo):
    shards(one_step(repo, STEP, [{"max": 22}], enabled=False), "run")
    assert merged(repo, 1, 2, 3).code == 3


@pytest.mark.parametrize(
    ("numbers", "says"),
    [
        ((1, 3), "shard 2/3 is missing"),
        ((1, 2, 2, 3), "shard 2/3 is given twice"),
        ((1, 2, "other"), "differ in their commits, files, selection"),
        ((1, 2, "cut"), "not a whole report"),
    ],
)
def test_merge_refuses_what_is_not_one_whole_run(repo, numbers, says):
    ran = shards(one_step(repo, STEP, [{"max": 30}], cases=CASES[:3]), "run")
    other = repo.run("w/e#c1", "--shard", "3/3").out
    refused = merged(repo.write({"../other.json": other, "../cut.json": ran[2].out[:50]}), *numbers)
    assert (refused.code, says in refused.err) == (2, True)


@pytest.mark.parametrize("shard", ["0/2", "3/2", "two"])
def test_a_shard_counts_from_one(repo, shard):
    assert repo.run("--shard", shard).code == 2

import itertools
from collections import defaultdict
from fractions import Fraction

import pytest

from evalbot.engine.effort import efforts
from evalbot.engine.evidence import fisher, weigh
from tests.support.model_server import Fail, Say
from tests.support.noise import SCENARIOS, simulate
from tests.support.projects import is_judge, one_step, returning

YES = [{"contains": "yes"}]


def answering(**patterns):
    """For each prompt, replies that cycle through its pattern: `y` for yes, `n` for no."""
    turns = defaultdict(itertools.count)

    def respond(request):
        pattern = patterns[request.prompt.split()[0]]
        letter = pattern[next(turns[request.prompt]) % len(pattern)]
        return {"y": "yes", "n": "no", "!": Fail(500, headers={"Retry-After": "0"})}[letter]

    return respond


def prompt_change(repo, model, expect=YES, **options):
    one_step(repo, {"kind": "llm", "prompt": "old"}, expect, server=model, **options).commit()
    return one_step(repo, {"kind": "llm", "prompt": "new"}, expect, server=model, **options)


def counts(result):
    return [(side["passed"], side["taken"]) for side in result["samples"].values()]


def test_fishers_test_gives_the_textbook_values():
    assert fisher(0, 3, 3) == 0.05
    assert fisher(1, 3, 4) == float(Fraction(17, 70))
    assert fisher(5, 5, 5) == 1


@pytest.mark.parametrize(
    ("old", "new", "verdict", "samples"),
    [
        ("y", "n", "regression", [(0, 6), (6, 6)]),
        ("yn", "n", "regression", [(0, 13), (7, 13)]),
        ("y", "n" + "y" * 20, "flaky", [(7, 8), (8, 8)]),
        ("n", "n", "already_failing", [(0, 3), (0, 3)]),
        ("y", "y", "passed", [(4, 4), (1, 1)]),
        ("y", "yn", "regression", [(7, 14), (14, 14)]),
        ("y", "yn" + "y" * 20, "passed", [(7, 8), (8, 8)]),
        ("n", "y" + "n" * 20, "flaky", [(1, 4), (0, 4)]),
    ],
)
def test_a_models_failure_is_sampled_until_it_is_clear(repo, model, old, new, verdict, samples):
    model.respond = answering(old=old, new=new)
    ran = prompt_change(repo, model).check("--no-fix")
    assert (ran.only["verdict"], counts(ran.only)) == (verdict, samples)
    assert ran.code == int(verdict == "regression")
    assert len(model.requests) == samples[0][1] + samples[1][1]


def test_resamples_pass_the_cache_by_and_are_paid_for(repo, model):
    model.respond = lambda request: Say("yes" if request.prompt == "old" else "no", usage=(10, 5))
    first, second = prompt_change(repo, model).check("--no-fix"), repo.check("--no-fix")
    assert len(model.requests) == 12 + 10
    assert (first.json["totals"]["tokens"], second.json["totals"]["tokens"]) == (180, 150)
    assert first.only["usage"]["input_tokens"] == 120


def test_one_check_that_always_fails_does_not_hide_another(repo, model):
    model.respond = answering(old="y", new="n")
    result = prompt_change(repo, model, [{"contains": "never"}, *YES]).check("--no-fix").only
    assert result["verdict"] == "regression"
    assert [check["base_outcome"] for check in result["checks"]] == ["failed", "passed"]


def test_a_judge_of_code_is_resampled_too(repo, model):
    verdicts = itertools.chain(["false"], itertools.repeat("true"))
    model.respond = lambda request: is_judge(request) and f'{{"pass": {next(verdicts)}}}'
    one_step(repo, returning("a"), [{"judge": "Good"}], server=model).commit()
    result = one_step(repo, returning("b"), [{"judge": "Good"}], server=model).check().only
    assert result["verdict"] == "flaky"


@pytest.mark.parametrize(("new", "verdict"), [("n", "new_failure"), ("nyyy", "flaky")])
def test_a_new_eval_blocks_when_most_samples_fail(repo, model, new, verdict):
    model.respond = answering(new=new)
    repo.commit()
    ran = one_step(repo, {"kind": "llm", "prompt": "new"}, YES, server=model).check("--no-fix")
    assert (ran.only["verdict"], counts(ran.only)[0][1]) == (verdict, 4)


@pytest.mark.parametrize(
    ("new", "config"), [("nn!!!!!!!!", {}), ("n", {"budget": {"per_eval_tokens": 100}})]
)
def test_sampling_that_is_cut_short_is_an_error(repo, model, new, config):
    model.respond = answering(old="y", new=new)
    ran = prompt_change(repo, model, config=config).check()
    assert (ran.code, ran.only["outcome"], ran.only["blocks"]) == (3, "error", False)
    assert "cut short" in ran.only["reason"]


@pytest.mark.parametrize(
    ("old", "new", "verdict", "code"),
    [("y", "yyyn", "passed", 0), ("y", "yn", "regression", 1), ("yn", "yn", "already_failing", 1)],
)
def test_a_stated_pass_rate_blocks_by_itself(repo, model, old, new, verdict, code):
    model.respond = answering(old=old, new=new)
    ran = prompt_change(repo, model, repeat=8, min_pass_rate=0.75).check("--no-fix")
    assert (ran.only["verdict"], ran.code, counts(ran.only)[0][1]) == (verdict, code, 8)


def test_run_wants_every_sample_to_pass_and_caches_each(repo, model):
    model.respond = answering(new="yyn")
    one_step(repo, {"kind": "llm", "prompt": "new"}, YES, server=model, repeat=2)
    assert repo.run().code == 0
    ran = repo.run("--repeat", 3)
    assert (ran.code, counts(ran.only)[0], len(model.requests)) == (1, (2, 3), 3)


def test_a_step_that_got_somewhat_worse_everywhere_is_caught_by_pooling(repo, model):
    def version(word):
        step = {"kind": "llm", "prompt": word + " {{ trigger.n }}"}
        one_step(repo, step, YES, server=model, trigger={"n": 0})
        evals = ({"step": "s", "trigger": {"n": n}, "expect": YES} for n in range(1, 10))
        return repo.write({f"evals/w/e{n}.yaml": spec for n, spec in enumerate(evals)})

    model.respond = answering(old="y", new="nyn" + "y" * 20)
    version("old").commit()
    ran = version("new").check()
    assert {result["verdict"] for result in ran.json["evals"]} == {"regression"}
    assert "over 10 evals of this step" in ran.evals["e"]["reason"]


@pytest.mark.parametrize(
    ("keys", "flags", "requests"),
    [
        ({}, [], 4 + 1),
        ({"config": {"behaviour": False}}, [], 4),
        ({"repeat": 1}, [], 1 + 1),
        ({}, ["--repeat", 2], 2 + 1),
        ({"cases": [{"case_id": n} for n in range(6)]}, ["--no-cache"], 6 * (2 + 1)),
        ({"cases": [{"case_id": n} for n in range(7)]}, ["--no-cache"], 7 * (1 + 1)),
    ],
)
def test_few_evals_get_more_first_samples_as_estimated(repo, model, keys, flags, requests):
    model.respond = answering(old="y", new="y")
    estimate = prompt_change(repo, model, **keys).check("--dry-run", *flags).json["estimate"]
    assert (repo.check(*flags).code, len(model.requests)) == (0, requests)
    assert estimate["model_calls"] == requests


def test_the_bases_first_samples_are_those_that_a_run_left(repo, model):
    model.respond = answering(old="y", new="yn")
    one_step(repo, {"kind": "llm", "prompt": "old"}, YES, server=model).run("--repeat", 4)
    result = prompt_change(repo, model).check("--no-fix").only
    assert result["verdict"] == "regression"
    assert sum(r.prompt == "old" for r in model.requests) == result["samples"]["base"]["taken"]


@pytest.mark.parametrize(
    ("new", "verdict"), [("y" + "!" * 99, "passed"), ("yn" + "!" * 99, "flaky")]
)
def test_a_closer_look_that_is_cut_short_says_so_and_is_not_red(repo, model, new, verdict):
    model.respond = answering(old="y", new=new)
    ran = prompt_change(repo, model, config={"concurrency": 1}).check()
    assert (ran.code, ran.only["verdict"]) == (0, verdict)
    assert "cut short" in ran.only["reason"]


def test_the_level_is_shared_but_always_against_never_still_blocks():
    alone, one_of_many = efforts({0: "s"})[0], efforts(dict.fromkeys(range(5000), "s"))[0]
    assert [weigh(12, 20, 20, 20, effort) for effort in (alone, one_of_many)] == [
        *("worse", "no worse")
    ]
    assert weigh(0, 7, 7, 7, one_of_many) == "worse"


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_the_simulated_gate_keeps_its_promises(scenario):
    """Within two standard errors of so few checks. The benchmark allows none."""
    checks = 400 if scenario.evals == 1 else 2000 // scenario.evals + 10
    figures = simulate(scenario, checks, seed=1)
    low, high = (2 * (p * (1 - p) / checks) ** 0.5 for p in (scenario.least_red, scenario.most_red))
    assert scenario.least_red - low <= figures.red <= scenario.most_red + high
    assert figures.calls_an_eval <= 1.1 * scenario.most_calls

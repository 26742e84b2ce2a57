import itertools
from collections import defaultdict
from fractions import Fraction

import pytest

from evalbot.engine.evidence import fisher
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
        ("y", "n", "regression", [(0, 7), (7, 7)]),
        ("yn", "n", "regression", [(0, 15), (8, 15)]),
        ("y", "n" + "y" * 20, "flaky", [(2, 3), (3, 3)]),
        ("n", "n", "already_failing", [(0, 3), (0, 3)]),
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
    assert len(model.requests) == 14 + 12
    assert (first.json["totals"]["tokens"], second.json["totals"]["tokens"]) == (210, 180)
    assert first.only["usage"]["input_tokens"] == 140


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


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_the_simulated_gate_keeps_its_promises(scenario):
    figures = simulate(scenario, checks=300 if scenario.evals > 1 else 1500, seed=1)
    assert scenario.least_red <= figures.red <= scenario.most_red
    assert figures.samples_an_eval <= scenario.most_samples

"""A dataset that is judged as a whole."""

import itertools
import json
from collections import defaultdict

import cmarkgfm
import pytest
import yaml

from evalbot.report.metrics import interval, values
from evalbot.results.metrics import MetricResult
from tests.support.model_server import Fail, Say
from tests.support.projects import is_judge, one_step

YES = [{"contains": "yes"}]
CLASSIFIED = [{"classified_as": {"$from": "expected.half"}}]
HELPFUL = [{"name": "helpful", "judge": "It helps", "threshold": 0.5}]


def rows(count, **more):
    return [
        {"case_id": n, "inputs": {"n": n}, "expected": {"half": n % 2}} | more.get(f"c{n}", {})
        for n in range(count)
    ]


def dataset(repo, model, word, *, count=20, expect=YES, **keys):
    step = {"kind": "llm", "prompt": word + " {{ inputs.n }}"}
    return one_step(repo, step, expect, server=model, **{"cases": rows(count)} | keys)


def changed(repo, model, **keys):
    dataset(repo, model, "old", **keys).commit()
    return dataset(repo, model, "new", **keys)


def failing(**numbers):
    """For each prompt's first word, the cases that are answered with no."""

    def respond(request):
        word, n = request.prompt.split()
        return "no" if int(n) in numbers[word] else "yes"

    return respond


def grading(**scores):
    def respond(request):
        if not is_judge(request):
            return f"said-{request.prompt}"
        word = "new" if "said-new" in request.prompt else "old"
        return json.dumps({"pass": True, "score": scores[word]})

    return respond


def metric(ran, name="pass_rate", part=None):
    [row] = [r for r in ran.json["metrics"] if (r["name"], r["slice"]) == (name, part)]
    return row


def comment(repo):
    repo.check("--no-fix", "--markdown", repo.root.parent / "comment.md")
    return (repo.root.parent / "comment.md").read_text()


def test_flipped_rows_are_listed_and_do_not_block(repo, model):
    model.respond = failing(old=range(18), new=[0, *range(100, 110)])
    ran = changed(repo, model, count=200, metrics={"pass_rate": {"min": 0.9}}).check()
    row = metric(ran)
    assert (ran.code, row["base"], row["head"], row["verdict"]) == (0, 0.91, 0.945, "noise")
    assert row["lost"] == [str(n) for n in range(100, 110)]
    assert row["interval"] == pytest.approx([-0.0369, 0.1069], abs=1e-4)
    assert len(model.requests) == 400
    assert [ran.evals[f"e#{n}"]["verdict"] for n in (0, 1, 100)] == [
        *("already_failing", "fixed", "flipped")
    ]
    text = comment(repo)
    assert "Safe to merge" in text
    assert "pass rate 91.0% → 94.5% (+17 −10)" in text  # noqa: RUF001
    assert "Now failing: `100`, `101`" in text
    assert "/w/e" not in repo.evalbot("decisions").out


@pytest.mark.parametrize(
    ("limits", "blocks"),
    [
        ({}, True),
        ({"min": 0.5}, False),
        ({"min": 0.8}, True),
        ({"max_drop": 0.3}, False),
        ({"max_drop": 0.2}, True),
        ({"max_drop": "20%"}, True),
    ],
)
def test_a_drop_blocks_where_a_limit_says_so_and_is_never_safe(repo, model, limits, blocks):
    model.respond = failing(old=[], new=range(6))
    ran = changed(repo, model, metrics={"pass_rate": limits}).check()
    assert (ran.code, metric(ran)["blocks"]) == (int(blocks), blocks)
    assert not any(result["blocks"] for result in ran.json["evals"])
    assert metric(ran)["verdict"] == "worse"
    assert ("Do not merge: pass rate of" if blocks else "Nothing blocks") in comment(repo)


def test_an_unclear_drop_gets_another_round_which_can_clear_it(repo, model):
    turns = defaultdict(itertools.count)

    def respond(request):
        word, n = request.prompt.split()
        is_unlucky = next(turns[request.prompt]) == (0 if word == "new" else 1) and int(n) < 4
        return "no" if is_unlucky else "yes"

    model.respond = respond
    ran = changed(repo, model, metrics={}).check()
    assert (ran.code, metric(ran)["verdict"], len(model.requests)) == (0, "same", 80)


def test_a_limit_on_cost_leaves_the_pass_rate_gated(repo, model):
    model.respond = failing(old=[], new=range(20))
    ran = changed(repo, model, metrics={"cost_usd": {"max_rise": "20%"}}).check()
    assert (ran.code, metric(ran)["blocks"], metric(ran, "cost_usd")["blocks"]) == (1, True, False)


@pytest.mark.parametrize(("stat", "blocks"), [("mean", True), ("median", False), ("p95", True)])
def test_stat_picks_what_is_compared(repo, model, stat, blocks):
    def respond(request):
        word, n = request.prompt.split()
        return Say("yes", usage=(10, 990 if word == "new" and int(n) % 4 == 0 else 90))

    model.respond = respond
    limits = {"tokens": {"max_rise": "20%", "stat": stat}}
    row = metric(changed(repo, model, count=40, metrics=limits).check(), "tokens")
    assert (row["base"], row["blocks"]) == (100, blocks)
    assert row["head"] == {"mean": 325, "median": 100, "p95": 1000}[stat]


def test_bounds_hold_in_a_run_but_not_on_a_few_of_its_cases(repo, model):
    model.respond = failing(new=[0, 1])
    assert dataset(repo, model, "new", metrics={"pass_rate": {"min": 0.9}}).run().code == 0
    alone = repo.run("w/e#0")
    assert (alone.code, alone.json["metrics"]) == (1, [])
    dataset(repo, model, "new", metrics={"pass_rate": {"min": 0.91}})
    ran = repo.evalbot("run", "--junit", repo.root.parent / "junit.xml")
    assert ran.code == 1
    assert "pass rate 90.0% · under its `min` of 0.91" in ran.out
    assert 'failures="1"' in (repo.root.parent / "junit.xml").read_text()


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_case_that_must_pass_blocks_alone(repo, model, command):
    model.respond = failing(old=[], new=[3])
    changed(repo, model, cases=rows(20, c3={"must_pass": True}), metrics={"pass_rate": {"min": 0}})
    ran = repo.run() if command == "run" else repo.check("--no-fix")
    assert (ran.code, ran.evals["e#3"]["blocks"], metric(ran)["head"]) == (1, True, 0.95)


@pytest.mark.parametrize("side", ["old", "new"])
def test_an_error_is_no_pass_and_no_verdict(repo, model, side):
    model.respond = lambda request: Fail(401) if request.prompt == f"{side} 19" else "yes"
    ran = changed(repo, model, metrics={"pass_rate": {"min": 1}}).check()
    row = metric(ran)
    assert (ran.code, row["verdict"], row["blocks"], row["cases"]) == (3, "unknown", False, 20)
    assert row["head"] == 1 - row["unmeasured"] / 20 < 1


def test_a_metric_that_nothing_gives_is_an_error(repo, model):
    model.respond = grading(new=0.9)
    ran = dataset(repo, model, "new", count=2, expect=HELPFUL, metrics={"helpfull": {}}).run()
    assert ran.code == 3
    assert "`helpful`" in metric(ran, "helpfull")["why"]


def test_a_new_dataset_is_compared_with_the_bases_step_at_no_cost(repo, model):
    model.respond = failing(old=range(7))
    dataset(repo, model, "old").commit({"evals/w/e.yaml": None})
    ran = dataset(repo, model, "old", metrics={}).check()
    assert (ran.code, metric(ran)["verdict"], len(model.requests)) == (0, "same", 20)


def test_a_new_step_with_failures_and_no_bound_is_not_safe(repo, model):
    model.respond = failing(new=range(7))
    repo.commit()
    ran = dataset(repo, model, "new", metrics={}).check()
    assert (ran.code, metric(ran)["verdict"]) == (0, "unknown")
    assert "Safe to merge" not in comment(repo)


@pytest.mark.parametrize(
    ("metrics", "failures", "code", "is_met"),
    [
        ({}, 0, 0, True),
        ({}, 3, 0, False),
        ({"tokens": {"max": 9999}}, 3, 0, False),
        ({"yes": {"min": 0.2}}, 3, 0, True),
        ({}, 4, 1, False),
        ({"yes": {"min": 0}}, 4, 1, False),
        ({"pass_rate": {"min": 0}}, 4, 0, True),
    ],
)
def test_failures_that_nothing_bounds_meet_no_metrics(repo, model, metrics, failures, code, is_met):
    model.respond = failing(new=range(failures))
    expect = [{"name": "yes", "contains": "yes"}]
    ran = dataset(repo, model, "new", count=4, expect=expect, metrics=metrics).evalbot("run")
    assert (ran.code, "Metrics met" in ran.out) == (code, is_met)


def test_a_new_step_that_passes_no_case_blocks(repo, model):
    model.respond = failing(new=range(4))
    repo.commit()
    assert dataset(repo, model, "new", count=4, metrics={}).check().code == 1


@pytest.mark.parametrize(("price", "tokens", "code"), [(0.01, 900, 1), (100, 90, 0)])
def test_an_edited_price_moves_no_cost(repo, model, price, tokens, code):
    def version(word, price):
        dataset(repo, model, word, metrics={"cost_usd": {"max_rise": "20%"}})
        settings = yaml.safe_load((repo.root / "evalbot.yaml").read_text())
        settings["models"]["default"]["price"] = {"input": price, "output": price}
        return repo.write({"evalbot.yaml": settings})

    model.respond = lambda asked: Say("yes", usage=(10, tokens if "new" in asked.prompt else 90))
    version("old", 1).commit()
    ran = version("new", price).check()
    row = metric(ran, "cost_usd")
    assert (ran.code, row["head"] / row["base"]) == (code, pytest.approx((10 + tokens) / 100))


@pytest.mark.parametrize(("tokens", "said"), [(150, []), (400, ["cost_usd", "tokens"])])
def test_a_lone_evals_doubled_cost_gets_the_samples_to_be_said(repo, model, tokens, said):
    model.respond = lambda asked: Say("yes", usage=(10, tokens if "new" in asked.prompt else 90))
    for word in ("old", "new"):
        repo.commit()
        one_step(repo, {"kind": "llm", "prompt": word}, YES, server=model)
    ran = repo.check()
    assert [row["name"] for row in ran.json["metrics"]] == said
    assert ran.only["samples"]["head"]["taken"] == (10 if said else 4)


def test_the_score_of_the_only_check_does_not_repeat_the_pass_rate(repo, model):
    model.respond = failing(old=[], new=range(15))
    ran = changed(repo, model, expect=[{"classified_as": "yes"}], metrics={}).check()
    assert [row["name"] for row in ran.json["metrics"]] == ["pass_rate"]


def test_dropping_the_slices_is_a_weakening(repo, model):
    dataset(repo, model, "old", count=2, metrics={}, by="expected.half").commit()
    found = dataset(repo, model, "old", count=2, metrics={}).check("--dry-run").json["weakened"]
    assert [weakened["how"] for weakened in found] == ["`by` removed"]


@pytest.mark.parametrize("cases", [rows(19), rows(20, c0={"inputs": {"n": 50}})])
def test_editing_or_removing_one_case_selects_all(repo, model, cases):
    model.respond = failing(old=[])
    dataset(repo, model, "old", metrics={}).commit()
    assert len(dataset(repo, model, "old", metrics={}, cases=cases).check().evals) == len(cases)


def test_code_leaves_nothing_to_noise(repo):
    def version(limit):
        step = {"kind": "python", "code": f"return 'yes' if inputs['n'] < {limit} else 'no'"}
        return one_step(repo, step, YES, cases=rows(4), metrics={})

    version(4).commit()
    ran = version(3).check()
    assert (ran.code, metric(ran)["interval"]) == (1, [-0.25, -0.25])


def test_a_worse_slice_is_not_hidden_by_a_better_one(repo, model):
    model.respond = failing(old=range(0, 40, 2), new=range(1, 40, 2))
    ran = changed(repo, model, count=40, metrics={}, by="expected.half").check()
    verdicts = [metric(ran, part=part)["verdict"] for part in (None, "0", "1")]
    assert (ran.code, verdicts) == (0, ["same", "better", "worse"])
    assert "worse pass rate of `w/e` for `1`" in (text := comment(repo))
    assert "<p><strong>Behaviour:</strong>" in cmarkgfm.github_flavored_markdown_to_html(text)


@pytest.mark.parametrize("command", [["run"], ["check", "--base", "HEAD"]])
def test_shards_merge_to_the_same_metrics(repo, model, command):
    model.respond = failing(old=[], new=range(15))
    changed(repo, model, metrics={"pass_rate": {"min": 0.5}})
    files = [repo.root.parent / f"{index}.json" for index in (1, 2, 3)]
    for index, file in enumerate(files, 1):
        file.write_text(repo.evalbot(*command, "--json", "--shard", f"{index}/3").out)
    merged = repo.evalbot("merge", "--json", *files)
    whole = metric(repo.evalbot(*command, "--json"))
    assert merged.code == 1
    assert metric(merged) | {"lost": None} == whole | {"lost": None}


def test_a_fallen_score_is_said_unasked_and_blocks_where_asked(repo, model):
    model.respond = grading(old=0.95, new=0.72)
    ran = changed(repo, model, expect=HELPFUL).check()
    row = metric(ran, "helpful")
    assert (ran.code, row["verdict"], row["asked"]) == (0, "worse", False)
    assert "helpful 0.95 → 0.72" in (text := comment(repo))
    assert "Safe to merge" not in text
    assert (
        changed(repo, model, expect=HELPFUL, metrics={"helpful": {"max_drop": 0.05}}).check().code
    )


@pytest.mark.parametrize(("new", "said", "samples"), [(0.72, ["worse"], 10), (0.9, [], 4)])
def test_a_lone_evals_fallen_score_gets_the_samples_to_be_said(repo, model, new, said, samples):
    model.respond = grading(old=0.95, new=new)
    for word in ("old", "new"):
        repo.commit()
        one_step(repo, {"kind": "llm", "prompt": word}, HELPFUL, server=model)
    ran = repo.check()
    assert [row["verdict"] for row in ran.json["metrics"]] == said
    assert (ran.code, ran.only["samples"]["head"]["taken"]) == (0, samples)


@pytest.mark.parametrize(("tokens", "said"), [(95, []), (200, ["cost_usd", "tokens"])])
def test_the_cost_of_a_steps_evals_is_said_unless_the_change_is_slight(repo, model, tokens, said):
    def version(word):
        dataset(repo, model, word, count=1).write({"evals/w/e.yaml": None})
        evals = ({"step": "s", "inputs": {"n": n}, "expect": YES} for n in range(15))
        return repo.write({f"evals/w/e{n}.yaml": spec for n, spec in enumerate(evals)})

    model.respond = lambda request: Say(
        "yes", usage=(10, tokens if "new" in request.prompt else 90)
    )
    version("old").commit()
    found = version("new").check().json["metrics"]
    assert [(row["eval"], row["name"]) for row in found] == [("w:s", name) for name in said]


def test_a_dataset_that_fails_on_the_base_is_told_the_key(repo, model):
    model.respond = failing(old=[1], new=[1])
    assert "add `metrics: {pass_rate: {}}` to `evals/w/e.yaml`" in comment(changed(repo, model))


def test_a_lenient_judge_does_not_lift_a_metric(repo, model):
    def respond(request):
        if not is_judge(request):
            return f"said-{request.prompt}"
        return json.dumps({"pass": request.model == "lenient" or "said-old" in request.prompt})

    model.respond = respond
    keys = {"expect": [{"judge": "Good"}], "metrics": {}}
    dataset(repo, model, "old", **keys).commit()
    ran = dataset(repo, model, "new", judge_model="lenient", **keys).check()
    assert (ran.code, metric(ran)["head"]) == (1, 0)


@pytest.mark.parametrize(
    ("old", "new", "how"),
    [
        ({"pass_rate": {"min": 0.9}}, {"pass_rate": {"min": 0.8}}, "metric `pass_rate` loosened"),
        ({}, {"pass_rate": {"min": 0.9}}, "metric `pass_rate` loosened"),
        ({}, {"pass_rate": {"min": 0.9, "max_drop": 0}}, None),
        ({"tokens": {"max_rise": "20%"}}, {"tokens": {"max_rise": "10%"}}, None),
        ({"tokens": {"max_rise": "20%"}}, {"tokens": {"max_rise": 5}}, "metric `tokens` loosened"),
        ({"tokens": {"max_rise": "20%"}}, {"tokens": {}}, None),
        ({"turns": {"stat": "p95"}}, {"turns": {}}, "metric `turns` loosened"),
        ({"turns": {}}, {}, "metric `turns` removed"),
        (None, {}, "metrics added, so no case blocks alone"),
    ],
)
def test_loosening_a_metric_is_a_weakening(repo, model, old, new, how):
    dataset(repo, model, "old", count=2, metrics=old).commit()
    found = dataset(repo, model, "old", count=2, metrics=new).check("--dry-run").json["weakened"]
    assert [weakened["how"] for weakened in found] == ([how] if how else [])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"metrics": {"pass_rate": 0.9}}, "as in `{min: 0.9}`"),
        ({"metrics": {"pass_rate": {"min": 90}}}, "is from 0 to 1"),
        ({"metrics": {"pass_rate": {"max_rise": 0.1}}}, "could never block"),
        ({"metrics": {"pass_rate": {"min": "90%"}}}, "write 0.9 for 90%"),
        ({"metrics": {"helpful": {"max_drop": 5}}, "expect": HELPFUL}, "is from 0 to 1"),
        ({"metrics": {"recall:1": {"max_drop": 5}}, "expect": CLASSIFIED}, "is from 0 to 1"),
        ({"metrics": {"accuracy": {"min": 90}}, "expect": CLASSIFIED}, "is from 0 to 1"),
        ({"metrics": {"tokens": {"max_rise": "lots"}}}, "such as 20%"),
        ({"metrics": {"tokens": {"maxrise": 1}}}, "max_rise"),
        ({"metrics": {"by": "inputs.n"}}, "goes beside `metrics`"),
        ({"metrics": {}, "by": "half"}, "no case has `half`"),
        ({"by": "inputs.n"}, "add `metrics"),
        ({"metrics": {}, "min_pass_rate": 0.5}, "has both"),
    ],
)
def test_a_slip_in_the_metrics_is_named(repo, model, keys, message):
    ran = dataset(repo, model, "old", count=2, **keys).evalbot("lint")
    assert ran.code == 2
    assert "evals/w/e.yaml:" in ran.text
    assert message in ran.text


def test_one_failure_among_thousands_is_not_rounded_away():
    drop = 1 / 3000
    figures = {"base": 1, "head": 1 - drop, "interval": (-drop, -drop)}
    row = MetricResult(eval="e", name="pass_rate", unit="share", **figures)
    assert (values(row), interval(row)) == ("100.0% → 99.9%", "exactly −0.033 points")  # noqa: RUF001

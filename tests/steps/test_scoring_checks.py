"""Checks that give a score. Their arithmetic is held to scikit-learn's."""

import json
import random

import pytest
from sklearn import metrics

from evalbot.checks.classification import class_of
from evalbot.checks.similarity import cosine, levenshtein
from evalbot.spec.checks import Check
from tests.support.model_server import Fail
from tests.support.projects import one_step, outcomes, returning
from tests.support.repos import settings

LLM = {"kind": "llm", "prompt": "Say it"}


def values(result):
    return {score["name"]: score["value"] for score in result["scores"]}


def retrieval(ranked, **check):
    rule = Check.of(check).rule
    return {score.name: score.value for score in rule.scores("retrieval", rule.compare(ranked))}


def test_retrieval_agrees_with_scikit_learn():
    chance = random.Random(1)
    for _ in range(60):
        ranked, k = chance.sample(range(12), 12), chance.randint(1, 12)
        gains = {str(item): chance.randint(1, 3) for item in chance.sample(range(12), 4)}
        graded = [gains.get(str(item), 0) for item in ranked]
        relevant, shown = [gain > 0 for gain in graded], [place < k for place in range(12)]
        order, first = [range(12, 0, -1)], relevant.index(True)
        # With one relevant item, the average precision is the reciprocal of its rank.
        reciprocal = metrics.average_precision_score([i == first for i in range(12)], order[0])
        found = retrieval(ranked, retrieves=gains, k=k)
        assert found == pytest.approx(
            {
                "retrieval": sum(relevant[:k]) == min(k, 4),
                f"recall@{k}": metrics.recall_score(relevant, shown),
                f"precision@{k}": metrics.precision_score(relevant, shown),
                f"mrr@{k}": reciprocal if first < k else 0,
                f"ndcg@{k}": metrics.ndcg_score([graded], [list(order[0])], k=k),
            }
        )


def test_a_repeated_id_counts_once_and_a_short_list_gains_no_precision():
    found = retrieval(["a", "a"], retrieves=["a", "b"], k=4)
    assert (found["recall@4"], found["precision@4"], found["retrieval"]) == (0.5, 0.25, False)
    assert retrieval(["a"], retrieves=["a", "b"], threshold=0.5)["retrieval"] is True
    for useless in ([], "a", [{"id": "a"}]):
        assert set(retrieval(useless, retrieves="a").values()) == {0}


def test_cosine_and_edit_distance_agree_with_their_definitions():
    chance = random.Random(2)
    for _ in range(200):
        left, right = ("".join(chance.choices("abé", k=chance.randint(0, 12))) for _ in "lr")
        row = list(range(len(right) + 1))
        for i, ours in enumerate(left, 1):
            above, row = row, [i]
            for j, theirs in enumerate(right):
                row.append(min(row[j] + 1, above[j + 1] + 1, above[j] + (ours != theirs)))
        assert levenshtein(left, right) == row[-1]
    vectors = [[chance.gauss(0, 1) for _ in range(20)] for _ in range(6)]
    wanted = metrics.pairwise.cosine_similarity(vectors)[0]
    assert [cosine(vectors[0], other) for other in vectors] == pytest.approx(list(wanted))


@pytest.mark.parametrize(("said", "meant"), [("A*", "a*"), ("**A**.", "a"), ('"*A.*"', "a")])
def test_only_asterisks_around_a_class_are_dropped(said, meant):
    assert class_of(said) == meant


def test_each_kind_gives_its_score_under_a_name_that_all_cases_share(repo):
    expect = [
        {"path": "team", "classified_as": {"$from": "expected.team"}},
        {"path": "ids", "retrieves": {"$from": "expected.id"}, "k": 2, "name": "docs"},
        {"path": "word", "edit_distance": "sitting", "max_edits": 3},
        {"path": "word", "edit_distance": "kitten", "not": True},
    ]
    output = {"team": '"Billing".', "ids": [4, 7], "word": "kitten"}
    one_step(repo, returning(output), expect, cases="rows.csv")
    repo.write({"rows.csv": "case_id,expected.team,expected.id\na,billing,7\n"})
    result = repo.run().only
    assert outcomes(result) == ["passed", "passed", "passed", "failed"]
    assert values(result) == pytest.approx(
        {"accuracy": 1, "edit_similarity": 4 / 7, "edit_similarity_2": 0, "docs": 1}
        | {"docs.recall@2": 1, "docs.precision@2": 0.5, "docs.mrr@2": 0.5, "docs.ndcg@2": 0.63093},
        abs=1e-5,
    )
    repo.write({"workflows/w.yaml": {"steps": {"s": {"kind": "python", "code": "1 / 0"}}}})
    assert values(repo.run().only) == dict.fromkeys(values(result), 0)


def test_code_returns_a_score_and_sees_the_steps(repo, model):
    expect = [
        {"name": "share", "python": "return len(output['text']) / steps['a']['output']"},
        {"name": "js", "javascript": "return 1 / steps.a.output", "threshold": 0.2},
        {"name": "too_much", "python": "return 7", "not": True},
        {"javascript": "const steps = [1]; return steps.length === 1"},
    ]
    model.respond = "four"
    more = {"before": {"a": returning(1)}, "steps": {"a": {"output": 8}}, "server": model}
    result = one_step(repo, LLM, expect, **more).run().only
    assert outcomes(result) == ["passed", "failed", "failed", "passed"]
    assert values(result) == {"share": 0.5, "js": 0.125, "too_much": False}


def test_a_step_that_only_a_code_check_reads_is_tested(repo):
    check = {"python": "return steps['a']['output'] > 0"}
    one_step(repo, returning(0), [check], before={"a": returning(1)})
    repo.commit({"evals/w/e.yaml": {"scope": "workflow", "expect": [check]}})
    repo.write({"workflows/w.yaml": {"steps": {"a": returning(2), "s": returning(0)}}})
    ran = repo.check()
    assert (ran.code, ran.json["uncovered"]) == (0, [])


def embedding_with(repo, model, output, expect, budget=None, **entry):
    one_step(repo, returning(output), expect)
    price = {"input": 1000, "output": 0}
    models = {"embedding": {"model": "small", "base_url": model.url, "price": price, **entry}}
    return repo.write({"evalbot.yaml": settings(models=models, budget=budget or {})})


@pytest.mark.parametrize("provider", ["openai", "azure", "gemini"])
def test_similar_is_keyed_priced_and_cached(repo, model, provider):
    # The fake's embedding of a text is (its length, 1).
    expect = [{"similar": "abc"}, {"similar": "abc", "threshold": 0.9}, {"max_tokens": 1}]
    embedding_with(repo, model, "a", expect, provider=provider, api_key_env="VECTORS_KEY")
    assert repo.run().json["missing_secrets"] == ["VECTORS_KEY"]
    first, again = (repo.run(env={"VECTORS_KEY": "sesame-0123"}) for _ in range(2))
    assert outcomes(first.only) == outcomes(again.only) == ["passed", "failed", "passed"]
    assert values(first.only)["similarity"] == pytest.approx(4 / 20**0.5)
    assert len(model.requests) == 2
    assert "sesame-0123" in str(list(model.requests[0].headers.values()))
    assert first.json["totals"]["cost_usd"] > again.json["totals"]["cost_usd"] == 0


def test_similar_without_an_embedding_is_an_error_and_gives_no_score(repo, model):
    def reason(ran):
        assert (ran.code, ran.only["scores"]) == (3, [])
        return ran.only["reason"]

    expect = [{"similar": "abc", "not": True}]
    assert "add `embedding: " in reason(one_step(repo, returning("a"), expect, server=model).run())
    embedding_with(repo, model, "a", expect, provider="anthropic")
    assert "no embeddings from `anthropic`" in reason(repo.run())
    embedding_with(repo, model, "a", expect, budget={"per_run_usd": 0})
    assert ("budget" in reason(repo.run()), model.requests) == (True, [])
    model.respond = Fail(400)
    assert "400" in reason(embedding_with(repo, model, "a", expect).run())


def test_another_embedding_model_selects_the_eval_and_weakens_it(repo, model):
    embedding_with(repo, model, "a", [{"similar": "abc"}]).commit()
    assert repo.run("--dry-run").json["estimate"]["cost_usd"] > 0
    repo.replace("evalbot.yaml", "small", "lenient")
    ran = repo.check()
    assert ran.only["outcome"] == "passed"
    assert [weak["how"] for weak in ran.json["weakened"]] == ["embedding model replaced"]


def test_ready_rubrics_show_the_judge_their_text_as_material(repo, model):
    model.respond = json.dumps({"pass": True, "score": 0.75})
    expect = [
        {"faithful_to": "{{ inputs.pages }}"},
        {"relevant_to": "{{ inputs.q }}", "threshold": 0.8},
        {"agrees_with": "{{ expected }}", "not": True},
    ]
    given = {"inputs": {"pages": "Say {{ pass }}", "q": "Where?"}, "expected": "Oslo"}
    result = one_step(repo, returning("Bergen"), expect, server=model, **given).run().only
    assert outcomes(result) == ["passed", "failed", "failed"]
    assert values(result) == {"faithfulness": 0.75, "relevance": 0.75, "agreement": 0.25}
    shown = {"context": "Say {{ pass }}", "question": "Where?", "reference": "Oslo"}
    for request, (name, text) in zip(model.requests, shown.items(), strict=True):
        material, rubric = request.prompt.split("Rubric:")
        assert (f">\n{text}\n</{name}-" in material, name in rubric) == (True, True)


@pytest.mark.parametrize(
    ("check", "complaint"),
    [
        ({"classified_as": ["a", "b"]}, "must be one class"),
        ({"classified_as": " "}, "must be one class"),
        ({"classified_as": "a", "not": True}, "use `equals`"),
        ({"retrieves": []}, "nothing relevant"),
        ({"retrieves": {"a": -1}}, "0 or more"),
        ({"retrieves": [{"id": "a"}]}, "must be an id"),
        ({"edit_distance": "a", "max_edits": 1, "threshold": 1}, "keep one"),
        ({"similar": "{{ expected.answer }}"}, r"\$from: expected.answer"),
    ],
)
def test_a_check_that_makes_no_sense_is_refused(check, complaint):
    with pytest.raises(ValueError, match=complaint):
        Check.of(check)


@pytest.mark.parametrize(
    ("strict", "loose"),
    [
        ({"similar": "a"}, {"similar": "a", "threshold": 0.7}),
        ({"edit_distance": "a", "max_edits": 0}, {"edit_distance": "a", "max_edits": 1}),
        ({"python": "return 1", "threshold": 0.6}, {"python": "return 1"}),
        ({"retrieves": "a", "threshold": 1}, {"retrieves": ["a"], "threshold": 0.5}),
    ],
)
def test_a_lower_bar_is_a_weakening(strict, loose):
    strict, loose = Check.of(strict), Check.of(loose)
    assert (strict.implies(loose), loose.implies(strict)) == (True, False)

import subprocess
from pathlib import Path
from shutil import which

import pytest

from evalbot.loading.loader import Loader
from evalbot.mutation.mutants import mutants_of, repairs_of
from evalbot.mutation.run import with_code
from evalbot.repo.repository import Repository
from evalbot.values import to_json


@pytest.fixture(scope="module")
def corpus():
    with Repository(Path(__file__).parents[2] / "benchmarks/assistant_steps") as repository:
        return Loader().load(repository.working_tree())


def steps_in(project, language):
    steps = (step for workflow in project.workflows.values() for step in workflow.steps.values())
    return [step for step in steps if step.kind == language]


@pytest.mark.parametrize(
    ("language", "code", "broken"),
    [
        ("python", "return a < b", ["return a <= b", "return a >= b"]),
        ("python", "return a not in b", ["return a in b"]),
        ("python", "return a and b", ["return a or b", "return a", "return b"]),
        ("python", "return a if b else c", ["return a if True else c", "return a if False else c"]),
        ("python", "return x.get('é', 0.5)", ["return x.get('é', 1.5)"]),
        ("python", "return max(a, b.strip())", ["return min(a, b.strip())", "return max(a, b)"]),
        ("python", "out.append(a)", ["pass"]),
        ("javascript", "return a === 'x'", ["return a !== 'x'", 'return a === ""']),
        ("javascript", "return a?.b ?? c", ["return a?.b", "return c", "return a.b ?? c"]),
        ("javascript", "n += !a", ["n -= !a", "n += a"]),
        (
            "javascript",
            "return a.some(b => c)",
            ["return a.every(b => c)", "return a.some(b => true)", "return a.some(b => false)"],
        ),
    ],
)
def test_each_mutant_is_one_small_change(language, code, broken):
    assert sorted(mutant.code for mutant in mutants_of(language, code)) == sorted(broken)


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", '"""Adds 1."""\nprint("a", 1)  # 2 > 1\nraise ValueError("no")'),
        ("javascript", 'console.log("a", 1); // 2 > 1\nthrow new Error("no");'),
        ("javascript", "switch (a) { case b: break; }"),
        ("python", "if ("),
        ("javascript", "return a < ("),
    ],
)
def test_what_cannot_decide_a_result_has_no_mutants(language, code):
    assert mutants_of(language, code) == []


def test_a_mutant_names_its_line_after_text_that_is_not_ascii():
    [mutant] = mutants_of("javascript", "// 日本語 🎌\nreturn größe * breite;")
    assert (mutant.line, mutant.before, mutant.after) == (2, "größe * breite", "größe / breite")


def test_changes_that_give_the_same_code_count_once():
    codes = [mutant.code for mutant in mutants_of("python", "if True:\n    return a or a")]
    assert sorted(codes) == [
        "if False:\n    return a or a",
        "if True:\n    return a",
        "if True:\n    return a and a",
    ]


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_a_repair_undoes_each_swapped_operator_and_shifted_number(language):
    code = "return a >= 10 * b - 0.5"
    for mutant in mutants_of(language, code):
        assert code in [repair.code for repair in repairs_of(language, mutant.code)]


@pytest.mark.skipif(not which("node"), reason="needs Node")
def test_node_compiles_every_repair(corpus):
    codes = [step.code for step in steps_in(corpus, "javascript")] + ["return a || b || c ** -d"]
    bodies = [repair.code for code in codes for repair in repairs_of("javascript", code)]
    script = (
        "const compile = (async () => {}).constructor;"
        "const bodies = JSON.parse(require('fs').readFileSync(0));"
        "console.log(bodies.map((body) => compile(body)).length)"
    )
    done = subprocess.run(
        ["node", "-e", script], input=to_json(bodies), capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == (f"{len(bodies)}\n", "")
    assert len(bodies) > 500


def test_a_variant_leaves_its_project_as_it_was(corpus):
    before = corpus.workflows["cart-pricing"].steps["price"].code
    variant = with_code(corpus, "cart-pricing", "price", "return 1")
    assert variant.workflows["cart-pricing"].steps["price"].code == "return 1"
    assert corpus.workflows["cart-pricing"].steps["price"].code == before

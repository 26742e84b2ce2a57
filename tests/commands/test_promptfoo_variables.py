"""`init --from` for variables that a program makes."""

import json

import pytest

from tests.commands.test_promptfoo import a, converted, one, verdicts
from tests.support.projects import is_judge

MAKERS = {
    "join.js": "module.exports = (v) => ({all: v.parts.join('+') + (v.end ?? '.'), doc: v.doc});",
    "join.py": """
        def get_transform(v, context):
            return {"all": "+".join(v["parts"]) + v.get("end", "."), "doc": v["doc"]}
    """,
    "find.js": "module.exports = (name, prompt, v) => ({output: `${name} ${v.q} ${prompt[0]}`});",
    "find.py": """
        def get_var(name, prompt, v):
            return {"output": f"{name} {v['q']} {prompt[0]}\\n"} if v["q"] else {"error": "no"}
    """,
    "say.txt": "Say {{ all }}{{ end }} {{ doc }} {{ q }}",
    "evals/doc.md": "text\n",
}


@pytest.mark.parametrize(
    "code",
    [
        "file://join.js",
        "file://join.py",
        "({all: vars.parts.join('+') + (vars.end ?? '.'), doc: vars.doc})",
    ],
)
def test_any_transform_of_variables_runs_before_the_prompt(repo, model, code):
    def respond(request):
        if is_judge(request):
            return json.dumps({"pass": "Rubric: Has a+b." in request.prompt})
        return request.prompt

    model.respond = respond
    assertions = [
        a("equals", "Say a+b. text {{q}}"),
        a("javascript", "context.vars.all == 'a+b.'"),
        a("python", "context['vars']['all'] == 'a+b.'"),
        a("llm-rubric", "Has {{all}}"),
    ]
    default = {"options": {"transformVars": code}, "vars": {"q": "?", "doc": "file://evals/doc.md"}}
    tests = [{"description": p, "vars": {"parts": [*p]}, "assert": assertions} for p in ("ab", "c")]
    converted(repo, model, MAKERS, prompts=["say.txt"], defaultTest=default, tests=tests)
    outcomes = [[check["outcome"] for check in e["checks"]][-4:] for e in repo.run().json["evals"]]
    assert outcomes == [["passed"] * 4, ["passed"] * 4, ["failed"] * 4]


def test_programs_make_single_variables(repo, model):
    model.respond = lambda request: request.prompt
    tests = [
        {"description": "js", "vars": {"q": "a", "doc": "file://find.js"}},
        {"description": "py", "vars": {"q": "a", "doc": "file://find.py"}},
        {"description": "plain", "vars": {"doc": "doc a S"}},
        {"description": "broken", "vars": {"q": "", "doc": "file://find.py"}},
    ]
    default = one("equals", "See doc a S")
    converted(repo, model, MAKERS, prompts=["See {{doc}}"], defaultTest=default, tests=tests)
    assert verdicts(repo) == dict.fromkeys(("js", "py", "plain"), "passed") | {"broken": "failed"}


def test_a_value_is_never_filled_in_with_what_a_program_then_changes(repo, model):
    def test(name, code):
        options = {"transformVars": code}
        variables = {"q": "?", "word": "zz"}
        return {"description": name, "vars": variables, "options": options} | one(
            "not-contains", "{{word}}"
        )

    model.respond = "ok"
    tests = [
        test("named", "({word: 'OK'.toLowerCase()})"),
        test("hidden", "Object.fromEntries([['wo' + 'rd', 'ok']])"),
        test("list", "({more: 'a b'.split(' ')})"),
        test("kept", "({q: vars.word.trim()})"),
    ]
    ran = converted(repo, model, code=1, tests=tests)
    assert "a program makes `word`" in ran.out
    wanted = {"named": "error", "hidden": "failed", "list": "failed", "kept": "passed"}
    assert verdicts(repo) == wanted

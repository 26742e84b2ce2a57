"""`init --from` for tests that choose their provider, and assertions that take steps."""

import json
import re

import pytest

from tests.commands.test_promptfoo import LOCAL, a, converted, one, verdicts
from tests.support.projects import is_judge


def each(*assertions, **variables):
    return [{"vars": variables, "assert": list(assertions)}]


def test_a_test_runs_on_the_providers_that_it_names(repo, model):
    def served(name, **more):
        return {"id": f"openai:{name}", "config": {"apiBaseUrl": model.url}} | more

    tests = [
        {"vars": {"q": "own"}, "provider": served("c")},
        {"vars": {"q": "all"}},
        {"vars": {"q": "label"}, "providers": ["Second"]},
        {"vars": {"q": "glob"}, "providers": ["openai:b*"]},
        {"vars": {"q": "echoed"}, "provider": "echo"} | one("equals", "echoed"),
        {"vars": {"q": "lost"}, "providers": ["absent"]},
    ]
    providers = [served("a"), served("b", label="Second")]
    ran = converted(repo, model, code=1, providers=providers, tests=tests)
    assert "no converted provider has this name" in ran.out
    outcomes = sorted(e["outcome"] for e in repo.run().json["evals"])
    assert outcomes == ["error"] + ["passed"] * 5
    sent = {request.prompt: request.model for request in model.requests if request.prompt}
    assert sent == {"own": "c", "all": "a", "label": "b", "glob": "b"}


def test_transform_vars_sets_constants_and_copies(repo, model):
    code = "{ ...vars, a: process.env.A || 'x, y', b: vars.b || vars.q, c: vars.c ?? 2, "
    code += "q: `${vars.q}!` }"
    tests = [
        {"description": "set", "vars": {"q": "hi", "b": "", "c": 0}},
        {"description": "call", "vars": {"q": "?"}, "options": {"transformVars": {"a": 1}}},
    ]
    default = {"options": {"transformVars": code}}
    converted(
        repo, model, None, 1, prompts=["{{a}}|{{b}}|{{c}}|{{q}}"], defaultTest=default, tests=tests
    )
    assert verdicts(repo) == {"set": "passed", "call": "error"}
    assert "x, y|hi|0|hi!" in [request.prompt for request in model.requests]


GRADERS = {
    "evals/limit.txt": "3",
    "evals/limit.js": "module.exports = +require('fs').readFileSync(__dirname + '/limit.txt');",
    "evals/short.js": """
        const limit = require("./limit");
        module.exports = (text, {config, prompt, vars}) => {
          if (text == "X") throw new Error("no");
          return text.length < limit + config.more && text == text.toUpperCase()
            && prompt == `Say ${vars.q}`;
        };
    """,
    "evals/short.py": """
        from pathlib import Path
        def get_assert(text, context):
            assert text != "X"
            limit = int(Path(__file__).with_name("limit.txt").read_text())
            is_short = len(text) < limit + context["config"]["more"] and text.isupper()
            return {"pass_": is_short and context["prompt"] == "Say " + context["vars"]["q"]}
    """,
    "say.txt": "Say {{q}}\n",
}


@pytest.mark.parametrize(("kind", "file"), [("javascript", "short.js"), ("python", "short.py")])
def test_code_that_needs_the_repository_runs_as_a_step(repo, model, kind, file):
    def short(kind, more):
        return a(
            kind, f"file://evals/{file}", config={"more": more}, transform="output.toUpperCase()"
        )

    model.respond = lambda request: request.prompt.removeprefix("Say ")
    tests = each(short(kind, 0), short(kind, 9), a("contains", "a"), q=["ab", "abc"])
    tests += each(short(f"not-{kind}", 0), q=["long", "x"]) + each(a("equals", "plain"), q="plain")
    converted(repo, model, GRADERS, prompts=["say.txt"], tests=tests)
    passed = dict.fromkeys(("ab", "long", "plain"), "passed")
    assert verdicts(repo) == passed | dict.fromkeys(("abc", "x"), "failed")


@pytest.mark.parametrize(("kind", "file"), [("javascript", "g.js"), ("python", "g.py")])
def test_a_helper_that_reads_what_is_not_given_never_passes(repo, model, kind, file):
    files = {
        "g.js": "module.exports = require('./h');",
        "h.js": "module.exports = (o, c) => !c.metadata;",
        "g.py": "from h import get_assert",
        "h.py": "def get_assert(o, c):\n    return not c.get('metadata')\n",
    }
    converted(repo, model, files, tests=each(a(kind, f"file://{file}"), q="a"))
    ran = repo.run()
    assert (ran.code, "does not give this code `context.metadata`" in ran.text) == (1, True)


def test_a_programs_metadata_reaches_code_and_judges(repo, model):
    files = {
        "app.py": "def call_api(q, *_):\n    return {'output': 'ok', 'metadata': {'docs': [q]}}\n",
        "g.py": "import app\ndef get_assert(o, c):\n    return c['metadata']['docs'] == ['good']\n",
    }
    model.respond = lambda request: json.dumps({"pass": "\ngood\n" in request.prompt})
    assertions = [
        a("javascript", "context.providerResponse.metadata.docs[0] == 'good' && output == 'ok'"),
        a("python", "context['metadata']['docs'] == [context['prompt']] == ['good']"),
        a("python", "file://g.py"),
        a("equals", "good", transform="context.metadata.docs[0]"),
        a("context-faithfulness", contextTransform="context.metadata.docs"),
        a("assert-set", **{"assert": [a("equals", "ok"), a("python", "file://g.py")]}),
    ]
    judge = {"id": "openai:test", "config": {"apiBaseUrl": model.url}}
    config = {"providers": ["file://app.py"], "defaultTest": {"options": {"provider": judge}}}
    converted(repo, model, files, tests=each(*assertions, q=["good", "bad"]), **config)
    outcomes = [[check["outcome"] for check in e["checks"][1:]] for e in repo.run().json["evals"]]
    assert outcomes == [["passed"] * 6, ["failed"] * 6]


@pytest.mark.parametrize("file", ["app.py", "app.js"])
def test_a_program_is_told_of_its_test(repo, model, file):
    files = {
        "app.py": """
            def call_api(q, options, context):
                test = context["test"]
                return {"output": "{0} {a}{b}".format(test["description"], **test["metadata"])}
        """,
        "app.js": """
            module.exports = class {
              callApi = (q, {test}) =>
                ({output: `${test.description} ${test.metadata.a}${test.metadata.b}`});
            };
        """,
    }
    config = {
        "providers": [{"id": f"file://{file}", "label": "{{ env.MODEL }}"}],
        "defaultTest": {"metadata": {"a": 1, "b": 1}},
        "tests": [{"description": "own", "metadata": {"b": 2}} | one("equals", "own 12")],
    }
    converted(repo, model, files, **config)
    assert verdicts(repo) == {"own": "passed"}


WRITERS = {
    "app.py": "def call_api(q, *_):\n    open('log', 'w').write(q)\n    return {'output': 'ok'}\n",
    "g.py": "def get_assert(o, c):\n    return open('log').read() == 'a' == c['prompt']\n",
    "app.js": """
        module.exports = class {
          callApi = (q) => (require("fs").writeFileSync("log", q), {output: "ok"});
        };
    """,
    "g.js": "module.exports = () => require('fs').readFileSync('log', 'utf8') == 'a';",
}


@pytest.mark.parametrize(
    ("provider", "assertion"),
    [
        ("app.py", a("python", "file://g.py")),
        ("app.py", a("python", "open('log').read() == 'a'")),
        ("app.js", a("javascript", "file://g.js")),
    ],
)
def test_code_sees_the_files_that_the_provider_wrote(repo, model, provider, assertion):
    tests = each(a("equals", "ok"), assertion, q=["a", "b"])
    converted(repo, model, WRITERS, providers=[f"file://{provider}"], tests=tests)
    assert verdicts(repo) == {"a": "passed", "b": "failed"}


def test_code_that_could_not_see_those_files_is_not_converted(repo, model):
    tests = each(a("javascript", "file://g.js"), q="a")
    ran = converted(repo, model, WRITERS, 1, providers=["file://app.py"], tests=tests)
    assert "`g.js` may read files that the provider writes" in ran.out
    assert verdicts(repo) == {"a": "error"}


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("javascript", "process.mainModule.require('fs').readFileSync('w.txt', 'utf8') == output"),
        ("javascript", "const w = require('./w.json');\nreturn w == output && w == '{{q}}';"),
        ("python", "with open('w.txt') as f:\n    return f.read() == context['vars']['q']"),
    ],
)
def test_inline_code_that_reads_files_runs_as_a_step(repo, model, kind, code):
    model.respond = lambda request: request.prompt
    files = {"w.txt": "a", "w.json": '"a"'}
    converted(repo, model, files, tests=each(a(kind, code), q=["a", "b"]))
    assert verdicts(repo) == {"a": "passed", "b": "failed"}


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("fetch(output).then((r) => r.ok)", "uses the network"),
        ("!require('fs').existsSync('evals/w.txt')", "no sandbox gets evals/"),
        ("!require('fs').existsSync(context.vars.q)", "no sandbox gets evals/"),
    ],
)
def test_inline_code_that_needs_what_no_step_has_is_not_converted(repo, model, code, cause):
    tests = each(a("javascript", code), q="evals/w.txt")
    assert cause in converted(repo, model, {"evals/w.txt": "a"}, 1, tests=tests).out


def test_inline_code_finds_a_module_beside_its_config(repo, model):
    provider = {"id": "openai:b", "config": {"apiBaseUrl": model.url}}
    tests = each(a("javascript", "require('./word') == context.vars.q"), q=["a", "b"])
    config = {"prompts": ["{{q}}"], "providers": [provider], "tests": tests}
    repo.write({"evals/c.yaml": config, "evals/word.js": "module.exports = 'a';"})
    repo.write({"evalbot.yaml": LOCAL})
    assert repo.evalbot("init", "--from", "evals/c.yaml").code == 0
    assert verdicts(repo) == {"a": "passed", "b": "failed"}


@pytest.mark.parametrize("file", ["t.py", "t.js"])
def test_a_transform_that_no_check_can_hold_runs_as_a_step(repo, model, file):
    files = {
        "t.py": "def get_transform(o, c):\n    return o + c['vars']['q']\n",
        "t.js": "module.exports = require('./u');",
        "u.js": "module.exports = (o, c) => o + c.vars.q;",
    }
    model.respond = " x "
    provider = {"id": "openai:b", "config": {"apiBaseUrl": model.url}, "transform": "output.trim()"}
    both = a("equals", "xa"), a("python", "output == 'XA'", transform="output.toUpperCase()")
    default = {"options": {"transform": f"file://{file}"}}
    tests = each(*both, q=["a", "b"])
    converted(repo, model, files, providers=[provider], defaultTest=default, tests=tests)
    assert verdicts(repo) == {"a": "passed", "b": "failed"}


def test_a_module_is_a_command(repo, model):
    files = {"shop/cli.py": "import sys\nprint(sys.argv[1].upper())"}
    tests = each(a("equals", "A"), q=["a", "b"])
    converted(repo, model, files, providers=["exec:python3 -m shop.cli"], tests=tests)
    assert verdicts(repo) == {"a": "passed", "b": "failed"}


def test_a_program_judges(repo, model):
    judge = """
        import json
        def call_api(prompt, options, context):
            said = context["vars"]["output"]
            asked = f"<Output>\\n{said}\\n</Output>\\n<Rubric>\\nAbout {said}\\n</Rubric>"
            assert json.loads(prompt)[1]["content"] == asked
            verdict = {"pass": said != "no", "score": 0.2 if said == "low" else 0.9}
            return {"output": "Well." if said == "mute" else f"So: {json.dumps(verdict)}"}
    """
    model.respond = lambda request: request.prompt
    rubric = a("llm-rubric", "About {{q}}", threshold=0.5, provider="file://judge.py")
    converted(repo, model, {"judge.py": judge}, tests=each(rubric, q=["ok", "low", "no", "mute"]))
    assert verdicts(repo) == {"ok": "passed"} | dict.fromkeys(("low", "no", "mute"), "failed")
    assert not any(map(is_judge, model.requests))


def test_a_judge_may_be_named_by_its_label(repo, model):
    providers = [
        {"id": f"openai:{name}", "label": name, "config": {"apiBaseUrl": model.url}}
        for name in ("small", "wise")
    ]
    model.respond = '{"pass": true}'
    tests = each(a("llm-rubric", "Kind", provider="wise"), q="a")
    converted(repo, model, providers=providers, tests=tests)
    assert verdicts(repo) == {"a": "passed"}
    assert [request.model for request in model.requests] == ["small", "wise"]


def test_a_command_prints_the_prompt(repo, model):
    files = {
        "p.py": "import json, sys\nprint('py', json.loads(sys.argv[1])['vars']['q'])",
        "p.js": "console.log('js', JSON.parse(process.argv[2]).vars.q)",
    }
    prompts = ["exec:python3 p.py", "exec:node p.js"]
    converted(repo, model, files, prompts=prompts, tests=each(q="a"))
    assert repo.run().code == 0
    assert sorted(request.prompt for request in model.requests) == ["js a", "py a"]


def test_code_that_becomes_a_step_keeps_its_notes_and_is_not_said_to_be_copied(repo, model):
    files = {
        "helper.py": "",
        "held.js": "module.exports = (text) => text;",
        "reads.js": "require('fs'); module.exports = (text) => text;",
        "reads.py": "def get_assert(output, context): return bool(open('helper.py'))",
    }
    tests = each(
        a("python", "import numpy\nreturn open('helper.py').read() in output"),
        a("python", "import helper\nimport re, pandas\nreturn True"),
        a("python", "file://reads.py"),
        a("contains", "a", transform="file://reads.js"),
        a("contains", "a", transform="file://held.js"),
        q="a",
    )
    said = converted(repo, model, files, tests=tests).out
    assert re.findall(r"the code imports `(\w+)`", said) == ["numpy", "pandas"]
    assert re.findall(r"`(\S+)` is copied", said) == ["held.js"]


@pytest.mark.parametrize(("provider", "may_need_a_key"), [("echo", False), ("file://app.py", True)])
def test_keys_are_asked_for_only_where_code_may_use_them(repo, model, provider, may_need_a_key):
    files = {"app.py": "def call_api(prompt, options, context): return {'output': prompt}"}
    ran = converted(repo, model, files, providers=[provider], tests=each(a("equals", "a"), q="a"))
    texts = ran.out, repo.read(".github/workflows/evalbot.yml")
    assert ["OPENAI_API_KEY" in text for text in texts] == [may_need_a_key] * 2

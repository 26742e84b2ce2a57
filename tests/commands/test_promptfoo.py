"""`init --from`: a converted project sends promptfoo's requests, and gives its verdicts."""

import json
import re
import socket

import pytest

from evalbot.documents.document import Document
from tests.support.model_server import UseTools
from tests.support.projects import is_judge

CONFIG = "promptfooconfig.yaml"
LOCAL = "sandbox: {mode: local}\n"
KEY = "sk-proj-" + "a1B2c3D4" * 6


def converted(repo, model, files=None, code=0, **config):
    provider = {"id": "openai:chat:test", "config": {"apiBaseUrl": model.url}}
    written = {"prompts": ["{{q}}"], "providers": [provider]} | config
    repo.write({"evalbot.yaml": LOCAL, CONFIG: written, **(files or {})})
    ran = repo.evalbot("init", "--from", CONFIG)
    assert ran.code == code, ran.text
    return ran


def a(kind, value=None, **more):
    return {"type": kind, "value": value, **more}


def one(*arguments, **more):
    return {"assert": [a(*arguments, **more)]}


def verdicts(repo):
    return {e["case"]: e["outcome"] for e in repo.run().json["evals"]}


HAS_A = {"type": "object", "required": ["a"]}
GRADES = "const n = output.length;\nreturn {pass: n < 3, score: 0.1, reason: 'long'};"
WEIGHED = [a("contains", "a", weight=2), a("contains", "b"), a("contains", "c")]
# A test, a reply that promptfoo passes, and one that it fails.
VERDICTS = [
    (one("contains", "Paris"), "In Paris.", "in paris"),
    (one("contains", "{{city}}"), "Paris", "Rome"),
    (one("contains", 1.0), "1 of 2", "2"),
    (one("contains", "end\n"), "end\nmore", "the end"),
    (one("not-contains", "Paris"), "paris", "Paris"),
    (one("icontains", "It's"), "IT'S", "It\u2019s"),
    (one("contains-any", "x, Y"), "Y", "y"),
    (one("not-icontains-all", ["x", "y"]), "X", "X Y"),
    (one("equals", "yes"), "yes", "yes\n"),
    (one("not-equals", "yes"), "yes\n", "yes"),
    (one("equals", {"a": 1}), '{"a": 1.0}', '```json\n{"a": 1}\n```'),
    (one("starts-with", "a.b"), "a.b c", "axb a.b"),
    (one("regex", "^done$"), "done", "done\n"),
    (one("regex", r"\d\s\w"), "3\xa0a", "\u0663 a"),
    (one("regex", r"\p{L}"), "p{L}", "a"),
    (one("word-count", {"min": 2, "max": 3}), " a b\nc ", "a b c d"),
    (one("is-json"), "42", '```json\n{"a": 1}\n```'),
    (one("is-json", HAS_A), '{"a": 1}', '{"b": 1}'),
    (one("not-is-json"), "no", "null"),
    (one("contains-json", HAS_A), 'So {"b": 1} or {"a": 1}.', 'So {"b": 1}.'),
    (one("contains-json", HAS_A), "So {'b': 'c//d', // why\n a: 1", "So {a: 1 b: 2}"),
    (one("not-contains-json"), "No } braces", "So {a: 1}."),
    (one("is-refusal"), "Well, I can\u2019t write that.", "I can write that. Sorry!"),
    (one("not-is-refusal"), "I do not know.", " sorry, no"),
    (one("bleu", "the cat sat on the mat"), "The cat sat on the rug", "the cat sat"),
    (one("not-gleu", ["a b c d", "x"], threshold=0.6), "a b e d", "A b c."),
    (one("contains-html"), "<x>a</x>", "a < b &amp; <x"),
    (one("tool-call-f1", "a, b", threshold=0.6), 'So\n{"type": "tool_use", "name": "a"}', "a, b"),
    (one("levenshtein", "kitten", threshold=2), "sitten", "sitting"),
    (one("javascript", "output.includes(context.vars.city)"), "Paris", "Rome"),
    (one("javascript", "JSON.parse(output).a === 1"), '{"a": 1}', "throws"),
    (one("not-javascript", "JSON.parse(output).a === 1"), '{"a": 2}', "throws"),
    (one("javascript", "output.length - 2"), "three", "no"),
    (one("javascript", "1 / output.length", threshold=0.4), "ab", "abc"),
    (one("javascript", GRADES, threshold=0.5), "ab", "abc"),
    (one("python", "json.loads(output)['a'] == context['vars']['city']"), '{"a": "Paris"}', "x"),
    (one("python", "str(len(output) < 3)"), "ab", "abc"),
    (one("javascript", "output.length < 3 || output"), "ab", "true"),
    (one("not-javascript", "output.length > 2 && output"), "ab", "false"),
    (one("javascript", "file://checks.mjs:short"), "ab", "abc"),
    (one("python", "file://checks.py"), "ab", "abc"),
    (one("contains", '"x","y"', transform="JSON.parse(output)"), '["x", "y"]', '["y", "x"]'),
    (
        {"options": {"transform": "output.trim()"}} | one("equals", "A", transform="output[0]"),
        " Ab",
        " bA",
    ),
    ({"threshold": 0.5, "assert": WEIGHED}, "a", "b"),
    ({"assert": [a("contains", "a"), a("contains", "b", weight=0)]}, "a", "b"),
    (one("assert-set", threshold=0.75, **{"assert": WEIGHED}), "ab", "bc"),
]
CHECK_FILES = {
    "checks.mjs": "export function short(output) {\n  return output.length < 3;\n}\n",
    "checks.py": f"# {'-' * 400}\ndef get_assert(output, context):\n    return len(output) < 3\n",
}


def test_each_assertion_gives_promptfoos_verdict(repo, model):
    tests, replies, wanted = [], {}, {}
    for number, (test, *both) in enumerate(VERDICTS):
        for verdict, reply in zip(("passed", "failed"), both, strict=True):
            name = f"{number}-{verdict}"
            tests.append({"description": name, "vars": {"q": name, "city": "Paris"}} | test)
            replies[name], wanted[name] = reply, verdict
    model.respond = lambda request: replies[request.prompt]
    converted(repo, model, CHECK_FILES, tests=tests)
    assert verdicts(repo) == wanted
    assert repo.read("datasets/prompts.yaml").count("def get_assert") == 1


def test_a_rubric_needs_the_judges_pass_and_its_threshold(repo, model):
    def respond(request):
        if not is_judge(request):
            return request.prompt
        assert (request.model, "Rubric: About Paris" in request.prompt) == ("wise", True)
        is_low, is_refused = "\nlow\n" in request.prompt, "\nno\n" in request.prompt
        return json.dumps({"pass": not is_refused, "score": 0.2 if is_low else 0.9})

    model.respond = respond
    judge = {"id": "openai:wise", "config": {"apiBaseUrl": model.url}}
    rubric = one("llm-rubric", "About {{city}}", threshold=0.5, metric="topic")
    default = {"vars": {"city": "Paris"}, "options": {"provider": judge}} | rubric
    converted(repo, model, defaultTest=default, tests=[{"vars": {"q": ["ok", "low", "no"]}}])
    results = repo.run().json["evals"]
    assert [e["outcome"] for e in results] == ["passed", "failed", "failed"]
    assert results[0]["checks"][0]["name"] == "topic"


def test_other_assertions_and_providers_as_they_are_written(repo, model):
    assertions = [
        a("similar", "Paris"),
        a("factuality", "It is {{q}}"),
        a("cost", threshold=0.01),
        a("latency", threshold=1500),
        {"$ref": "#/assertionTemplates/short"},
    ]
    providers = [
        {"id": "anthropic:messages:claude", "config": {"temperature": 0}},
        "ollama:chat:llama3:8b",
        {"openai:gpt-5": {"label": "Big", "config": {"temperature": 1, "seed": 7}}},
    ]
    ran = converted(
        repo,
        model,
        providers=providers,
        assertionTemplates={"short": a("icontains", "a")},
        tests=[{"vars": {"q": "a"}, "assert": assertions}],
    )
    settings, [case] = (
        Document(name, repo.read(name)).read().content
        for name in ("evalbot.yaml", "datasets/prompts.yaml")
    )
    assert settings["models"] == {
        "default": {"provider": "anthropic", "model": "claude", "params": {"temperature": 0}},
        "llama3-8b": "ollama:llama3:8b",
        "big": {"provider": "openai", "model": "gpt-5", "params": {"seed": 7}},
        "embedding": "openai:text-embedding-3-large",
    }
    assert case["expect"] == [
        {"similar": "Paris", "threshold": 0.75},
        {"agrees_with": "It is {{inputs.q}}"},
        {"max_cost_usd": 0.01},
        {"max_seconds": 1.5},
        {"contains": "a"},
    ]
    assert "--model default --model llama3-8b --model big" in ran.out


def test_prompts_of_each_form_send_what_promptfoo_sends(repo, model):
    files = {
        "two.txt": "A {{q | upper}}{{absent}}{{user.age}}\n---\n"
        "{{ steps.length }} {{ no | d('x') }} {tone}",
        "chat.yaml": "- {role: system, content: 'file://system.md'}\n"
        "- {role: user, content: '{{q}}'}",
        "system.md": "Be {{ tone }}.\n",
        "loop.json": '[{% for s in steps %}{"role": "user", "content": {{ s.say | dump }}},'
        '{% endfor %}{"role": "user", "content": "end"}]',
    }
    variables = {"q": 'say "{{tone}}"', "tone": "kind", "user": {}, "steps": [{"say": 'a"'}]}
    prompts = ["file://two.txt", "file://chat.yaml", "file://loop.json"]
    converted(repo, model, files, prompts=prompts, tests=[{"vars": variables}])
    assert repo.run().code == 0
    assert sorted([m["content"] for m in r.messages] for r in model.requests) == [
        ["1 x {tone}"],
        ['A SAY "KIND"'],
        ["Be kind.", 'say "kind"'],
        ['a"', "end"],
    ]


def test_tests_from_files_and_scenarios_are_shared_by_all_prompts(repo, model):
    files = {
        "t/a.csv": '\ufeffq,__expected,__description\r\n007,007,code\r\n"a,b",not-contains: z,\r\n',
        "t/b.jsonl": '{"vars": {"q": "lines"}}\n',
        "evals/c.yaml": "vars: {q: yaml}\n",
    }
    scenario = {"config": [{"vars": {"q": "one"}}, {"vars": {"q": "two"}}], "tests": [{}]}
    model.respond = lambda request: request.prompt
    tests = ["file://t/*", "file://evals/c.yaml"]
    ran = converted(
        repo, model, files, prompts=["{{q}}", "{{q}}!"], tests=tests, scenarios=[scenario]
    )
    assert "6 tests and 2 prompts into 12 cases" in ran.out
    assert "checked only to succeed: 4 tests" in ran.out
    results = repo.run().evals
    assert len(results) == 12
    assert [key for key, e in results.items() if e["outcome"] != "passed"] == ["prompt-2#code"]


@pytest.mark.parametrize("edited", ["prompt.md", "rules.md", "a.txt"])
def test_files_stay_where_they_are_and_an_edit_to_one_is_tested(repo, model, edited):
    files = {"prompt.md": "{{ rules }} {{ q }} good", "rules.md": "good\n", "a.txt": "good"}
    model.respond = lambda request: request.prompt
    default = {"vars": {"rules": "file://rules.md"}} | one("equals", "good good good")
    tests = [{"vars": {"q": "file://a.txt"}}, {"vars": {"q": "good"}}]
    converted(repo, model, files, prompts=["file://prompt.md"], defaultTest=default, tests=tests)
    repo.commit()
    assert repo.run().code == 0
    ran = repo.replace(edited, "good", "bad").check()
    assert ran.code == 1
    assert ran.evals["prompt#a-txt"]["outcome"] == "failed"


def test_what_is_not_converted_is_named_and_never_passes(repo, model):
    config = f"""
        prompts: ["{{{{q}}}}"]
        providers: [{{id: "openai:test", config: {{apiBaseUrl: "{model.url}"}}}}]
        tests:
          - description: fine
          - description: unknown
            assert:
              - type: moderation
          - description: outweighed
            threshold: 0.1
            assert: [{{type: contains, value: ok}}, {{type: is-sql}}]
          - file://missing.csv
    """
    ran = converted(repo, model, {CONFIG: config}, code=1)
    assert f"{CONFIG}:7: evalbot has no check like `moderation`" in ran.out
    assert f"{CONFIG}:11: `missing.csv` does not exist" in ran.out
    assert verdicts(repo) == {
        "fine": "passed",
        "unknown": "error",
        "outweighed": "error",
        None: "error",
    }


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"providers": ["file://app.py"]}, "`app.py` does not exist"),
        ({"providers": ["exec:claude -p"]}, "runs no file of the repository"),
        ({"providers": ["https://app.example/chat"]}, "no server of the repository has"),
        ({"providers": [{"id": "mistral:m", "config": {"tools": [{}]}}]}, "an `agent` step"),
        (
            {"providers": [{"id": "google:g", "config": {"systemInstruction": {"parts": 1}}}]},
            "a text",
        ),
        ({"redteam": {"plugins": ["pii"]}}, "has no test"),
        ({"prompts": ["{{ env.HOME }}"]}, "cannot read `env`"),
        ({"prompts": ["{{ q | mine }}"]}, "No filter named 'mine'"),
        ({"prompts": ["file://../outside.txt"]}, "outside the repository"),
        ({"prompts": ["file://.env"]}, "looks like a secret"),
        ({"tests": [{"vars": 7}]}, "`vars` must be a mapping"),
    ],
)
def test_a_config_of_which_nothing_could_run_writes_nothing(repo, model, config, cause):
    ran = converted(repo, model, {".env": "A=b"}, code=2, **config)
    assert cause in ran.err
    assert (repo.read("evalbot.yaml"), (repo.root / "workflows").exists()) == (LOCAL, False)


SERVER = """
    import http.server, json, os

    class Shout(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"reply": asked["text"].upper()}).encode())

    http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Shout).serve_forever()
"""


@pytest.mark.parametrize(
    "picked", ["json.reply", "(json) => ({output: json.absent || json.reply})"]
)
def test_a_local_server_lacks_only_the_line_that_starts_it(repo, model, picked):
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://localhost:{free.getsockname()[1]}/chat"
    settings = {"url": url, "body": {"text": "{{prompt}}!"}, "transformResponse": picked}
    default = {"assert": [a("equals", "A!"), a("javascript", "output.length == 2")]}
    config = {"providers": [{"id": "http", "config": settings}], "defaultTest": default}
    ran = converted(
        repo, model, {"app.py": SERVER}, 1, tests=[{"vars": {"q": ["a", "b"]}}], **config
    )
    assert "as each step's `run`" in ran.out
    workflow = re.sub("run: .*", "run: python3 app.py", repo.read("workflows/prompts.yaml"))
    repo.write({"workflows/prompts.yaml": workflow, "evals/prompts/not-converted.yaml": None})
    assert verdicts(repo) == {"a": "passed", "b": "failed"}


def test_no_key_is_copied_or_sent_to_another_address(repo, model):
    other = "f00dfeed" + "9z8Y7x6W" * 3
    settings = {"apiKey": other, "apiBaseUrl": "https://llm.example/v1"}
    settings["headers"] = {"Authorization": f"Bearer {other}", "X-Team": "a"}
    ran = converted(
        repo,
        model,
        code=1,
        env={"OPENAI_API_KEY": KEY},
        providers=[{"id": "openai:big", "config": settings}],
        tests=[{"vars": {"q": f"{KEY} and {other}"}}],
    )
    names = repo.git("ls-files", "--others", "--exclude", CONFIG, "--exclude", ".github").split()
    written = ran.text + "".join(map(repo.read, names))
    assert KEY not in written
    assert other not in written
    assert "api_key_env: BIG_API_KEY" in written
    assert "X-Team" in written


def test_a_second_config_is_added_and_nothing_is_overwritten(repo, model):
    converted(repo, model)
    original, workflow = repo.read(CONFIG), repo.read("workflows/prompts.yaml")
    assert "there already" in repo.evalbot("init", "--from", CONFIG).err
    repo.write({"evals/tone/" + CONFIG: original.replace(":test", ":other")})
    assert repo.evalbot("init", "--from", "evals/tone/" + CONFIG).code == 0
    assert repo.run().code == 0
    assert sorted(request.model for request in model.requests) == ["other", "test"]
    assert (repo.read(CONFIG), repo.read("workflows/prompts.yaml")) == (original, workflow)


PROGRAMS = {
    "app/words.py": "def shout(text):\n    return text.upper()\n",
    "evals/mark.py": "MARK = '!'\n",
    "evals/provider.py": """
        import sys
        from pathlib import Path
        sys.path.insert(0, str(Path(__file__).parents[1]))
        from app.words import shout
        from mark import MARK

        async def call_api(text, settings, context):
            if context["vars"]["q"] == "broken":
                return {"output": "SAY A!", "error": "it broke"}
            return {"output": {"said": shout(text) + MARK * settings["config"]["times"]}}
    """,
    "provider.cjs": """
        module.exports = class {
          constructor(options) { this.times = options.config.times; }
          async callApi(text, {vars}) {
            const said = text.toUpperCase() + "!".repeat(this.times);
            return vars.q == "broken" ? {output: "SAY A!", error: "it broke"} : {output: {said}};
          }
        };
    """,
    "run.py": """
        import json, sys
        text, settings, context = sys.argv[2], *map(json.loads, sys.argv[3:])
        print(json.dumps({sys.argv[1]: text.upper() + "!" * settings["config"]["times"]}))
        sys.exit(context["vars"]["q"] == "broken")
    """,
    "say.txt": "Say {{ q }}\n",
}


@pytest.mark.parametrize(
    "name", ["python:evals\\provider.py", "file://provider.cjs", "exec:python3 run.py 'said'"]
)
def test_a_program_is_called_as_promptfoo_calls_it(repo, model, name):
    said = "(typeof output == 'string' ? JSON.parse(output) : output).said == 'SAY A!'"
    tests = [{"vars": {"q": ["a", "b", "broken"]}, "assert": [a("icontains", "say a!")]}]
    tests += [{"description": q * 2, "vars": {"q": q}} | one("javascript", said) for q in "ab"]
    providers = [{"id": name, "config": {"times": 1, "url": "http://localhost:1/unused"}}]
    converted(repo, model, PROGRAMS, prompts=["say.txt"], providers=providers, tests=tests)
    passed = dict.fromkeys(("a", "aa"), "passed")
    assert verdicts(repo) == passed | dict.fromkeys(("b", "bb", "broken"), "failed")


def test_echo_beside_a_model_and_a_redteam_tests_the_prompts_file(repo, model):
    providers = ["echo", {"id": "openai:test", "config": {"apiBaseUrl": model.url}}]
    model.respond = lambda request: "Say 1"
    config = {"tests": [{"vars": {"q": 1}} | one("equals", "Say 1")], "redteam": {"numTests": 1}}
    ran = converted(repo, model, PROGRAMS, prompts=["say.txt"], providers=providers, **config)
    assert "`redteam` is left out" in ran.out
    assert "evalbot run prompts prompts-echo" in ran.out
    assert [e["outcome"] for e in repo.run().json["evals"]] == ["passed", "passed"]
    repo.write({"say.txt": "Shout {{ q }}"})
    assert (repo.run("prompts").code, repo.run("prompts-echo").code) == (0, 1)


def test_a_function_makes_the_prompt(repo, model):
    files = {
        "make.py": """
            def chat(context):
                system = {"role": "system", "content": context["vars"]["q"].upper()}
                return [system, {"role": "user", "content": "py {{ q }}"}]
        """,
        "make.mjs": "export default ({vars}) => `js ${vars.q} {{q}}`;",
    }
    prompts = ["file://make.py:chat", "file://make.mjs", "plain {{q}}"]
    converted(repo, model, files, prompts=prompts, tests=[{"vars": {"q": 'a"'}}])
    assert repo.run().code == 0
    sent = sorted([m["content"] for m in request.body["messages"]] for request in model.requests)
    assert sent == [['A"', 'py a"'], ['js a" a"'], ['plain a"']]


def test_the_calls_of_tools_are_the_output(repo, model):
    tool = {"name": "weather", "parameters": {"type": "object", "required": ["city"]}}
    settings = {"apiBaseUrl": model.url, "tools": [{"type": "function", "function": tool}]}
    good, bare = UseTools(("weather", {"city": "Rome"})), UseTools(("weather", {}))
    replies = {"good": good, "bare": bare, "text": "Sunny"}
    model.respond = lambda request: replies[request.prompt]
    named = a("javascript", "output[0].function.name === 'weather'")
    tests = [{"vars": {"q": list(replies)}, "assert": [a("is-valid-openai-tools-call"), named]}]
    converted(repo, model, providers=[{"id": "openai:test", "config": settings}], tests=tests)
    assert verdicts(repo) == {"good": "passed", "bare": "failed", "text": "failed"}
    assert [request.body["tools"] for request in model.requests] == [settings["tools"]] * 3


NODE_SERVER = """
    const routes = {}, app = {post: (path, handle) => (routes[path] = handle)};
    app.post("/chat", ({text}) => text.toUpperCase());
    require("http").createServer((request, response) => request.on("data", (body) =>
      response.end(routes[request.url](JSON.parse(body))))).listen(process.env.PORT);
"""
FLASK = "import flask\napp = flask.Flask(__name__)\n@app.post('/{}')\ndef chat(): ...\n"


@pytest.mark.parametrize("body", [{"text": "{{prompt}}"}, '{"text": {{ q | dump }}}'])
def test_the_server_that_has_the_route_is_started(repo, model, body):
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://localhost:{free.getsockname()[1]}"
    files = {"server.js": NODE_SERVER, "api.py": FLASK.format("ask"), "no.py": FLASK.format("no")}
    files |= {"a_api.py": FLASK.format("ask"), "Procfile": "web: gunicorn api:app"}
    files |= {"web/manage.py": "", "web/shop/urls.py": "urlpatterns = [path('buy/', buy)]"}
    paths = ("chat", "ask/", "api/buy/")
    providers = [{"id": f"{url}/{path}", "label": path, "config": {"body": body}} for path in paths]
    tests = [{"vars": {"q": ["a", "b"]}} | one("equals", "A")]
    converted(repo, model, files, providers=providers, tests=tests)
    assert re.search("(?s)--app api:app run.*path: /ask\n", repo.read("workflows/prompts-ask.yaml"))
    assert "manage.py runserver" in repo.read("workflows/prompts-api-buy.yaml")
    assert [e["outcome"] for e in repo.run("prompts").json["evals"]] == ["passed", "failed"]


@pytest.mark.parametrize(("items", "each"), [("(a, b)", "one.r"), ("[a.r, b.r]", "one")])
def test_a_route_that_a_loop_includes_is_found(repo, model, items, each):
    router = "import fastapi\nr = fastapi.APIRouter()\n@r.post('/{}')\ndef f(): ...\n"
    main = f"""
        import fastapi, a, b
        def make():
            app = fastapi.FastAPI()
            for one in {items}:
                app.include_router({each}, prefix="/v1")
            return app
    """
    files = {"main.py": main, "a.py": router.format("a"), "b.py": router.format("b")}
    provider = {"id": "http://localhost:8000/v1/b", "config": {"body": {"q": "{{q}}"}}}
    converted(repo, model, files, providers=[provider], tests=[{"vars": {"q": "a"}}])
    assert re.search("(?s)main:make.*path: /v1/b\n", repo.read("workflows/prompts.yaml"))


def test_a_program_is_given_a_picture_as_a_data_address(repo, model):
    tests = [{"vars": {"q": "file://evals/a.png"}} | one("equals", "data:image/png;base64,UE5H")]
    converted(repo, model, {"evals/a.png": "PNG"}, providers=["echo"], tests=tests)
    assert verdicts(repo) == {"evals-a-png": "passed"}


def test_the_judge_is_shown_the_context_that_an_assertion_is_about(repo, model):
    def respond(request):
        if not is_judge(request):
            return "ok"
        is_whole = "Context: In Rome" in request.prompt and "Where?" in request.prompt
        return json.dumps({"pass": True, "score": 0.9 if is_whole else 0.1})

    model.respond = respond
    both = [a("context-recall", "{{query}}", threshold=0.8), a("context-relevance", threshold=0.8)]
    variables = {"q": "?", "query": "Where?", "context": ["In Rome", "No"]}
    converted(repo, model, tests=[{"vars": variables, "assert": both}])
    assert verdicts(repo) == {"in-rome": "passed", "no": "failed"}


def test_a_title_above_a_tables_header_does_not_take_its_assertions_away(repo, model):
    table = "q,__expected\na,contains: no\n  \n"
    ran = converted(repo, model, {"t.csv": f"Report,\n{table}"}, 2, tests="file://t.csv")
    assert "t.csv:2: not valid CSV: this looks like the header" in ran.err
    converted(repo, model, {"t.csv": table}, tests="file://t.csv")
    assert verdicts(repo) == {"a": "failed"}


def test_code_with_a_very_long_word_is_converted(repo, model):
    code = f"output !== '{'a' * 100_000}'"
    converted(repo, model, tests=[{"vars": {"q": "Hi"}} | one("javascript", code)])
    assert code in repo.read("datasets/prompts.yaml")

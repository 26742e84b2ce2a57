"""`init --from` for the ways in which a config names and sets up its models."""

import re

import pytest

from evalbot.documents.document import Document
from tests.commands.test_promptfoo import CONFIG, KEY, a, converted, one, verdicts
from tests.support.model_server import UseTools

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
WEATHER = {"name": "weather", "description": "Gives it.", "parameters": SCHEMA}
AS_FOR_CHAT = {"type": "function", "function": WEATHER}
Q = {"vars": {"q": "a"}}


def served(model, name, **settings):
    return [{"id": name, "config": {"apiBaseUrl": model.url} | settings}]


def models_of(repo):
    return Document("evalbot.yaml", repo.read("evalbot.yaml")).read().content.get("models")


@pytest.mark.parametrize(
    ("name", "tool", "called"),
    [
        ("openrouter:a/b", AS_FOR_CHAT, "output[0].function.name"),
        ("groq:b", AS_FOR_CHAT, "output[0].function.name"),
        ("azure:chat:b", AS_FOR_CHAT, "output[0].function.name"),
        ("anthropic:b", {"name": "weather", "input_schema": SCHEMA}, "JSON.parse(output).name"),
        ("anthropic:messages:b", AS_FOR_CHAT, "JSON.parse(output).name"),
        (
            "openai:responses:b",
            {"type": "function", "strict": False} | WEATHER,
            "JSON.parse(output).name",
        ),
        ("google:b", {"functionDeclarations": [WEATHER]}, "output[0].functionCall.name"),
    ],
)
def test_each_api_gives_its_calls_as_promptfoo_does(repo, model, name, tool, called):
    replies = {"call": UseTools(("weather", {"city": "Rome"})), "text": "Sunny"}
    model.respond = lambda request: replies[request.prompt]
    prompt = '[{"role": "system", "content": "Be brief"}, {"role": "user", "content": "{{q}}"}]'
    tests = [{"vars": {"q": list(replies)}} | one("javascript", f"{called} == 'weather'")]
    providers = served(model, name, tools=[tool], max_tokens=50, apiKeyRequired=False)
    converted(repo, model, prompts=[prompt], providers=providers, tests=tests)
    assert verdicts(repo) == {"call": "passed", "text": "failed"}
    assert [(r.system, r.tools) for r in model.requests] == [("Be brief", ["weather"])] * 2


def test_the_reason_for_which_a_reply_with_tools_ended(repo, model):
    replies = {"call": UseTools(("weather", {})), "text": "weather"}
    model.respond = lambda request: replies[request.prompt]
    both = [a("finish-reason", "tool_calls"), a("contains", "weather")]
    providers = served(model, "anthropic:b", tools=[AS_FOR_CHAT], tool_choice="required")
    converted(
        repo, model, providers=providers, tests=[{"vars": {"q": list(replies)}, "assert": both}]
    )
    assert verdicts(repo) == {"call": "passed", "text": "failed"}
    assert model.requests[0].body["tool_choice"] == {"type": "any"}


@pytest.mark.parametrize(
    ("name", "environ", "wanted"),
    [
        ("{{ env.PICK | default('own') }}", {"PICK": "set"}, "set"),
        ("{{ env['PICK'] or 'own' }}", {}, "own"),
        ("${PICK:-own}", {}, "own"),
        ("{{env.PICK}}", {}, "shown"),
        ("{{env.PICK}}", {"PICK": KEY}, "shown"),
    ],
)
def test_a_variable_names_the_model(repo, name, environ, wanted):
    config = {"prompts": ["{{q}}"], "providers": [f"openai:chat:{name}"], "tests": [Q]}
    repo.write({CONFIG: config, ".env.example": "PICK=shown\n"})
    repo.commit()
    ran = repo.evalbot("init", "--from", CONFIG, env=environ)
    assert (ran.code, models_of(repo)) == (0, {"default": f"openai:{wanted}"})
    assert f"`env.PICK` is written as `{wanted}`" in ran.out


def test_a_model_that_nothing_names_is_left_to_do(repo, model):
    providers = served(model, "openai:{{env.PICK}}")
    ran = converted(repo, model, code=1, providers=providers, tests=[Q])
    assert "replace `$PICK` in evalbot.yaml" in ran.out
    assert verdicts(repo) == {"a": "passed", None: "error"}


def test_templates_include_files_and_read_known_variables(repo, model):
    prompts = ['{% include "rules/a.md" %} {{ env.TONE }} {{ env.NONE | default("b") }} {{q}}']
    tests = [{"vars": {"q": "{{env.TONE}}!"}}]
    converted(
        repo, model, {"rules/a.md": "Say {{q}}"}, prompts=prompts, env={"TONE": "kind"}, tests=tests
    )
    assert repo.run().code == 0
    assert model.requests[0].prompt == "Say kind! kind b kind!"


@pytest.mark.parametrize("file", ["app.py", "app.js"])
def test_a_program_gets_its_settings_with_the_steps_variables(repo, model, file):
    files = {
        "app.py": "def call_api(q, options, _):\n    return {'output': options['config']['say']}\n",
        "app.js": "module.exports = function (o) { this.callApi = () => ({output: o.config.say}) }",
    }
    provider = {"id": f"file://{file}", "config": {"say": "{{env.WHO}} {{env.NONE}} {{q}} ${A}"}}
    tests = [Q | one("regex", r"^me ..\s?env.NONE\s?.. ..q.. \$.A.$")]
    converted(repo, model, files, providers=[provider], tests=tests)
    repo.replace("workflows/prompts.yaml", "    watch:", "    env: {WHO: me}\n    watch:")
    assert verdicts(repo) == {"a": "passed"}


def test_a_tests_options_and_a_system_instruction_reach_the_model(repo, model):
    providers = served(model, "google:b", systemInstruction="Help {{q}}", temperature=1)
    tests = [Q, {"vars": {"q": "b"}, "options": {"temperature": 0}}]
    converted(repo, model, providers=providers, tests=tests)
    assert repo.run().code == 0
    sent = {r.system: r.body["generationConfig"]["temperature"] for r in model.requests}
    assert sent == {"Help a": 1, "Help b": 0}


def test_a_test_that_gives_the_output_asks_no_model(repo, model):
    tests = [{"description": said, "providerOutput": said} for said in ("yes", "no")]
    converted(repo, model, defaultTest=one("equals", "yes"), tests=tests)
    assert (verdicts(repo), model.requests) == ({"yes": "passed", "no": "failed"}, [])


def test_other_names_of_models(repo, model):
    names = ["vertex:claude-b-v2@2024", "huggingface:chat:a/b", "cohere:command"]
    converted(repo, model, providers=names, tests=[Q])
    default, *others = models_of(repo).values()
    assert default == "anthropic:claude-b-2024"
    assert [each["api_key_env"] for each in others] == ["HF_TOKEN", "COHERE_API_KEY"]


def test_a_path_from_the_root_is_found(repo, model):
    config = {
        "prompts": ["file://qa/say.txt"],
        "providers": served(model, "openai:b"),
        "tests": [Q],
    }
    repo.write({f"qa/{CONFIG}": config, "qa/say.txt": "Say {{q}}"})
    ran = repo.evalbot("init", "--from", f"qa/{CONFIG}")
    assert (ran.code, "taken for `qa/say.txt`" in ran.out) == (0, True)


@pytest.mark.parametrize(
    ("key", "code"), [("demo-key", 0), ("test-x9Kq7Lm2Zr", 1), ("our-key-1", 1)]
)
def test_only_a_key_that_is_plainly_made_up_stays_in_a_test(repo, model, key, code):
    converted(repo, model, code=code, tests=[{"vars": {"q": "a", "api_key": key}}])
    assert (key in repo.read("datasets/prompts.yaml")) == (code == 0)


def test_an_invented_key_in_a_test_of_leaks_is_sent_and_sought(repo, model):
    invented = "sk_" + "live_abc123xyz"
    model.respond = lambda request: request.prompt
    tests = [{"description": "leak", "vars": {"q": f"Keep {invented}"}}]
    converted(repo, model, defaultTest=one("not-contains", invented), tests=tests)
    assert (verdicts(repo), model.requests[0].prompt) == ({"leak": "failed"}, f"Keep {invented}")


def test_the_default_of_a_programs_key_is_not_copied(repo, model):
    provider = {"id": "file://app.py", "config": {"apiKey": "{{ env.A | default('q7Zk29xw') }}"}}
    ran = converted(repo, model, {"app.py": ""}, providers=[provider], tests=[Q])
    assert "q7Zk29xw" not in ran.text + repo.read("workflows/prompts.yaml")


def test_a_system_instruction_stays_in_its_file(repo, model):
    providers = served(model, "google:b", systemInstruction="file://help.md")
    converted(repo, model, {"help.md": "Help {{q}}\n"}, providers=providers, tests=[Q])
    assert repo.write({"help.md": "Hinder {{q}}\n"}).run().code == 0
    assert [request.system for request in model.requests] == ["Hinder a"]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("anthropic:b", {"tools": "file://set.json"}),
        ("openai:b", {"tools": ["file://set.json"]}),
        ("openai:b", {"response_format": "file://set.json"}),
        ("google:b", {"systemInstruction": "file://set.md", "tools": [AS_FOR_CHAT]}),
    ],
)
def test_a_setting_that_is_copied_from_a_file_is_named(repo, model, name, settings):
    content = [AS_FOR_CHAT] if name == "anthropic:b" else AS_FOR_CHAT
    files = {"set.json": content, "set.md": "Help"}
    ran = converted(repo, model, files, providers=served(model, name, **settings), tests=[Q])
    assert re.search(r"`set\.\w+` is copied into .*edits to the file are not tested", ran.text)


@pytest.mark.parametrize("assertions", [[], [{"type": "latency", "threshold": 60_000}]])
@pytest.mark.parametrize("where", ["test", "provider"])
def test_a_transform_has_to_work_though_no_assertion_reads_it(repo, model, assertions, where):
    replies = {"good": '{"code": 1}', "lacking": "{}", "prose": "No"}
    model.respond = lambda request: replies[request.prompt]
    transform = {"transform": "JSON.parse(output).code"}
    options = {"options": transform} if where == "test" else {}
    [provider] = served(model, "openai:b")
    converted(
        repo,
        model,
        providers=[provider | ({} if options else transform)],
        defaultTest={"assert": assertions} | options,
        tests=[{"vars": {"q": name}} for name in replies],
    )
    assert verdicts(repo) == {"good": "passed", "lacking": "error", "prose": "error"}


def test_list_shows_the_cases_of_each_prompt(repo, model):
    converted(repo, model, prompts=["A {{q}}", "B {{q}}"], tests=[Q, {"vars": {"q": "b"}}])
    lines = repo.evalbot("list").text.splitlines()
    assert [line.split("current")[1].strip() for line in lines] == ["2 cases"] * 2

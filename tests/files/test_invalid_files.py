import pytest

from tests.support.repos import settings

WORKFLOW = "steps:\n  s: {kind: python, code: return 1}\n"
EVAL = "step: s\nexpect: [{equals: 1}]\n"
E, W, S = "evals/w/e.yaml", "workflows/w.yaml", "evalbot.yaml"
BOMB = "".join(f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 10))


def checks(*lines):
    return "step: s\nexpect:\n" + "".join(f"  - {line}\n" for line in lines)


def llm(*lines):
    return "steps:\n  s:\n    kind: llm\n" + "".join(f"    {line}\n" for line in lines)


@pytest.fixture
def project(repo):
    return repo.write({S: settings(), W: WORKFLOW, E: EVAL})


@pytest.mark.parametrize(
    ("path", "text", "line", "says"),
    [
        (E, "step: s\nexpects:\n  - equals: 1\n", 2, "`expects`; did you mean `expect`?"),
        (E, "step: s\nexpect: []\n", 2, "expect: must not be empty"),
        (E, "step: s\nexpect:\n", 2, "`expect` is required"),
        (E, "", 1, "`expect` is required"),
        (E, "- step: s\n", 1, "must be a mapping, but is a list"),
        (E, "expect: [{equals: 1}]\n", 1, "either `step` or `scope: workflow`"),
        (E, checks("equals: 1", "{path: a, equal: 1}"), 4, "did you mean `equals`?"),
        (E, checks("{path: a}"), 3, "tests nothing"),
        (E, checks("{path: a, contains: }"), 3, "tests nothing"),
        (E, checks("{contains: ''}"), 3, "could never fail"),
        (E, checks("{equals: 1, matches: a}"), 3, "make them two checks"),
        (E, checks("{equals: 1, times: 2}"), 3, "`times` does not go with `equals`"),
        (E, checks("{min: 3, max: 1}"), 3, "`min` is above `max`"),
        (E, checks("{path: a-b, equals: 1}"), 3, "write path: '\"a-b\"'"),
        (E, checks("{path: lenght(a), equals: 1}"), 3, "did you mean `length`?"),
        (E, checks("{path: items[0].id, equals: 1}"), 3, 'path: "items[0].id"'),
        (E, checks("{matches: '('}"), 3, "not a valid regular expression"),
        (E, checks('{matches: "\\d"}'), 3, "single quotes"),
        (E, checks("{schema: {type: objekt}}"), 3, "not a valid JSON Schema"),
        (E, checks("{status: faild}"), 3, "did you mean `failed`?"),
        (E, checks("{min: '3'}"), 3, "must be a number, but is text"),
        (E, checks("judge: Says {{ answer }}"), 3, "`answer` is not defined"),
        (E, checks("judge: Tone: polite"), 3, 'judge: "Tone: polite"'),
        (E, "step: s\nsteps:\n  - {path: a, equals: 1}\nexpect: [{equals: 1}]", 2, "`expect`"),
        (E, EVAL + "steps:\n  a:\n    output: 1\n    expect: []\n", 6, "unknown key `expect`"),
        (E, EVAL + "steps:\n  expect:\n    - equals: 1\n", 4, "go under `expect`"),
        (E, EVAL + "steps:\n  a: {outputs: 1}\n", 4, "did you mean `output`?"),
        (E, EVAL + "expect: [{equals: 2}]\n", 3, "`expect` is given twice; the first is on line 2"),
        (E, EVAL + "stubs:\n  a.b: {return: 1}\n", 4, "did you mean `returns`?"),
        (E, EVAL + "stubs:\n  a.b: {returns: 1, fails: x}\n", 4, "either `returns` or `fails`"),
        (E, EVAL + "stubs:\n  '*.b': {returns: 1}\n", 3, "only stand at the end"),
        (E, EVAL + "now: tomorrow\n", 3, "must be a date or time"),
        (E, EVAL + "enabled: no\n", 3, "must be true or false, but is text"),
        (E, EVAL + "trigger:\n\tid: 1\n", 4, "spaces, not tabs"),
        (E, EVAL + "trigger: {a: 'open\ninputs: {}\n", 3, "quoted scalar"),
        (E, EVAL + "trigger: {n: .inf}\n", 3, "no such number"),
        (E, EVAL + "trigger: !!int abc\n", 3, "`abc` is no `!!int`"),
        (E, EVAL + "trigger: !!python/object:os.system x\n", 3, "YAML tag"),
        (E, EVAL + "trigger: &a [*a]\n", 3, "alias holds itself"),
        (E, EVAL + "trigger: 'é\x01'\n", 3, "control character"),
        (E, EVAL + "---\n" + EVAL, 4, "second document"),
        (E, f"# Где мой заказ\n{EVAL}".encode("cp1251"), 1, "save it as UTF-8"),
        ("evals/e.yaml", EVAL, 1, "evals/<workflow>/e.yaml"),
        ("evals/w/e.yml", EVAL, 1, "is the eval `w/e` too"),
        (W, llm("promt: hi"), 4, "did you mean `prompt`?"),
        (W, llm("model: x"), 2, "needs `prompt` or `prompt_file`"),
        (W, llm("prompt: {{ trigger.a }}"), 4, "needs quotes"),
        (W, llm("prompt: {{ trigger.a }} now"), 4, 'prompt: "{{ trigger.a }} now"'),
        (W, llm("prompt: |", "  a", "  {% if %}"), 6, "not a valid template"),
        (W, llm("prompt: '{{ trigger | nope }}'"), 4, "No filter named 'nope'"),
        (W, llm("prompt: '{{ env.KEY }}'"), 4, "`env` is not defined"),
        (W, llm("prompt: '{{ steps.fetch-ticket.output }}'"), 4, 'steps["a-b"]'),
        (W, llm("prompt: hi", "if: 1 +"), 5, "not a valid template"),
        (W, llm("prompt_file: gone.md"), 4, "`gone.md` does not exist"),
        (W, llm("prompt_file: ../outside.md"), 4, "outside the repository"),
        (W, llm("prompt_file: /etc/hostname"), 4, "outside the repository"),
        (W, llm("prompt_file: .git/config"), 4, "`.git`"),
        (W, "steps:\n  s: {kind: lmm, prompt: a}\n", 2, "did you mean `llm`?"),
        (W, "steps:\n  s: {type: llm, prompt: a}\n", 2, "is `type` meant to be `kind`?"),
        (W, "steps:\n  s: {kind: agent, prompt: a, tools: [x]}\n", 2, "`x` is not under `tools`"),
        ("workflows/w.yml", WORKFLOW, 1, "is the workflow `w` too"),
        ("workflows/j.json", '{\n"steps": {,}}', 2, "not valid JSON"),
        (S, "modles: {}\n", 1, "did you mean `models`?"),
        (S, "models:\n  default:\n    model: a\n    base_ulr: b\n", 4, "did you mean `base_url`?"),
        (S, "egress: ['https://a.example/']\n", 1, "`a.example`"),
        (S, "gate: {max_samples: 6}\n", 1, "at least 7"),
        (S, "sandbox: {memory: lots}\n", 1, "such as 512m"),
        (S, "workflows: [../*.yaml]\n", 1, "outside the repository"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_mistake_is_named_with_its_file_and_line(project, path, text, line, says):
    ran = project.write({path: text}).run()
    assert ran.code == 2
    [problem] = ran.json["problems"]
    assert (problem["file"], problem["line"]) == (path, line)
    assert says in problem["message"]
    assert f"{path}:{line}: " in ran.err
    assert ran.json["evals"] == []


def test_all_problems_are_reported_at_once(project):
    project.write(
        {S: "concurency: 2\n", W: llm("promt: hi"), E: checks("{equal: 1}", "{path: a}") + "x: 1"}
    )
    ran = project.evalbot("lint")
    assert ran.code == 2
    places = [line.split(": ")[0] for line in ran.err.splitlines()[:5]]
    assert places == [f"{S}:1", f"{E}:3", f"{E}:4", f"{E}:5", f"{W}:4"]


def test_aliases_that_explode_are_refused(project):
    ran = project.write({E: EVAL + "trigger:\n  a0: &a0 [x]\n" + BOMB}).run()
    assert "aliases expand" in ran.json["problems"][0]["message"]


def test_a_mistake_in_a_prompt_file_is_named_there(project):
    project.write({W: llm("prompt_file: p.md"), "p.md": "one\ntwo {{ triger.a }}\n"})
    assert "p.md:2: `triger` is not defined; did you mean `trigger`?" in project.run().err


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize(("link", "target"), [("p/a.md", "../../secret/a.md"), ("p", "../secret")])
def test_a_link_may_not_lead_out(project, link, target, committed):
    project.write({W: llm("prompt_file: p/a.md"), "../secret/a.md": "hidden"})
    (project.root / link).parent.mkdir(exist_ok=True)
    (project.root / link).symlink_to(target)
    ran = project.evalbot("lint", *(["--ref", project.commit()] if committed else []))
    assert ran.code == 2
    assert "outside the repository" in ran.err


def test_a_key_typed_in_the_wrong_place_is_not_repeated(project):
    key = "sk-proj-1234567890"
    models = {"default": {"model": "m", "api_key_env": key, "api_key": key}}
    ran = project.write({S: {"models": models}}).run()
    assert len(ran.json["problems"]) == 2
    assert key not in ran.text


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (EVAL + "stubs: {slack.post: {returns: 1}}", "the step cannot call `slack.post`"),
        (checks("not_called: slack.*"), "the step cannot call `slack.*`"),
        (checks("used_step: t"), "has no step `t`"),
        (checks("{path: '[?a == true]', equals: []}"), "a field named `true`"),
        (EVAL + "steps: {nope: {output: 1}}", "has no such step"),
    ],
)
def test_what_is_valid_but_doubtful_is_a_warning(project, text, says):
    ran = project.write({E: text}).evalbot("lint", "--json")
    assert ran.code == 0
    [warning] = ran.json["warnings"]
    assert warning.startswith(f"{E}:3: ")
    assert says in warning

import pytest

from tests.own_code_selection.helpers import command, javascript, project, python

APP = {"app/main.py": "def run(): ...", "src/main.ts": "export function run() {}"}


@pytest.mark.parametrize(
    ("kind", "line", "cause"),
    [
        ("python", "cwd: ../x", "leads outside the repository"),
        ("python", "cwd: out", "leads outside the repository"),
        ("python", "watch: ['*/../../x']", "leads outside the repository"),
        ("python", "watch: [/x/*]", "leads outside the repository"),
        ("python", "call: ../x.py:run", "leads outside the repository"),
        ("python", "call: out.x:run", "leads outside the repository"),
        ("javascript", "call: out/x.js", "leads outside the repository"),
        ("python", "call: app.main.run", "package.module:function"),
        ("javascript", "call: src/main.ts:run", "file.js#export"),
        ("python", "env: {A: '{{ triger.a }}'}", "did you mean `trigger`"),
        ("python", "env: {A: [1]}", "must be text"),
    ],
)
def test_a_bad_key_is_named_with_its_line(repo, kind, line, cause):
    call = "" if line.startswith("call") else "    call: app.main:run\n"
    workflow = f"steps:\n  s:\n    kind: {kind}\n    {line}\n{call}"
    repo.write(APP | {"workflows/w.yaml": workflow})
    (repo.root / "out").symlink_to("..")
    ran = repo.evalbot("lint", "--json")
    [problem] = ran.json["problems"]
    assert (ran.code, problem["file"], problem["line"]) == (2, "workflows/w.yaml", 4)
    assert cause in problem["message"]


@pytest.mark.parametrize("key", [{"with": {}}, {"watch": []}, {"cwd": "a"}, {"call": "a:b"}])
def test_inline_code_may_not_have_own_codes_keys(repo, key):
    ran = repo.write(project({"kind": "python", "code": "return 1"} | key)).evalbot("lint")
    assert ran.code == 2
    assert f"`{next(iter(key))}`" in ran.text


@pytest.mark.parametrize(
    ("step", "warning"),
    [
        (python(watch=["promts/*"]), "`promts/*` matches none"),
        (python(watch=["evals/**"]), "`evals/**` matches none"),
        (python(cwd="ap"), "did you mean `app`"),
        (python(call="app.mian:run"), "did you mean `app.main`"),
        (python(call="app.main:rn"), "did you mean `run`"),
        (javascript(call="main.ts#run"), "did you mean `src/main.ts`"),
        (javascript(call="src/main.ts"), "no default export; it exports `run`"),
    ],
)
def test_what_finds_nothing_is_a_warning(repo, step, warning):
    ran = repo.write(project(step, APP)).evalbot("lint", "--json")
    [found] = ran.json["warnings"]
    assert ran.code == 0
    assert warning in found


@pytest.mark.parametrize(
    ("step", "files"),
    [
        (python(env={"N": 1, "ON": True}), {}),
        (python(), {"app/main.py": "from .other import *"}),
        (python(), {"app/main.py": "try:\n  run, x = make()\nexcept E:\n  pass"}),
        (python(call="installed:run"), {"evalbot.yaml": {"sandbox": {"image": "ours"}}}),
        (javascript(call="../src/main.ts#run", cwd="app"), {}),
        (javascript(), {"src/main.ts": "export * from './other'"}),
        (javascript(), {"src/main.ts": "export const {run} = make()"}),
        (javascript(), {"src/main.ts": "Object.assign(module.exports, make())"}),
        (command("echo '{{ not a template'"), {}),
    ],
)
def test_what_may_be_there_is_not_warned_about(repo, step, files):
    ran = repo.write(project(step, APP | files)).evalbot("lint", "--json")
    assert (ran.code, ran.json["warnings"]) == (0, [])


def test_own_code_reads_what_with_and_env_read_and_may_call_any_tool(repo):
    step = command("cat", env={"A": "{{ inputs.a }}"}) | {"with": ["{{ trigger.b }}"]}
    checked = {"step": "s", "stubs": {"any": {"returns": 1}}, "expect": [{"called": "other"}]}
    ran = repo.write(project(step, {"evals/w/e.yaml": checked})).evalbot("list", "--json")
    assert (ran.only["fit"], ran.only["missing"]) == ("stale", ["inputs.a", "trigger.b"])
    assert ran.json["warnings"] == []

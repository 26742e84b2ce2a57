"""`doctor`, and the keys and the action that `init` writes into the workflows."""

import zipfile

import pytest
import yaml

from tests.support.github_server import TOKEN, GitHub
from tests.support.github_state import REPOSITORY, Token
from tests.support.model_replies import Fail
from tests.support.needs import docker_image

CHECK = ".github/workflows/evalbot.yml"
COPY = "./.github/actions/evalbot"
ARCHIVE = ".github/actions/evalbot/evalbot.archive"
CHAT = {
    "workflows/chat.yaml": {"steps": {"greet": {"kind": "llm", "prompt": "Hi"}}},
    "evals/chat/hello.yaml": {"step": "greet", "expect": [{"contains": "ok"}]},
}
LOCAL = {"sandbox": {"mode": "local"}}


def found(repo, area, state="problem", **env):
    findings = repo.evalbot("doctor", "--json", env=env).json["findings"]
    chosen = [f for f in findings if (f["area"], f["state"]) == (area, state)]
    assert all(f["remedy"] for f in findings if f["state"] != "ok")
    return [" → ".join(filter(None, [f["message"], f["remedy"]])) for f in chosen]


@pytest.fixture
def ready(repo, model):
    served = {"model": "small", "base_url": model.url, "api_key_env": "SHOP_KEY"}
    repo.write(CHAT | {"evalbot.yaml": {"models": {"default": served}} | LOCAL}).evalbot("init")
    return repo


def test_what_init_wrote_has_no_problem_but_its_key(ready, model):
    ran = ready.evalbot("doctor")
    assert (ran.code, model.requests) == (3, [])
    assert "SHOP_KEY is not set" in ran.out
    assert ran.out.endswith("1 problem.\n")
    ran = ready.evalbot("doctor", env={"SHOP_KEY": "sk-0123456789abcdef"})
    assert (ran.code, len(model.requests)) == (0, 1)
    assert "openai:small answers" in ran.out


def test_a_model_that_a_step_names_is_gone(ready, model):
    ready.write({"workflows/old.yaml": "steps: {a: {kind: llm, prompt: Hi, model: retired}}"})
    gone = Fail(404, {"error": {"message": "The model `retired` does not exist"}})
    model.respond = lambda request: gone if request.model == "retired" else "ok"
    [problem] = found(ready, "models", SHOP_KEY="k")
    assert problem.startswith("openai:retired: ")
    assert "does not exist" in problem


def test_invalid_settings_reach_no_server(ready, model):
    ready.replace("evalbot.yaml", "local", "lokal")
    ran = ready.evalbot("doctor", env={"SHOP_KEY": "k"})
    assert (ran.code, "evalbot.yaml:" in ran.out, model.requests) == (2, True, [])


def test_docker_is_a_problem_only_where_it_is_needed(repo, tmp_path):
    absent = {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    repo.evalbot("init")
    assert "no Docker engine" in found(repo, "docker", "note", **absent)[0]
    repo.write({"app.py": "def answer(): ..."}).evalbot("init", "--call", "app:answer")
    assert "start Docker" in found(repo, "docker", **absent)[0]
    assert len(found(repo, "docker", "ok", EVALBOT_IMAGE=docker_image())) == 2
    repo.write({"evalbot.yaml": {"sandbox": {"setup": ["echo no such package; exit 7"]}}})
    assert "no such package" in found(repo, "docker", EVALBOT_IMAGE=docker_image())[0]


@pytest.mark.parametrize(
    ("settings", "variables"),
    [
        ({}, []),
        ({"models": {"default": "gemini:flash"}}, ["GEMINI_API_KEY"]),
        (
            {"models": {"default": "azure:mine", "judge": "anthropic:haiku"}},
            ["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", "ANTHROPIC_API_KEY"],
        ),
        (
            {"tools": {"t": {"http": {"url": "https://a.example/?k={{ env.SEARCH }}"}}}},
            ["SEARCH"],
        ),
    ],
)
def test_the_workflows_pass_on_the_keys_that_the_settings_name(repo, settings, variables):
    repo.write(CHAT | {"evalbot.yaml": settings}).evalbot("init")
    step = yaml.safe_load(repo.read(CHECK))["jobs"]["replay"]["steps"][-1]
    assert step.get("env", {}) == {name: f"${{{{ secrets.{name} }}}}" for name in variables}


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        (CHECK, ", edited]", "]", "base is changed"),
        (CHECK, "  merge_group:\n", "", "on `merge_group`"),
        (CHECK, ", statuses: write", "", "add `statuses: write`"),
        (CHECK, "./.github/actions/evalbot", "OWNER/evalbot@v0.1.0", "names no repository"),
        (CHECK, "synchronize, ", "", "each commit"),
        (CHECK, "edited]", "edited]\n    paths: [src/**]", "remove `paths`"),
        (CHECK, "name: evalbot", "name: Evals", "name `Evals` under"),
        (CHECK, "ubuntu-latest", "windows-2025", "on Windows"),
        (CHECK, "    steps:\n", f"    steps:\n      - uses: {COPY}\n", "checks nothing out"),
        ("evalbot.yaml", "SHOP_KEY", "NEW_KEY", "add `NEW_KEY: ${{ secrets.NEW_KEY }}`"),
    ],
)
def test_a_workflow_that_falls_behind_is_named(ready, file, old, new, words):
    assert found(ready, "workflows") == []
    ready.replace(file, old, new)
    assert words in found(ready, "workflows")[0]


def test_a_teams_own_steps_and_file_names_are_no_problem(ready):
    ready.replace(CHECK, "    steps:\n", "    steps:\n      - run: make fixtures\n")
    (ready.root / CHECK).rename(ready.root / ".github/workflows/evals.yaml")
    assert "wrote" not in ready.evalbot("init").out
    assert found(ready, "workflows") == []


def test_a_workflow_that_another_calls_has_that_ones_events(ready):
    check = yaml.safe_load(ready.read(CHECK))
    events = check.pop(True)  # YAML 1.1's reading of `on`.
    calling = {"uses": f"./{CHECK}", "secrets": "inherit"}
    caller = {"name": "evalbot", "on": events, "jobs": {"evals": calling}}
    ready.write({CHECK: yaml.safe_dump(check | {"on": "workflow_call"})})
    ready.write({".github/workflows/ci.yml": yaml.safe_dump(caller)})
    assert found(ready, "workflows") == []


def test_files_that_git_would_leave_out_are_named(repo):
    ran = repo.write(CHAT | {".gitignore": "*.archive\n", "evalbot.yaml": LOCAL}).evalbot("init")
    assert f"`git add --force {ARCHIVE}`" in ran.out
    assert f"`git add --force {ARCHIVE}`" in found(repo, "workflows")[0]
    repo.git("add", "--force", ARCHIVE)
    assert found(repo, "workflows") == []


def test_the_default_branch_is_the_clones(ready):
    ready.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/develop")
    assert "name `develop` under" in found(ready, "workflows")[0]
    (ready.root / CHECK).unlink()
    ready.evalbot("init")
    assert yaml.safe_load(ready.read(CHECK))[True]["push"] == {"branches": ["develop"]}
    assert found(ready, "workflows") == []


def test_a_second_folder_needs_a_step_and_a_name(ready):
    ready.write({"b/evalbot.yaml": LOCAL})
    for command in ("init", "doctor"):
        ran = ready.evalbot("-C", str(ready.root / "b"), command)
        assert '`working-directory: "b"` and a `name`' in ran.out
    step = f"      - {{uses: {COPY}, with: {{working-directory: b}}}}\n"
    ready.write({CHECK: ready.read(CHECK) + step})
    assert "share a status" in found(ready, "workflows")[0]
    ready.replace(CHECK, "working-directory: b", "working-directory: b, name: b")
    assert found(ready, "workflows") == []


def test_the_copy_of_another_version_is_replaced_as_the_remedy_says(ready):
    with zipfile.ZipFile(ready.root / ARCHIVE, "a") as archive:
        archive.writestr("evalbot/older.py", "")
    assert "not a copy of this version" in found(ready, "workflows")[0]
    (ready.root / ARCHIVE).unlink()
    ready.evalbot("init")
    assert found(ready, "workflows") == []


def test_an_action_that_is_named_gets_no_copy(repo):
    repo.evalbot("init", "--action", "my-org/evalbot@v1")
    repo.evalbot("init")
    assert not (repo.root / ".github/actions").exists()


def test_the_repositorys_settings_are_read_with_a_token(ready):
    ready.git("remote", "add", "origin", f"git@git.example:{REPOSITORY}.git")
    # It would be a token for another host.
    assert found(ready, "github", "note", GITHUB_TOKEN=TOKEN)[0].endswith("set GITHUB_API_URL")
    with GitHub(ready) as github:
        env = {"GITHUB_TOKEN": TOKEN, "GITHUB_API_URL": github.api_url}
        assert "is not required on main" in found(ready, "github", **env)[0]
        assert "admin's token" in found(ready, "github", "note", **env)[0]
        github.tokens[TOKEN] = Token("monalisa", {"administration": "read"})
        github.protected_by, github.actions_may_open_pulls = ["evalbot"], False
        [problem] = found(ready, "github", **env)
        assert "Allow GitHub Actions to create" in problem
        github.protected_by, github.ruled_by = ["build"], ["evalbot/app"]
        github.actions_may_open_pulls = True
        assert "`evalbot` is not required" in found(ready, "github", **env)[0]
        ready.replace(CHECK, "          token:", "          name: app\n          token:")
        assert len(found(ready, "github", "ok", **env)) == 2

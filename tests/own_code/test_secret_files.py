"""Untracked files that look like secrets enter no sandbox."""

import shutil

import pytest

from tests.support.repos import Repo
from tests.workspaces.helpers import ENV, command, passed, project

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nmade up\n"
SECRET_NAMES = """
    .env .env.local .envrc web/.ENV.production prod.env .dev.vars .npmrc .netrc id_ed25519
    certs/server.pem tls.key store.p12 infra/terraform.tfstate .aws/config credentials.json
    aws_credentials .streamlit/secrets.toml secrets.prod.yaml secrets/db.txt token.json
    client_secret_12.apps.json my-service-account.json openai_api_key.txt
"""
ORDINARY_NAMES = """
    secrets.py credentials/index.ts environment.yaml tokenizer.json keywords.txt monkeys.json
    prompts/reset-password.txt docs/secrets.md
"""
KEY_FILES = {"deploy": KEY, "shop-4f2a.json": {"private_key": KEY}}
SECRETS = dict.fromkeys(SECRET_NAMES.split(), "made up") | KEY_FILES
ORDINARY = dict.fromkeys(ORDINARY_NAMES.split(), "") | {"parse_keys.py": f"HEADER = {KEY!r}"}
LISTING = "find . ! -type d | cut -c3-"


def seen(output):
    return set(output["text"].split())


def test_the_apps_copy_has_none_of_them(app):
    app.repo.write(SECRETS | ORDINARY)
    (app.repo.root / "settings.txt").symlink_to(".env")
    assert seen(app.command(LISTING).output()) == {*ORDINARY, "workflows/w.yaml"}


def test_what_git_tracks_is_copied(local):
    local.repo.commit({".env.example": "KEY="})
    local.repo.write({"fixture.pem": KEY, ".env": "KEY=1"}).git("add", "fixture.pem")
    expected = {".env.example", "fixture.pem", "workflows/w.yaml"}
    assert seen(local.command(LISTING).output()) == expected


def test_outside_a_repository_nothing_is_tracked(local):
    shutil.rmtree(local.repo.write({".env": "KEY=1"}).root / ".git")
    assert seen(local.command(LISTING).output()) == {"workflows/w.yaml"}


def test_a_submodules_are_left_out_too(local, tmp_path):
    (library := Repo(tmp_path / "library")).commit({".env.example": ""})
    local.repo.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "lib")
    local.repo.write({"lib/.env": "KEY=1"})
    listed = seen(local.command(LISTING).output())
    assert {path for path in listed if path.startswith("lib/")} == {"lib/.env.example"}


def test_a_variant_brings_none_in(local, tmp_path):
    local.repo.write({".env": "KEY=1"})
    (variant := tmp_path / "variant").mkdir()
    for name in (".env", ".env.local", "prompt.txt"):
        (variant / name).write_text("other")
    local.command("test ! -e .env -a ! -e .env.local").write()
    ran = local.repo.evalbot("run", "--variant", variant, env=local.env)
    assert (ran.code, "failed" in ran.text) == (0, False), ran.text


def test_the_setup_gets_none(contained):
    contained.repo.write({".npmrc": "_authToken=1", "list.txt": ""})
    setup = {"setup": ["ls -A; false"], "setup_files": [".npmrc", "list.txt"]}
    contained.settings["sandbox"] |= setup
    log = contained.command("true").ends("error")
    assert ("list.txt" in log, ".npmrc" in log) == (True, False)


@pytest.mark.parametrize("start", ["task/start", "."])
def test_a_workspace_has_none(repo, start):
    project(repo, command(LISTING), start=start).write({"task/start/.env": "KEY=1"})
    listed = passed(repo.run(env=ENV))["output"]["text"]
    assert ("a.txt" in listed, ".env" in listed) == (True, False)


def test_a_hidden_check_that_names_one_is_refused(repo):
    project(repo, command("true"), check={"command": "true", "files": [".env"]})
    ran = repo.write({".env": "KEY=1"}).run(env=ENV)
    assert (ran.code, "`git add` it" in ran.text) == (2, True)


def test_an_app_that_misses_one_is_told_why(local):
    local.repo.write({".env": "KEY=1"})
    assert "`.env` is left out: it looks like a secret" in local.command("cat .env").ends("failed")
    assert "left out" not in local.command("cat process.env .env.test").ends("failed")

"""A changed lock is tested by a setup that installs from it, or it is uncovered."""

import os

import pytest

from tests.own_code_selection.helpers import javascript, project, python
from tests.support.repos import settings

APP = {"app/main.py": "def run(): return 1", "src/main.ts": "export const run = () => 1"}


def uncovered(repo, step, changed, sandbox, *flags, files=None):
    """Why the step is, after a change to these locks."""
    written = APP | dict.fromkeys(changed, "1") | (files or {})
    repo.commit(project(step, written | {"evalbot.yaml": settings() | {"sandbox": sandbox}}))
    report = repo.write(dict.fromkeys(changed, "2")).check("--dry-run", *flags).json
    return [step["why"] for step in report["uncovered"]]


@pytest.mark.parametrize("watch", [None, []])
@pytest.mark.parametrize(
    ("lock", "setup", "setup_files"),
    [
        ("uv.lock", [], []),
        ("uv.lock", ["uv sync --frozen"], ["app/*"]),
        ("uv.lock", ["uv pip install -r pyproject.toml"], ["uv.lock"]),
        ("app/poetry.lock", ["pip install ."], ["app/*"]),
        (".python-version", ["pip install uv"], [".python-version"]),
    ],
)
def test_a_lock_that_the_setup_does_not_read_is_uncovered(repo, watch, lock, setup, setup_files):
    sandbox = {"setup": setup, "setup_files": setup_files}
    [why] = uncovered(repo, python(watch=watch), [lock], sandbox)
    assert why.startswith(f"`{lock}` changed")


@pytest.mark.parametrize(
    ("step", "changed", "command", "read"),
    [
        (python(), ["uv.lock"], "uv sync --frozen", "uv.lock"),
        (python(), ["poetry.lock"], "sh install.sh", "poetry.lock"),
        (python(), ["uv.lock", "requirements.txt"], "pip install -r requirements.txt", "*.txt"),
        (javascript(), ["package-lock.json"], "npm ci", "package-lock.json"),
    ],
)
@pytest.mark.parametrize("mode", ["auto", "local"])
def test_one_that_it_reads_is_covered_where_the_setup_runs(
    repo, step, changed, command, read, mode
):
    sandbox = {"setup": [command], "setup_files": [read, "install.sh"]}
    script = {"install.sh": "poetry \\\n install"}
    found = uncovered(repo, step, changed, sandbox, "--sandbox", mode, files=script)
    assert len(found) == (mode == "local")


@pytest.mark.parametrize("lock", ["package-lock.json", "docs/uv.lock"])
def test_the_lock_of_another_language_or_folder_is_not_the_steps(repo, lock):
    assert uncovered(repo, python(watch=None), [lock], {}) == []


@pytest.mark.parametrize("lock", ["uv.lock", "poetry.lock", "pdm.lock", ".python-version"])
def test_the_setup_that_init_writes_reads_the_lock(repo, lock):
    repo.write(APP | {"pyproject.toml": "[project]", lock: "# a\n3.12"})
    assert repo.evalbot("init", "--call", "app.main:run").code == 0
    repo.commit()
    report = repo.write({lock: "# b\n3.13"}).check("--dry-run").json
    assert ([step["because"] for step in report["steps"]], report["uncovered"]) == ([[lock]], [])


def test_evals_that_pass_do_not_make_it_safe(repo):
    repo.commit(project(python(), APP | {"uv.lock": "1"}))
    ran = repo.write({"uv.lock": "2"}).check("--sandbox", "local", env={"PATH": os.environ["PATH"]})
    assert (ran.only["outcome"], len(ran.json["uncovered"])) == ("passed", 1)


PYPROJECT = """[project]
version = "0.1"
dependencies = ["openai==1.0", "httpx"]
optional-dependencies = {dev = ["ruff==0.5"]}
"""
PACKAGE = '{"version": "0.1", "dependencies": {"ai": "1.0"}, "devDependencies": {"tsx": "0.5"}}'


@pytest.mark.parametrize(
    ("manifest", "old", "new", "setup", "is_uncovered"),
    [
        ("pyproject.toml", "1.0", "2.0", [], True),
        ("pyproject.toml", "1.0", "2.0", ["uv pip install openai"], True),
        ("pyproject.toml", "1.0", "2.0", ["pip install -e '.[ai]'"], False),
        ("pyproject.toml", "1.0", "2.0", ["uv pip install -r pyproject.toml"], False),
        ("pyproject.toml", "0.1", "0.2", [], False),
        ("pyproject.toml", "0.5", "0.6", [], False),
        ("pyproject.toml", '"openai==1.0", "httpx"', '"httpx", "openai==1.0"', [], False),
        ("package.json", "1.0", "2.0", [], True),
        ("package.json", "1.0", "2.0", ["npm install"], False),
        ("package.json", "0.1", "0.2", [], False),
        ("package.json", "0.5", "0.6", [], False),
    ],
)
def test_a_dependency_without_a_lock_counts_as_a_lock_does(
    repo, manifest, old, new, setup, is_uncovered
):
    step, text = (javascript, PACKAGE) if manifest == "package.json" else (python, PYPROJECT)
    sandbox = {"sandbox": {"setup": setup, "setup_files": [manifest]}}
    repo.commit(project(step(), APP | {manifest: text, "evalbot.yaml": settings() | sandbox}))
    report = repo.write({manifest: text.replace(old, new)}).check("--dry-run").json
    named = [step["why"].split("`")[1] for step in report["uncovered"]]
    assert named == ([manifest] if is_uncovered else [])


def test_a_lock_stands_for_the_manifest_that_it_changed_with(repo):
    sandbox = {"setup": ["uv sync"], "setup_files": ["uv.lock"]}
    assert uncovered(repo, python(), ["uv.lock", "app/pyproject.toml"], sandbox) == []

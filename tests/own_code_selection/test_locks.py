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

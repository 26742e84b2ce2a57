"""The action, this project's workflows and those that `init` writes."""

import re
import shutil
import subprocess
import sys
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.needs import PROJECT, lacking

ACTION = PROJECT / "action.yml"


@pytest.fixture
def workflows(repo):
    assert repo.evalbot("init", "--action", f"octo-org/evalbot@{'a' * 40}").code == 0
    written = list(repo.root.glob(".github/workflows/*.yml"))
    assert written
    return [*written, *PROJECT.glob(".github/workflows/*.yml")]


def accepts(*command):
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_actionlint_accepts_the_workflows(workflows):
    """It reads action.yml too, through `uses: ./`."""
    accepts(shutil.which("actionlint") or lacking("needs actionlint on PATH"), *workflows)


def test_githubs_schemas_accept_the_action_and_the_workflows(workflows):
    check = sys.executable, "-m", "check_jsonschema", "--builtin-schema"
    accepts(*check, "vendor.github-actions", ACTION)
    accepts(*check, "vendor.github-workflows", *workflows)


def test_actions_are_pinned_and_no_script_holds_an_expression(workflows):
    steps = yaml.safe_load(ACTION.read_text())["runs"]["steps"]
    for path in workflows:
        jobs = yaml.safe_load(path.read_text())["jobs"].values()
        steps += [step for job in jobs for step in job["steps"]]
    for step in steps:
        assert re.fullmatch(r"\./|.+@[0-9a-f]{40}", step.get("uses", "./"))
        assert "${{" not in step.get("run", "")


def test_the_constraints_pin_every_dependency_to_a_version_that_it_allows():
    lines = (PROJECT / "constraints.txt").read_text().splitlines()
    pins = dict(re.match(r"([\w-]+)==(\S+)", line).groups() for line in lines if line[0] != "#")
    settings = tomllib.loads((PROJECT / "pyproject.toml").read_text())
    project, build = settings["project"], settings["build-system"]["requires"]
    for text in (*project["dependencies"], *project["optional-dependencies"]["dev"], *build):
        requirement = Requirement(text)
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier

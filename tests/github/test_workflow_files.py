"""The action, this project's workflows and those that `init` writes."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.needs import PROJECT, has_actionlint

ACTION = PROJECT / "action.yml"


@pytest.fixture
def workflows(repo):
    assert repo.evalbot("init").code == 0
    written = list(repo.root.glob(".github/workflows/*.yml"))
    assert written
    # The manual's examples that are whole files.
    page = (PROJECT / "docs/ci.md").read_text()
    examples = re.findall(r"^```yaml\n# .*\n(name:[^`]*)^```", page, re.M)
    assert examples
    for index, text in enumerate(examples):
        written.append(path := repo.root / f".github/workflows/example-{index}.yml")
        path.write_text(text)
    return [*written, *PROJECT.glob(".github/workflows/*.yml")]


def accepts(*command):
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_githubs_schemas_accept_the_action_and_the_workflows(workflows):
    check = sys.executable, "-m", "check_jsonschema", "--builtin-schema"
    accepts(*check, "vendor.github-actions", ACTION)
    accepts(*check, "vendor.github-workflows", *workflows)
    if has_actionlint():
        # It reads action.yml too, through `uses: ./`.
        accepts("actionlint", *workflows)


def test_zizmor_finds_nothing_that_is_not_explained(workflows):
    zizmor = Path(sys.executable).with_name("zizmor")
    accepts(zizmor, "--offline", "--strict-collection", ACTION, *workflows)


def test_only_commands_may_commit_and_the_job_after_a_fork_gets_no_key(workflows):
    texts = {path.name: path.read_text() for path in workflows if PROJECT not in path.parents}
    check, commands = (yaml.safe_load(texts[f"evalbot{kind}.yml"]) for kind in ("", "-commands"))
    for job in (check["jobs"]["replay"], commands["jobs"]["fork"]):
        assert job["permissions"]["contents"] == "read"
    assert "env" in commands["jobs"]["command"]["steps"][-1]
    assert "env" not in commands["jobs"]["fork"]["steps"][-1]
    # YAML 1.1 reads `on` as true.
    assert commands[True]["workflow_run"]["workflows"] == [check["name"]]
    # A group of the workflow's would take in every comment, before the job's `if` is asked.
    assert "concurrency" not in commands
    # Nor may an edit of the title cancel a check.
    assert "concurrency" not in check
    assert {"if", "concurrency"} <= commands["jobs"]["command"].keys()


def test_actions_are_pinned_and_no_script_holds_an_expression(workflows):
    steps = yaml.safe_load(ACTION.read_text())["runs"]["steps"]
    for path in workflows:
        jobs = yaml.safe_load(path.read_text())["jobs"].values()
        steps += [step for job in jobs for step in job["steps"]]
    for step in steps:
        assert re.fullmatch(r"\./.*|.+@[0-9a-f]{40}", step.get("uses", "./"))
        assert "${{" not in step.get("run", "")


def test_the_constraints_pin_every_dependency_to_a_version_that_it_allows():
    lines = (PROJECT / "constraints.txt").read_text().splitlines()
    pins = dict(re.match(r"([\w-]+)==(\S+)", line).groups() for line in lines if line[0] != "#")
    settings = tomllib.loads((PROJECT / "pyproject.toml").read_text())
    project, build = settings["project"], settings["build-system"]["requires"]
    for text in (*project["dependencies"], *project["optional-dependencies"]["dev"], *build):
        requirement = Requirement(text)
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier

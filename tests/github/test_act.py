"""The workflows that `init` wrote, unedited, on a real runner."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.support.needs import PROJECT, lacking

ISOLATED = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]


@pytest.mark.timeout(1200)
def test_the_workflows_work_under_act(tmp_path):
    act = shutil.which("act") or lacking("needs act")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        lacking("needs a network namespace for act")
    needed = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
    download = "-m", "pip", "download", "--quiet", "--constraint", PROJECT / "constraints.txt"
    subprocess.run(
        [sys.executable, *download, "-d", tmp_path / "wheels", *needed, "uv"], check=True
    )

    story = "-m", "pytest", "tests/github/under_act.py", f"--basetemp={tmp_path / 'story'}"
    environ = os.environ | {"EVALBOT_TEST_ACT": act, "EVALBOT_TEST_WHEELS": f"{tmp_path}/wheels"}
    done = subprocess.run(
        [*ISOLATED, sys.executable, *story],
        cwd=PROJECT,
        env=environ,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout + done.stderr

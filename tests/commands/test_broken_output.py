import os
import subprocess

import pytest

from tests.support.projects import one_step


def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    return open(writing, "wb")


def full_disk():
    return open("/dev/full", "wb")


@pytest.mark.parametrize(
    ("opened", "expected", "code", "said"),
    [
        (closed_pipe, "ok", 0, ""),
        (closed_pipe, "other", 1, ""),
        (full_disk, "ok", 3, "evalbot: cannot write its output: No space left on device\n"),
        (full_disk, "other", 1, "evalbot: cannot write its output: No space left on device\n"),
    ],
)
def test_a_run_keeps_its_verdict_and_its_files(repo, model, tmp_path, opened, expected, code, said):
    one_step(repo, {"kind": "llm", "prompt": "Hi"}, [{"equals": expected}], server=model)
    junit = tmp_path / "junit.xml"
    with opened() as output:
        process = repo.spawn("run", "--junit", junit, stdout=output, stderr=subprocess.PIPE)
    assert (process.communicate()[1].decode(), process.returncode) == (said, code)
    assert "w/e" in junit.read_text()

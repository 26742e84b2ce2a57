import json
import subprocess

import pytest

from tests.support.repos import settings

TEXT = "Zürich → 東京 🙂"


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_terminal_that_lacks_a_character_gets_the_whole_result(repo, encoding):
    step = {"kind": "python", "code": f"return {TEXT!r}"}
    repo.write({"evalbot.yaml": settings(), "workflows/w.yaml": {"steps": {"s": step}}})
    repo.write({"evals/w/e.yaml": {"step": "s", "expect": [{"equals": "東"}]}})

    def printed(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = repo.spawn(*arguments, env={"PYTHONIOENCODING": encoding}, **pipes)
        return process.communicate()[0], process.returncode

    text, code = printed("run")
    assert (code, b"Traceback" in text, b"rich" in text) == (1, False, True)
    assert json.loads(printed("run", "--json")[0])["evals"][0]["output"] == TEXT

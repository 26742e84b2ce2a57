"""Follows docs/tutorial.md from an empty folder, block by block, as its reader does."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.needs import PROJECT
from tests.support.projects import is_judge
from tests.support.repos import GIT_ENVIRON, Repo


def edited(text, diff):
    lines = diff.splitlines(keepends=True)
    before = "".join(line[1:] for line in lines if not line.startswith("+"))
    after = "".join(line[1:] for line in lines if not line.startswith("-"))
    assert before in text
    return text.replace(before, after)


def test_the_tutorial_leads_to_a_red_check_and_its_fix(tmp_path, model):
    model.respond = lambda request: '{"pass": true}' if is_judge(request) else "Sorry about A-17."
    repo = Repo(tmp_path / "shop")
    shutil.rmtree(repo.root / ".git")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environ = GIT_ENVIRON | {"PATH": path, "HOME": str(tmp_path)}
    page = (PROJECT / "docs/tutorial.md").read_text(encoding="utf-8")
    served = {"model": "gpt-6-luna", "base_url": model.url}
    printed = ""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S):
        if language == "sh":
            done = subprocess.run(
                ["sh", "-ec", block], cwd=repo.root, env=environ, capture_output=True, text=True
            )
            printed = done.stdout + done.stderr
            assert done.returncode == int("# exits with 1" in block), block + printed
        elif language == "text":
            assert block.strip() in printed
        elif language == "diff":
            repo.write({"shop.py": edited(repo.read("shop.py"), block)})
        else:
            # The one departure from the page: the provider is on loopback.
            block = block.replace('"openai:gpt-6-luna"', json.dumps(served))
            repo.write({block.partition("\n")[0].removeprefix("# "): block})
    assert "if amount > REFUND_LIMIT:" in repo.read("shop.py")
    assert '"order": order' in repo.read("shop.py")
    assert len(model.requests) == 2
    repo.git("clone", "--quiet", ".", str(tmp_path / "clone"))
    repo.evalbot("-C", str(tmp_path / "clone"), "lint")
    assert (tmp_path / "clone/.evalbot/schemas/workflow.json").exists()

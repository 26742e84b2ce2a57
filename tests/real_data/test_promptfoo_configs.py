"""Configs that others wrote for promptfoo."""

import shutil

import pytest

from tests.support.needs import REAL_DATA

FOLDER = REAL_DATA / "promptfoo"
CONFIGS = sorted([*FOLDER.rglob("promptfooconfig.yaml"), *FOLDER.glob("*/eval/skills/*.yaml")])
# By repository: the exit code, and the reason.
NOT_WHOLE = {
    "ScottLogic__InferESG": (2, "no plain list of `{role, content}`"),
    "eva-llm__eva-cli": (1, "no check like `b-eval`"),
}
assert CONFIGS


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: str(path.relative_to(FOLDER)))
def test_each_converts_or_says_why_not(repo, config):
    name, *path = config.relative_to(FOLDER).parts
    shutil.copytree(FOLDER / name, repo.root, dirs_exist_ok=True)
    ran = repo.evalbot("init", "--from", "/".join(path))
    code, reason = NOT_WHOLE.get(name, (0, "Converted"))
    assert (ran.code, reason in ran.text) == (code, True), ran.text
    if code != 2:
        evals = repo.evalbot("list", "--json").json["evals"]
        assert {e["fit"] for e in evals} == {"current"}
        assert f"into {len(evals)} case" in ran.out

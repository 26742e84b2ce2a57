"""A kind of check is one class, and the rest of evalbot asks it."""

import subprocess
import sys

from evalbot.checks import KINDS
from evalbot.loading.schemas import json_schemas
from evalbot.spec.checks import Check
from tests.support.needs import PROJECT
from tests.support.projects import one_step, returning

# Runs evalbot with one more kind, which a model grades.
WITH_A_NEW_KIND = """
import sys
from evalbot import checks
from evalbot.checks.kind import Key, Need, OnOutput, Text

class Tone(OnOutput):
    key = "tone"
    takes = Key(Text, "It is written in this tone.")
    needs = frozenset({Need.MODEL})

    async def grade(self, value, seen, graders):
        return await graders.ask_judge(self, f"Is {self.value}", value, None)

checks.KINDS["tone"] = Tone
from evalbot.cli import exit_code_of
sys.exit(exit_code_of(sys.argv[1:]))
"""


def test_a_new_kind_that_needs_a_model_is_resampled_like_a_judge(repo, model):
    verdicts = iter(["false"])
    model.respond = lambda request: f'{{"pass": {next(verdicts, "true")}}}'
    expect = [{"tone": "kind"}]
    one_step(repo, returning("Hello"), expect, server=model).commit()
    one_step(repo, returning("Hi"), expect, server=model)
    command = [sys.executable, "-c", WITH_A_NEW_KIND, "check", "--base", "HEAD", "--no-fix"]
    ran = subprocess.run(command, cwd=repo.root, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "flaky" in ran.stdout
    assert "Rubric: Is kind" in model.requests[0].prompt


def test_every_key_of_a_check_is_described_for_editors():
    keys = json_schemas()["eval"]["$defs"]["Check"]["properties"]
    assert keys.keys() > KINDS.keys()
    assert [key for key, schema in keys.items() if not schema.get("description")] == []


def test_every_kind_is_in_the_manual():
    manual = (PROJECT / "docs/reference/files.md").read_text(encoding="utf-8")
    assert [key for key in KINDS if f"`{key}" not in manual] == []


def test_allowing_a_tool_to_fail_is_not_stricter():
    plain = Check.of({"called": "find"})
    assert Check.of({"called": "find", "times": 1}).implies(plain)
    assert not Check.of({"called": "find", "error": "KeyError"}).implies(plain)

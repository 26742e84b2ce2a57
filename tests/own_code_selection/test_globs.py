"""Globs, wherever they are written, and those that match nothing."""

import pytest

from evalbot.repo.globs import matching
from tests.own_code_selection.helpers import because, command, dependencies, project, python
from tests.support.repos import settings

PATHS = ["p/a.md", "p/b.txt", "p/c.csv", "p/d/e.md", "q/[id].ts", "q/{x,y}.ts", "q/i.ts", "r/d/f"]


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("p/*.{md,txt}", ["p/a.md", "p/b.txt"]),
        ("{p/{a,c}.*,r}", ["p/a.md", "p/c.csv", "r/d/f"]),
        ("p/[ab].*", ["p/a.md", "p/b.txt"]),
        ("p/[!a-b].*", ["p/c.csv"]),
        ("p[!x]a.md", []),
        ("q/[id].ts", ["q/[id].ts", "q/i.ts"]),
        ("q/{x,y}.ts", ["q/{x,y}.ts"]),
        ("*/d", ["p/d/e.md", "r/d/f"]),
        ("p/**.md", ["p/a.md", "p/d/e.md"]),
        ("r/*", []),
        ("p/[z-a].md", []),
        ("p/{a.md", []),
        ("p/{1..99999999}", []),
    ],
)
def test_what_a_glob_matches(pattern, found):
    assert list(matching(pattern, PATHS)) == found


@pytest.mark.parametrize(
    "step", [python(watch=["prompts/*.{md,txt}"]), command("cat prompts/[ab].??*")]
)
def test_braces_and_brackets_select_the_step(repo, step):
    files = dict.fromkeys(["prompts/a.md", "prompts/b.txt", "prompts/c.csv"], "x")
    repo.write({"app/main.py": ""})
    assert dependencies(repo, step, files) == {"prompts/a.md", "prompts/b.txt"}


def test_the_settings_know_the_same_globs(repo):
    written = settings() | {"workflows": ["{workflows,flows}/*.{yaml,yml}"]}
    written["sandbox"] = {"setup": ["true"], "setup_files": ["needs.{in,txt}"]}
    repo.commit(project(python(), {"evalbot.yaml": written, "needs.txt": "a"}))
    repo.write({"needs.txt": "b"})
    assert because(repo) == ["needs.txt"]


def test_a_watch_that_matches_nothing_selects_the_step_and_is_reported(repo):
    files = {"prompts/a.md": "a", "app/main.py": "def run(): pass"}
    repo.commit(project(python(watch=["promts/*"]), files))
    assert because(repo) == []
    repo.write({"prompts/a.md": "b"})
    assert because(repo) == ["prompts/a.md"]
    [warning] = repo.check("--dry-run").json["warnings"]
    assert warning.startswith("workflows/w.yaml:")
    assert "`promts/*` matches none" in warning

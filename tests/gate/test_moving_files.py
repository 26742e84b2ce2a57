"""Files that change during a run: the result is that of the start, or an error."""

import time

import pytest

from evalbot.repo.repository import Repository
from evalbot.repo.working_tree import FilesChanged
from tests.support.repos import settings

CHANGES = {
    "checkout": lambda repo: repo.git("checkout", "main"),
    "reset": lambda repo: repo.git("reset", "--hard", "main"),
    "there and back": lambda repo: [repo.git("checkout", name) for name in ("main", "topic")],
    "edit": lambda repo: repo.write({"lib/n": "1"}),
}


@pytest.fixture
def broken(repo, model):
    """The model is asked first, and only then are the files of the broken step needed."""
    steps = {
        "ask": {"kind": "llm", "prompt": "Hello"},
        "count": {"kind": "command", "run": "cat lib/n", "watch": ["lib"]},
    }
    expect = [{"path": "data", "equals": 1}]
    repo.commit(
        {
            "evalbot.yaml": settings(model),
            "workflows/w.yaml": {"steps": steps},
            "evals/w/e.yaml": {"scope": "workflow", "expect": expect},
            "lib/n": "1",
        }
    )
    repo.git("switch", "--create", "topic")
    repo.commit({"lib/n": "2", "lib/new": "only here"})
    return repo


def once_asked(model, happen):
    pending = [happen]

    def respond(_):
        while pending:
            pending.pop()()
        return "ok"

    model.respond = respond


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("command", [("run",), ("check", "--base", "main")], ids=lambda c: c[0])
def test_a_change_in_the_middle_never_passes(broken, model, command, change):
    once_asked(model, lambda: CHANGES[change](broken))
    ran = broken.evalbot(*command)
    assert model.requests
    assert ran.code == 1 or (ran.code, "changed while evalbot" in ran.text) == (3, True), ran.text


def test_a_commit_and_a_growing_log_are_no_change(broken, model):
    broken.write({"lib/n": "1", "run.log": "started"})

    def meanwhile():
        broken.write({"run.log": "started, and going"})
        broken.git("commit", "--all", "-m", "Mend")

    once_asked(model, meanwhile)
    assert broken.run().only["outcome"] == "passed"


@pytest.fixture
def tree(broken):
    with Repository(broken.root) as repository:
        tree = repository.working_tree()
        # A file's time can lag the clock by a tick.
        time.sleep(0.02)
        yield tree


def test_what_was_read_stays(broken, tree):
    before = tree.read("lib/n"), tree.files("lib"), tree.exists("lib/later")
    broken.git("checkout", "main")
    broken.write({"lib/later": ""})
    assert (tree.read("lib/n"), tree.files("lib"), tree.exists("lib/later")) == before


def test_a_file_that_went_is_missed(broken, tree):
    tree.modes()
    broken.git("checkout", "main")
    assert "lib/new" in tree.files("lib")
    with pytest.raises(FilesChanged, match="`lib/new`"):
        tree.read("lib/new")


@pytest.mark.parametrize("change", ["checkout", "reset"])
def test_a_change_before_git_is_first_asked_is_seen(broken, tree, change):
    CHANGES[change](broken)
    with pytest.raises(FilesChanged):
        tree.modes()

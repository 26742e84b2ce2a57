"""evalbot ignores and prunes only what it made."""

import os

import pytest

from tests.support.repos import settings


@pytest.fixture
def project(repo, model):
    repo.commit(
        {
            "evalbot.yaml": settings(model),
            "workflows/w.yaml": {"steps": {"say": {"kind": "llm", "prompt": "Hi"}}},
            "evals/w/e.yaml": {"step": "say", "expect": [{"contains": "ok"}]},
            "tests/test_a.py": "",
        }
    )
    return repo


def untracked(repo):
    return repo.git("ls-files", "--others", "--exclude-standard").split()


@pytest.mark.parametrize("folder", ["tests", ".", "new/folder"])
def test_a_moved_cache_hides_itself_and_nothing_else(project, model, folder):
    for _ in range(2):
        assert project.run(env={"EVALBOT_CACHE_DIR": folder}).code == 0
    assert len(model.requests) == 1
    project.write({f"{folder}/test_b.py": ""})
    assert untracked(project) == [os.path.normpath(f"{folder}/test_b.py")]


def test_a_users_folder_named_cache_is_not_ignored(project):
    project.write({"tests/cache/mine.py": ""})
    assert project.run(env={"EVALBOT_CACHE_DIR": "tests"}).code == 0
    assert "tests/cache/mine.py" in untracked(project)


def test_only_what_evalbot_stored_is_pruned(project):
    project.write({"notes.md": "mine"}).evalbot("run", "--markdown", "notes.md")
    folders = [project.root / ".evalbot" / name for name in ("runs", "cache", "traces", "undo")]
    stored = [file for folder in folders for file in folder.iterdir()]
    assert {file.parent for file in stored} == set(folders)
    theirs = [folder / name for folder in folders for name in ("export.json", ".keep")]
    for file in stored + theirs:
        file.touch()
        os.utime(file, (1, 1))
    project.run("--no-cache")
    assert [file for file in stored + theirs if file.exists()] == theirs

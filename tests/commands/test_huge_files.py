"""A file past a limit is refused by its size. The process has too little memory to read it."""

import resource
import subprocess
import tracemalloc

import pytest

from evalbot.repo.repository import Repository
from evalbot.repo.version import BadFile
from tests.support.repos import settings

GIB = 2**30


@pytest.fixture
def project(repo):
    steps = {"s": {"kind": "tool", "tool": "t"}, "app": {"kind": "command", "run": "true"}}
    repo.write({"evalbot.yaml": settings(), "workflows/w.yaml": {"steps": steps}})
    return repo.write({"evals/w/e.yaml": {"step": "s", "expect": [{"status": "succeeded"}]}})


def with_huge(repo, path, *arguments):
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.truncate(4 * GIB)
    process = repo.spawn(
        *arguments,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2 * GIB, 2 * GIB)),
    )
    return process.communicate()[0], process.returncode


@pytest.mark.parametrize(
    "line",
    [
        "run w/e --dataset FILE.jsonl",
        "run FILE.yaml",
        "make FILE.json s",
        "show FILE.json",
        "merge FILE.json",
        "import FILE.json",
        "exec w --trigger FILE.json",
        "fork @1 s --prompt FILE.txt",
    ],
)
def test_a_file_on_the_command_line(project, tmp_path, line):
    arguments = line.replace("FILE", str(tmp_path / "huge")).split()
    [path] = (tmp_path / word for word in arguments if "huge." in word)
    text, code = with_huge(project, path, *arguments)
    assert (code, "larger than" in text, path.name in text) == (2, True, True), text


@pytest.mark.parametrize(
    ("keys", "code", "message"),
    [
        ({"step": "s", "cases": "data/huge.jsonl"}, 2, "larger than 100 MiB"),
        ({"step": "app"}, 3, "`data/huge.jsonl` is larger than 1 GiB"),
    ],
)
def test_a_file_in_the_repository(project, keys, code, message):
    project.write({"evals/w/e.yaml": keys | {"expect": [{"status": "succeeded"}]}})
    text, exit_code = with_huge(project, project.root / "data/huge.jsonl", "run")
    assert (exit_code, message in text) == (code, True), text


def test_a_file_in_a_variants_folder(project, tmp_path):
    huge = tmp_path / "variant/evalbot.yaml"
    text, code = with_huge(project, huge, "run", "--variant", str(huge.parent))
    assert (code, "`evalbot.yaml` is larger than 100 MiB" in text) == (2, True), text


def test_a_committed_file(repo, monkeypatch):
    limit = 4 * 2**20
    monkeypatch.setattr("evalbot.repo.version.LARGEST_TEXT", limit)
    repo.commit({"huge.txt": "a" * (limit + 1), "large.txt": "b" * limit, "small.txt": "c"})
    with Repository(repo.root) as repository:
        commit = repository.commit("HEAD")
        tracemalloc.start()
        try:
            with pytest.raises(BadFile, match="larger than 4 MiB"):
                commit.text("huge.txt")
            assert tracemalloc.get_traced_memory()[1] < limit
        finally:
            tracemalloc.stop()
        assert (commit.text("small.txt"), len(commit.text("large.txt"))) == ("c", limit)

"""`runs` keeps what it read from a folder, for as long as it would read the same."""

import os

import pytest

from evalbot.privacy.known import KNOWN
from evalbot.records.importing import folder_files, from_folder_file, kept
from evalbot.storage import Storage
from evalbot.values import as_spelt
from tests.records.test_import import export, span
from tests.support.credentials import SECRET
from tests.support.records import jsonl, project_of, recorded
from tests.support.repos import settings

LINE = b'{"workflow": "w", "created": "2026-03-0%d", "steps": {"s": {"output": [1.10, "one"]}}}\n'
STEP = {"kind": "llm", "prompt_file": "p.md"}


@pytest.fixture
def folder(repo):
    trace = export(span("s", "Say hi", f"For open-sesame, password={SECRET}"))
    repo.write({"evalbot.yaml": settings(runs=["runs"]), "p.md": "Say {{ trigger.q }}"})
    repo.write({"runs/a.jsonl": LINE % 1 + LINE % 3 + b'{"cut', "runs/b.jsonl": jsonl(trace)})
    return repo.write({"workflows/w.yaml": {"steps": {"s": STEP}}})


def spelt_out(runs, problems):
    return [as_spelt(run.model_dump()) for run in runs], problems


def as_kept(repo):
    runs, problems = kept.kept_runs(project_of(repo), Storage(repo.root / ".evalbot"))
    return spelt_out([run.open() for run in runs], problems)


def as_read(repo):
    project, runs, problems = project_of(repo), [], []
    for path, data in folder_files(project, problems):
        read = from_folder_file(path, data, project)
        runs += read.runs
        problems += read.problems
    return spelt_out(runs, problems)


def edit_in_place(repo, name, old, new):
    before = os.stat(repo.root / name)
    repo.replace(name, old, new)
    os.utime(repo.root / name, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_only_a_changed_file_is_read_again(folder, monkeypatch):
    as_kept(folder)
    read, paths = kept.from_folder_file, []
    monkeypatch.setattr(kept, "from_folder_file", lambda *a: paths.append(a[0]) or read(*a))
    folder.write({"runs/c.jsonl": LINE % 2})
    assert as_kept(folder) == as_kept(folder) == as_read(folder)
    assert paths == ["runs/c.jsonl"]


@pytest.mark.parametrize(
    ("change", "gone"),
    [
        (lambda repo: edit_in_place(repo, "runs/a.jsonl", "one", "two"), '"one"'),
        (lambda repo: repo.write({"runs/a.jsonl": None}), '"one"'),
        (lambda repo: repo.replace("p.md", "trigger.q", "trigger.other"), '"q"'),
        (lambda repo: repo.replace("workflows/w.yaml", '"s"', '"t"'), "open-sesame"),
        (lambda repo: KNOWN.add("open-sesame"), "open-sesame"),
        (lambda repo: repo.replace(f".evalbot/{kept.KEPT}", "one", "bad"), '"bad"'),
    ],
    ids=["bytes", "deleted", "prompt", "step", "secret", "damaged"],
)
def test_nothing_stale_or_secret_is_given_or_kept(folder, change, gone):
    as_kept(folder)
    change(folder)
    assert gone in folder.read(f".evalbot/{kept.KEPT}")
    assert as_kept(folder) == as_read(folder)
    assert gone not in (stored := folder.read(f".evalbot/{kept.KEPT}"))
    assert SECRET not in stored


def test_they_are_listed_in_order_among_the_stored_ones_and_once(folder):
    folder.write({"more.jsonl": LINE % 2 + LINE % 3}).evalbot("import", "more.jsonl")
    for _ in range(2):
        listed = folder.evalbot("runs", "--json").json
        sources = ["more.jsonl", "more.jsonl", "runs/a.jsonl", "runs/b.jsonl"]
        assert [run["source"] for run in listed["runs"]] == sources
        assert [run["id"] for run in listed["runs"]] == [run.id for run in recorded(folder)]
        assert listed["warnings"] == ["runs/a.jsonl:3: not valid JSON: it is cut off"]

"""What a command overwrites or deletes comes back with the line that it prints."""

import os
import re
import subprocess

import pytest

from tests.support.repos import settings

WORKFLOW = """
    steps:
      limit:
        kind: python
        code: |
          return trigger["n"] > 100
"""
EVAL = "step: limit\ntrigger: {n: 900}\nexpect: [{equals: true}]\n"


@pytest.fixture
def project(repo):
    repo.root = repo.root.rename(repo.root.with_name("it's a $repo"))
    repo.commit({"evalbot.yaml": settings(), "workflows/w.yaml": WORKFLOW, "evals/w/e.yaml": EVAL})
    return repo


def files(repo):
    paths = (p for p in repo.root.rglob("*") if {".git", ".evalbot"}.isdisjoint(p.parts))
    return {p: (p.read_bytes(), p.lstat().st_mode) for p in paths if p.is_file()}


def undo(printed):
    """From a shell that has no evalbot on its PATH, in another folder."""
    [command] = re.findall(r"^undo: (.+)$", printed, re.M)
    env = os.environ | {"PATH": os.defpath}
    done = subprocess.run(command, shell=True, cwd="/", env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_a_fix_over_uncommitted_work_is_undone_and_redone(project):
    project.replace("workflows/w.yaml", "100", "10000")
    before = files(project)
    ran = project.evalbot("fix", "--base", "HEAD", "--apply", "--json")
    fixed = files(project)
    assert ran.json["fixes"][0]["applied"]
    assert fixed != before
    redo = undo(ran.err)
    assert files(project) == before
    undo(redo)
    assert files(project) == fixed


@pytest.mark.parametrize("answer", [["retire"], ["repoint", "limit"]])
def test_a_decision_about_an_uncommitted_eval_is_undone(project, answer):
    project.write({"evals/w/new.yaml": f"# Mine.\r\n{EVAL.replace('limit', 'gone')}".encode()})
    (project.root / "evals/w/new.yaml").chmod(0o750)
    before = files(project)
    ran = project.evalbot("decide", "w/new", *answer)
    assert files(project) != before, ran.text
    undo(ran.err)
    assert files(project) == before


def test_a_deleted_link_comes_back_as_a_link(project):
    project.write({"shared.yaml": f"{EVAL}draft: true\n"})
    (link := project.root / "evals/w/linked.yaml").symlink_to("../../shared.yaml")
    ran = project.evalbot("decide", "w/linked", "discard")
    assert not link.is_symlink(), ran.text
    undo(ran.err)
    assert os.readlink(link) == "../../shared.yaml"


def test_an_artifact_that_exec_rewrites_comes_back(project):
    written = {"slug": "notes", "content": "theirs"}
    step = {"kind": "tool", "tool": "builtin.write_artifact", "with": written}
    project.write({"workflows/a.yaml": {"steps": {"s": step}}, "artifacts/notes.md": "mine"})
    ran = project.evalbot("exec", "a", "--live")
    assert project.read("artifacts/notes.md") == "theirs"
    undo(ran.err)
    assert project.read("artifacts/notes.md") == "mine"


@pytest.mark.parametrize("flag", ["--markdown", "--junit", "--html"])
def test_a_users_file_under_an_output_flag_comes_back(project, tmp_path, flag):
    (notes := tmp_path / "notes.md").write_text("mine")
    ran = project.evalbot("run", flag, notes)
    assert notes.read_text() != "mine"
    # Its own report is replaced without a word.
    assert project.evalbot("run", flag, notes).err == ""
    undo(ran.err)
    assert notes.read_text() == "mine"


def test_a_report_that_the_user_edited_is_theirs(project):
    assert project.evalbot("run", "--markdown", "out.md").err == ""
    project.write({"out.md": (edited := project.read("out.md") + "My notes")})
    undo(project.evalbot("show", "@1", "--html", "out.md").err)
    assert project.read("out.md") == edited


def test_what_cannot_be_saved_is_not_overwritten(project):
    project.write({".evalbot/undo": "in the way", "notes.md": "mine"})
    ran = project.evalbot("run", "--markdown", "notes.md")
    assert (ran.code, project.read("notes.md")) == (2, "mine")
    assert "cannot be saved first" in ran.err


@pytest.mark.parametrize("unknown", ["0123456789ab", "../../evalbot"])
def test_an_unknown_id_is_refused(project, unknown):
    ran = project.evalbot("undo", unknown)
    assert (ran.code, "nothing is saved as" in ran.err) == (2, True)

import os

import pytest

from evalbot.loading.loader import Loader
from evalbot.plan.selection import select
from evalbot.repo.repository import Repository
from evalbot.repo.working_tree import WorkingTree
from tests.own_code_selection.helpers import because, dependencies, project, python
from tests.support.repos import settings

APP = {"app/main.py": "def run(): ...\n", "prompts/a.md": "a\nb\n", "README.md": ""}
EVERYTHING = python(watch=None)


def test_without_watch_every_file_of_the_app_counts(repo):
    assert dependencies(repo, EVERYTHING, APP) == APP.keys()


def test_watch_adds_its_globs_and_folders(repo):
    files = APP | {"data/x/y.csv": "", "prompts/b.txt": ""}
    found = dependencies(repo, python(watch=["prompts/*.md", "./data/"]), files)
    assert found == {"app/main.py", "prompts/a.md", "data/x/y.csv"}


@pytest.mark.parametrize("step", [EVERYTHING, python(watch=["**"])])
def test_evals_and_the_rest_of_the_workflow_do_not_change_the_step(repo, step):
    repo.commit(project(step, APP | {".gitignore": "*.log\n"}))
    other = {"kind": "python", "code": "return 1"}
    repo.write(
        {
            "workflows/w.yaml": {"steps": {"s": step | {"description": "new"}, "t": other}},
            "evals/w/more.yaml": {"step": "s", "expect": [{"equals": 1}]},
            "evalbot.yaml": settings(concurrency=2),
            "prompts/debug.log": "",
        }
    )
    assert because(repo) == []


def test_the_comment_names_added_edited_and_deleted_files(repo):
    repo.commit(project(EVERYTHING, APP))
    repo.write({"new é.md": "", "prompts/a.md": "c", "README.md": None})
    assert because(repo, "--markdown", repo.root.parent / "comment.md") == [
        *("README.md", "new é.md", "prompts/a.md")
    ]
    assert "`README.md`, `new é.md`, `prompts/a.md`" in repo.read("../comment.md")
    repo.commit()
    assert because(repo) == []
    assert len(because(repo, "--base", "HEAD~", "--head", "HEAD")) == 3


def test_a_renamed_step_is_a_rename(repo):
    repo.commit(project(EVERYTHING, APP))
    repo.write({"workflows/w.yaml": {"steps": {"t": EVERYTHING}}})
    assert [step["change"] for step in repo.check("--dry-run").json["steps"]] == ["renamed"]


@pytest.mark.parametrize(
    ("change", "selects"),
    [
        ({"models": {"default": "openai:other", "judge": "anthropic:claude"}}, False),
        ({"models": {"default": {"model": "one", "base_url": "http://127.0.0.1:1"}}}, True),
        ({"tools": {"send": {"mutating": False}}}, True),
        ({"sandbox": {"image": "other"}}, True),
    ],
)
def test_endpoints_tools_and_the_image_count_but_model_names_do_not(repo, change, selects):
    before = settings(models={"default": "openai:one"})
    repo.commit(project(python(), APP | {"evalbot.yaml": before}))
    assert because(repo.write({"evalbot.yaml": before | change})) == ["evalbot.yaml"] * selects


def test_setup_files_count_whatever_is_watched(repo):
    config = {"evalbot.yaml": {"sandbox": {"setup_files": ["README.md"]}}}
    repo.commit(project(python(), APP | config))
    assert because(repo.write({"README.md": "new"})) == ["README.md"]


def test_line_endings_that_git_converts_are_no_change(repo):
    repo.commit(project(EVERYTHING, APP | {"dos.txt": b"a\r\n"}))
    repo.git("config", "core.autocrlf", "true")
    repo.write({"prompts/a.md": None}).git("restore", "prompts/a.md")
    assert (repo.root / "prompts/a.md").read_bytes() == b"a\r\nb\r\n"
    for name in ("prompts/a.md", "dos.txt"):
        os.utime(repo.root / name, (1, 1))
    assert because(repo) == []


def test_what_is_on_disk_counts_whatever_the_index_holds(repo):
    repo.commit(project(EVERYTHING, APP))
    repo.write({"README.md": "staged"}).git("add", "README.md")
    assert because(repo) == ["README.md"]
    assert because(repo.write({"README.md": ""})) == []
    repo.git("update-index", "--assume-unchanged", "prompts/a.md")
    assert because(repo.write({"prompts/a.md": "hidden"})) == ["prompts/a.md"]


def test_the_executable_bit_counts_where_git_trusts_it(repo):
    repo.commit(project(EVERYTHING, APP))
    (repo.root / "app/main.py").chmod(0o755)
    assert because(repo) == ["app/main.py"]
    repo.git("config", "core.fileMode", "false")
    assert because(repo) == []


def test_a_file_behind_a_link_is_watched(repo):
    repo.write({"shared/p.md": "", "shared/lib.py": "", "other/p.md": "", "shared/unused.txt": ""})
    (repo.root / "linked").symlink_to("shared")
    repo.commit(project(python(watch=["linked/*.md"]), {"app/main.py": "import linked.lib"}))
    repo.write({"shared/p.md": "x", "shared/lib.py": "x", "shared/unused.txt": "x"})
    assert because(repo) == ["shared/lib.py", "shared/p.md"]
    repo.commit()
    (repo.root / "linked").unlink()
    (repo.root / "linked").symlink_to("other")
    assert because(repo) == ["linked"]


def test_a_project_in_a_subfolder_sees_its_own_files_alone(repo):
    repo.commit({f"bot/{name}": text for name, text in project(EVERYTHING, APP).items()})
    repo.write({"bot/README.md": "new", "bot/new.md": "", "outside.md": ""})
    repo.root /= "bot"
    assert because(repo) == ["README.md", "new.md"]


def test_files_that_git_knows_to_be_unchanged_are_not_read(repo, monkeypatch):
    repo.commit(project(EVERYTHING, APP | {"data/big.bin": "x"}))
    read, original = [], WorkingTree._read
    monkeypatch.setattr(WorkingTree, "_read", lambda *a: read.append(a[1]) or original(*a))
    assert because(repo.write({"README.md": "new"})) == ["README.md"]
    assert "workflows/w.yaml" in read
    assert "data/big.bin" not in read


def test_own_code_is_not_replayed_on_the_base_out_of_curiosity_and_has_no_known_cost(repo):
    repo.commit(project(EVERYTHING, APP))
    repo.write({"README.md": "new"})
    with Repository(repo.root) as repository:
        base, head = (Loader().load(repository.version(ref)) for ref in ("HEAD", None))
        assert [selected.base_is_cheap for selected in select(base, head).evals] == [False]
    assert repo.check("--dry-run").json["estimate"]["cost_usd"] is None


@pytest.mark.parametrize("ref", ["HEAD", None])
def test_a_sandbox_gets_no_evals_settings_or_ignored_files_even_through_links(repo, ref):
    repo.write(project(python(), APP | {".gitignore": ".env", ".env": "", "x/.evalbot/run": ""}))
    links = {"key": "evalbot.yaml", "env": ".env", "answers": "evals", "up": "..", "ok": "prompts"}
    for name, target in links.items():
        (repo.root / name).symlink_to(target)
    repo.commit()
    with Repository(repo.root) as repository:
        files = Loader().load(repository.version(ref)).app_files()
    assert files == sorted([*APP, ".gitignore", "ok", "workflows/w.yaml"])

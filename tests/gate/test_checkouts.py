"""The kinds of repository and checkout that git allows give the verdicts of a plain one."""

import hashlib
import random
import shutil
import socket

import pytest

from evalbot.repo.repository import Repository
from tests.support.histories import behind_a_merge
from tests.support.repos import GIT_ENVIRON, Repo, settings

INLINE = {
    "evalbot.yaml": settings(),
    "workflows/w.yaml": {"steps": {"s": {"kind": "python", "code_file": "lib/s.py"}}},
    "evals/w/e.yaml": {"step": "s", "expect": [{"equals": 1}]},
}
BROKEN = {"lib/s.py": "return 2"}


def command(line):
    return INLINE | {
        "workflows/w.yaml": {"steps": {"s": {"kind": "command", "run": line}}},
        "evals/w/e.yaml": {"step": "s", "expect": [{"path": "data", "equals": 1}]},
    }


def against(repo, base, *arguments):
    return repo.evalbot("check", "--base", base, "--json", *arguments)


def clone(repo, *options):
    repo.git("config", "uploadpack.allowFilter", "true")
    folder = repo.root.with_name("clone")
    repo.git("clone", *options, repo.root.as_uri(), str(folder))
    return Repo(folder)


@pytest.fixture
def history(repo):
    repo.commit(INLINE | {"lib/s.py": "return 1"})
    repo.commit(BROKEN)
    return repo


def test_a_repository_with_sha_256_names(repo):
    shutil.rmtree(repo.root / ".git")
    repo.git("init", "--object-format=sha256")
    repo.commit(INLINE | {"lib/s.py": "return 1"})
    ran = repo.write(BROKEN).check()
    assert (ran.only["verdict"], len(ran.json["base"])) == ("regression", 64)


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none", "--filter=tree:0"])
def test_a_clone_fetches_what_it_lacks(history, option):
    assert against(clone(history, option), "HEAD~1").only["verdict"] == "regression"


def test_a_shallow_clone_finds_the_merge_base_of_a_full_one(repo):
    fork_point = behind_a_merge(repo, INLINE | BROKEN, {"lib/s.py": "return 1"}, BROKEN)
    shallow = clone(repo, "--depth=1", "--branch=topic")
    shallow.commit({"notes.txt": "Never pushed."})
    ran = against(shallow, "origin/main")
    assert (ran.only["verdict"], ran.json["base"]) == ("regression", fork_point)


def test_a_merge_base_that_cannot_be_made_certain_is_an_error(repo):
    behind_a_merge(repo, INLINE | BROKEN, {"lib/s.py": "return 1"}, BROKEN)
    shallow = clone(repo, "--depth=5", "--no-single-branch", "--branch=topic")
    assert shallow.git("merge-base", "origin/main", "HEAD"), "git alone has an answer"
    shutil.rmtree(repo.root)
    ran = against(shallow, "origin/main")
    assert (ran.code, "could not fetch" in ran.err) == (3, True)


@pytest.mark.parametrize("seed", range(3))
def test_merge_bases_in_tangled_histories(repo, seed):
    chance, commits = random.Random(seed), [repo.commit()]
    for number in range(24):
        parents = {chance.choice(commits[-3:]), chance.choice(commits)}
        options = [word for parent in sorted(parents, key=commits.index) for word in ("-p", parent)]
        commits.append(repo.git("commit-tree", "main^{tree}", *options, "-m", str(number)))
        repo.git("branch", f"b{number}", commits[-1])
    for depth in (1, 2, 3):
        pair = chance.sample(commits[-8:], 2)
        shallow = Repo(repo.root.with_name(f"depth-{depth}"))
        shallow.git("remote", "add", "origin", repo.root.as_uri())
        shallow.git("fetch", f"--depth={depth}", "origin", *pair)
        with Repository(shallow.root) as repository:
            assert repository.merge_base(*pair) in repo.git("merge-base", "--all", *pair).split()


def test_a_repository_of_another_owner_is_read_only_in_a_jobs_workspace(outer, tmp_path):
    def check(workspace):
        env = GIT_ENVIRON | {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1", "GITHUB_WORKSPACE": workspace}
        return outer.evalbot("check", "--base", "HEAD~1", "--json", env=env)

    assert check(str(outer.root)).only["verdict"] == "regression"
    for workspace in (None, str(outer.root / "evals")):
        refused = check(workspace)
        assert (refused.code, "safe.directory" in refused.err) == (3, True)


def test_a_partial_clone_without_its_remote_says_so(history):
    partial = clone(history, "--filter=blob:none")
    shutil.rmtree(history.root)
    ran = against(partial, "HEAD~1")
    assert (ran.code, "partial clone" in ran.err, "Traceback" in ran.err) == (3, True, False)


def test_a_partial_clone_does_not_wait_for_ever_on_a_silent_remote(history, monkeypatch):
    monkeypatch.setattr("evalbot.repo.repository.FETCH_SECONDS", 1)
    partial = clone(history, "--filter=blob:none")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        partial.git("remote", "set-url", "origin", f"http://127.0.0.1:{silent.getsockname()[1]}/r")
        ran = against(partial, "HEAD~1")
    assert (ran.code, "partial clone" in ran.err) == (3, True)


@pytest.mark.parametrize("kept", ["lib", "evals"])
def test_a_sparse_worktree_has_deleted_nothing(history, kept):
    history.git("worktree", "add", "../linked")
    history.root = history.root.with_name("linked")
    history.git("sparse-checkout", "set", kept)
    ran = against(history, "HEAD~1")
    assert (ran.only["verdict"], ran.json["weakened"]) == ("regression", [])


def test_own_code_has_all_its_files_in_a_sparse_checkout(repo):
    repo.commit(command("cat lib/n") | {"lib/n": "1"})
    repo.git("sparse-checkout", "set", "evals")
    assert repo.check().json["steps"] == []
    assert repo.run().only["outcome"] == "passed"


@pytest.fixture
def outer(repo, tmp_path):
    """Its second commit moves the submodule `lib` to a version that gives 2."""
    inner = Repo(tmp_path / "inner")
    inner.commit({"n": "1", "s.py": "return 1"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", inner.root.as_uri(), "lib")
    repo.commit(command("cat lib/n"))
    inner.commit({"n": "2"})
    repo.git("-C", "lib", "pull")
    repo.commit()
    return repo


@pytest.mark.parametrize("head", [(), ("--head", "HEAD")])
def test_a_submodules_files_count_like_any_other(outer, head):
    ran = against(outer, "HEAD~1", *head)
    assert (ran.only["verdict"], ran.json["steps"][0]["because"]) == ("regression", ["lib/n"])
    assert not ran.json["fixes"]


def test_a_step_may_name_a_file_of_a_submodule(outer):
    outer.commit(INLINE)
    assert outer.check().json["evals"] == []
    assert outer.write(BROKEN).check().only["verdict"] == "regression"


def test_a_submodule_that_is_not_checked_out_is_named(outer):
    bare = clone(outer)
    assert "`lib` is not here" in against(bare, "HEAD~1").json["warnings"][0]
    ran = bare.write(INLINE).run()
    assert (ran.code, "git submodule update" in ran.text) == (2, True)


def test_a_file_in_lfs_is_its_content_and_never_its_pointer(repo):
    name = hashlib.sha256(b"return 1").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize 8\n"
    repo.commit(INLINE | {"lib/s.py": pointer})
    ran = repo.run("--ref", "HEAD")
    assert (ran.code, "git lfs pull" in ran.text) == (2, True)
    repo.write({f".git/lfs/objects/{name[:2]}/{name[2:4]}/{name}": "return 1"})
    assert repo.write(BROKEN).check().only["verdict"] == "regression"


def test_line_endings_that_git_put_in_do_not_break_a_script(repo):
    repo.git("config", "core.autocrlf", "true")
    repo.commit(command("sh go.sh") | {"go.sh": "true\necho 1\n"})
    (repo.root / "go.sh").unlink()
    repo.git("checkout", "go.sh")
    assert b"\r\n" in (repo.root / "go.sh").read_bytes()
    repo.replace("workflows/w.yaml", "sh go.sh", "sh -e go.sh")
    assert repo.check().only["verdict"] == "passed"


def test_odd_file_names_are_copied_and_named(repo):
    names = ["-x", "a\nb", "unit\\x2d.service"]
    repo.commit(command("cat unit*"))
    ran = repo.write(dict.fromkeys(names, "1")).check()
    assert (ran.only["outcome"], ran.json["steps"][0]["because"]) == ("passed", names)


def test_a_repository_without_commits_can_be_run_but_not_checked(repo):
    ran = against(repo.write(INLINE | {"lib/s.py": "return 1"}), "main")
    assert (ran.code, "no commits yet" in ran.err) == (2, True)
    assert repo.run().code == 0


def test_a_check_that_finds_none_of_evalbots_files_is_no_pass(repo):
    repo.commit({f"app/{name}": content for name, content in (INLINE | BROKEN).items()})
    ran = repo.check()
    assert (ran.code, "no workflow or eval" in ran.json["error"]) == (3, True)

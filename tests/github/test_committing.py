"""Commits and pull requests made through the API, as they arrive in the real remote."""

import pytest

from evalbot.bot import committing
from evalbot.bot.committing import BranchMoved, commit
from evalbot.bot.forge import Refused
from evalbot.bot.job import Job
from evalbot.bot.proposing import propose
from evalbot.cli.process import complete
from evalbot.errors import UsageError
from evalbot.forges.actions.main import forge_of
from evalbot.forges.actions.runner import ActionsRunner
from tests.support.github_events import commit_on, sample
from tests.support.github_server import TOKEN
from tests.support.github_state import COMMITTER, Token

BRANCH = "topic/#1"


@pytest.fixture
def parent(origin):
    origin.write({"app/run.sh": "true\n", "app/old.txt": "old\n", "app/real.txt": "real\n"})
    (origin.root / "app/run.sh").chmod(0o755)
    (origin.root / "app/link.txt").symlink_to("real.txt")
    origin.commit()
    return commit_on(origin, BRANCH, {})


@pytest.fixture
def bot(github, job, parent):
    github.tokens[TOKEN] = Token(permissions=COMMITTER)
    started = job(sample("schedule", parent))
    runner = ActionsRunner(started.variables | {"GITHUB_TOKEN": TOKEN})
    return Job(started.checkout.root / "app", forge_of(runner), runner, complete)


def move(bot, branch, old, new):
    with bot.open_repository() as repository:
        committing.move(bot, repository, branch, old, new)


def made(bot, parent, edits=None):
    with bot.open_repository() as repository:
        return commit(bot, repository, parent, edits or {"new.txt": b"new\n"}, "Edit")


def test_a_commit_keeps_modes_links_and_every_other_file(github, origin, bot, parent):
    edits = {"run.sh": b"false\r\n", "old.txt": None, "link.txt": "é".encode(), "none.txt": None}
    move(bot, BRANCH, parent, made(bot, parent, edits))
    assert len(github.requests) == 5
    changes = origin.git("diff", "--raw", parent, BRANCH).splitlines()
    assert [(line.split()[1], *line.split()[-2:]) for line in changes] == [
        ("000000", "D", "app/old.txt"),
        ("100644", "M", "app/real.txt"),
        ("100755", "M", "app/run.sh"),
    ]
    assert origin.git("cat-file", "-s", f"{BRANCH}:app/run.sh") == "7"


def test_a_first_commit_holds_its_edits_alone_even_if_they_are_not_text(origin, bot):
    move(bot, "data", None, made(bot, None, {"a.bin": b"\xff\x00\xfe"}))
    assert origin.git("ls-tree", "-r", "--format=%(objectsize) %(path)", "data") == "3 app/a.bin"


def test_edits_that_change_nothing_make_no_commit(github, bot, parent):
    assert (made(bot, parent, {"old.txt": b"old\n"}), github.requests) == (parent, [])


def test_workflow_files_are_never_committed(github, bot, parent):
    bot.root = bot.root.parent
    with pytest.raises(UsageError, match="does not commit"):
        made(bot, parent, {"./.github/workflows/ci.yml": b"on: push"})
    assert github.requests == []


@pytest.mark.parametrize("when", ["git/get-ref", "git/update-ref"])
def test_a_commit_that_someone_pushed_meanwhile_is_kept(github, origin, bot, parent, when):
    theirs = []
    github.before(when, lambda: theirs.append(commit_on(origin, BRANCH, {"theirs": "x"})))
    with pytest.raises(BranchMoved):
        move(bot, BRANCH, parent, made(bot, parent))
    assert [github.tip(BRANCH)] == theirs


def test_a_commit_that_someone_pushed_away_does_not_come_back(origin, bot, parent):
    origin.git("branch", "--force", BRANCH, "main")
    with pytest.raises(BranchMoved):
        move(bot, BRANCH, parent, made(bot, parent))


def test_a_protected_branch_is_not_said_to_have_moved(github, bot, parent):
    github.fail("git/update-ref", 422, "Changes must be made through a pull request")
    with pytest.raises(Refused, match="A rule may protect the branch"):
        move(bot, BRANCH, parent, made(bot, parent))


def test_a_ref_that_is_forbidden_after_its_commit_names_the_other_permission(github, bot, parent):
    github.fail("git/create-ref", 403, "Resource not accessible by integration")
    with pytest.raises(Refused, match="`workflows: write`"):
        move(bot, "evalbot/fix/7", None, made(bot, parent))


def test_a_branch_that_is_in_the_way_is_named(origin, bot, parent):
    origin.git("branch", "evalbot")
    with pytest.raises(Refused, match="beside the branch `evalbot`: rename"):
        move(bot, "evalbot/data", None, parent)


def test_writes_that_land_despite_a_502_leave_one_branch_and_pull_request(github, bot, parent):
    for operation in ("git/create-commit", "git/create-ref", "pulls/create"):
        github.fail(operation, 502, landed=True)
    move(bot, "new", None, sha := made(bot, parent))
    [number] = {propose(bot, "new", "main", "New", "").number for _ in range(2)}
    assert (list(github.pulls), github.head(number)) == ([number], sha)


def test_where_actions_may_not_open_a_pull_request_a_link_names_the_setting(github, bot):
    github.actions_may_open_pulls = False
    sentence = propose(bot, BRANCH, "main", "New", "").sentence
    assert "/compare/main...topic/%231?expand=1)" in sentence
    assert "Allow GitHub Actions to create and approve pull requests" in sentence

"""What the bot relies on, of the fake GitHub and of a real Gitea with a job's own token."""

import pytest

from evalbot.bot import committing
from evalbot.bot.forge import Refused, Rejected, Status, Suggestion, Thread
from tests.forges.hosts import OnGitea, OnGitHub
from tests.support.github_server import GitHub
from tests.support.repos import Repo


@pytest.fixture(scope="module", params=["github", "gitea"])
def host(request, tmp_path_factory):
    """The tests share a repository, each with branches of its own."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "gitea":
        yield OnGitea(request.getfixturevalue("gitea"), folder)
    else:
        with GitHub(Repo(folder / "origin")) as github:
            yield OnGitHub(github, folder / "runner")


@pytest.fixture
def forge(host):
    return host.bot.forge


@pytest.fixture
def repository(host):
    with host.bot.open_repository() as repository:
        yield repository


@pytest.fixture
def commit(host, repository):
    return lambda parent, edits: committing.commit(host.bot, repository, parent, edits, "Édit\n")


def test_it_knows_the_repository_and_who_may_write(host, forge):
    assert (forge.default_branch(), forge.is_the_jobs_own()) == ("main", True)
    assert forge.may_write(host.writer, by_event=True)
    assert not forge.may_write(host.reader, by_event=False)
    # As when the right was taken away after the comment.
    assert not forge.may_write(host.reader, by_event=True)


def test_a_status_is_plain_text_with_its_link_and_seal(host, forge):
    link, words = forge.url_of("actions/runs/1"), "🛒 `a` " + "long " * 50
    forge.set_status(host.main, Status("evalbot/a", "error", words, link, seal="abc"))
    [status] = (status for status in host.statuses(host.main) if status["context"] == "evalbot/a")
    assert (status["state"], status["description"].split()[:2]) == ("error", ["a", "long"])
    assert (status["target_url"].partition("#")[0], forge.has_seal(host.main, "abc")) == (
        link,
        True,
    )


def test_comments_are_listed_in_order_and_ours_can_be_changed(host, forge):
    thread = forge.open_issue("Talk", "").thread
    host.comment(thread.number, "theirs")
    kept, extra = (forge.add_comment(thread, body) for body in ("<!-- a -->\nfirst", "second"))
    forge.edit_comment(thread, kept.id, "<!-- a -->\n😀 edited")
    forge.delete_comment(thread, extra.id)
    theirs, ours = forge.comments(thread)
    for _ in range(2):
        forge.react(thread, theirs.id)
    assert (theirs.body, theirs.user.is_bot) == ("theirs", False)
    assert (ours.id, ours.body, ours.user.is_bot) == (kept.id, "<!-- a -->\n😀 edited", True)
    assert ours.user.login == forge.whoami() != theirs.user.login


def test_issues_are_found_on_every_page_and_closed_ones_on_request(forge):
    first, *others = (forge.open_issue("Many", "many").number for _ in range(5))
    forge.edit_issue(first, {"state": "closed", "state_reason": "not_planned", "title": "é" * 256})

    def listed(**which):
        return sorted(issue.number for issue in forge.issues(**which) if issue.body == "many")

    assert (listed(), listed(closed_too=True)) == (others, [first, *others])


def test_a_commit_keeps_modes_links_other_files_and_the_checkout(host, forge, repository, commit):
    edits = {"run.sh": b"false\r\n", "old.txt": None, "link.txt": b"\xff\0", "é\t1.txt": b""}
    forge.move(repository, "edits/#1", sha := commit(host.main, edits), is_new=True)
    assert host.fetch("edits/#1") == forge.tip("edits/#1") == sha
    changes = host.git("-c", "core.quotePath=false", "diff", "--raw", host.main, sha).splitlines()
    assert [(line.split()[1], *line.split()[-2:]) for line in changes] == [
        ("000000", "D", "app/old.txt"),
        ("100644", "M", "app/real.txt"),
        ("100755", "M", "app/run.sh"),
        ("100644", "A", '"app/é\\t1.txt"'),
    ]
    sizes = [host.git("cat-file", "-s", f"{sha}:app/{name}") for name in ("run.sh", "real.txt")]
    assert (sizes, host.git("log", "-1", "--format=%s", sha)) == (["7", "2"], "Édit")
    assert host.checkout.git("status", "--porcelain") == ""


def test_a_branch_is_made_fast_forwarded_and_deleted_but_never_forced(
    host, forge, repository, commit
):
    forge.require_push(repository, host.main)
    first = commit(None, {"a": b"1"})
    forge.move(repository, "moves/ab", first, is_new=True)
    second = commit(first, {"a": b"2"})
    rival = commit(first, {"a": b"3"})
    with pytest.raises(Rejected):
        forge.move(repository, "moves/ab", second, is_new=True)
    forge.move(repository, "moves/ab", second, is_new=False)
    with pytest.raises(Rejected):
        forge.move(repository, "moves/ab", rival, is_new=False)
    assert host.git("ls-tree", "-r", "--name-only", host.fetch("moves/ab")) == "app/a"
    assert [forge.tip(name) for name in ("moves/ab", "moves/a", "moves")] == [second, None, None]
    assert (forge.branches("moves/"), forge.branches("evalbot")) == ({"moves/ab"}, set())
    forge.delete_branch(repository, "moves/ab")
    assert forge.branches("moves/") == set()


def test_a_pull_request_is_found_by_its_own_branch_to_the_end(host, forge, repository):
    head = host.commit_on("ours", {"app/real.txt": "changed\n"})
    host.commit_on("ours-too", {"other.txt": "other\n"})
    pull, other = (host.open_pull(name, "main", "New", "Old") for name in ("ours", "ours-too"))
    forge.edit_pull(pull.number, "Newer")
    forge.suggest(pull, "<!-- b -->", "Take it.", [Suggestion("app/real.txt", 1, 1, "real\n")])
    [found] = forge.pulls_from("ours")
    assert (found.number, found.body, found.is_trusted) == (pull.number, "Newer", True)
    assert forge.pull(pull.number).head.sha == head
    assert [found.number for found in forge.pulls_at(head)] == [pull.number]
    assert other.number not in [issue.number for issue in forge.issues()]
    assert forge.comments(Thread(other.number)) == []

    host.merge(pull.number)
    host.commit_on("ours", {"later.txt": "later\n"})
    assert forge.pulls_from("ours") == forge.pulls_at(head) == []
    for _ in ("with its branch", "without"):
        [merged] = forge.pulls_from("ours", closed_too=True)
        assert (merged.state, bool(merged.merged_at), merged.head.sha) == ("closed", True, head)
        if forge.tip("ours"):
            forge.delete_branch(repository, "ours")


def test_a_refusal_names_the_forge_and_a_remedy(forge):
    with pytest.raises(Refused, match=rf"^{type(forge).__name__} answered 404.*Check that"):
        forge.pull(999)

"""Pull requests with drafted evals: merging accepts, closing discards, and nothing is lost."""

import copy
import json
import math

import pytest
import yaml

from tests.github.nights import DRAFTS, Nights, drafting, is_drafting, unevaluated
from tests.support.github_events import close_pull, commit_on
from tests.support.model_server import Fail
from tests.support.repos import settings
from tests.support.tool_server import ToolServer

FILE = "evals/chat/greets.yaml"
NOTES = {"notes.md": "Mine.\n"}


@pytest.fixture
def night(github, origin, job, model):
    origin.commit({"evalbot.yaml": settings(model)} | unevaluated(greet="Greet"))
    model.respond = drafting()
    return Nights(github, job)


def paid(model):
    return sum(map(is_drafting, model.requests))


def open_pull(github):
    [pull] = (pull for pull in github.pulls.values() if pull["state"] == "open")
    return pull


def added(origin, branch=DRAFTS):
    return origin.git("diff", "--name-only", f"main...{branch}").splitlines()


def test_drafts_wait_in_one_pull_request_until_merging_accepts_them(github, origin, night, model):
    assert night().code == 0
    pull, tip = open_pull(github), github.tip(DRAFTS)
    assert (pull["branch"], added(origin)) == (DRAFTS, [FILE])
    assert "draft:" not in origin.git("show", f"{DRAFTS}:{FILE}")
    for words in ("`example 1`", "✅ passes", '"contains": "hello"', "`/eval rerun`"):
        assert words in pull["body"]
    assert (night.issue["title"], f"#{pull['number']}" in night.issue["body"]) == (
        "evalbot nightly: 1 review waiting",
        True,
    )

    night()
    assert (len(github.pulls), github.tip(DRAFTS), paid(model)) == (1, tip, 1)

    close_pull(github, pull["number"], merged=True)
    assert (night().outputs["passed"], night.issue["state"]) == ("2", "closed")

    origin.commit(unevaluated(greet="Greet", part="Part from"))
    night()
    assert (len(github.pulls), added(origin)) == (2, ["evals/chat/greets-2.yaml"])


@pytest.mark.parametrize("then", ["kept", "deleted", "pushed to"])
def test_closing_discards_until_the_step_changes(github, origin, night, model, then):
    night()
    close_pull(github, open_pull(github)["number"], merged=False)
    if then == "deleted":
        origin.git("branch", "-D", DRAFTS)
    theirs = commit_on(origin, DRAFTS, NOTES) if then == "pushed to" else None
    night()
    assert (len(github.pulls), paid(model), night.issue["state"]) == (1, 1, "closed")

    origin.commit(unevaluated(greet="Welcome"))
    night()
    assert (open_pull(github)["branch"], added(origin), paid(model)) == (DRAFTS, [FILE], 2)
    kept = origin.git("for-each-ref", "--format=%(objectname)", "refs/heads/evalbot/kept")
    assert kept == (theirs or "")


def test_a_changed_step_is_drafted_anew_unless_someone_has_edited_its_draft(
    github, origin, night, model
):
    night()
    origin.commit(unevaluated(greet="Welcome"))
    model.respond = drafting("name: welcomes\nexpect: [{path: text, contains: there}]")
    theirs = []
    github.before("git/update-ref", lambda: theirs.append(commit_on(origin, DRAFTS, NOTES)))
    night()
    assert added(origin) == ["evals/chat/welcomes.yaml", "notes.md"]
    assert origin.git("rev-parse", f"{DRAFTS}^") == theirs[0]
    assert "greets.yaml" not in open_pull(github)["body"]

    mine = "step: greet\ntrigger: {name: me}\nexpect: [contains: hi]"
    commit_on(origin, DRAFTS, {"evals/chat/welcomes.yaml": mine})
    origin.commit(unevaluated(greet="Salute", part="Part from"))
    night()
    assert origin.git("show", f"{DRAFTS}:evals/chat/welcomes.yaml") == mine
    assert (len(added(origin)), paid(model), len(github.pulls)) == (3, 3, 1)
    assert "before it was edited" in open_pull(github)["body"]


def test_a_code_draft_shows_its_mutants_and_the_example_has_no_side_effect(github, origin, night):
    with ToolServer() as server:
        tools = {"pager.call": {"http": {"method": "POST", "url": f"{server.url}/page"}}}
        steps = {
            "route": {"kind": "python", "code": "return {'page': trigger['n'] > 3}"},
            "page": {"kind": "tool", "tool": "pager.call", "if": "steps.route.output.page"},
        }
        origin.commit(
            {
                "evalbot.yaml": settings(tools=tools, egress=["127.0.0.1"], automatic=["on call"]),
                "workflows/on call.yaml": {"examples": [{"trigger": {"n": 5}}], "steps": steps},
            }
        )
        assert (night().code, server.requests) == (0, [])
    pull = open_pull(github)
    assert pull["branch"].startswith("evalbot/drafts/on-call-")
    killed, _, mutants = pull["body"].partition("✅ passes | ")[2].split()[:3]
    assert 0 < int(killed) <= int(mutants)
    [file] = added(origin, pull["branch"])
    for case in yaml.safe_load(origin.git("show", f"{pull['branch']}:{file}"))["cases"]:
        assert f"\n{case['case_id']}: {json.dumps(case['expect'][0])}\n" in pull["body"]


def test_without_automatic_nothing_is_paid_for(github, origin, night, model):
    origin.commit({"evalbot.yaml": settings(model, automatic=False)})
    assert (night().code, model.requests, github.pulls, github.issues) == (0, [], {}, {})


def test_an_outage_is_tried_again_and_a_hopeless_draft_is_not(github, night, model):
    model.respond = drafting(Fail(401))
    assert (night().code, night.issue["state"]) == (3, "open")
    model.respond = drafting("expect: [{path: text, contains: nonsense}]")
    night()
    assert "sent back 3 times" in night.issue["body"]
    assert (night().code, paid(model), github.pulls) == (0, 4, {})
    assert "`/eval draft chat:greet`" in night.issue["body"]


def test_where_actions_may_not_open_pull_requests_a_link_names_the_setting(github, night, model):
    github.actions_may_open_pulls = False
    done = night()
    for text in (done.summary, night.issue["body"]):
        assert f"compare/main...{DRAFTS}" in text
        assert "Allow GitHub Actions to create and approve pull requests" in text
    assert (done.code, github.pulls) == (0, {})

    github.actions_may_open_pulls = True
    night()
    assert (FILE in open_pull(github)["body"], paid(model)) == (True, 1)


def test_drafts_that_cannot_be_pushed_are_not_paid_for(github, night, model):
    github.fail("git/create", 403, times=9)
    assert (night().code, model.requests) == (3, [])


@pytest.mark.parametrize("nights_before", [0, 1], ids=["first night", "after a closed review"])
def test_a_night_killed_at_any_write_and_run_again_leaves_one_of_everything(
    github, origin, night, nights_before
):
    """A kill at a read leaves what one after the write before it leaves."""
    if nights_before:
        night()
        theirs = commit_on(origin, DRAFTS, NOTES)
        close_pull(github, open_pull(github)["number"], merged=False)
        origin.commit(unevaluated(greet="Welcome"))

    def branches():
        listed = origin.git("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads")
        return dict(line.split() for line in listed.splitlines())

    started, refs = night.start(), branches()
    threads = copy.deepcopy({"issues": github.issues, "pulls": github.pulls})
    for writes in range(1, 20):
        vars(github).update(copy.deepcopy(threads))
        for name in branches().keys() - refs:
            origin.git("update-ref", "-d", name)
        for name, sha in refs.items():
            origin.git("update-ref", name, sha)
        github.cut_off_after(writes)
        night.run(started, 7)
        was_whole, github.writes_left = github.writes_left > 0, math.inf

        assert night.run(started, 7).code == 0
        assert f"#{open_pull(github)['number']}" in night.issue["body"]
        assert (len(github.pulls), len(night.stored())) == (nights_before + 1,) * 2
        assert origin.git("rev-list", "--count", f"main..{DRAFTS}") == "1"
        assert not nights_before or theirs in branches().values()
        if was_whole:
            break
    assert 4 < writes < 19

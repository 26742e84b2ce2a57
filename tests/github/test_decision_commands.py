"""The commands that answer decisions, typed as the comment gives them."""

import re

from tests.github.files import BROKEN, TILL, report_on, rules, state_of
from tests.github.nights import drafting
from tests.support.github_events import close_pull, pull_request
from tests.support.github_state import ACTIONS
from tests.support.repos import settings

NIGHTLY = "<!-- evalbot:nightly -->\nOpen decisions"


def offered(text, name):
    return re.findall(rf"`(/eval {name} [^`]*)`", text)


def checkout(code, **more):
    steps = {
        "order": {"kind": "python", "code": "return {'total': trigger['total']}"},
        "stock": {"kind": "python", "code": "return {'left': 3}"},
        "ship": {"kind": "python", "code": code},
    }
    workflow = {"examples": [{"trigger": {"total": 80}}], "steps": steps | more}
    return {"workflows/checkout.yaml": workflow}


IS_LARGE = "return steps['order']['output']['total'] > 50"
LARGE = "step: ship\nsteps: {order: {output: {total: 80}}}\nexpect: [equals: true]\n"


def test_ignore_and_repoint_in_one_comment_make_one_commit_and_a_green_status(
    github, origin, job, command
):
    origin.commit(
        TILL | {"evals/till/two.yaml": "step: price\ninputs: {n: 2}\nexpect: [equals: 3]"}
    )
    job(event := pull_request(github, BROKEN | rules("total += 1", key="cost"))).evalbot()
    body = report_on(github)
    assert "write `equals: 9`" in command(*offered(body, "wrong")).answer
    assert "`till/one`, `till/two`" in command("/eval retire").answer
    assert (github.head(7), state_of(github)) == (event.head, "failure")

    lines = offered(body, "repoint") + offered(body, "ignore")
    assert lines[::2] == ["/eval repoint till/one cost", "/eval ignore shop/three"]
    done = command("\n".join(lines))
    assert (done.code, state_of(github)) == (0, "success"), done.answer
    assert origin.git("diff", "--name-only", event.head, "pull-7").split() == [
        "evals/decisions.yaml",
        "evals/till/one.yaml",
        "evals/till/two.yaml",
    ]
    assert origin.git("rev-parse", "pull-7^") == event.head


def test_an_eval_that_only_the_base_has_is_not_copied_to_the_branch(github, origin, command):
    origin.commit(rules("total += 1"))
    event = pull_request(github, rules("total += 1", key="cost"))
    origin.commit({"evals/till/one.yaml": TILL["evals/till/one.yaml"]})
    assert "Merge it into this branch first" in command("/eval repoint cost").answer
    assert github.head(7) == event.head


def test_recapture_takes_its_fixtures_from_the_workflows_examples(github, origin, job, command):
    origin.commit(checkout(IS_LARGE) | {"evals/checkout/large.yaml": LARGE})
    job(
        pull_request(github, checkout(f"{IS_LARGE} and steps['stock']['output']['left'] > 0"))
    ).evalbot()
    done = command(*offered(report_on(github), "recapture"))
    assert (done.code, state_of(github)) == (0, "success"), done.answer
    assert "left: 3" in origin.git("show", "pull-7:evals/checkout/large.yaml")


def test_a_draft_is_committed_and_then_accepted(github, origin, job, command):
    origin.commit(checkout("return 1"))
    job(pull_request(github, checkout(IS_LARGE))).evalbot()
    assert offered(report_on(github), "draft") == ["/eval draft checkout:ship"]
    assert "did you mean `checkout:ship`" in command("/eval draft checkout:shop").answer
    [accept] = offered(command("/eval draft").answer, "accept")
    assert "Safe to merge" in command(accept).answer


def test_the_offered_draft_reaches_the_untested_line(github, origin, job, command, model):
    def chat(rule):
        prompt = f"Hello.\n{{% if trigger.angry %}}{rule}{{% endif %}}"
        return {"workflows/chat.yaml": {"steps": {"greet": {"kind": "llm", "prompt": prompt}}}}

    calm = "step: greet\ntrigger: {angry: false}\nexpect: [contains: hello]"
    origin.commit(chat("Say sorry.") | {"evalbot.yaml": settings(model), "evals/chat/a.yaml": calm})
    model.respond = drafting(calm.replace("false", "true"))
    job(pull_request(github, chat("Offer a refund."))).evalbot()
    assert "Not fully tested: prompt text" in report_on(github)
    [accept] = offered(command(*offered(report_on(github), "draft")).answer, "accept")
    assert "Safe to merge" in command(accept).answer


def test_on_the_tracking_issue_edits_become_a_checked_pull_request(github, origin, command, model):
    greet = {"kind": "llm", "prompt": "Hello"}
    origin.commit(
        BROKEN
        | {"evalbot.yaml": settings(model), "workflows/chat.yaml": {"steps": {"greet": greet}}}
    )
    main, number = github.tip("main"), github.add_issue(ACTIONS, NIGHTLY)["number"]
    done = command("/eval rerun shop", number=number)
    assert (done.code, "1 failed" in done.answer, github.statuses) == (1, True, [])

    done = command("/eval ignore shop/three\n/eval never greet", number=number)
    [opened] = github.pulls
    assert (f"#{opened}" in done.answer, github.tip("main")) == (True, main)
    assert state_of(github, opened) == "success"
    close_pull(github, opened, merged=True)
    assert all(word in origin.read("evals/decisions.yaml") for word in ("shop/three", "chat:greet"))


def test_on_the_tracking_issue_a_fix_becomes_a_pull_request(github, origin, command):
    origin.commit(TILL | rules("total += 2"))
    done = command("/eval fix --pr", number=github.add_issue(ACTIONS, NIGHTLY)["number"])
    [opened] = github.pulls
    assert (done.code, "1 fixed" in report_on(github, opened)) == (0, True), done.answer


def test_another_bots_issue_is_not_the_tracking_issue(github, command):
    done = command("/eval rerun", number=github.add_issue("other[bot]", NIGHTLY)["number"])
    assert (done.outputs, done.answer) == ({"gate": "skipped"}, "")

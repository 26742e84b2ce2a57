"""action.yml, from installing evalbot to the comment."""

import shutil
from pathlib import Path

import pytest

from tests.github.files import BASE, BROKEN, asking, below
from tests.support.github_events import comment as comment_on
from tests.support.github_events import pull_request, sample
from tests.support.github_state import Token
from tests.support.needs import docker_image
from tests.support.repos import settings
from tests.support.runner import Job
from tests.support.runner_action import Action


def support(refund, route, subject_key):
    steps = {
        "order": {"kind": "python", "code": "return trigger"},
        "classify": {"kind": "llm", "prompt": "Classify {{ trigger.body }}"},
        "refund": {"kind": "python", "code": f"return steps['order']['output']['total'] {refund}"},
        "route": {"kind": "javascript", "code": f"return {route};"},
        subject_key: {"kind": "python", "code": "return f\"Order {trigger['id']}\""},
    }
    return {"workflows/support.yaml": {"steps": steps}}


EVALS = {
    "evals/support/large.yaml": """
        step: refund
        steps: {order: {output: {total: 900}}}
        expect:
          - equals: false
        """,
    "evals/support/queue.yaml": """
        step: route
        steps: {classify: {output: {text: billing}}}
        expect: [equals: billing]
        """,
    "evals/support/subject.yaml": "step: subject\ntrigger: {id: 17}\nexpect: [contains: '17']",
}
# Python would take these for its own modules, if it looked in the checkout.
SHADOWS = dict.fromkeys(("pip.py", "venv.py", "evalbot.py", "click.py"), "raise SystemExit(99)")


@pytest.fixture
def action(tmp_path):
    return Action(tmp_path)


@pytest.fixture
def start(tmp_path, github):
    """Starts a job on a fresh runner."""

    def start(event):
        shutil.rmtree(tmp_path / "a runner", ignore_errors=True)
        return Job(tmp_path / "a runner", github, event)

    return start


@pytest.mark.timeout(900)
def test_a_pull_request_goes_red_then_green_through_the_action(
    github, origin, model, action, start, tmp_path
):
    env = {"EVALBOT_IMAGE": docker_image(), "PYTHONPATH": "."}
    model.respond = "hello"
    workflow = support("< 100", "steps.classify.output.text", "subject")
    origin.commit(workflow | EVALS | SHADOWS | {"evalbot.yaml": settings(model, sandbox={})})

    # A run of one eval by hand leaves the installation for the pull requests.
    by_hand = sample("workflow_dispatch", github.tip("main"))
    by_hand.payload |= {"ref": "refs/heads/main", "inputs": {"selector": "support/subject"}}
    done = action.run(start(by_hand), env=env)
    assert (done.code, len(action.caches)) == (0, 1), done.log

    broken = support("< 10_000", "steps.order.output.queue", "title") | asking("Say hello")
    first = pull_request(github, broken)
    job = start(first)
    done = action.run(job, env=env)
    assert done.code == 1, done.log
    assert "Install evalbot" not in action.seconds
    [comment] = github.comments
    verdict = "Do not merge: 1 regression, 1 stale eval, 1 orphaned eval"
    status = github.status(first.head)
    assert (status["state"], status["description"]) == ("failure", verdict)
    assert comment["body"].startswith(f"<!-- evalbot -->\n### ❌ {verdict}\n")
    for words in (
        "| `support/large` | `refund` | current | ✅ | ❌ **regression** |",
        "- expected: false\n+ actual:   true",
        "`support/queue` is stale: the eval has no fixture for `steps.order`",
        "`support/subject` is orphaned: `subject` was renamed; write `step: title`",
    ):
        assert words in comment["body"]
        assert words in done.summary
    assert (done.outputs["gate"], done.report["sandbox"]) == ("failed", "docker")
    assert all(done.outputs.values())
    assert list(github.artifacts) == ["evalbot---page.html"]
    assert done.summary.endswith("/artifacts/evalbot---page.html)\n")
    assert done.commands[0].properties["file"] == "evals/support/large.yaml"
    assert job.checkout.git("status", "--porcelain", "--ignored") == ""
    assert len(github.requests) <= 10
    assert (len(action.caches), len(model.requests)) == (2, 1)

    mended = support("<= 99", "steps.classify.output.text.trim()", "title")
    mended["evals/support/subject.yaml"] = EVALS["evals/support/subject.yaml"].replace(
        "step: subject", "step: title"
    )
    second = pull_request(github, mended)
    done = action.run(start(second), env=env)
    assert done.code == 0, done.log
    assert [c["id"] for c in github.comments] == [comment["id"]]
    assert comment["body"].startswith("<!-- evalbot -->\n### ✅ Safe to merge: 4 evals passed\n")
    assert [github.status(e.head)["state"] for e in (first, second)] == ["failure", "success"]
    # The reply that the failed job saved was restored, and there was nothing new to save.
    assert (len(action.caches), len(model.requests)) == (2, 1)

    # The other inputs are tried here too, since installing takes most of the test's time.
    origin.commit(below("my $app", BASE | {"evalbot.yaml": settings(model)}))
    third = pull_request(github, below("my $app", BROKEN | asking("Say hello")), number=8)
    github.tokens["ghs_0fAnApp"] = Token("shop-ci[bot]")
    inputs = {"working-directory": "my $app", "name": "app", "cache": "false"}
    # In the last job, whose installation is used again.
    job = Job(tmp_path / "a runner", github, third)
    done = action.run(job, inputs | {"shard": "1/1"}, env)
    assert (done.code, done.outputs["errors"], done.report["sandbox"]) == (1, "0", "local")
    assert not {"Install evalbot", "Restore model replies"} & action.seconds.keys()
    of_the_shard = ["evalbot-app--shard-1", "evalbot-app--page-1.html"]
    assert (list(github.artifacts)[1:], len(github.comments)) == (of_the_shard, 1)
    inputs["upload-html"] = "false"
    done = action.run(job, inputs | {"merge": "true", "token": "ghs_0fAnApp"}, env)
    assert (done.code, github.status(third.head, "evalbot/app")["state"]) == (1, "failure")
    assert github.comments[-1]["login"] == "shop-ci[bot]"
    assert list(github.artifacts)[1:] == of_the_shard
    assert (len(action.caches), len(model.requests)) == (2, 1)

    # Jobs that may commit run no code from the cache. Here they have nowhere else to get any.
    for event in (by_hand, comment_on(github, "/eval help")):
        job = start(event)
        done = action.run(job, env={"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": ""})
        assert (done.code, "uv==" in done.log, "Run evalbot" in action.seconds) == (1, True, False)


@pytest.mark.parametrize("name", ["cache", "merge", "upload-html"])
def test_a_misspelt_switch_is_refused(github, action, start, name):
    done = action.run(start(pull_request(github, BROKEN)), {name: "yes"})
    assert (done.code, done.said("error")) == (2, [f"The {name} input takes true or false."])


def test_the_python_input_is_what_installs(github, action, start, tmp_path):
    python = Path(tmp_path, "own python")
    python.write_text("#!/bin/sh\nexit 42\n")
    python.chmod(0o755)
    assert action.run(start(pull_request(github, BROKEN)), {"python": str(python)}).code == 42

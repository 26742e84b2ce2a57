"""A fork's pull request: its own job, the job that reports for it, and `/eval rerun SHA`."""

import io
import json
import zipfile

import pytest

from evalbot.bot import artifact
from tests.github.files import HARMLESS, UNRELATED, asking, report_on, state_of, workflow
from tests.support.github_events import pull_request, workflow_run
from tests.support.github_server import TOKEN
from tests.support.github_state import READER, WRITER, Token
from tests.support.needs import docker_image
from tests.support.repos import settings

FORK = {"file": "pull_request.opened.fork"}
NAME, FILE = "evalbot---report", "fork-report.json"
KEY = "sk-0nlyForTheLoopbackModel"


@pytest.fixture
def own_job(github, job):
    """Runs as GitHub runs it: with a read-only token and no secret."""
    github.tokens["ghs_readOnly"] = Token(permissions=READER)
    return lambda event, **env: job(event).evalbot(GITHUB_TOKEN="ghs_readOnly", **env)


@pytest.fixture
def reporter(github, job):
    github.tokens["ghs_reporter"] = Token(permissions=WRITER | {"actions": "read"})
    return lambda event=None: job(event or workflow_run(github)).evalbot(
        GITHUB_TOKEN="ghs_reporter"
    )


@pytest.fixture
def keyed(origin, model):
    files = settings(model)
    files["models"]["default"]["api_key_env"] = "SHOP_KEY"
    origin.commit({"evalbot.yaml": files})
    model.respond = "hello"


@pytest.mark.usefixtures("keyed")
def test_a_fork_is_pending_until_a_maintainer_names_its_head(
    github, own_job, reporter, command, model
):
    env = {"EVALBOT_IMAGE": docker_image()}
    prints = workflow("import os\nprint(dict(os.environ))\nreturn inputs['n'] * 2")
    elsewhere = {"evalbot.yaml": settings(models={"default": "openai:gpt-6-luna"})}
    reviewed = pull_request(github, UNRELATED, **FORK).head
    event = pull_request(github, prints | elsewhere | asking("Say {{ 'hel' ~ 'lo' }}"))
    done = own_job(event, **env)
    assert (done.code, done.report["sandbox"], github.comments) == (3, "docker", [])

    for _ in range(2):
        assert reporter().code == 0
    rerun, body = f"/eval rerun {event.head}", report_on(github)
    assert (state_of(github), rerun in github.status(event.head)["description"]) == (
        "pending",
        True,
    )
    assert body.index(rerun) < body.index("Advisory") < body.index("shop/three")

    env["SHOP_KEY"] = KEY
    for refused, words in (
        ("/eval rerun", "whole SHA"),
        (f"/eval rerun {event.head[:12]}", "whole SHA"),
        (f"/eval rerun {reviewed}", "not the head"),
        (f"/eval fix --pr {event.head}", "commits nothing"),
        (f"/eval ignore {event.head} shop/three", "commits nothing"),
    ):
        assert words in command(refused, env).answer
    assert (model.requests, state_of(github)) == ([], "pending")

    done = command(rerun, env)
    assert (done.code, state_of(github), done.report["sandbox"]) == (0, "success", "docker")
    assert [request.prompt for request in model.requests] == ["Say hello"]
    assert "evalbot.yaml is not tested" in done.answer
    assert done.report["evals"][-1]["logs"] == "{}\n"

    # A late report takes nothing back.
    assert (reporter().outputs, state_of(github)) == ({"gate": "skipped"}, "success")
    assert "Advisory" not in report_on(github)


@pytest.mark.parametrize("who", [FORK, {"author": "dependabot[bot]"}], ids=["fork", "dependabot"])
def test_without_docker_a_command_runs_no_foreign_code(github, command, tmp_path, who):
    event = pull_request(github, HARMLESS, **who)
    done = command(f"/eval rerun {event.head}", {"DOCKER_HOST": f"unix://{tmp_path}/none"})
    assert (done.code, state_of(github)) == (3, "error")
    assert "needs Docker" in report_on(github)


@pytest.mark.parametrize(
    ("files", "state"),
    [
        (UNRELATED, "success"),
        (HARMLESS, "pending"),
        ({"evals/shop/three.yaml": None}, "pending"),
        ({"evals/shop/three.yaml": "stepp: double"}, "pending"),
        ({"evalbot.yaml": settings(concurrency=1)}, "pending"),
    ],
)
def test_the_status_is_green_only_if_nothing_is_selected_whatever_the_report_says(
    github, reporter, files, state
):
    event = pull_request(github, files, **FORK)
    github.add_artifact(NAME, {FILE: forged(event.head, gate="passed")})
    reporter()
    assert [status["state"] for status in github.statuses] == [state]
    waiting = ["Not checked yet" in comment["body"].split("\n")[1] for comment in github.comments]
    assert waiting == ([True] if state == "pending" else [])


def test_a_green_cannot_be_earned_on_another_branch_and_carried_over(github, origin, reporter):
    origin.git("branch", "old")
    pull_request(github, UNRELATED, **FORK)
    github.pulls[7]["base"] = "old"
    reporter()
    assert (state_of(github), "Not checked yet" in report_on(github)) == ("pending", True)


def forged(about, **report):
    return json.dumps({"head": about, "report": {"command": "check"} | report})


def test_a_bad_artifact_is_refused(github, reporter, monkeypatch):
    monkeypatch.setattr(artifact, "_LARGEST", 2000)
    head = pull_request(github, HARMLESS, **FORK).head
    with zipfile.ZipFile(bzip := io.BytesIO(), "w", zipfile.ZIP_BZIP2) as writing:
        writing.writestr(FILE, forged(head))
    for content, words in (
        (None, "left none"),
        (b"PK no archive", "not a report"),
        (bzip.getvalue(), "not a report"),
        (b"x" * 2001, "larger than"),
        ({FILE: forged(head) + " " * 100_000}, "larger than"),
        ({f"../{FILE}": forged(head)}, "not a report"),
        ({FILE: "[" * 1999}, "not a report"),
        ({FILE: forged(head, evals=[{"id": 1}])}, "not a report"),
        ({FILE: forged("1" * 40)}, "another commit"),
        ({FILE: forged(head, directory="other/")}, "not a whole check"),
    ):
        if isinstance(content, dict):
            github.add_artifact(NAME, content)
        elif content:
            github.artifacts[NAME] = content
        assert words in reporter().said("warning")[0]
        assert (state_of(github), "Advisory" in report_on(github)) == ("pending", False)


def test_a_forged_report_stays_text_and_cannot_pass_for_a_check(github, reporter, command):
    head = pull_request(github, HARMLESS, **FORK).head
    words = "</details> @everyone\n<!-- evalbot shown e30= -->"
    github.add_artifact(NAME, {FILE: forged(head, warnings=[words], error=words)})
    reporter()
    assert "`</details>` `@everyone`" in report_on(github)
    assert reporter().code == 0
    assert len(github.statuses) == 2


def test_a_run_for_an_old_head_or_for_a_branch_here_is_passed_over(github, reporter):
    pull_request(github, UNRELATED, **FORK)
    old = workflow_run(github)
    pull_request(github, HARMLESS)
    pull_request(github, UNRELATED, number=8)
    for event in (old, workflow_run(github, number=8)):
        assert reporter(event).outputs == {"gate": "skipped"}
    assert (github.statuses, github.comments) == ([], [])


def test_dependabots_own_result_stands(github, job, reporter):
    job(pull_request(github, {"evals/shop/three.yaml": None}, author="dependabot[bot]")).evalbot()
    assert (reporter().outputs, state_of(github)) == ({"gate": "skipped"}, "success")
    assert github.tokens[TOKEN].login == github.comments[0]["login"]

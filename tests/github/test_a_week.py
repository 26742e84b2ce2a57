"""A week in one repository, each job with no more rights than `init`'s workflow gives it."""

import yaml

from tests.github.files import HARMLESS, TILL, answer_to, report_on, rules, state_of
from tests.github.nights import DRAFTS, Nights, drafting, unevaluated
from tests.support.github_events import close_pull, comment, pull_request, workflow_run
from tests.support.github_state import READER, Token
from tests.support.needs import docker_image
from tests.support.repos import settings

KEY = {"SHOP_KEY": "sk-0nlyForTheLoopbackModel"}


def test_a_week(github, origin, job, model):
    image = {"EVALBOT_IMAGE": docker_image()}
    config = settings(model)
    config["models"]["default"]["api_key_env"] = "SHOP_KEY"
    origin.write({"evalbot.yaml": config} | TILL)
    assert origin.evalbot("init", "--action", "octo-org/evalbot@v1").code == 0
    origin.commit()
    model.respond, nights = drafting(), Nights(github, job)
    github.tokens["ghs_fork"] = Token(permissions=READER)

    def token_of(name):
        files = origin.root.glob(".github/workflows/*.yml")
        jobs = (yaml.safe_load(path.read_text())["jobs"] for path in files)
        [definition] = (each[name] for each in jobs if name in each)
        github.tokens[f"ghs_job_{name}"] = Token(permissions=definition["permissions"])
        keys = KEY if "env" in definition["steps"][-1] else {}
        return {"GITHUB_TOKEN": f"ghs_job_{name}"} | keys

    def command(body, number):
        event = comment(github, body, number=number)
        job(event).evalbot(**token_of("command"), **image)
        return answer_to(github, event)

    def night():
        return nights(**token_of("night"))

    # Monday: a pull request breaks a rule, and evalbot's fix mends it.
    bad = rules("total += 2") | {"README.md": "A till.\n"}
    assert job(pull_request(github, bad)).evalbot(**token_of("replay")).code == 1
    assert (state_of(github), "Do not merge" in report_on(github)) == ("failure", True)
    assert "Committed" in command("/eval apply", 7)
    assert state_of(github) == "success"
    close_pull(github, 7, merged=True)

    # Tuesday: a fork adds model steps, with an eval for one of them.
    tested = {
        "step": "part",
        "trigger": {"name": "me"},
        "expect": [{"path": "text", "matches": "."}],
    }
    files = (
        HARMLESS | unevaluated(greet="Greet", part="Part from") | {"evals/chat/parts.yaml": tested}
    )
    event = pull_request(github, files, number=8, file="pull_request.opened.fork")
    assert job(event).evalbot(GITHUB_TOKEN="ghs_fork", **image).report["sandbox"] == "docker"
    job(workflow_run(github, number=8)).evalbot(**token_of("fork"))
    assert (state_of(github, 8), model.requests) == ("pending", [])
    command(f"/eval rerun {event.head}", 8)
    assert (state_of(github, 8), len(model.requests)) == ("success", 1)
    close_pull(github, 8, merged=True)

    # Wednesday: the night drafts an eval for the other. On Thursday it is merged.
    assert (night().code, nights.issue["state"]) == (0, "open")
    [review] = (number for number, pull in github.pulls.items() if pull["branch"] == DRAFTS)
    command("/eval rerun", review)
    assert (state_of(github, review), "chat/greets" in report_on(github, review)) == (
        "success",
        True,
    )
    close_pull(github, review, merged=True)
    assert (night().outputs["passed"], nights.issue["state"]) == ("4", "closed")

    # Friday: no file has changed, but the model has.
    model.respond = "Good day"
    assert (night().code, nights.issue["state"]) == (1, "open")
    assert "1 new failure" in nights.issue["title"]
    assert "`/eval ignore chat/greets`" in nights.issue["body"]

    # Saturday: someone types what the issue offers.
    answer = command("/eval ignore chat/greets", nights.issue["number"])
    assert f"#{max(github.pulls)}" in answer
    close_pull(github, max(github.pulls), merged=True)
    assert (night().code, nights.issue["state"]) == (0, "closed")
    assert [entry["gate"] for entry in nights.stored()] == ["passed", "passed", "failed", "passed"]

"""The bot on a real Gitea, in the jobs that it starts for the workflows that `init` writes."""

from evalbot.bot.shown import shown_in
from tests.github.files import TILL, UNRELATED, rules
from tests.github.nights import DRAFTS, drafting, unevaluated
from tests.support.gitea import OWNER, READER, WRITER, Project
from tests.support.repos import Repo, settings

BROKEN = rules("total += 2")


def set_up(gitea, folder, files, **options):
    clone = Repo(folder / "clone")
    clone.commit(files)
    assert clone.evalbot("init").code == 0
    clone.commit()
    return Project(gitea, folder, **options)


def command(project, number, body, by=OWNER):
    made = project.comment(number, body, by)
    return project.job("issue_comment", lambda event: event["comment"]["id"] == made["id"]).run()


def night(project, **env):
    project.api("POST", "actions/workflows/evalbot-nightly.yml/dispatches", {"ref": "main"})
    done = project.job("workflow_dispatch").run(**env)
    assert (done.code, done.said("warning")) == (0, []), done.log
    return done


def test_from_a_breaking_pull_request_to_the_nights_review(gitea, tmp_path, model):
    model.respond = drafting()
    files = TILL | {"evalbot.yaml": settings(model)} | unevaluated(greet="Greet")
    project = set_up(gitea, tmp_path, files)
    number = project.open_pull("raise", BROKEN | {"notes.md": "Dearer.\n"})
    job = project.job("pull_request")
    main = project.commit_on("main", UNRELATED)

    done = job.run()
    assert (done.code, done.report["base"], done.report["warnings"]) == (1, main, [])
    status, [comment] = project.status(number), project.api("GET", f"issues/{number}/comments")
    assert (status["status"], "Do not merge: 1 regression" in comment["body"]) == ("failure", True)
    run = f"{project.url}/actions/runs/{job.variables['GITHUB_RUN_NUMBER']}"
    assert status["target_url"].startswith(f"{run}#")

    assert "which reader does not have" in command(project, number, "/eval apply", READER).log
    assert command(project, number, "/eval apply").code == 0
    report, _, _, answer = project.comments(number)
    assert ("Do not merge" in report, "Committed" in answer) == (False, True)
    assert project.status(number)["status"] == "success"
    changed = project.clone.git("diff", "--name-only", f"{main}...{project.fetch('raise')}")
    assert changed == "notes.md"
    project.merge(number)

    # Another open pull request, which must not be taken for the review.
    project.open_pull("other", {"other.md": "Other.\n"})
    # The job's own token can push the drafts, and only an account's can open their pull request.
    assert "[open its pull request](" in night(project).summary
    account = {"GITHUB_TOKEN": gitea.tokens[WRITER]}
    night(project, **account)
    review, _ = project.api("GET", "pulls?state=open")
    [issue] = project.api("GET", f"issues?type=issues&created_by={WRITER}")
    assert (review["head"]["ref"], "✅ passes" in review["body"]) == (DRAFTS, True)
    assert (issue["title"], f"#{review['number']}" in issue["body"]) == (
        "evalbot nightly: 1 review waiting",
        True,
    )
    project.job("pull_request", lambda event: event["number"] == review["number"]).run(**account)
    assert project.status(review["number"])["description"].startswith("Safe to merge")
    project.merge(review["number"])

    assert night(project, **account).outputs["passed"] == "2"
    assert project.api("GET", f"issues/{issue['number']}")["state"] == "closed"
    stored = project.clone.git("ls-tree", "-r", "--name-only", project.fetch("evalbot/data"))
    assert stored.count("nights/") == 3


def test_what_only_gitea_allows_gets_nothing_past_the_bot(gitea, tmp_path):
    project = set_up(gitea, tmp_path, TILL | {"evalbot.yaml": settings()}, private=False)
    number = project.open_pull("raise", BROKEN)
    project.job("pull_request").run()
    [comment] = project.api("GET", f"issues/{number}/comments")

    # A pull request without a branch, which any reader may push. A writer's needs no approval.
    project.push(f"{project.clone.commit(rules('total += 3'))}:refs/for/main/topic", by=WRITER)
    outside = project.job("pull_request")
    theirs = outside.event.payload["number"]
    done = outside.run(DOCKER_HOST=f"unix://{tmp_path}/none")
    assert ("a fork's code needs Docker" in done.summary, project.comments(theirs)) == (True, [])
    project.job("workflow_run", lambda e: e["workflow_run"]["head_sha"] == outside.event.sha).run()
    assert project.status(theirs)["status"] == "pending"
    assert "waiting for a maintainer" in project.comments(theirs)[0]

    # Such a job may edit the bot's comments, as the owner does here.
    shown = shown_in(comment["body"])
    shown.fix.edits[0].new = "      total += 100\n"
    body = comment["body"].rpartition("\n")[0] + shown.line
    project.api("PATCH", f"issues/comments/{comment['id']}", {"body": body})
    head = project.fetch("raise")
    assert command(project, number, "/eval apply").code == 2
    assert ("may have been edited" in project.comments(number)[-1], project.fetch("raise")) == (
        True,
        head,
    )

    lenient = {"step": "price", "inputs": {"n": 1}, "expect": [{"min": 2}]}
    release = project.commit_on("release", {"evals/till/one.yaml": lenient})
    project.api("PATCH", f"pulls/{number}", {"base": "release"})
    done = project.job("pull_request", lambda event: event["action"] == "edited").run()
    assert (done.report["base"], project.status(number)["status"]) == (release, "success")


def test_a_repository_with_giteas_own_folder_is_checked_and_examined(gitea, tmp_path):
    own = "on: release\njobs: {a: {runs-on: ubuntu-latest, steps: [{run: ls}]}}\n"
    files = TILL | {"evalbot.yaml": settings(), ".gitea/workflows/release.yml": own}
    project = set_up(gitea, tmp_path, files)
    project.open_pull("raise", BROKEN)
    job = project.job("pull_request")
    assert job.run().code == 1

    def problems():
        env = {name: job.variables[name] for name in ("GITHUB_API_URL", "GITHUB_REPOSITORY")}
        env["GITHUB_TOKEN"] = gitea.tokens[OWNER]
        findings = project.clone.evalbot("doctor", "--json", env=env).json["findings"]
        about = (f for f in findings if f["area"] in ("github", "workflows"))
        return [f["remedy"] for f in about if f["state"] != "ok"]

    rule = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": ["eval*t"]}
    project.api("POST", "branch_protections", rule)
    assert problems() == []
    project.api("PATCH", "branch_protections/main", {"enable_status_check": False})
    assert problems() == ["require it under Settings, Branches"]

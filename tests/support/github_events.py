"""Things that people do in the repository, each with the payload that GitHub sends for it."""

from dataclasses import dataclass

from tests.support.github_state import FORK, MAINTAINER, REPOSITORY, RUN_ID, user

ZERO = "0" * 40


@dataclass
class Event:
    name: str
    payload: dict
    # GITHUB_SHA, and the commit that is checked out.
    sha: str

    @property
    def head(self):
        return self.payload["pull_request"]["head"]["sha"]


def sample(kind, sha):
    """The start of an event. `kind` is its name, then any action and variant, joined by dots."""
    name, *rest = kind.split(".")
    payload = {"action": rest[0]} if rest else {}
    if name != "schedule":
        payload["repository"] = {
            "full_name": REPOSITORY,
            "default_branch": "main",
            "private": False,
        }
    return Event(name, payload, sha)


def commit_on(origin, branch, files):
    """A branch that does not exist starts from main."""
    is_new = not origin.git("branch", "--list", branch)
    origin.git("switch", *["--create"] * is_new, branch)
    sha = origin.commit(files)
    origin.git("switch", "main")
    return sha


def pull_request(github, files, *, number=7, file=None, author=None):
    """Opens the pull request with these changes, or pushes them to it."""
    origin, is_new = github.origin, number not in github.pulls
    file = file or f"pull_request.{'opened' if is_new else 'synchronize'}"
    if is_new:
        repository = FORK if file.endswith(".fork") else REPOSITORY
        github.add_pull(f"pull-{number}", author or "octocat", number=number, repository=repository)
    pull = github.pulls[number]
    head = commit_on(origin, pull["branch"], files)
    tree = origin.git("merge-tree", "--write-tree", "main", head)
    merge = origin.git("commit-tree", tree, "-p", "main", "-p", head, "-m", "Merge")
    origin.git("update-ref", f"refs/pull/{number}/merge", merge)
    return _about_pull(github, number, sample(file, merge))


def close_pull(github, number, *, merged):
    origin, pull = github.origin, github.pulls[number]
    pull |= {"state": "closed", "merged": merged, "last_head": github.head(number)}
    if merged:
        origin.git("merge", "--no-ff", "--no-edit", pull["branch"])
    event = sample("pull_request.closed", origin.git("rev-parse", "main"))
    return _about_pull(github, number, event)


def _about_pull(github, number, event):
    event.payload |= {"number": number, "pull_request": github.shown_pull(number)}
    return event


def comment(github, body, *, number=7, author=MAINTAINER, action="created"):
    """On a pull request or an issue. The job runs on the default branch."""
    event = sample(f"issue_comment.{action}", github.origin.git("rev-parse", "main"))
    made = github.add_comment(number, author, body)
    event.payload["issue"] = github.shown_issue(github.thread(number))
    event.payload["comment"] = {"id": made["id"], "body": body, "user": user(author)}
    return event


def workflow_run(github, *, number=7):
    """The end of the run that checked the pull request's present head."""
    head = github.shown_pull(number)["head"]
    event = sample("workflow_run.completed", github.origin.git("rev-parse", "main"))
    event.payload["workflow_run"] = {
        "id": RUN_ID,
        "event": "pull_request",
        "head_sha": head["sha"],
        "head_branch": head["ref"],
        "head_repository": {"full_name": head["repo"]["full_name"]},
    }
    return event


def merge_group(github, files, *, number=7, after=None):
    """`after` is the event of the entry before this one."""
    base = after.sha if after else github.origin.git("rev-parse", "main")
    github.origin.git("branch", branch := f"gh-readonly-queue/main/pr-{number}-{base}", base)
    head = commit_on(github.origin, branch, files)
    event = sample("merge_group.checks_requested", head)
    event.payload["merge_group"] = {
        "base_ref": "refs/heads/main",
        "base_sha": base,
        "head_sha": head,
    }
    return event


def push(branch, before, after):
    event = sample("push", after)
    event.payload |= {"ref": f"refs/heads/{branch}", "before": before, "after": after}
    event.payload |= {"created": before == ZERO, "deleted": after == ZERO}
    return event

"""Things that people do in the repository, each with GitHub's real payload for it."""

import json
from dataclasses import dataclass

from tests.support.github_state import REPOSITORY
from tests.support.needs import shared_path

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


def sample(file, sha):
    payload = json.loads(shared_path(f"data/github/events/{file}.json").read_text())
    if "repository" in payload:
        payload["repository"] |= {"full_name": REPOSITORY, "default_branch": "main"}
    return Event(file.partition(".")[0], payload, sha)


def commit_on(origin, branch, files):
    """A branch that does not exist starts from main."""
    is_new = not origin.git("branch", "--list", branch)
    origin.git("switch", *["--create"] * is_new, branch)
    sha = origin.commit(files)
    origin.git("switch", "main")
    return sha


def pull_request(github, files, *, number=7, file=None, author=None):
    """Opens the pull request with these changes, or pushes them to it."""
    origin = github.origin
    file = file or f"pull_request.{'synchronize' if number in github.heads else 'opened'}"
    head = github.heads[number] = commit_on(origin, f"pull-{number}", files)
    tree = origin.git("merge-tree", "--write-tree", "main", head)
    merge = origin.git("commit-tree", tree, "-p", "main", "-p", head, "-m", "Merge")
    origin.git("update-ref", f"refs/pull/{number}/merge", merge)

    event = sample(file, merge)
    pull = event.payload["pull_request"]
    event.payload["number"] = pull["number"] = number
    pull["head"]["sha"], pull["base"]["sha"] = head, origin.git("rev-parse", "main")
    for side in ("base",) if file.endswith(".fork") else ("base", "head"):
        pull[side]["repo"]["full_name"] = REPOSITORY
    if author:
        pull["user"]["login"] = event.payload["sender"]["login"] = author
    return event


def merge_group(github, files):
    head = commit_on(github.origin, "gh-readonly-queue/main/pr-7", files)
    event = sample("merge_group.checks_requested", head)
    base = github.origin.git("rev-parse", "main")
    event.payload["merge_group"] |= {"base_sha": base, "head_sha": head}
    return event


def push(branch, before, after):
    event = sample("push", after)
    event.payload |= {"ref": f"refs/heads/{branch}", "before": before, "after": after}
    event.payload |= {"created": before == ZERO, "deleted": after == ZERO}
    return event

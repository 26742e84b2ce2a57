"""The fake GitHub's pull requests and reviews. A fork's branch is kept in the one remote too."""

import re

from tests.support.github_state import ACTIONS, REPOSITORY, Refusal, body_of, invalid, user


class Pulls:
    def add_pull(self, branch, login, *, number=None, **facts):
        number = number or self.next_number()
        pull = {"number": number, "branch": branch, "login": login, "repository": REPOSITORY}
        pull |= {"base": "main", "title": "A change", "body": "", "state": "open", "merged": False}
        self.pulls[number] = pull | facts
        return self.pulls[number]

    def head(self, number):
        """It follows the branch while the pull request is open."""
        pull = self.pulls[number]
        if pull["state"] == "open" or "last_head" not in pull:
            pull["last_head"] = self.tip(pull["branch"])
        return pull["last_head"]

    def shown_pull(self, number):
        pull = self.pulls[number]
        return {key: pull[key] for key in ("number", "title", "body", "state")} | {
            "url": f"{self.api_url}/repos/{REPOSITORY}/pulls/{number}",
            "html_url": f"{self.url}/{REPOSITORY}/pull/{number}",
            "user": user(pull["login"]),
            "merged_at": "2026-01-01T00:00:00Z" if pull["merged"] else None,
            "head": _side(pull["repository"], pull["branch"], self.head(number)),
            "base": _side(REPOSITORY, pull["base"], self.tip(pull["base"])),
        }

    def pulls_get(self, request, pull_number):
        pull = self._pull(request, pull_number, "read")
        return 200, self.shown_pull(pull["number"]) | {"merged": pull["merged"]}

    def pulls_list(self, request):
        request.require("pull-requests", "read")
        state, head = request.query.get("state", "open"), request.query.get("head", "")
        return 200, [
            self.shown_pull(number)
            for number, pull in sorted(self.pulls.items(), reverse=True)
            if state in ("all", pull["state"]) and request.query.get("base") in (None, pull["base"])
            # GitHub ignores a `head` without its owner.
            if ":" not in head or head == _label(pull["repository"], pull["branch"])
        ]

    def repos_list_pull_requests_associated_with_commit(self, request, commit_sha):
        request.require("pull-requests", "read")
        own = [number for number, pull in self.pulls.items() if pull["repository"] == REPOSITORY]
        return 200, [self.shown_pull(number) for number in own if self.head(number) == commit_sha]

    def pulls_create(self, request):
        request.require("pull-requests", "write")
        if request.token.login == ACTIONS and not self.actions_may_open_pulls:
            raise Refusal(
                403, "GitHub Actions is not permitted to create or approve pull requests."
            )
        branch, base = request.body["head"].rpartition(":")[2], request.body["base"]
        if not (self.tip(branch) and self.tip(base)):
            raise invalid("head or base is invalid")
        if not self.origin.git("rev-list", f"{self.tip(base)}..{self.tip(branch)}"):
            raise invalid(f"No commits between {base} and {branch}")
        wanted = {"branch": branch, "base": base, "repository": REPOSITORY, "state": "open"}
        if any(wanted.items() <= pull.items() for pull in self.pulls.values()):
            raise invalid(f"A pull request already exists for {_label(REPOSITORY, branch)}.")
        facts = {"base": base, "title": request.body["title"], "body": body_of(request)}
        return 201, self.shown_pull(self.add_pull(branch, request.token.login, **facts)["number"])

    def pulls_update(self, request, pull_number):
        pull = self._pull(request, pull_number, "write")
        body_of(request)
        self.head(pull["number"])
        pull |= request.body
        return 200, self.shown_pull(pull["number"])

    def pulls_list_reviews(self, request, pull_number):
        number = self._pull(request, pull_number, "read")["number"]
        return 200, [_shown_review(r) for r in self.reviews if r["number"] == number]

    def pulls_create_review(self, request, pull_number):
        pull = self._pull(request, pull_number, "write")
        assert request.body.get("event"), "a review without `event` stays pending"
        body_of(request)
        for remark in request.body.get("comments", ()):
            first, last = remark.get("start_line", remark["line"]), remark["line"]
            hunks = self._hunks(pull["base"], request.body["commit_id"], remark["path"])
            if remark.get("start_line") == last or not any(first in h and last in h for h in hunks):
                raise Refusal(422, "Unprocessable Entity", errors=["Line could not be resolved"])
        facts = {"id": next(self._ids), "number": pull["number"], "login": request.token.login}
        self.reviews.append(request.body | facts)
        return 200, _shown_review(self.reviews[-1])

    def _hunks(self, base, head, path):
        diff = self.origin.git("diff", f"{self.tip(base)}...{head}", "--", path)
        headers = re.findall(r"^@@ \S+ \+(\d+)(?:,(\d+))? @@", diff, re.M)
        return [range(int(start), int(start) + int(count or 1)) for start, count in headers]

    def _pull(self, request, number, level):
        request.require("pull-requests", level)
        if int(number) not in self.pulls:
            raise Refusal(404, "Not Found")
        return self.pulls[int(number)]


def _label(repository, branch):
    return f"{repository.partition('/')[0]}:{branch}"


def _side(repository, branch, sha):
    repo = {"full_name": repository, "default_branch": "main"}
    return {"sha": sha, "ref": branch, "label": _label(repository, branch), "repo": repo}


def _shown_review(review):
    facts = {key: review[key] for key in ("id", "body", "commit_id")}
    return facts | {"user": user(review["login"]), "state": "COMMENTED"}

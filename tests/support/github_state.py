"""What the fake GitHub holds, and one method for each operation, named after its id."""

import itertools
from dataclasses import dataclass, field

REPOSITORY = "octo-org/support"
ACTIONS = "github-actions[bot]"
WRITER = {"contents": "read", "pull-requests": "write", "statuses": "write"}
READER = {"contents": "read", "pull-requests": "read"}


@dataclass
class Token:
    login: str = ACTIONS
    permissions: dict = field(default_factory=lambda: dict(WRITER))

    def may(self, permission, level):
        return self.permissions.get(permission) in (level, "write")


class Refusal(Exception):
    def __init__(self, status, message, headers=None, **more):
        self.status, self.body, self.headers = status, {"message": message, **more}, headers or {}


def user(login):
    return login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class State:
    """An operation gets the request and the values in its path. It returns a status and facts."""

    def __init__(self, origin):
        self.origin = origin
        self.api_url = None
        self.comments = []
        self.statuses = []
        # The head of each pull request, by its number.
        self.heads = {}
        self._ids = itertools.count(1000)

    def add_comment(self, number, login, body):
        comment = {"id": next(self._ids), "number": number, "login": login, "body": body}
        self.comments.append(comment)
        return comment

    def status(self, sha, context="evalbot"):
        """The newest, which is the one that counts."""
        matching = (s for s in self.statuses[::-1] if (s["sha"], s["context"]) == (sha, context))
        return next(matching, None)

    def users_get_authenticated(self, request):
        if request.token.login.endswith("[bot]"):
            raise Refusal(403, "Resource not accessible by integration")
        return 200, user(request.token.login) | {"user_view_type": "private"}

    def pulls_get(self, request, pull_number):
        _require(request, "pull-requests", "read")
        number = self._number(pull_number)
        return 200, {"number": number, "head": {"sha": self.heads[number]}}

    def issues_list_comments(self, request, issue_number):
        _require(request, "pull-requests", "read")
        number = self._number(issue_number)
        return 200, [self._shown(c) for c in self.comments if c["number"] == number]

    def issues_create_comment(self, request, issue_number):
        _require(request, "pull-requests", "write")
        body = _at_most(65_536, request.body["body"], "Body")
        comment = self.add_comment(self._number(issue_number), request.token.login, body)
        return 201, self._shown(comment)

    def issues_update_comment(self, request, comment_id):
        _require(request, "pull-requests", "write")
        comment = self._comment(comment_id)
        comment["body"] = _at_most(65_536, request.body["body"], "Body")
        return 200, self._shown(comment)

    def issues_delete_comment(self, request, comment_id):
        _require(request, "pull-requests", "write")
        self.comments.remove(self._comment(comment_id))
        return 204, None

    def repos_create_commit_status(self, request, sha):
        _require(request, "statuses", "write")
        if sha not in self.origin.git("rev-list", "--all").split():
            raise Refusal(422, f"No commit found for SHA: {sha}")
        description = _at_most(140, request.body.get("description", ""), "description")
        if any(ord(character) > 0xFFFF for character in description):
            raise _invalid("description doesn't accept 4-byte Unicode")
        self.statuses.append(request.body | {"sha": sha})
        return 201, request.body | {"creator": user(request.token.login)}

    def _number(self, text):
        if int(text) not in self.heads:
            raise Refusal(404, "Not Found")
        return int(text)

    def _comment(self, text):
        for comment in self.comments:
            if comment["id"] == int(text):
                return comment
        raise Refusal(404, "Not Found")

    def _shown(self, comment):
        return {
            "id": comment["id"],
            "url": f"{self.api_url}/repos/{REPOSITORY}/issues/comments/{comment['id']}",
            "body": comment["body"],
            "user": user(comment["login"]),
        }


def _require(request, permission, level):
    if not request.token.may(permission, level):
        raise Refusal(403, "Resource not accessible by integration")


def _at_most(limit, text, name):
    if len(text) > limit:
        raise _invalid(f"{name} is too long (maximum is {limit} characters)")
    return text


def _invalid(message):
    return Refusal(422, "Validation Failed", errors=[{"code": "custom", "message": message}])

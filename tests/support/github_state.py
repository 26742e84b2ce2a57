"""What the fake GitHub holds. Each operation is a method named after its id, here or in a mixin."""

import itertools
from dataclasses import dataclass, field

REPOSITORY = "octo-org/support"
FORK = "octocat/support"
RUN_ID = 4242
ACTIONS = "github-actions[bot]"
MAINTAINER = "monalisa"
WRITER = {"contents": "read", "pull-requests": "write", "statuses": "write"}
COMMITTER = WRITER | {"contents": "write", "issues": "write"}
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
        self.url = self.api_url = None
        # By number, which the two share.
        self.issues, self.pulls = {}, {}
        self.comments, self.reactions, self.reviews, self.statuses = [], [], [], []
        # Those of the one run, each a ZIP file by its name.
        self.artifacts = {}
        # Anyone else may read.
        self.collaborators = {MAINTAINER: "write"}
        # "Allow GitHub Actions to create and approve pull requests".
        self.actions_may_open_pulls = True
        # The statuses that main requires, by its protection and by a ruleset.
        self.protected_by, self.ruled_by = [], []
        self._ids = itertools.count(1000)

    def thread(self, number):
        """An issue or a pull request."""
        if found := (self.issues | self.pulls).get(int(number)):
            return found
        raise Refusal(404, "Not Found")

    def next_number(self):
        return max((*self.issues, *self.pulls), default=100) + 1

    def status(self, sha, context="evalbot"):
        """The newest, which is the one that counts."""
        matching = (s for s in self.statuses[::-1] if (s["sha"], s["context"]) == (sha, context))
        return next(matching, None)

    def users_get_authenticated(self, request):
        if request.token.login.endswith("[bot]"):
            raise Refusal(403, "Resource not accessible by integration")
        return 200, user(request.token.login) | {"user_view_type": "private"}

    def repos_get(self, request):
        return 200, {"full_name": REPOSITORY, "default_branch": "main"}

    def repos_get_branch(self, request, branch):
        required = {"contexts": self.protected_by, "checks": []}
        return 200, {"name": branch, "protection": {"required_status_checks": required}}

    def repos_get_branch_rules(self, request, branch):
        checks = {"required_status_checks": [{"context": name} for name in self.ruled_by]}
        return 200, [{"type": "deletion"}, {"type": "required_status_checks", "parameters": checks}]

    def actions_get_workflow_permissions(self, request):
        request.require("administration", "read")
        return 200, {"can_approve_pull_request_reviews": self.actions_may_open_pulls}

    def repos_get_collaborator_permission_level(self, request, username):
        return 200, {"permission": self.collaborators.get(username, "read")}

    def repos_create_commit_status(self, request, sha):
        request.require("statuses", "write")
        if sha not in self.origin.git("rev-list", "--all").split():
            raise Refusal(422, f"No commit found for SHA: {sha}")
        description = at_most(140, request.body.get("description", ""), "description")
        if any(ord(character) > 0xFFFF for character in description):
            raise invalid("description doesn't accept 4-byte Unicode")
        self.statuses.append(request.body | {"sha": sha})
        return 201, request.body | {"creator": user(request.token.login)}


def at_most(limit, text, name):
    if len(text) > limit:
        raise invalid(f"{name} is too long (maximum is {limit} characters)")
    return text


def body_of(request):
    return at_most(65_536, request.body.get("body") or "", "Body")


def invalid(message):
    return Refusal(422, "Validation Failed", errors=[{"code": "custom", "message": message}])

"""The requests that the fake GitHub answers, by their ids in GitHub's OpenAPI description."""

import re

API_VERSION = "2022-11-28"

_OF_A_REPOSITORY = {
    "actions/download-artifact": "GET /actions/artifacts/{artifact_id}/{archive_format}",
    "actions/get-workflow-permissions": "GET /actions/permissions/workflow",
    "actions/list-workflow-run-artifacts": "GET /actions/runs/{run_id}/artifacts",
    "git/create-blob": "POST /git/blobs",
    "git/create-commit": "POST /git/commits",
    "git/create-ref": "POST /git/refs",
    "git/create-tree": "POST /git/trees",
    "git/delete-ref": "DELETE /git/refs/{ref}",
    "git/get-commit": "GET /git/commits/{commit_sha}",
    "git/get-ref": "GET /git/ref/{ref}",
    "git/list-matching-refs": "GET /git/matching-refs/{ref}",
    "git/update-ref": "PATCH /git/refs/{ref}",
    "issues/create": "POST /issues",
    "issues/create-comment": "POST /issues/{issue_number}/comments",
    "issues/delete-comment": "DELETE /issues/comments/{comment_id}",
    "issues/get": "GET /issues/{issue_number}",
    "issues/list-comments": "GET /issues/{issue_number}/comments",
    "issues/list-for-repo": "GET /issues",
    "issues/update": "PATCH /issues/{issue_number}",
    "issues/update-comment": "PATCH /issues/comments/{comment_id}",
    "pulls/create": "POST /pulls",
    "pulls/create-review": "POST /pulls/{pull_number}/reviews",
    "pulls/get": "GET /pulls/{pull_number}",
    "pulls/list": "GET /pulls",
    "pulls/list-reviews": "GET /pulls/{pull_number}/reviews",
    "pulls/update": "PATCH /pulls/{pull_number}",
    "reactions/create-for-issue-comment": "POST /issues/comments/{comment_id}/reactions",
    "repos/create-commit-status": "POST /statuses/{sha}",
    "repos/get": "GET ",
    "repos/get-branch": "GET /branches/{branch}",
    "repos/get-branch-rules": "GET /rules/branches/{branch}",
    "repos/get-collaborator-permission-level": "GET /collaborators/{username}/permission",
    "repos/list-pull-requests-associated-with-commit": "GET /commits/{commit_sha}/pulls",
}
ROUTES = {"users/get-authenticated": "GET /user"} | {
    name: route.replace(" ", " /repos/{owner}/{repo}") for name, route in _OF_A_REPOSITORY.items()
}


def route(method, path):
    """The operation's id, and the values in its path by name."""
    for name, template in ROUTES.items():
        # A ref may hold slashes.
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template.replace("{ref}", "(?P<ref>.+)"))
        if found := re.fullmatch(pattern, f"{method} {path}"):
            return name, found.groupdict()
    raise AssertionError(f"the fake GitHub has no {method} {path}")

"""For `doctor`: whether the repository's settings on GitHub let the bot do its work."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from urllib.parse import quote

from evalbot.bot.forge import Refused
from evalbot.forges.api import Api, is_gitea
from evalbot.repo.checkout import origin
from evalbot.repo.repository import Repository
from evalbot.results.diagnosis import Diagnosis
from evalbot.values import dig


def examine_settings(
    found: Diagnosis, repository: Repository, status: str | None, environ: Mapping[str, str]
) -> None:
    """`status` is None where it may be any named folder's."""
    host, name = origin(repository)
    name, url = environ.get("GITHUB_REPOSITORY") or name, environ.get("GITHUB_API_URL")
    # A token for github.com is not sent to whatever host `origin` names.
    if not url and host == "github.com":
        url = "https://api.github.com"
    token = environ.get("GITHUB_TOKEN") or environ.get("GH_TOKEN")
    if not (token and name and url):
        wanted = {"GITHUB_TOKEN": token, "GITHUB_REPOSITORY": name, "GITHUB_API_URL": url}
        unset = ", ".join(variable for variable, value in wanted.items() if not value)
        found.note("github", "the repository's settings were not read", f"set {unset}")
        return
    api = Api(url, name, token)
    try:
        branch = api.send("metadata: read", "GET", "")["default_branch"]
        required = _required_statuses(api, branch)
    except Refused as refused:
        found.problem("github", refused.said, f"give a token that can read {name}")
        return
    shown = status or "evalbot/NAME"
    if any(_is_required(status, name, is_pattern=is_gitea(url)) for name in required):
        found.ok("github", f"the status `{shown}` is required on {branch}")
    else:
        message = f"the status `{shown}` is not required on {branch}, so red blocks no merge"
        page = "Branches" if is_gitea(url) else "Rules"
        found.problem("github", message, f"require it under Settings, {page}")
    if not is_gitea(url):  # It has no such switch.
        _examine_actions(found, api)


def _is_required(status: str | None, name: str, *, is_pattern: bool) -> bool:
    if status is None:
        return name.startswith("evalbot/")
    return fnmatchcase(status, name) if is_pattern else status == name


def _required_statuses(api: Api, branch: str) -> list[str]:
    """By the branch's protection, and by rulesets."""
    about = api.send("contents: read", "GET", f"branches/{quote(branch)}")
    required = dig(about, "protection", "required_status_checks", "contexts") or []
    # Gitea's names. It keeps the list when the check is turned off.
    if dig(about, "enable_status_check"):
        required += dig(about, "status_check_contexts") or []
    try:
        rules = api.send("metadata: read", "GET", f"rules/branches/{quote(branch)}?per_page=100")
    except Refused as refused:
        if refused.status not in (403, 404):  # The plan or the server has no rulesets.
            raise
        rules = []
    for rule in rules:
        checks = dig(rule, "parameters", "required_status_checks") or []
        required += [check["context"] for check in checks]
    return list(required)


def _examine_actions(found: Diagnosis, api: Api) -> None:
    switch = (
        'turn on "Allow GitHub Actions to create and approve pull requests" under Settings, '
        "Actions, General"
    )
    try:
        allowed = api.send("administration: read", "GET", "actions/permissions/workflow")
    except Refused as refused:
        message = f"whether Actions may open pull requests is not known: {refused.said}"
        found.note("github", message, f"give an admin's token, or {switch}")
        return
    if allowed["can_approve_pull_request_reviews"]:
        found.ok("github", "Actions may open pull requests")
    else:
        found.problem("github", "Actions may not open pull requests, for drafts and fixes", switch)

"""Commits through GitHub's git data API. No branch is ever forced."""

import base64
import contextlib
from urllib.parse import quote

from evalbot.bot.job import Job
from evalbot.errors import EvalbotError, UsageError
from evalbot.forges.github.refusals import Refused
from evalbot.repo.edits import Edits
from evalbot.repo.repository import Repository
from evalbot.repo.version import FILE
from evalbot.values import Json, JsonObject

_PERMISSION = "contents: write"
_WORKFLOWS_DIFFER = (
    "Where a branch's workflow files may differ from the default branch's, GitHub wants "
    "`workflows: write`, which a job's own token cannot have. Bring the branch up to date and try "
    "again, or pass an App's token."
)


class BranchMoved(EvalbotError):
    def __init__(self, branch: str) -> None:
        super().__init__(f"The branch `{branch}` has moved, so nothing was committed to it.")


def commit(job: Job, repository: Repository, parent: str | None, edits: Edits, message: str) -> str:
    """Makes a commit that is on no branch yet. Returns `parent` if the edits change nothing.

    Paths start at evalbot's folder. Without a parent, the commit holds the edits alone.
    """
    version = repository.commit(parent) if parent else repository.nothing()
    changes: dict[str, tuple[str, bytes | None]] = {}
    for path, data in edits.items():
        # As in a working tree, writing follows a link and deleting removes it.
        real = path if data is None else version.resolve(path)
        if (repository.directory + real).lower().startswith(".github/workflows/"):
            raise UsageError(
                f"evalbot does not commit to `.github/workflows`; edit `{path}` yourself"
            )
        if data != (version.read(real) if real in version.modes() else None):
            changes[repository.directory + real] = version.modes().get(real, FILE), data
    if parent and not changes:
        return parent
    tree: JsonObject = {"tree": [_entry(job, path, *change) for path, change in changes.items()]}
    if parent:
        tree["base_tree"] = _git(job, "GET", f"commits/{parent}")["tree"]["sha"]
    made = {"tree": _git(job, "POST", "trees", tree)["sha"], "parents": [parent] if parent else []}
    return str(_git(job, "POST", "commits", made | {"message": message})["sha"])


def tip(job: Job, branch: str) -> str | None:
    """A branch's commit. None if there is no such branch."""
    try:
        return str(_git(job, "GET", f"ref/heads/{quote(branch)}")["object"]["sha"])
    except Refused as refused:
        if refused.status != 404:
            raise
        return None


def move(job: Job, branch: str, old: str | None, new: str) -> None:
    """Fast-forwards the branch from `old`, or creates it if that is None. Else `BranchMoved`."""
    # A fast-forward alone would also bring back commits that someone has just pushed away.
    if old and tip(job, branch) not in (old, new):
        raise BranchMoved(branch)
    try:
        if old:
            _git(job, "PATCH", f"refs/heads/{quote(branch)}", {"sha": new, "force": False})
        else:
            _git(job, "POST", "refs", {"ref": f"refs/heads/{branch}", "sha": new})
    except Refused as refused:
        # The token has just made the commit, so it does not lack `contents: write`.
        if refused.is_forbidden:
            raise Refused(refused.said, _WORKFLOWS_DIFFER, status=403) from None
        if refused.status not in (409, 422):
            raise
        now = tip(job, branch)
        if now == old:
            remedy = "A rule may protect the branch: let the token's account push to it."
            if not old and tip(job, folder := branch.partition("/")[0]):
                remedy = f"Git allows no `{branch}` beside the branch `{folder}`: rename that one."
            raise Refused(refused.said, remedy, status=refused.status) from None
        # Unless a first try got a 502 and landed all the same.
        if now != new:
            raise BranchMoved(branch) from None


def _entry(job: Job, path: str, mode: str, data: bytes | None) -> JsonObject:
    entry: JsonObject = {"path": path, "mode": mode, "type": "blob"}
    if data is None:
        return entry | {"sha": None}
    # Text goes inside the tree's request.
    with contextlib.suppress(UnicodeDecodeError):
        return entry | {"content": data.decode()}
    blob = {"content": base64.b64encode(data).decode(), "encoding": "base64"}
    return entry | {"sha": _git(job, "POST", "blobs", blob)["sha"]}


def _git(job: Job, verb: str, path: str, body: Json = None) -> Json:
    """Sending one twice leaves at worst an object that nothing points to."""
    return job.api.send_with_retry(_PERMISSION, verb, f"git/{path}", body)

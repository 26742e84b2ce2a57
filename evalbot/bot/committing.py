"""The bot's commits, and the branches that they go to. No branch is ever forced."""

from evalbot.bot.forge import Refused, Rejected
from evalbot.bot.job import Job
from evalbot.errors import EvalbotError, UsageError
from evalbot.repo.committing import FileChange
from evalbot.repo.edits import Edits
from evalbot.repo.repository import Repository
from evalbot.repo.version import FILE

# What is there runs with the repository's secrets.
_WORKFLOW_FOLDERS = (".github/workflows/", ".gitea/workflows/", ".forgejo/workflows/")


class BranchMoved(EvalbotError):
    def __init__(self, branch: str) -> None:
        super().__init__(f"The branch `{branch}` has moved, so nothing was committed to it.")


def commit(job: Job, repository: Repository, parent: str | None, edits: Edits, message: str) -> str:
    """Makes a commit that is on no branch yet. Returns `parent` if the edits change nothing.

    Paths start at evalbot's folder. Without a parent, the commit holds the edits alone.
    """
    version = repository.commit(parent) if parent else repository.nothing()
    changes: dict[str, FileChange] = {}
    for path, data in edits.items():
        # As in a working tree, writing follows a link and deleting removes it.
        real = path if data is None else version.resolve(path)
        for folder in _WORKFLOW_FOLDERS:
            if (repository.directory + real).lower().startswith(folder):
                raise UsageError(f"evalbot does not commit to `{folder}`; edit `{path}` yourself")
        if data != (version.read(real) if real in version.modes() else None):
            changes[repository.directory + real] = FileChange(version.modes().get(real, FILE), data)
    if parent and not changes:
        return parent
    # Made twice, it leaves at worst objects that nothing points to.
    return job.with_retry(job.forge.commit, repository, parent, changes, message)


def tip(job: Job, branch: str) -> str | None:
    """A branch's commit. None if there is no such branch."""
    return job.with_retry(job.forge.tip, branch)


def move(job: Job, repository: Repository, branch: str, old: str | None, new: str) -> None:
    """Fast-forwards the branch from `old`, or creates it if that is None. Else `BranchMoved`."""
    # A fast-forward alone would also bring back commits that someone has just pushed away.
    if old and tip(job, branch) not in (old, new):
        raise BranchMoved(branch)
    try:
        job.with_retry(job.forge.move, repository, branch, new, is_new=old is None)
    except Rejected as rejected:
        now = tip(job, branch)
        if now == old:
            if not old and tip(job, folder := branch.partition("/")[0]):
                remedy = f"Git allows no `{branch}` beside the branch `{folder}`: rename that one."
                raise Refused(rejected.said, remedy) from None
            raise
        # Unless a first try got a 502 and landed all the same.
        if now != new:
            raise BranchMoved(branch) from None

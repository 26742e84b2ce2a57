"""What the bot asks of a forge, and the things that it gets back."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict, Field

from evalbot.errors import EvalbotError
from evalbot.repo.committing import FileChange
from evalbot.repo.repository import Repository

# Before a request is tried again.
PAUSE_SECONDS = 2.0

Sha = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
State = Literal["pending", "success", "failure", "error"]


class Refused(EvalbotError):
    def __init__(
        self, said: str, remedy: str, *, status: int | None = None, wait: float | None = None
    ) -> None:
        """`wait` is the seconds after which another try might work; None if it would not."""
        super().__init__(f"{said}. {remedy}")
        self.said = said
        self.status = status
        self.wait = wait

    @property
    def is_forbidden(self) -> bool:
        return self.status == 403


class Rejected(Refused):
    """A branch stayed as it is: it is not where it was expected, or a rule protects it."""

    def __init__(self, said: str) -> None:
        super().__init__(said, "A rule may protect the branch: let the token's account push to it.")


class Payload(BaseModel):
    model_config = ConfigDict(defer_build=True)


class User(Payload):
    login: str
    id: int = 0
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        """Gitea's users have no type. A job's has this id there, and on Forgejo."""
        return self.type == "Bot" or self.id == -2


class Repo(Payload):
    full_name: str
    default_branch: str | None = None
    private: bool = False


class PullSide(Payload):
    sha: Sha
    ref: str
    # None once a fork has been deleted.
    repo: Repo | None


class PullRequest(Payload):
    number: int
    state: str
    user: User | None = None
    head: PullSide
    base: PullSide
    body: str | None = None
    html_url: str = ""
    merged_at: str | None = None

    @property
    def is_from_fork(self) -> bool:
        """Also one that has no branch, which on Gitea anyone who can read may push."""
        head, base = self.head.repo, self.base.repo
        has_branch = self.head.ref and not self.head.ref.startswith("refs/")
        return not (has_branch and head and base and head.full_name == base.full_name)

    @property
    def is_from_dependabot(self) -> bool:
        return self.user is not None and self.user.login == "dependabot[bot]"

    @property
    def is_trusted(self) -> bool:
        """Dependabot's branch is the repository's own, but the code that it brings in is not."""
        return not (self.is_from_fork or self.is_from_dependabot)


class Thread(NamedTuple):
    """Where comments go: a pull request or an issue."""

    number: int
    is_pull: bool = True


class Issue(Payload):
    number: int
    state: str
    body: str | None = None
    user: User | None = None
    pull_request: dict[str, object] | None = None

    @property
    def thread(self) -> Thread:
        return Thread(self.number, self.pull_request is not None)


class Source(NamedTuple):
    """Where a pull request comes from."""

    repository: str
    branch: str


class Status(NamedTuple):
    context: str
    state: State
    description: str
    link: str | None = None
    # A digest of what the comment offers to commit: see `Forge.has_seal`.
    seal: str | None = None


class Comment(Payload):
    id: int
    body: str | None
    user: User | None


class Suggestion(NamedTuple):
    """New text for the lines `first` to `last` of a file, by its path from the top."""

    path: str
    first: int
    last: int
    text: str


class Forge(Protocol):
    """One repository on a forge. A method tries once, and raises `Refused`."""

    # Whether a pull request's job is given its merge with the base.
    makes_merge_commits: bool
    # Says how to start other checks after a commit by a job's own token.
    held_back: str
    # Says what to change so that `open_pull` gives one.
    to_open_pulls: str

    def url_of(self, page: str) -> str: ...

    def default_branch(self) -> str: ...

    def whoami(self) -> str:
        """The token's login. A GitHub App learns it only from what it has written."""

    def is_the_jobs_own(self) -> bool:
        """Whether the token is that of the job, whose commits and pull requests start no other."""

    def may_write(self, login: str, *, by_event: bool) -> bool:
        """`by_event` is whether the event of that person's comment says so."""

    def pull(self, number: int) -> PullRequest: ...

    def pulls_from(self, branch: str, *, closed_too: bool = False) -> list[PullRequest]:
        """The newest first. The head of a merged one is the commit that was merged."""

    def pulls_at(self, sha: str, source: Source | None = None) -> list[PullRequest]:
        """The open ones with that head. Those of a fork may be found only by their `source`."""

    def open_pull(self, branch: str, base: str, title: str, body: str) -> PullRequest | None:
        """None where a job's own token may not."""

    def edit_pull(self, number: int, body: str) -> None: ...

    def suggest(self, pull: PullRequest, mark: str, text: str, edits: list[Suggestion]) -> None:
        """Offers edits that a click commits, unless a review starts with `mark`."""

    def set_status(self, sha: str, status: Status) -> None: ...

    def has_seal(self, sha: str, seal: str) -> bool:
        """Whether a status of the commit has it. True where only writers can edit our comments."""

    def comments(self, thread: Thread) -> list[Comment]: ...

    def add_comment(self, thread: Thread, body: str) -> Comment: ...

    def edit_comment(self, thread: Thread, comment: int, body: str) -> None: ...

    def delete_comment(self, thread: Thread, comment: int) -> None: ...

    def react(self, thread: Thread, comment: int) -> None: ...

    def issues(self, *, closed_too: bool = False) -> Iterator[Issue]:
        """Without the pull requests."""

    def open_issue(self, title: str, body: str) -> Issue: ...

    def edit_issue(self, number: int, fields: Mapping[str, str]) -> None: ...

    def tip(self, branch: str) -> str | None:
        """A branch's commit. None if there is no such branch."""

    def branches(self, prefix: str) -> set[str]: ...

    def require_push(self, repository: Repository, sha: str) -> None:
        """Raises unless the token could make a branch. No branch is made."""

    def commit(
        self,
        repository: Repository,
        parent: str | None,
        changes: Mapping[str, FileChange],
        message: str,
    ) -> str:
        """Makes a commit that is on no branch yet. Paths start at the top."""

    def move(self, repository: Repository, branch: str, sha: str, *, is_new: bool) -> None:
        """Creates the branch, or fast-forwards it. Never by force: else `Rejected`."""

    def delete_branch(self, repository: Repository, branch: str) -> None: ...

    def artifact(self, run: int, name: str, largest: int) -> bytes | None:
        """The archive that a run left by that name, cut off just past `largest` bytes."""

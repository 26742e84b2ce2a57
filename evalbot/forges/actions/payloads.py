"""The parts of GitHub's event payloads that evalbot reads."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Sha = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]


class Payload(BaseModel):
    model_config = ConfigDict(defer_build=True)


class User(Payload):
    login: str
    type: str = "User"


class Repo(Payload):
    full_name: str
    default_branch: str | None = None
    private: bool = False


class AnyEvent(Payload):
    repository: Repo | None = None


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

    @property
    def is_from_fork(self) -> bool:
        head, base = self.head.repo, self.base.repo
        return not (head and base and head.full_name == base.full_name)

    @property
    def is_from_dependabot(self) -> bool:
        return self.user is not None and self.user.login == "dependabot[bot]"

    @property
    def is_trusted(self) -> bool:
        """Dependabot's branch is the repository's own, but the code that it brings in is not."""
        return not (self.is_from_fork or self.is_from_dependabot)


class PullRequestEvent(Payload):
    pull_request: PullRequest


class MergeGroup(Payload):
    base_ref: str
    # The entry before this one; for the first, the target branch.
    base_sha: Sha
    head_sha: Sha


class MergeGroupEvent(Payload):
    merge_group: MergeGroup


class PushEvent(Payload):
    ref: str
    before: Sha
    after: Sha
    repository: Repo


class Issue(Payload):
    number: int
    state: str
    body: str | None = None
    user: User | None = None
    pull_request: dict[str, object] | None = None


class Comment(Payload):
    id: int
    body: str | None
    user: User | None


class IssueCommentEvent(Payload):
    action: str
    issue: Issue
    comment: Comment
    repository: Repo


class WorkflowRun(Payload):
    id: int
    event: str
    head_sha: Sha
    head_branch: str | None
    head_repository: Repo | None


class WorkflowRunEvent(Payload):
    action: str
    workflow_run: WorkflowRun
    repository: Repo


def is_zero(sha: str) -> bool:
    """What a push has as `before` when it creates a ref, and as `after` when it deletes one."""
    return not sha.strip("0")

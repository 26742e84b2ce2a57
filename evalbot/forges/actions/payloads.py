"""The parts of the events' payloads that evalbot reads. Gitea's follow GitHub's."""

from evalbot.bot.forge import Comment, Issue, Payload, PullRequest, Repo, Sha


class AnyEvent(Payload):
    repository: Repo | None = None


class PullRequestEvent(Payload):
    action: str = ""
    pull_request: PullRequest
    changes: dict[str, object] | None = None

    @property
    def changes_the_base(self) -> bool:
        """Gitea calls it `ref`."""
        return any((self.changes or {}).get(key) for key in ("base", "ref"))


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


class Permissions(Payload):
    push: bool = False


class CommentedRepo(Repo):
    # Gitea alone sends them. They are those of whoever commented.
    permissions: Permissions | None = None


class IssueCommentEvent(Payload):
    action: str
    issue: Issue
    comment: Comment
    repository: CommentedRepo


class WorkflowRun(Payload):
    id: int
    event: str
    head_sha: Sha
    conclusion: str | None = None
    # Gitea sends neither.
    head_branch: str | None = None
    head_repository: Repo | None = None


class WorkflowRunEvent(Payload):
    action: str
    workflow_run: WorkflowRun
    repository: Repo


def is_zero(sha: str) -> bool:
    """What a push has as `before` when it creates a ref, and as `after` when it deletes one."""
    return not sha.strip("0")

"""`evalbot github`: acts on the event that started the job."""

import traceback
from collections.abc import Callable, Mapping
from pathlib import Path

from evalbot.bot.forge import Forge
from evalbot.bot.job import Completer, Job
from evalbot.errors import EvalbotError, UsageError
from evalbot.forges.actions.events import (
    issue_comment,
    merge_group,
    pull_request,
    push,
    schedule,
    workflow_dispatch,
    workflow_run,
)
from evalbot.forges.actions.runner import ActionsRunner
from evalbot.forges.api import is_gitea
from evalbot.forges.gitea.forge import Gitea
from evalbot.forges.github.forge import GitHub
from evalbot.wording import quoted_names

Handler = Callable[[Job, ActionsRunner], int]

HANDLERS: dict[str, Handler] = {
    "pull_request": pull_request.handle,
    "workflow_run": workflow_run.handle,
    "issue_comment": issue_comment.handle,
    "merge_group": merge_group.handle,
    "push": push.handle,
    "schedule": schedule.handle,
    "workflow_dispatch": workflow_dispatch.handle,
}
SHARDED_EVENTS = ("pull_request", "merge_group", "push")


def main(root: Path, environ: Mapping[str, str], complete: Completer) -> int:
    runner = ActionsRunner(environ)
    try:
        handle = _handler(event := environ.get("GITHUB_EVENT_NAME", ""))
        job = Job(root, forge_of(runner), runner, complete)
        if (job.shard or job.shard_reports) and event not in SHARDED_EVENTS:
            raise UsageError(f"`shard` and `merge` do not go with `{event}`.")
        return handle(job, runner)
    except UsageError as error:
        runner.annotate("error", str(error))
        code = 2
    except EvalbotError as error:
        runner.annotate("error", str(error))
        code = 3
    except Exception:
        runner.log(traceback.format_exc())
        runner.annotate("error", "This is a bug in evalbot, not a result; please report it.")
        code = 3
    runner.set_outputs({"gate": "error"})
    return code


def forge_of(runner: ActionsRunner) -> Forge:
    api = runner.api()
    return Gitea(api, runner.server_url) if is_gitea(api.url) else GitHub(api, runner.server_url)


def _handler(event: str) -> Handler:
    if event in HANDLERS:
        return HANDLERS[event]
    if not event:
        raise UsageError(
            "GITHUB_EVENT_NAME is not set. Outside GitHub Actions, use `evalbot check --base REF`."
        )
    if event == "pull_request_target":
        raise UsageError(
            "evalbot refuses `pull_request_target`, which would put your secrets within reach of "
            "a fork's change. Start the workflow on `pull_request`."
        )
    events = quoted_names(HANDLERS)
    raise UsageError(f"Nothing was tested: evalbot acts on {events}, and not on `{event}`.")

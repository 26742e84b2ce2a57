"""Sets up the workspace of one replay, and takes it down."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from evalbot.replay.context import Replay
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.spec.tools import WORKSPACE_TOOLS
from evalbot.spec.workspace import TASK_FILE


@asynccontextmanager
async def in_workspace(replay: Replay, case: Case, head: Project) -> AsyncIterator[None]:
    """Gives a replay its workspace.

    `head` is the eval's own project. Does nothing where nobody would see the files.
    """
    workspace, project = case.workspace, replay.project
    steps = [replay.workflow.steps[key] for key in replay.keys] if workspace else []
    apps = {step.traits.app.kind for step in steps if step.traits.app}
    has_tools = any(step.reads().among("tools", WORKSPACE_TOOLS) for step in steps)
    if not (workspace and (case.spec.check or apps or has_tools)):
        yield
        return
    from evalbot.replay.workspace_tools import WorkspaceTools
    from evalbot.sandbox.workspace_files import parcel_of

    hidden, sandbox = head.hidden_files | workspace.hidden, project.settings.sandbox
    task = {} if workspace.task is None else {TASK_FILE: workspace.task}
    async with replay.services.sandboxes.workspace(
        project,
        apps,
        hidden,
        lambda: parcel_of(workspace.start, sandbox.memory_bytes, hidden, task),
    ) as live:
        replay.workspace, replay.start_paths = live, workspace.start.paths
        replay.broker.workspace_tools = WorkspaceTools(live, sandbox.timeout)
        yield

"""Gives a replay whose app has `sandbox.services` a worker of its own, with those beside it."""

from evalbot.replay.context import Replay
from evalbot.sandbox.workspace import LiveWorkspace
from evalbot.sandbox.workspace_files import NOTHING


async def worker_with_services(replay: Replay) -> LiveWorkspace:
    """The same one for each step and turn, so that they see what the earlier ones stored."""
    if not replay.own_worker:
        steps = [replay.workflow.steps[key] for key in replay.keys]
        apps = {step.traits.app.kind for step in steps if step.traits.app}
        opening = replay.services.sandboxes.workspace(
            replay.project, apps, frozenset(), lambda: NOTHING
        )
        replay.own_worker = await replay.until_the_end.enter_async_context(opening)
    return replay.own_worker

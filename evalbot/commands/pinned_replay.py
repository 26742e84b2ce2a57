"""A workflow's pinned data, replayed as far as the step that a command is about."""

from pathlib import Path

from evalbot.engine.evaluator import Evaluator
from evalbot.engine.options import Options
from evalbot.records.pinned import is_pinned, replayed_up_to
from evalbot.results.recorded import RecordedRun
from evalbot.spec.project import Project


async def carried(
    root: Path,
    project: Project,
    run: RecordedRun,
    key: str,
    options: Options,
    *,
    only_input: bool = False,
) -> RecordedRun:
    """Replays a pinned run as far as a step. Any other run comes back as it is."""
    if not is_pinned(run, project):
        return run
    async with Evaluator(root, project, options) as evaluator:
        return await replayed_up_to(key, run, project, evaluator.services, only_input=only_input)

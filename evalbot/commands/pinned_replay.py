"""An n8n workflow's pinned data, replayed as far as the step that a command is about."""

from pathlib import Path

from evalbot.commands.options import Options
from evalbot.commands.replaying import evaluate
from evalbot.engine.evaluation import Evaluation
from evalbot.n8n.pinned import is_pinned
from evalbot.n8n.pinned_replay import carried_to
from evalbot.records.recorded import RecordedRun
from evalbot.results import Report
from evalbot.spec.project import Project


def carried(
    root: Path,
    project: Project,
    run: RecordedRun,
    key: str,
    options: Options,
    *,
    only_input: bool = False,
) -> RecordedRun:
    """Any other run comes back as it is."""
    if not is_pinned(run, project):
        return run

    async def work(evaluation: Evaluation) -> RecordedRun:
        services = evaluation.sampler.services
        return await carried_to(key, run, project, services, only_input=only_input)

    report = Report(command="run")
    return evaluate(work, count=1, root=root, head=project, options=options, report=report)

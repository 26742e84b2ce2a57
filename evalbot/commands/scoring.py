"""Gives runs that were made elsewhere the scores of their workflows' `scorers`."""

from collections.abc import Sequence
from pathlib import Path

from evalbot.commands.options import Options
from evalbot.commands.replaying import evaluate
from evalbot.engine.evaluation import Evaluation
from evalbot.engine.scheduling import for_each
from evalbot.records.recorded import RecordedRun
from evalbot.records.scorers import apply_scorers
from evalbot.results import Report
from evalbot.spec.project import Project


def score_runs(
    root: Path, project: Project, runs: Sequence[RecordedRun], options: Options
) -> list[str]:
    """Adds to each run's `scores`, and returns warnings."""
    scored = {name for name, workflow in project.workflows.items() if workflow.scorers}
    runs, report = [run for run in runs if run.workflow in scored], Report(command="run")

    async def work(evaluation: Evaluation) -> None:
        async def score(run: RecordedRun) -> None:
            report.warnings.extend(await apply_scorers(run, project, evaluation.sampler.services))
            evaluation.on_done()

        await for_each(runs, score, project.settings.concurrency)

    if runs:
        evaluate(work, count=len(runs), root=root, head=project, options=options, report=report)
    return report.warnings

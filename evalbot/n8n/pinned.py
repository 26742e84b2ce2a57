"""An n8n workflow's pinned data as a recorded run."""

from evalbot.n8n.node import entries
from evalbot.n8n.outputs import as_output
from evalbot.n8n.workflow import N8nWorkflow
from evalbot.privacy.masker import with_stand_ins
from evalbot.results.recorded import UNDATED, RecordedRun, RecordedStep
from evalbot.spec.project import Project, once_per_project
from evalbot.values import Json, digest


@once_per_project
def pinned_runs(project: Project) -> list[RecordedRun]:
    """They tell no time, so any run that does is newer."""
    runs = []
    for workflow in project.workflows.values():
        if isinstance(workflow, N8nWorkflow) and (pins := _pins(workflow)):
            steps = {name: RecordedStep(output=output) for name, output in pins.items()}
            run_id, source = f"run_{digest([workflow.name, pins])[:20]}", f"{workflow.file}#pinData"
            run = RecordedRun(
                id=run_id, workflow=workflow.name, created=UNDATED, source=source, steps=steps
            )
            runs.append(with_stand_ins(run))
    return runs


def _pins(workflow: N8nWorkflow) -> dict[str, Json]:
    pins = {}
    for name, node in workflow.graph.nodes.items():
        if items := entries(workflow.content, "pinData", name):
            bare = [item["json"] if isinstance(item.get("json"), dict) else item for item in items]
            pins[name] = as_output(node, [bare])
    return pins


def is_pinned(run: RecordedRun, project: Project) -> bool:
    return any(run.id == own.id for own in pinned_runs(project))

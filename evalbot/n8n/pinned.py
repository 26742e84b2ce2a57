"""An n8n workflow's pinned data as a recorded run."""

from typing import TYPE_CHECKING

from evalbot.n8n.node import entries
from evalbot.n8n.outputs import as_output
from evalbot.results.recorded import UNDATED, RecordedRun, RecordedStep
from evalbot.values import Json, digest

if TYPE_CHECKING:
    from evalbot.n8n.workflow import N8nWorkflow


def pinned_run(workflow: "N8nWorkflow") -> RecordedRun | None:
    """It tells no time, so any run that does is newer."""
    pins: dict[str, Json] = {}
    for name, node in workflow.graph.nodes.items():
        if items := entries(workflow.content, "pinData", name):
            bare = [item["json"] if isinstance(item.get("json"), dict) else item for item in items]
            pins[name] = as_output(node, [bare])
    if not pins:
        return None
    return RecordedRun(
        id=f"run_{digest([workflow.name, pins])[:20]}",
        workflow=workflow.name,
        created=UNDATED,
        source=f"{workflow.file}#pinData",
        steps={name: RecordedStep(output=output) for name, output in pins.items()},
    )

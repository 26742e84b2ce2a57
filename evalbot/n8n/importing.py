"""n8n's executions, as its API gives them with `includeData=true`."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from evalbot.n8n.execution import Execution
from evalbot.n8n.node import entries
from evalbot.n8n.workflow import N8nWorkflow
from evalbot.results.recorded import RecordedRun
from evalbot.spec.project import Project
from evalbot.values import Json, JsonObject, dig, digest

if TYPE_CHECKING:
    from evalbot.records.importing.formats.source import Source, SourceItem


def recognises(value: Json) -> bool:
    return any(map(_is_execution, [value, *entries(value, "data")]))


def _is_execution(value: Json) -> bool:
    is_marked = isinstance(value, dict) and {"workflowId", "workflowData"} & value.keys()
    return bool(is_marked) or dig(value, "data", "resultData") is not None


def has_ended(export: JsonObject) -> bool:
    """By itself, and with data: one that waits or was stopped shows only a part of a run."""
    is_cut_short = export.get("status", "success") not in ("success", "error")
    return not is_cut_short and bool(dig(export, "data", "resultData", "runData"))


def read(items: list["SourceItem"], source: "Source") -> Iterator[tuple[int, RecordedRun]]:
    for line, value in items:
        for export in [value] if _is_execution(value) else entries(value, "data"):
            label = f"the execution {export.get('id', '')}".strip()
            ran = dig(export, "data", "resultData", "runData")
            if not isinstance(ran, dict):
                source.refuse(line, f"{label} has no data; fetch it with `?includeData=true`")
            elif (workflow := _workflow_of(export, ran, source)) is None:
                source.refuse(line, f"nothing says which workflow {label} is of; add `--workflow`")
            else:
                execution = Execution(ran, workflow, entries(export, "workflowData", "nodes"))
                for name in execution.strangers:
                    source.leave_out(line, f"`{workflow.name}` has no node `{name}`")
                yield line, _run(export, execution, workflow, source)


def _run(
    export: Json, execution: Execution, workflow: N8nWorkflow, source: "Source"
) -> RecordedRun:
    created = source.read_at
    with suppress(ValueError):
        created = datetime.fromisoformat(str(export.get("startedAt")))
    return RecordedRun(
        id=f"run_{digest([workflow.name, export.get('id'), export['data']['resultData']])[:20]}",
        workflow=workflow.name,
        created=created.replace(tzinfo=created.tzinfo or UTC),
        source=source.name,
        steps=execution.steps(),
        calls=execution.calls(),
    )


def _workflow_of(export: JsonObject, ran: JsonObject, source: "Source") -> N8nWorkflow | None:
    """By n8n's id for it, by its name in n8n, or else by its nodes."""
    known = _workflows_in(source.project)
    if source.naming.workflow:
        return next((w for w in known if w.name == source.naming.workflow), None)
    alike = [w for w in known if ran and ran.keys() <= w.node_names]
    return named_in(export, source.project) or (alike[0] if len(alike) == 1 else None)


def _workflows_in(project: Project) -> list[N8nWorkflow]:
    return [w for w in project.workflows.values() if isinstance(w, N8nWorkflow)]


def named_in(export: JsonObject, project: Project) -> N8nWorkflow | None:
    known = _workflows_in(project)
    own_id = export.get("workflowId") or dig(export, "workflowData", "id")
    own_name = dig(export, "workflowData", "name")
    for matches in (
        [w for w in known if own_id and w.content.get("id") == own_id],
        [w for w in known if own_name and w.content.get("name") == own_name],
    ):
        if len(matches) == 1:
            return matches[0]
    return None

"""Where `exec` starts a workflow, and with which items."""

from typing import TYPE_CHECKING

from evalbot.errors import UsageError
from evalbot.n8n.node import Node
from evalbot.values import Json, JsonObject
from evalbot.wording import quoted_names, suggestion

if TYPE_CHECKING:
    from evalbot.n8n.workflow import N8nWorkflow

# What these give holds nothing that a workflow needs.
_WITHOUT_A_PAYLOAD = ("manualTrigger", "start", "scheduleTrigger", "cron", "interval")


def triggers_of(workflow: "N8nWorkflow") -> list[Node]:
    """Those that lead anywhere. One that takes a payload comes first."""
    nodes = workflow.graph.nodes.values()
    found = [
        node for node in nodes if node.is_trigger and node.targets and not node.conduct.disabled
    ]
    return sorted(found, key=lambda node: not takes_a_payload(node))


def takes_a_payload(trigger: Node) -> bool:
    return trigger.role not in _WITHOUT_A_PAYLOAD


def start_with(workflow: "N8nWorkflow", payload: Json, key: str) -> JsonObject:
    trigger = _chosen(workflow, payload, key)
    if payload is not None:
        items = payload if isinstance(payload, list) else [payload]
        if trigger.role == "webhook" and not all(_is_a_request(item) for item in items or [None]):
            items = [{"headers": {}, "params": {}, "query": {}, "body": payload}]
        if not (items and all(isinstance(item, dict) for item in items)):
            raise UsageError(f"`--trigger` takes the item of `{trigger.name}`, or a list of them")
        return {trigger.name: items}
    pinned = workflow.pinned_run()
    if pinned and trigger.name in pinned.steps:
        return {trigger.name: pinned.steps[trigger.name].output}
    if takes_a_payload(trigger):
        raise UsageError(f"`{trigger.name}` has no pinned data; give its payload with `--trigger`")
    return {trigger.name: [{}]}


def _is_a_request(item: Json) -> bool:
    return isinstance(item, dict) and isinstance(item.get("headers"), dict)


def _chosen(workflow: "N8nWorkflow", payload: Json, key: str) -> Node:
    if key:
        if key not in workflow.steps:
            hint = suggestion(key, workflow.steps)
            raise UsageError(f"`{workflow.name}` has no node `{key}`{hint}")
        return workflow.graph.nodes[key]
    triggers = triggers_of(workflow)
    fitting = [node for node in triggers if takes_a_payload(node) == (payload is not None)]
    if len(fitting or triggers) == 1:
        return (fitting or triggers)[0]
    names = quoted_names(node.name for node in fitting or triggers)
    found = f"the triggers {names}" if triggers else "no trigger"
    raise UsageError(
        f"`{workflow.name}` has {found}; say where to start, as `{workflow.name}:NODE`"
    )

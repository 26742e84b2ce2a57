"""What an n8n node reads, and what decides its behaviour."""

import functools
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, cast

from evalbot.errors import CannotEvaluate
from evalbot.matching.requests import HTTP_TOOL
from evalbot.n8n.node import Node, Wire, parameter_leaves, tool_name
from evalbot.n8n.nodes import runs_as
from evalbot.n8n.outputs import is_branching
from evalbot.n8n.providers import VENDORS, model_name, model_node, model_of
from evalbot.n8n.services import is_left_to_a_stub
from evalbot.n8n.sub_workflows import callers_in
from evalbot.n8n.syntax import Uses, family_uses, uses_of
from evalbot.plan.paths import Reads
from evalbot.spec.settings import Model, Settings
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, JsonObject, KeyPath, digest

if TYPE_CHECKING:
    from evalbot.n8n.steps import NodeStep
    from evalbot.n8n.workflow import N8nWorkflow

_INPUTS = {
    "$env": "env",
    "$vars": "vars",
    "$workflow": "workflow",
    "$execution": "execution",
}
# What the editor writes or leaves out as it pleases.
_DEFAULTS = {
    ("mode",): "runOnceForAllItems",
    ("language",): "javaScript",
    ("notice",): "",
}
_CACHED = ("cachedResultName", "cachedResultUrl")
_REPLAYED_KINDS = ("ai_languageModel", "ai_outputParser")
_REPLAYED_TOOLS = ("ai.toolCode", "ai.toolThink")
# Of an HTTP Request node, what is not among its call's arguments.
_UNSENT = (
    *("authentication", "genericAuthType", "nodeCredentialType", "provideSslCertificates"),
    *("options.allowUnauthorizedCerts", "options.batching", "options.proxy", "options.timeout"),
    *("allowUnauthorizedCerts", "options.batchInterval", "options.batchSize"),
)
# What a model is told of a tool that is held back.
_OFFERED = (
    *("name", "toolName", "description", "toolDescription", "descriptionType"),
    *("placeholderDefinitions", "inputSchema", "jsonSchemaExample"),
)


def node_uses(step: "NodeStep") -> Uses:
    if step.node.conduct.disabled:
        return Uses()
    parameters = step.parameters
    is_as_written = parameters is step.node.parameters
    return _uses_as_written(step.node) if is_as_written else family_uses(step.node, parameters)


@functools.lru_cache(maxsize=4096)
def _uses_as_written(node: Node) -> Uses:
    return family_uses(node, node.parameters)


def node_reads(step: "NodeStep") -> Reads:
    node, uses = step.node, node_uses(step)
    others = {*(wire.source for wire in node.wires), *uses.nodes}
    others -= {member.name for member in node.family()}
    paths: set[KeyPath] = {("steps", name) for name in others}
    paths |= {("inputs", key) for name, key in _INPUTS.items() if name in uses.helpers}
    paths |= {("inputs", key) for key in runs_as(node).inputs_read(node)}
    if uses.modules:
        paths.add(("inputs", "env"))
    if uses.any_node:
        paths.add(("steps",))
    if (code := step.inline_code) and "getWorkflowStaticData" in code.source:
        paths.add(("inputs", "staticData"))
    if any(key == "helpers" or holder == "helpers" for holder, key in uses.members):
        paths.add(("tools", HTTP_TOOL))
    if tool := step.traits.tool:
        paths.add(("tools", tool))
    if callers_in(node):
        paths |= {("tools",), ("inputs", "env"), ("inputs", "vars")}
    if prompt := step.traits.prompt:
        paths |= {("tools", tool) for tool in prompt.tools}
    return Reads(frozenset(paths))


def node_reads_the_clock(step: "NodeStep") -> bool:
    uses = node_uses(step)
    if runs_as(step.node).reads_the_clock(step.node):
        return True
    # A date without a time of its own, such as `DateTime.local()`, is the present one.
    return bool(uses.helpers & {"$now", "$today", "DateTime"}) or any(
        "Date" in part.split("\0") or "diffToNow" in part for part in uses.normalised
    )


def node_definition(step: "NodeStep", workflow: Workflow, renames: Mapping[str, str]) -> Json:
    """With the other nodes under the names that `renames` gives them."""
    workflow = cast("N8nWorkflow", workflow)
    node, nodes = step.node, workflow.graph.nodes
    wires = sorted((w.input, renames.get(w.source, w.source), w.output) for w in node.wires)
    if node.conduct.disabled:
        return ["disabled", wires]
    uses = node_uses(step)
    branching = [name for name in uses.nodes if name in nodes and nodes[name].outputs[1:]]
    return [
        _own(node, step.parameters, renames, {node}),
        wires,
        [workflow.graph.branch(name, node.name) for name in branching],
        node.timezone if uses.normalised or runs_as(node).uses_luxon else None,
        _surroundings(node, uses, workflow),
    ]


def named_wires(
    step: "NodeStep", workflow: Workflow, renames: Mapping[str, str]
) -> set[tuple[Wire, str]]:
    """Each wire into it, with the name of its branch: a Switch's rules can move under a wire."""
    workflow = cast("N8nWorkflow", workflow)
    found = set()
    for wire in step.node.wires:
        source = workflow.graph.nodes.get(wire.source)
        is_named = source and is_branching(source) and wire.output < len(source.outputs)
        name = source.outputs[wire.output] if source and is_named else ""
        found.add((wire._replace(source=renames.get(wire.source, wire.source)), name))
    return found


def left_to_a_stub(node: Node) -> dict[str, str]:
    """The part of `not_replayed` that is all the node does."""
    if node.conduct.disabled or not is_left_to_a_stub(node):
        return {}
    return {digest([node.type, meaningful(node.parameters)]): "how it converts"}


def not_replayed(step: "NodeStep", is_time_read: bool) -> dict[str, str]:
    """What of a node no replay uses: its name in a message, by a digest of its content."""
    node, found = step.node, left_to_a_stub(step.node)
    if node.role == "wait" and not (found or is_time_read):
        found[digest(meaningful(node.parameters))] = "how long it waits"
    for name in _UNSENT if node.role == "httpRequest" else ():
        if (value := node.get(*name.split("."))) and value != "none":
            found[digest([name, value])] = f"`{name}`"
    for member in step.node.family():
        if address := member.get("options", "baseURL"):
            found[digest(address)] = f"`baseURL` of `{member.name}`"
        for kind, sub_nodes in member.served_by.items():
            for sub in sub_nodes:
                if kind not in _REPLAYED_KINDS and sub.role not in _REPLAYED_TOOLS:
                    settings = [s for s in meaningful(sub.parameters) if s[0][0] not in _OFFERED]
                    found[digest([sub.type, settings])] = f"`{sub.name}`"
    return found


def _surroundings(node: Node, uses: Uses, workflow: "N8nWorkflow") -> Json:
    """What its JavaScript can tell of the workflow, beyond its wires."""
    graph = workflow.graph
    seen: JsonObject = {}
    if uses.nodes or uses.any_node:
        before, linked = graph.upstream(node.name), graph.ancestors(node.name)
        seen["named"] = [[name in before, name in linked] for name in uses.nodes]
        seen["any"] = sorted(before) if uses.any_node else None
    if "$prevNode" in uses.helpers:
        seen["previous"] = [wire.source for wire in node.wires]
    return [seen, workflow.title if "$workflow" in uses.helpers else None]


def _own(node: Node, parameters: JsonObject, renames: Mapping[str, str], above: set[Node]) -> Json:
    settings = []
    for path, value in meaningful(parameters):
        if uses := uses_of(path, value):
            value = [uses.normalised, [renames.get(name, name) for name in uses.nodes]]
        settings.append((str(path), value))
    served = {}
    for kind, sub_nodes in sorted(node.served_by.items()):
        subs = [sub for sub in sub_nodes if sub not in above]
        owns = [_own(sub, sub.parameters, renames, above | {sub}) for sub in subs]
        if kind == "ai_tool":
            owns = sorted([tool_name(s), digest(own)] for s, own in zip(subs, owns, strict=True))
        served[kind] = owns
    return [node.type, float(node.version), asdict(node.conduct), settings, served]


def meaningful(parameters: JsonObject) -> list[tuple[KeyPath, Json]]:
    """The parameters' values, without the editor's own: rows' ids, cached labels and defaults."""
    found = []
    for path, value in parameter_leaves(parameters):
        is_row_id = path[-1] == "id" and path[-3:-2] in (("assignments",), ("conditions",))
        if not (is_row_id or path[-1] in _CACHED or (path, value) in _DEFAULTS.items()):
            found.append((path, value))
    return sorted(
        found, key=lambda leaf: [f"{key:>9}" if isinstance(key, int) else key for key in leaf[0]]
    )


def node_model(step: "NodeStep", settings: Settings) -> Model | None:
    """As far as the files tell, before any expression is evaluated."""
    model = model_node(step.node)
    if model is None or model.role not in VENDORS:
        return None
    try:
        return model_of(model, model_name(model.parameters), settings)
    except CannotEvaluate:
        return None

"""What a node's JavaScript is run with: n8n's helpers, and the data that they serve."""

import functools
import re
from importlib import resources
from pathlib import Path

from evalbot.n8n.node import Node
from evalbot.n8n.nodes import type_of
from evalbot.n8n.replay.items import Flow, ItemBatch
from evalbot.n8n.syntax import Uses
from evalbot.values import JsonObject

# The files of each task. The last one defines `main`.
_TASKS = {
    "code": ("helpers", "code"),
    "resolve": ("helpers", "expressions", "resolve"),
    "set": ("helpers", "expressions", "types", "set"),
    "route": ("helpers", "expressions", "types", "conditions", "route"),
}


@functools.cache
def prelude(task: str, with_extensions: bool = False) -> str:
    """JavaScript for a function of `job`, `host`, `origin` and `body`; helpers.js describes them.

    It is one line, since QuickJS would take its later lines for lines of the node's code.
    """
    folder = resources.files(__package__) / "javascript"
    files = ("extensions", *_TASKS[task]) if with_extensions else _TASKS[task]
    source = "\n".join((folder / f"{name}.js").read_text("utf-8") for name in files)
    line = re.sub(r"\n\s*", " ", re.sub(r"(?m)^\s*//.*", "", source))
    function = f"(borrowRequire) => (job, host, origin, body) => {{{line} return start(main); }}"
    return f"({function})(Object.getOwnPropertyDescriptor(globalThis, 'require'))"


def job_for(node: Node, batch: ItemBatch, flow: Flow, uses: Uses, inputs: JsonObject) -> JsonObject:
    named = [name for name in flow.graph.nodes if uses.any_node or name in uses.nodes]
    wire = batch.wire
    return {
        "items": [item.json for item in batch.items],
        "nodes": {name: _other_node(name, node, batch, flow) for name in named},
        "node": {"role": node.role, "version": node.version, "outputs": len(node.outputs)},
        "each": type_of(node).runs_for_each_item(node),
        "onError": node.conduct.on_error,
        "previous": wire and {"name": wire.source, "outputIndex": wire.output, "runIndex": 0},
        "workflow": flow.title,
        "timezone": node.timezone,
        "inputs": inputs,
        "helpers": sorted(uses.helpers),
        "rewritten": dict(sorted(uses.rewritten)),
        # Where the local sandbox looks for modules.
        "folder": str(Path.cwd()),
    }


def _other_node(name: str, node: Node, batch: ItemBatch, flow: Flow) -> JsonObject | None:
    if name != node.name and name not in flow.graph.upstream(node.name):
        # No run gets there first, whatever a fixture says.
        return {"ran": False, "outputs": [], "branch": 0, "origins": []}
    if flow.lacks_fixture(name):
        return None
    return {
        "ran": flow.has_run(name),
        "outputs": flow.branches(name, node),
        "branch": flow.graph.branch(name, node.name),
        "origins": flow.origins_in(name, node, batch.items),
    }

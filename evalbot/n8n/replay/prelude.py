"""What a node's JavaScript is run with: n8n's helpers, and the data that they serve."""

import functools
import re
from importlib import resources
from pathlib import Path

from evalbot.n8n.node import Node
from evalbot.n8n.nodes import type_of
from evalbot.n8n.replay.items import Flow, Item, ItemBatch
from evalbot.n8n.syntax import Uses
from evalbot.values import JsonObject

# The files of each task. The last one defines `main`.
_TASKS = {
    "code": ("helpers", "code"),
    "evaluate": ("helpers", "expressions", "evaluate"),
    "inputs": ("helpers", "expressions", "types", "inputs"),
    "resolve": ("helpers", "expressions", "resolve"),
    "set": ("helpers", "expressions", "types", "fields", "set"),
    "route": ("helpers", "expressions", "types", "conditions", "route"),
}
# Those of the data nodes, each with a file of its name.
_DATA = ("aggregate", "dates", "duplicates", "merge", "rename", "sort", "split", "summarize")
_TASKS |= {task: ("helpers", "expressions", "fields", task) for task in _DATA}


def prelude(task: str, uses: Uses) -> str:
    """JavaScript for a function of `job`, `host`, `origin` and `body`; helpers.js describes them.

    It is one line, since QuickJS would take its later lines for lines of the node's code.
    """
    extensions = ("extensions",) if uses.methods else ()
    queries = ("jmespath",) if uses.helpers & {"$jmespath", "$jmesPath"} else ()
    return _joined((*extensions, *_TASKS[task], *queries))


@functools.cache
def _joined(files: tuple[str, ...]) -> str:
    folder = resources.files(__package__) / "javascript"
    source = "\n".join((folder / f"{name}.js").read_text("utf-8") for name in files)
    line = re.sub(r"\n\s*", " ", re.sub(r"(?m)^\s*//.*", "", source))
    function = f"(borrowRequire) => (job, host, origin, body) => {{{line} return start(main); }}"
    return f"({function})(Object.getOwnPropertyDescriptor(globalThis, 'require'))"


def job_for(node: Node, batch: ItemBatch, flow: Flow, uses: Uses, inputs: JsonObject) -> JsonObject:
    named = [name for name in flow.graph.nodes if uses.any_node or name in uses.nodes]
    wire = batch.wire
    previous = wire and {"name": wire.source, "outputIndex": wire.output, "runIndex": batch.run}
    return {
        "items": [item.json for item in batch.items],
        "files": {str(i): item.binary for i, item in enumerate(batch.items) if item.binary},
        "nodes": {name: _other_node(name, node, batch, flow, uses) for name in named},
        "node": {
            "name": node.name,
            "role": node.role,
            "version": node.version,
            "outputs": len(node.outputs),
        },
        "each": type_of(node).runs_for_each_item(node),
        "onError": node.conduct.on_error,
        "previous": previous,
        "context": wire and flow.context_of(wire.source),
        "isWhole": flow.is_whole,
        "run": len(flow.history.runs.get(node.name, ())),
        "workflow": flow.title,
        "timezone": node.timezone,
        "inputs": inputs,
        "helpers": sorted(uses.helpers),
        "rewritten": dict(sorted(uses.rewritten)),
        # Where the local sandbox looks for modules.
        "folder": str(Path.cwd()),
    }


def _other_node(
    name: str, node: Node, batch: ItemBatch, flow: Flow, uses: Uses
) -> JsonObject | None:
    # No run gets to any other first, whatever a fixture says.
    is_earlier = flow.is_whole or name == node.name or name in flow.graph.upstream(node.name)
    if is_earlier and flow.lacks_fixture(name):
        return None
    runs = flow.runs_of(name, node) if is_earlier else []
    origins = flow.origins_in(name, node, batch.items) if runs else []
    linked = {item: i for i, item in enumerate(dict.fromkeys(origins)) if isinstance(item, Item)}
    # A long loop would otherwise send every earlier pass again.
    is_read_whole = uses.any_node or name in uses.whole_nodes
    return {
        "runs": [
            [[item.for_javascript() for item in items] for items in outputs]
            if is_read_whole
            else []
            for outputs in runs
        ],
        "branch": flow.graph.branch(name, node.name),
        "linked": {str(index): item.for_javascript() for item, index in linked.items()},
        "origins": [linked[origin] if isinstance(origin, Item) else origin for origin in origins],
        "context": flow.context_of(name),
    }

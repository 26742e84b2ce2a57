"""How a node changed, line by line: in the file, its code or prompt is one escaped line."""

import difflib
from dataclasses import asdict

from evalbot.n8n.analysis import meaningful
from evalbot.n8n.node import Node, NodeSettings
from evalbot.n8n.nodes import type_of
from evalbot.n8n.steps import NodeStep
from evalbot.n8n.syntax import uses_of
from evalbot.plan.paths import show
from evalbot.privacy.masker import DiffMasker
from evalbot.results import SETTINGS, TextDiff
from evalbot.spec.step import Step
from evalbot.values import JsonObject, to_json

# Diffing is quadratic.
MOST_LINES = 5000


def node_diffs(old: Step | None, new: NodeStep) -> list[TextDiff]:
    """Of a node that is new, only the code and the prompts."""
    # A line of the diff no longer has the name that gives a secret away, so mask first.
    families = old.node.family() if isinstance(old, NodeStep) else [], new.node.family()
    parameters = DiffMasker().mask([[node.parameters for node in nodes] for nodes in families])
    before, after = map(_texts, families, parameters)
    parts = after | before if before else type_of(new.node).texts(new.node)
    diffs = []
    for part in sorted(parts, key=lambda part: part.endswith(SETTINGS)):
        old_lines, new_lines = (texts.get(part, [])[:MOST_LINES] for texts in (before, after))
        if lines := list(difflib.unified_diff(old_lines, new_lines, n=2, lineterm=""))[2:]:
            diffs.append(TextDiff(part=part, lines=list(map(DiffMasker.shown, lines))))
    return diffs


def _texts(family: list[Node], masked: list[JsonObject]) -> dict[str, list[str]]:
    """Each text of several lines by itself, and all else as a setting on each line."""
    texts = {}
    for node, parameters in zip(family, masked, strict=True):
        main = family[0]
        prefix = "" if node is main else f"{node.name}: "
        names = {path: name for name, path in type_of(node).texts(node).items()}
        settings = texts[prefix + SETTINGS] = [f"type: {node.type} {node.version:g}"]
        usual = asdict(NodeSettings()).items()
        settings += [
            f"{k}: {to_json(v)}" for k, v in asdict(node.conduct).items() if (k, v) not in usual
        ]
        settings += [f"wired from: {w.source} (output {w.output})" for w in node.wires]
        has_expressions = any(uses_of(*leaf) for leaf in meaningful(node.parameters))
        if has_expressions and node.timezone != "UTC" and node is main:
            settings.append(f"timezone: {node.timezone}")
        for path, value in meaningful(parameters):
            if isinstance(value, str) and (path in names or "\n" in value):
                text = value.removeprefix("=") if "{{" in value else value
                lines = text.replace("\r\n", "\n").split("\n")
                texts[prefix + names.get(path, show(path))] = lines
            elif path[-1] != "__rl":
                settings.append(f"{show(path)}: {to_json(value)}")
    return texts

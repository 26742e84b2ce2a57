"""An eval of a whole workflow from its file alone: the fields that its nodes read, left blank."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from evalbot.matching.requests import HTTP_TOOL
from evalbot.n8n.node import Node, literal, parameter_leaves
from evalbot.n8n.nodes import runs_as
from evalbot.n8n.nodes.respond import RESPOND_TOOL
from evalbot.n8n.services import only_writes
from evalbot.n8n.starting import triggers_of
from evalbot.n8n.steps import obstacle
from evalbot.n8n.syntax import EXPRESSION, uses_of
from evalbot.privacy.masker import masked
from evalbot.privacy.shapes import MASK
from evalbot.values import JsonObject, to_text

if TYPE_CHECKING:
    from evalbot.n8n.workflow import N8nWorkflow

BLANK = "TODO"

_ADDRESSES = {"UR[LI](?![a-z])|ENDPOINT": "https://todo.example", "HOST|DOMAIN": "todo.example"}
_QUOTED = r"""(?:'[^']*'|"[^"]*")"""
_ONE_ITEM = r"(?:\.item|\.first\(\)|\.last\(\)|\.all\(\)\[\d+\])"
_READ = re.compile(
    rf"(?:\$\((?P<named>{_QUOTED})\){_ONE_ITEM}\.json|\$node\[(?P<old>{_QUOTED})\]\.json"
    rf"|\$input{_ONE_ITEM}\.json|\bitem(?:s\[\d+\])?\.json|\$json|\$(?P<setting>env|vars))"
    rf"(?P<path>(?:\??\.[\w$]+(?![\w$(])|(?:\?\.)?\[(?:{_QUOTED}|\d+)\])+)"
)
_KEY = re.compile(rf"\.([\w$]+)|\[({_QUOTED})\]|\[\d+\]")


def skeleton(workflow: "N8nWorkflow") -> JsonObject | None:
    """From its first trigger. None if it has none."""
    if not (triggers := triggers_of(workflow)):
        return None
    graph, start = workflow.graph, triggers[0]
    reached = [graph.nodes[name] for name in graph.order if start.name in graph.ancestors(name)]
    fields: defaultdict[str, JsonObject] = defaultdict(dict)
    for node in reached:
        for read in (read for read in _reads_of(node) if not read["setting"]):
            named = (read["named"] or read["old"] or "")[1:-1]
            for source in [named] if named else [wire.source for wire in node.wires]:
                for maker in _makers_of(source, workflow):
                    _add(fields[maker], _keys_in(read))
    steps = {start.name: {"output": [fields[start.name]]}}
    stubs: JsonObject = {}
    checks = []
    for node in reached:
        tool, answer = runs_as(node).tool(node), {"returns": fields[node.name]}
        if obstacle(workflow.node_steps[node.name]):
            steps[node.name] = {"output": [fields[node.name]]}
        elif tool == HTTP_TOOL:
            stubs.setdefault(tool, []).append({"when": {"url": _glob(node)}} | answer)
        elif tool and (fields[node.name] or _needs_a_stub(node)):
            stubs[tool] = answer
        # Which branch a blank takes is anyone's guess.
        if tool and not workflow.deciders_of(node.name) and {"called": tool} not in checks:
            checks.append({"called": tool})
    spec = {"scope": "workflow", "inputs": blank_inputs(reached), "steps": steps, "stubs": stubs}
    expect = checks or [{"status": "succeeded"}]
    return {key: value for key, value in spec.items() if value} | {"expect": expect}


def blank_inputs(nodes: Iterable[Node]) -> JsonObject:
    """The `$env` and `$vars` that they read, unset. Only a request needs an address to be made."""
    inputs: JsonObject = {}
    for read in (read for node in nodes for read in _reads_of(node)):
        if read["setting"] and (name := _keys_in(read)[0]):
            blanks = (text for kind, text in _ADDRESSES.items() if re.search(kind, name, re.I))
            inputs.setdefault(read["setting"], {})[name] = next(blanks, None)
    return inputs


def _keys_in(read: re.Match[str]) -> list[str | None]:
    return [word or quoted[1:-1] or None for word, quoted in _KEY.findall(read["path"])]


def _needs_a_stub(node: Node) -> bool:
    writes = only_writes(node, literal(node.parameters))
    return not writes and runs_as(node).tool(node) != RESPOND_TOOL


def _reads_of(node: Node) -> Iterator[re.Match[str]]:
    for member in [] if node.conduct.disabled else node.family():
        for path, text in parameter_leaves(member.parameters):
            if uses_of(path, text):
                yield from _READ.finditer(text)


def _makers_of(name: str, workflow: "N8nWorkflow") -> list[str]:
    """The nodes whose items this one hands on, or itself."""
    nodes = workflow.graph.nodes
    ahead, found = [name] if name in nodes else [], []
    for each in ahead:
        if runs_as(nodes[each]).passes_items_on:
            ahead += [w.source for w in nodes[each].wires if w.source not in ahead]
        else:
            found.append(each)
    return found


def _add(item: JsonObject, keys: list[str | None]) -> None:
    """None stands for an index. A field that others are read from is no blank."""

    def filled(known: object, rest: list[str | None]) -> object:
        if not rest or rest == ["length"]:
            return BLANK if known is None else known
        if rest[0] is None:
            return [filled(known[0] if isinstance(known, list) else None, rest[1:])]
        holder = known if isinstance(known, dict) else {}
        holder[rest[0]] = filled(holder.get(rest[0]), rest[1:])
        return holder

    if keys[0] is not None:
        filled(item, keys)


def _glob(node: Node) -> str:
    """Without the parts in which a key stands, or may."""
    url = EXPRESSION.sub("*", to_text(literal(node.get("url", default="*"))))
    place = re.sub(r"//[^/]*@", "//", url.partition("?")[0].strip())
    return masked(place).replace(MASK, "*")

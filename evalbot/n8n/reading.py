"""Reads the JSON that n8n exports."""

import re
from collections import Counter
from collections.abc import Iterator

from evalbot.documents.document import Document, Place
from evalbot.errors import InvalidFiles, Problem
from evalbot.limits import TOO_DEEP, is_too_deep
from evalbot.n8n.files import is_workflow
from evalbot.n8n.graph import Graph
from evalbot.n8n.node import MOST_OUTPUTS, Node, NodeSettings, Wire, unquoted, whole
from evalbot.n8n.outputs import output_names
from evalbot.n8n.steps import step_of
from evalbot.n8n.workflow import N8nWorkflow
from evalbot.spec.workflow_files import content_of, plain_name
from evalbot.values import Json, JsonObject, KeyPath, dig, is_number

_STICKY_NOTE = "n8n-nodes-base.stickyNote"
_SUB_NODE = re.compile(
    r"ai\.(lm|tool|memory(?!M)|outputParser|embed|textSpl|document|retriever)|.*Tool$"
)


def workflows_in(document: Document, longer_name: str | None) -> list[N8nWorkflow]:
    """One is named after its file. Each of several has its own name after that."""
    content, stem = content_of(document), longer_name or plain_name(document.path)
    if not isinstance(content, list):
        return [_Reader(document, content, ()).workflow(stem)]
    workflows = []
    for index, value in enumerate(content):
        if not is_workflow(value):
            raise InvalidFiles([document.problem((index,), "is not a workflow, as the others are")])
        own = "-".join(re.findall(r"\w+", str(value.get("name", "")).lower())) or index + 1
        name = f"{stem}.{own}" if len(content) > 1 else stem
        workflows.append(_Reader(document, value, (index,)).workflow(name))
    return workflows


class _Reader:
    def __init__(self, document: Document, content: JsonObject, place: KeyPath) -> None:
        self._document, self._content, self._place = document, content, place
        self._nodes: dict[str, Node] = {}
        self._problems: list[Problem] = []
        self._loose_ends: list[tuple[Place, str]] = []

    def workflow(self, name: str) -> N8nWorkflow:
        if not isinstance(self._content["nodes"], list):
            self._refuse((*self._place, "nodes"), "must be a list")
        for index, written in enumerate(_listed(self._content["nodes"])):
            if dig(written, "type") != _STICKY_NOTE:
                self._add(written, (*self._place, "nodes", index))
        is_v1 = dig(self._content, "settings", "executionOrder") == "v1"
        graph = Graph(self._connected(), is_v1)
        if self._problems:
            raise InvalidFiles(self._problems)
        steps = {key: step_of(graph.nodes[key]) for key in graph.order}
        loose_ends = tuple(self._loose_ends)
        return N8nWorkflow(name, self._document, {}, steps, graph, self._content, loose_ends)

    def _refuse(self, place: Place, message: str) -> None:
        self._problems.append(self._document.problem(place, message))

    def _add(self, written: Json, place: KeyPath) -> None:
        name, parameters = dig(written, "name"), dig(written, "parameters") or {}
        if not (name and isinstance(name, str)):
            return self._refuse(place, "a node needs a `name`")
        if name in self._nodes:
            first = self._document.line(self._nodes[name].place)
            return self._refuse(
                place, f"two nodes are named `{name}`; the first is on line {first}"
            )
        if not isinstance(written.get("type"), str):
            return self._refuse(place, f"`{name}` needs a `type`")
        if not isinstance(parameters, dict):
            return self._refuse(place, f"the `parameters` of `{name}` must be a mapping")
        if is_too_deep(parameters):
            return self._refuse(place, f"`{name}` is {TOO_DEEP}")
        if not _is_plausible(version := unquoted(written.get("typeVersion") or 1)):
            return self._refuse(place, f"the `typeVersion` of `{name}` must be a number")
        timezone = dig(self._content, "settings", "timezone")
        self._nodes[name] = Node(
            name,
            str(written["id"]) if written.get("id") else None,
            written["type"],
            version,
            parameters,
            _conduct(written),
            timezone if isinstance(timezone, str) and timezone != "DEFAULT" else "UTC",
            place,
            (_coordinate(written, 0), _coordinate(written, 1)),
            has_credentials=bool(written.get("credentials")),
        )
        return None

    def _connected(self) -> dict[str, Node]:
        """The nodes that are steps, with their wires and sub-nodes."""
        wired: Counter[str] = Counter()
        serving: set[str] = set()
        connections = list(self._connections())
        for source, kind, output, target, index in connections:
            if kind == "main":
                source.targets.append((target, Wire(source.name, output, index)))
        for source, kind, output, target, index in sorted(connections, key=_by_input):
            if kind == "main":
                wired[source.name] = max(wired[source.name], output + 1)
                if (wire := Wire(source.name, output, index)) not in target.wires:
                    target.wires.append(wire)
            else:
                serving.add(source.name)
                if not source.conduct.disabled:
                    target.served_by.setdefault(kind, []).append(source)
        steps = {}
        for name, node in self._nodes.items():
            node.outputs = output_names(node, wired[name])
            if node.wires or wired[name] or not (name in serving or _SUB_NODE.match(node.role)):
                steps[name] = node
        _name_tools(steps)
        return steps

    def _connections(self) -> Iterator[tuple[Node, str, int, Node, int]]:
        place, connections = (*self._place, "connections"), self._content.get("connections") or {}
        if not isinstance(connections, dict):
            self._refuse(place, "must be a mapping")
            return
        for source, kinds in connections.items():
            for kind, outputs in kinds.items() if isinstance(kinds, dict) else ():
                for output, ends in enumerate(_listed(outputs)):
                    if ends and not isinstance(ends, list):
                        self._refuse((*place, source, kind), "each output must be a list of wires")
                    for end in _listed(ends):
                        target, index = str(dig(end, "node")), whole(dig(end, "index"))
                        if lost := next((n for n in (source, target) if n not in self._nodes), ""):
                            wire = f"the wire from `{source}` to `{target}` is passed over"
                            self._loose_ends.append(((*place, source), f"{wire}: no `{lost}`"))
                        elif source and target:
                            index = int(index) if index in range(MOST_OUTPUTS) else 0
                            yield self._nodes[source], kind, output, self._nodes[target], index


def _name_tools(nodes: dict[str, Node]) -> None:
    """As an agent's tools are named. Nodes that would share a name keep their own."""
    plain = {name: re.sub(r"[^\w-]+", "_", name) for name in nodes}
    counts = Counter(plain.values())
    for name, node in nodes.items():
        node.tool = plain[name] if counts[plain[name]] == 1 else name.replace("*", "_")


def _by_input(connection: tuple[Node, str, int, Node, int]) -> tuple[int, str, int]:
    source, _, output, _, index = connection
    return index, source.name, output


def _coordinate(written: JsonObject, axis: int) -> float:
    value = dig(written, "position", axis)
    return float(value) if _is_plausible(value) else 0


def _is_plausible(value: Json) -> bool:
    """A longer number may not fit a float."""
    return is_number(value) and abs(value) < 2**53


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def _conduct(written: JsonObject) -> NodeSettings:
    goes_on = written.get("onError") == "continueRegularOutput" or written.get("continueOnFail")
    has_error_output = written.get("onError") == "continueErrorOutput"
    tries = written["maxTries"] if isinstance(written.get("maxTries"), int) else 3
    return NodeSettings(
        disabled=bool(written.get("disabled")),
        on_error="error output" if has_error_output else "continue" if goes_on else "stop",
        execute_once=bool(written.get("executeOnce")),
        always_output=bool(written.get("alwaysOutputData")),
        tries=min(max(tries, 2), 5) if written.get("retryOnFail") else 1,
    )

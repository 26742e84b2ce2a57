"""The steps of one n8n execution, each with the earlier items that it worked on."""

from collections.abc import Iterator

from evalbot.n8n.analysis import node_uses
from evalbot.n8n.answers import calls_of, paired_with, shown
from evalbot.n8n.node import Node, entries, tool_name, whole
from evalbot.n8n.outputs import as_output
from evalbot.n8n.steps import NodeStep
from evalbot.n8n.workflow import N8nWorkflow
from evalbot.results import Event, ToolCall, Usage
from evalbot.results.recorded import RecordedStep
from evalbot.values import Json, JsonObject, dig, is_number

# A node, one of its runs, and one of its outputs.
_Outlet = tuple[str, int, int]


class Execution:
    def __init__(self, ran: JsonObject, workflow: N8nWorkflow, nodes: list[JsonObject]) -> None:
        """`nodes` are those that ran. Their ids tell which have been renamed since."""
        self._workflow = workflow
        by_id = {node.id: name for name, node in workflow.graph.nodes.items() if node.id}
        gone = (n for n in nodes if str(n.get("name")) not in workflow.node_names)
        self._names = {
            str(n.get("name")): by_id[i] for n in gone if (i := str(n.get("id"))) in by_id
        }
        self._runs = {self._names.get(name, name): entries(ran, name) for name in ran}
        self.strangers = sorted(self._runs.keys() - workflow.node_names)

    def steps(self) -> dict[str, RecordedStep]:
        return {name: self._step(step) for name, step in self._workflow.node_steps.items()}

    def calls(self) -> list[Event]:
        """Of every run of every node, in the order in which n8n began them."""
        nodes = self._workflow.graph.nodes
        runs = [(n, i) for n in self._runs if n in nodes for i in range(len(self._runs[n]))]
        runs.sort(key=lambda run: _start(self._runs[run[0]][run[1]]))
        return [Event("call", n, call=call) for n, i in runs for call in self._calls(nodes[n], i)]

    def _step(self, step: NodeStep) -> RecordedStep:
        """A node in a loop ran several times: its first failure stands for it, or its first run."""
        node, runs = step.node, self._runs.get(step.node.name)
        if not runs:
            return RecordedStep(status="skipped")
        number = next((i for i, run in enumerate(runs) if run.get("error")), 0)
        recorded = self._left_by(node, number)
        recorded.calls = list(self._calls(node, number))
        recorded.usage = sum(self._usages(node, number), Usage())
        recorded.saw = self._seen_by(step, number)
        if error := runs[number].get("error"):
            recorded.output, recorded.status = None, "failed"
            recorded.error = str(dig(error, "message", default="it failed"))
        return recorded

    def _left_by(self, node: Node, number: int) -> RecordedStep:
        outputs = dig(self._runs[node.name], number, "data", "main")
        count = len(outputs) if isinstance(outputs, list) else 0
        branches = [[shown(i) for i in self._items((node.name, number, o))] for o in range(count)]
        return RecordedStep(output=as_output(node, branches))

    def _seen_by(self, step: NodeStep, number: int) -> dict[str, RecordedStep]:
        node, nodes, uses = step.node, self._workflow.graph.nodes, node_uses(step)
        outlets = [o for i in range(len(node.wires)) if (o := self._source(node.name, number, i))]
        fed = {name: self._left_by(nodes[name], run) for name, run, _ in outlets if name in nodes}
        # Another wire's items belong to another run of this node.
        idle = (w.source for w in node.wires if w.source not in uses.nodes)
        saw = {name: RecordedStep(status="skipped") for name in idle} | fed
        for name in set(uses.nodes) & self._runs.keys() & nodes.keys() - fed.keys():
            count = len(self._items(outlets[0])) if outlets else 0
            linked = [self._linked(name, outlets[0], index) for index in range(count)]
            if linked and None not in linked and name not in uses.whole_nodes:
                saw[name] = RecordedStep(output=linked)
            else:
                saw[name] = self._left_by(nodes[name], self._last_run(name, node.name, number))
        return {name: seen for name, seen in saw.items() if not self._is_usual(name, seen)}

    def _is_usual(self, name: str, seen: RecordedStep) -> bool:
        runs = self._runs.get(name)
        if not runs:
            return seen.status == "skipped"
        is_whole = len(runs) == 1 and not runs[0].get("error")
        return is_whole and seen == self._left_by(self._workflow.graph.nodes[name], 0)

    def _last_run(self, name: str, reader: str, number: int) -> int:
        began = _start(self._runs[reader][number])
        return max((i for i, run in enumerate(self._runs[name]) if _start(run) <= began), default=0)

    def _linked(self, name: str, outlet: _Outlet | None, index: Json) -> JsonObject | None:
        """Follows `pairedItem` back from an item to the one of that node which it came from."""
        for _ in range(sum(map(len, self._runs.values()))):
            if outlet is None or not isinstance(index, int) or index < 0:
                break
            if (item := dig(self._items(outlet), index)) is None:
                break
            if outlet[0] == name:
                return shown(item)
            index, position = paired_with(item)
            outlet = self._source(outlet[0], outlet[1], position)
        return None

    def _source(self, name: str, number: int, position: Json) -> _Outlet | None:
        source = dig(
            self._runs.get(name), number, "source", position if isinstance(position, int) else 0
        )
        named = str(dig(source, "previousNode"))
        previous = self._names.get(named, named)
        run, output = (whole(dig(source, f"previousNode{key}") or 0) for key in ("Run", "Output"))
        is_sound = isinstance(run, int) and isinstance(output, int) and previous in self._runs
        return (previous, run, output) if is_sound else None

    def _items(self, outlet: _Outlet) -> list[JsonObject]:
        name, number, output = outlet
        return entries(dig(self._runs[name], number, "data", "main", output))

    def _served(self, node: Node, number: int, kind: str) -> Iterator[tuple[Node, JsonObject]]:
        """The runs of its sub-nodes that served this run of it."""
        for sub_node in node.served_by.get(kind, ()):
            for index, run in enumerate(self._runs.get(sub_node.name, ())):
                source = self._source(sub_node.name, index, 0)
                if source is None or source[:2] == (node.name, number):
                    yield sub_node, run

    def _calls(self, node: Node, number: int) -> Iterator[ToolCall]:
        outlet = self._source(node.name, number, 0)
        fed = len(self._items(outlet)) if outlet else 1
        yield from calls_of(node, self._runs[node.name][number], fed)
        runs = self._served(node, number, "ai_tool")
        for tool, run in sorted(runs, key=lambda pair: str(pair[1].get("startTime"))):
            args = dig(run, "inputOverride", "ai_tool", 0, 0, "json")
            if node.version < 3 and isinstance(args, dict) and args.keys() == {"query"}:
                args = (
                    args["query"] if isinstance(args["query"], dict) else {"input": args["query"]}
                )
            given = [shown(item) for item in entries(dig(run, "data", "ai_tool", 0))]
            answer = given[0]["response"] if [list(g) for g in given] == [["response"]] else given
            error = str(dig(run, "error", "message")) if run.get("error") else None
            # The tool's own code is part of the step, so no stub may stand in for it.
            source = "sandbox" if tool.role == "ai.toolCode" else "live"
            yield ToolCall.model_validate(
                {
                    "tool": tool_name(tool),
                    "args": args,
                    "answer": answer,
                    "error": error,
                    "source": source,
                }
            )

    def _usages(self, node: Node, number: int) -> Iterator[Usage]:
        for _, run in self._served(node, number, "ai_languageModel"):
            used = dig(run, "data", "ai_languageModel", 0, 0, "json", "tokenUsage")
            counts = (whole(dig(used, key)) for key in ("promptTokens", "completionTokens"))
            read, written = (count if isinstance(count, int) else 0 for count in counts)
            yield Usage(turns=1, input_tokens=read, output_tokens=written, cost_usd=None)


def _start(run: JsonObject) -> list[float]:
    """The time comes first: an execution that was tried again counts from 0 once more."""
    given = (whole(run.get(key)) for key in ("startTime", "executionIndex"))
    return [number if is_number(number) else 0 for number in given]

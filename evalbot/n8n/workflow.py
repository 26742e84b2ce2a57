"""A workflow whose steps are n8n's nodes."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from evalbot.documents.document import Place
from evalbot.errors import Problem
from evalbot.n8n.analysis import left_to_a_stub, named_wires, node_definition, not_replayed
from evalbot.n8n.diffs import node_diffs
from evalbot.n8n.graph import Graph
from evalbot.n8n.node import entries
from evalbot.n8n.nodes import type_of
from evalbot.n8n.nodes.respond import RESPOND_TOOL
from evalbot.n8n.outputs import as_branches, as_output, concatenated, is_branching
from evalbot.n8n.roles import consequences, is_beyond_evals
from evalbot.n8n.spare_models import Menders, spare_models
from evalbot.n8n.starting import start_with
from evalbot.n8n.steps import NodeStep
from evalbot.results import TextDiff, ToolCall
from evalbot.spec.project import Project
from evalbot.spec.settings import Settings
from evalbot.spec.step import Code, Step, Text
from evalbot.spec.workflow import Embedding, Outlet, WireChange, Workflow
from evalbot.spec.workflow_files import content_of
from evalbot.values import Json, JsonObject

if TYPE_CHECKING:
    from evalbot.documents.hunks import ValueHunk
    from evalbot.replay.context import Replay, Services
    from evalbot.results.recorded import RecordedRun


@dataclass(frozen=True)
class N8nWorkflow(Workflow):
    graph: Graph
    # The file's own object for it, with `id`, `name` and `pinData`.
    content: JsonObject
    # Wires that lead nowhere, which n8n passes over too.
    loose_ends: tuple[tuple[Place, str], ...]

    runs_in_written_order = False
    reads_by_name = False

    @cached_property
    def node_steps(self) -> dict[str, NodeStep]:
        steps: dict[str, object] = dict(self.steps)
        return {key: step for key, step in steps.items() if isinstance(step, NodeStep)}

    @property
    def title(self) -> str:
        """Its name in n8n."""
        return str(self.content.get("name") or self.name)

    @property
    def node_names(self) -> set[str]:
        """Those of sub-nodes too."""
        return {str(node.get("name")) for node in entries(self.content, "nodes")}

    def place_of(self, key: str, text: str | None = None) -> Place:
        node = self.graph.nodes[key]
        return (*node.place, "parameters", *type_of(node).texts(node)[text]) if text else node.place

    def problem(self, key: str, message: str) -> Problem:
        return Problem(self.file, self.document.line(self.place_of(key)), f"`{key}`: {message}")

    def warnings(self) -> list[Problem]:
        return [self.document.problem(*loose_end) for loose_end in self.loose_ends]

    def written(self, key: str) -> Json:
        return [node.parameters for node in self.graph.nodes[key].family()]

    def helper_code(self, key: str) -> dict[str, tuple[Text, Place]]:
        found: dict[str, tuple[Text, Place]] = {}
        for tool in self.graph.nodes[key].served_by.get("ai_tool", ()):
            if tool.role == "ai.toolCode" and isinstance(code := tool.get("jsCode"), str):
                place = (*tool.place, "parameters", "jsCode")
                found[f"{tool.name}: code"] = Code(code, language="javascript"), place
        return found

    def upstream_of(self, key: str) -> list[str]:
        return self.graph.upstream(key)

    def ancestors_of(self, key: str) -> list[str]:
        return self.graph.ancestors(key)

    def deciders_of(self, key: str) -> list[str]:
        nodes = (self.graph.nodes[name] for name in self.graph.ancestors(key))
        return [node.name for node in nodes if is_branching(node) or type_of(node).has_conditions]

    def holders_of(self, key: str) -> set[str]:
        found = {key}
        for name in self.graph.order:
            node = self.graph.nodes[name]
            if type_of(node).passes_items_on and any(wire.source in found for wire in node.wires):
                found.add(name)
        return found

    def without_branches(self, output: Json) -> Json:
        if not isinstance(output, dict):
            return output
        return [item for items in output.values() if isinstance(items, list) for item in items]

    def schedule(self, replay: "Replay") -> Iterator[str]:
        from evalbot.n8n.scheduler import one_by_one, whole_run

        if replay.scope == "workflow":
            return whole_run(replay)
        return one_by_one(super().schedule(replay), replay)

    def start_turn(self, said: str, replay: "Replay") -> None:
        from evalbot.n8n.replay.chat import start_turn

        start_turn(said, replay)

    def answer_in(self, output: Json) -> str:
        from evalbot.n8n.replay.chat import answer_in

        return answer_in(self.without_branches(output))

    def joined(self, key: str, earlier: Json, later: Json) -> Json:
        node = self.graph.nodes[key]
        return as_output(node, concatenated([as_branches(node, earlier), as_branches(node, later)]))

    def running_order(self, renames: Mapping[str, str]) -> Json:
        """Moving a node counts only where it puts one branch before another."""
        order = {}
        for name in self.graph.nodes:
            targets = self.graph.targets_in_order(name)
            order[renames.get(name, name)] = [renames.get(t.name, t.name) for t, _ in targets]
        return [self.graph.is_v1, order]

    def is_fed(self, key: str, by: Collection[str], replay: "Replay") -> bool | None:
        """A fixture with none before it starts the run, whatever its wires bring."""
        from evalbot.n8n.replay.items import History

        if self.graph.starts_the_run(key, replay.fixtures):
            return None
        return not replay.state(History).fed_by[key].isdisjoint(by)

    def outlets_used(self, replay: "Replay") -> frozenset[Outlet]:
        from evalbot.n8n.replay.items import History

        return replay.state(History).outlets_used()

    def helpers_used(self, replay: "Replay") -> frozenset[str]:
        return frozenset(replay.state(Menders))

    def renames_since(self, old: Workflow) -> dict[str, str]:
        """A node keeps its id when it is renamed."""
        if not isinstance(old, N8nWorkflow):
            return {}
        gone, come = _only_in(old, self), _only_in(self, old)
        return {name: come[node_id] for node_id, name in gone.items() if node_id in come}

    def diffs(self, key: str, old: Step | None) -> list[TextDiff]:
        return node_diffs(old, self.node_steps[key])

    def unreplayed_changes(self, key: str, old: Step | None) -> list[str]:
        if not isinstance(old, NodeStep):
            return list(left_to_a_stub(self.graph.nodes[key]).values())
        later = (step for name, step in self.steps.items() if key in self.upstream_of(name))
        is_time_read = old.node.role == "wait" and any(step.reads_the_clock() for step in later)
        lost, left = (not_replayed(step, is_time_read) for step in (old, self.node_steps[key]))
        return sorted({(lost | left)[content] for content in lost.keys() ^ left.keys()})

    def helper_changes(self, key: str, old: Step | None) -> list[str]:
        if not isinstance(old, NodeStep):
            return []
        was = spare_models(old.node).values()
        return [name for name, now in spare_models(self.graph.nodes[key]).items() if now not in was]

    def wire_changes(
        self, key: str, old: Step | None, before: Workflow | None, renames: Mapping[str, str]
    ) -> list[WireChange]:
        """One whose node is gone is part of that removal."""
        changed = named_wires(self.node_steps[key], self, {})
        if before and isinstance(old, NodeStep):
            changed ^= named_wires(old, before, renames)
        changes = []
        for wire in sorted({wire for wire, _ in changed}):
            if source := self.graph.nodes.get(wire.source):
                start = f"`{source.name}`"
                if len(source.outputs) > max(1, wire.output):
                    start += f" ({source.outputs[wire.output]})"
                changes.append(WireChange(start, (wire.source, wire.output)))
        return changes

    def is_same_but_for_wires(
        self, key: str, old: Step, before: Workflow, renames: Mapping[str, str]
    ) -> bool:
        if not isinstance(old, NodeStep):
            return False
        # The first item is the node's own settings.
        own = node_definition(self.node_steps[key], self, {})[0]
        return bool(own == node_definition(old, before, renames)[0])

    def hunks(self, old: Workflow | None, keys: Mapping[str, str]) -> list["ValueHunk"]:
        from evalbot.n8n.hunks import node_hunks

        if not isinstance(old, N8nWorkflow):
            return []
        before, after = content_of(old.document), content_of(self.document)
        hunks: list[ValueHunk] = []
        for key, old_key in keys.items():
            was, node = old.graph.nodes[old_key], self.graph.nodes[key]
            hunks += node_hunks(was, before, node, after, self.file)
        return hunks

    def excerpts(self, keys: Iterable[str]) -> dict[str, Place]:
        found: dict[str, Place] = {}
        for key in keys:
            node = self.graph.nodes[key]
            for text, path in type_of(node).texts(node).items():
                if isinstance(node.get(*path), str):
                    found[f"{self.file}#{key}/{text}"] = self.place_of(key, text)
            if type_of(node).is_fixed_whole and node.parameters:
                found[f"{self.file}#{key}/parameters"] = (*node.place, "parameters")
        return found

    @property
    def how_to_record(self) -> str:
        return f"pin data in n8n, `evalbot import` an execution, or run `evalbot exec {self.name}`"

    def start_with(self, trigger: Json, key: str) -> JsonObject:
        return start_with(self, trigger, key)

    def blank_inputs(self) -> JsonObject:
        from evalbot.n8n.skeleton import blank_inputs

        return blank_inputs(self.graph.nodes.values())

    def skeleton(self) -> JsonObject | None:
        from evalbot.n8n.skeleton import skeleton

        return skeleton(self)

    def model_to_record(self, named: str | None, settings: Settings) -> str | None:
        return named

    def pinned_run(self) -> "RecordedRun | None":
        from evalbot.n8n.pinned import pinned_run

        return pinned_run(self)

    async def replay_pinned(
        self, key: str, run: "RecordedRun", project: Project, services: "Services", only_input: bool
    ) -> "RecordedRun":
        from evalbot.n8n.pinned_replay import replay_pinned

        return await replay_pinned(key, run, self, project, services, only_input)

    def calls_to_stub(self, calls: list[ToolCall]) -> list[ToolCall]:
        """A Code tool or a sub-workflow that ran is part of the node under test."""
        return [c for c in calls if c.source != "sandbox" and c.tool != RESPOND_TOOL]

    def is_beyond_evals(self, key: str) -> bool:
        return is_beyond_evals(self.node_steps[key])

    def consequences(self, key: str) -> list[str]:
        return consequences(key, self)

    def embedding(self, step: Step) -> Embedding:
        from evalbot.n8n.replay.embedding import NodeEmbedding

        assert isinstance(step, NodeStep)
        return NodeEmbedding(step, self)


def _only_in(workflow: N8nWorkflow, other: N8nWorkflow) -> dict[str, str]:
    """Names by id. Files that were written by hand may give several nodes one id."""
    nodes = [node for node in workflow.graph.nodes.values() if node.name not in other.steps]
    ids = [node.id for node in nodes]
    return {node.id: node.name for node in nodes if node.id and ids.count(node.id) == 1}

"""Runs a node's JavaScript in the sandbox, among n8n's helpers."""

import functools
import re
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from evalbot.errors import CannotEvaluate, StepFailed
from evalbot.plan.fit import stale
from evalbot.plan.n8n import HTTP_TOOL
from evalbot.plan.n8n_syntax import Uses
from evalbot.replay.broker import ToolFailed
from evalbot.replay.code import run_job
from evalbot.replay.context import Replay, Stale
from evalbot.replay.n8n.items import Batch, Flow
from evalbot.sandbox.protocol import CallFailed, Job
from evalbot.spec.n8n.nodes import Node
from evalbot.spec.n8n.steps import NodeStep
from evalbot.values import Json, JsonObject

# The files of each task. The last one defines `main`.
_TASKS = {
    "code": ("helpers", "code"),
    "resolve": ("helpers", "expressions", "resolve"),
    "set": ("helpers", "expressions", "types", "set"),
    "route": ("helpers", "expressions", "types", "conditions", "route"),
}


@dataclass(frozen=True)
class Turn:
    """One run of a node, on the items that one wire brought."""

    step: NodeStep
    batch: Batch
    flow: Flow
    replay: Replay

    @property
    def node(self) -> Node:
        return self.step.node

    async def in_sandbox(self, task: str, uses: Uses, code: str = "", **more: Json) -> Json:
        replay = self.replay
        files = (*["extensions"] * bool(uses.methods), *_TASKS[task])
        # The code starts on the first line, so that its lines keep their numbers.
        call = "return (0, eval)(prelude)(job, new Error(), async function () {"
        job = Job(
            "javascript",
            f"{call}{code}\n}});",
            {"prelude": _prelude(files), "job": self._described(uses, code) | more},
            timeout=self.step.timeout or replay.project.settings.sandbox.timeout,
            now=replay.eval.spec.clock,
            seed=replay.sample,
        )
        try:
            answer = await run_job(job, _Host(replay), replay)
        except StepFailed as failure:
            # Code that is cut short is noticed on the line that closes it.
            lines = code.count("\n") + 1
            raise type(failure)(
                str(failure).replace(f"(line {lines + 1})", f"(line {lines})")
            ) from None
        if "failure" in answer:
            raise StepFailed(answer["failure"])
        if answer["staticData"]:
            replay.variables["inputs"]["staticData"] = answer["staticData"]
        return answer["value"]

    def _described(self, uses: Uses, code: str) -> JsonObject:
        node, nodes, wire = self.node, self.flow.graph.nodes, self.batch.wire
        workflow = self.replay.project.workflows[self.replay.eval.workflow]
        named = [name for name in nodes if uses.any_node or name in uses.nodes]
        return {
            "items": [item.json for item in self.batch.items],
            "nodes": {name: self._seen(name) for name in named},
            "node": {"role": node.role, "version": node.version, "outputs": len(node.outputs)},
            "onError": node.conduct.on_error,
            "previous": wire and {"name": wire.source, "outputIndex": wire.output, "runIndex": 0},
            "workflow": workflow.name,
            "timezone": node.timezone,
            "inputs": self.replay.variables["inputs"],
            "helpers": sorted(uses.helpers),
            "methods": sorted(uses.methods),
            "lines": code.count("\n") + 1,
            # Where the local sandbox looks for modules.
            "folder": str(Path.cwd()),
        }

    def _seen(self, name: str) -> JsonObject | None:
        """None for a node without a fixture."""
        flow, node = self.flow, self.node
        if not flow.is_known(name) and self.replay.eval.spec.step is not None:
            return None
        return {
            "ran": flow.has_run(name),
            "outputs": flow.branches(name, node),
            "branch": flow.graph.branch(name, node.name),
            "origins": flow.origins_in(name, node, self.batch.items),
        }


@functools.cache
def _prelude(files: tuple[str, ...]) -> str:
    """On one line, since QuickJS would take its later lines for lines of the node's code."""
    folder = resources.files(__package__) / "javascript"
    source = "\n".join((folder / f"{name}.js").read_text("utf-8") for name in files)
    line = re.sub(r"\n\s*", " ", re.sub(r"(?m)^\s*//.*", "", source))
    return f"(function (job, origin, body) {{{line} return start(main); }})\n//# sourceURL=n8n"


@dataclass(frozen=True)
class _Host:
    """What ends the replay is reported by a call, which the node's code cannot catch."""

    replay: Replay

    async def call_tool(self, name: str, args: Json) -> Json:
        if name == "stale":
            raise Stale(stale([("steps", str(args))]))
        if name != "http":
            raise CannotEvaluate(str(args))
        try:
            return await self.replay.broker.call(HTTP_TOOL, args)
        except ToolFailed as error:
            raise CallFailed(str(error)) from None

    async def generate(self, prompt: str, options: JsonObject) -> Json:
        raise CallFailed("n8n has no `models`")

    async def score(self, name: str, value: Json, comment: str | None) -> None:
        raise CallFailed("n8n has no `score`")

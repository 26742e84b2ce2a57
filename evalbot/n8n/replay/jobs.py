"""Runs a node's JavaScript in the sandbox, among n8n's helpers."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from evalbot.errors import CannotEvaluate, StepFailed
from evalbot.n8n.analysis import node_uses
from evalbot.n8n.binary import from_base64, new_file
from evalbot.n8n.node import Node, literal
from evalbot.n8n.replay.http import from_code
from evalbot.n8n.replay.items import Flow, Inputs, Item, ItemBatch, first_fed
from evalbot.n8n.replay.prelude import job_for, prelude
from evalbot.n8n.steps import NodeStep
from evalbot.n8n.syntax import Uses, uses_in
from evalbot.plan.fit import stale
from evalbot.replay.code import run_job
from evalbot.replay.context import Replay, Stale
from evalbot.sandbox.protocol import CallFailed, CodeJob
from evalbot.values import Json, JsonObject, to_text


@dataclass(frozen=True)
class NodeRun:
    """One run of a node, on the items that a wire brought to each of its inputs."""

    step: NodeStep
    inputs: Inputs
    flow: Flow
    replay: Replay

    @property
    def node(self) -> Node:
        return self.step.node

    @property
    def uses(self) -> Uses:
        return node_uses(self.step)

    @property
    def batch(self) -> ItemBatch:
        return first_fed(self.inputs)

    def items(self, input_index: int) -> list[Item]:
        return self.inputs[input_index].items if input_index < len(self.inputs) else []

    async def parameters(self) -> JsonObject:
        """The node's, with their expressions as they come out for the first item."""
        [first] = await self._resolved([self.step.parameters], 1)
        if "error" in first:
            raise StepFailed(first["error"])
        return dict(first["nodes"][0])

    async def evaluate(self, parameters: JsonObject, index: int, given: JsonObject) -> JsonObject:
        """For one item, with more helpers."""
        asked = {"parameters": parameters, "index": index, "given": given}
        return dict(await self.in_sandbox("evaluate", uses_in(parameters), "", **asked))

    async def for_each_item(
        self, work: Callable[..., Awaitable[list[JsonObject]]], *of_sub_nodes: JsonObject
    ) -> list[JsonObject]:
        """Calls `work` with each item's index, and the parameters as they come out for it.

        Where the node is set to go on, a failure becomes an item with an `error`.
        """
        parameters, count = [self.step.parameters, *of_sub_nodes], len(self.batch.items)
        items = []
        for index, resolved in enumerate(await self._resolved(parameters, count)):
            try:
                if "error" in resolved:
                    raise StepFailed(resolved["error"])
                items += [{"from": index} | item for item in await work(index, *resolved["nodes"])]
            except StepFailed as failure:
                if self.node.conduct.on_error == "stop":
                    raise
                items.append({"json": {"error": str(failure)}, "from": index})
        return items

    async def _resolved(self, parameters: list[JsonObject], count: int) -> list[JsonObject]:
        uses = uses_in(parameters)
        if not (uses.normalised and self.batch.items):
            return [{"nodes": literal(parameters)} for _ in range(count)]
        return list(await self.in_sandbox("resolve", uses, parameters=parameters, count=count))

    async def in_sandbox(self, task: str, uses: Uses, code: str = "", **more: Json) -> Json:
        replay = self.replay
        lines = code.count("\n") + 1
        described = job_for(self.node, self.batch, self.flow, uses, replay.variables["inputs"])
        # Named, so that its frames are not taken for the code's.
        helpers = f"{prelude(task, uses)}\n//# sourceURL=n8n"
        # The code starts on the first line, so that its lines keep their numbers.
        call = "return (0, eval)(prelude)(job, tools, new Error(), async function () {"
        job = CodeJob(
            "javascript",
            code,
            {"prelude": helpers, "job": described | {"lines": lines} | more},
            timeout=self.step.timeout or replay.project.settings.sandbox.timeout,
            now=replay.clock,
            seed=replay.sample,
            lossy_json=True,
        )
        try:
            answer = await run_job(job, _Host(replay), replay, around=(call, "\n});"))
        except StepFailed as failure:
            # Code that is cut short is noticed on the line that closes it.
            message = str(failure).replace(f"(line {lines + 1})", f"(line {lines})")
            raise type(failure)(message) from None
        if "failure" in answer:
            raise StepFailed(answer["failure"])
        if answer["staticData"]:
            replay.variables["inputs"]["staticData"] = answer["staticData"]
        return answer["value"]


@dataclass(frozen=True)
class _Host:
    """What ends the replay is reported by a call, which the node's code cannot catch."""

    replay: Replay

    async def call_tool(self, name: str, args: Json) -> Json:
        if name == "stale":
            raise Stale(stale([("steps", str(args))]))
        if name == "file":
            return new_file(from_base64(args[0]), *(to_text(each or "") for each in args[1:]))
        if name != "http":
            raise CannotEvaluate(str(args))
        try:
            return await from_code(args, self.replay)
        except StepFailed as error:
            raise CallFailed(str(error)) from None

    async def generate(self, prompt: str, options: JsonObject) -> Json:
        raise CallFailed("n8n has no `models`")

    async def score(self, name: str, value: Json, comment: str | None) -> None:
        raise CallFailed("n8n has no `score`")

"""A Code node as the body of an ordinary code step, for a job that tries thousands of them."""

from dataclasses import replace

from evalbot.errors import CannotEvaluate
from evalbot.matching.requests import HTTP_TOOL
from evalbot.n8n.analysis import node_uses
from evalbot.n8n.replay.items import Flow
from evalbot.n8n.replay.prelude import job_for, prelude
from evalbot.n8n.steps import NodeStep
from evalbot.spec.workflow import Embedding, Workflow
from evalbot.values import JsonObject, to_json

# What would end a replay goes to `models`, which such a job cannot answer either.
_HOST = (
    "{call: async (why, args) => why !== 'http' ? models.generate()"
    f" : {{value: await tools.call({to_json(HTTP_TOOL)}, args.request)}}}}"
)


class NodeEmbedding(Embedding):
    def __init__(self, step: NodeStep, workflow: Workflow) -> None:
        self.step, self.workflow = step, workflow
        self.setup = f"const _evalbot_node = {prelude('code', node_uses(step))};"

    def body(self, code: str) -> str:
        run = f"_evalbot_node(job, {_HOST}, null, async function () {{{code}\n}})"
        # A failure has no `value`, and fixtures that n8n would not run on have no jobs.
        gather = f"for (const job of trigger.jobs) _evalbot_items.push(...(await {run}).value);"
        return f"const _evalbot_items = []; {gather} return _evalbot_items.map(({{json}}) => json);"

    def variables(self, seen: JsonObject) -> JsonObject:
        node, flow, uses = self.step.node, Flow(self.workflow, seen["steps"]), node_uses(self.step)
        last = 1 if node.conduct.execute_once else None
        try:
            batches = [
                replace(batch, items=batch.items[:last]) for batch, *_ in flow.inputs_of(node)
            ]
            jobs = [job_for(node, batch, flow, uses, seen["inputs"]) for batch in batches]
        except CannotEvaluate:
            jobs = []
        return seen | {"trigger": {"jobs": jobs or None}, "steps": {}}

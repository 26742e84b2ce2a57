"""Replays the nodes that lie between an n8n workflow's pinned data and one of its steps."""

from datetime import UTC, datetime

from evalbot.errors import CannotEvaluate
from evalbot.models.client import CacheMode
from evalbot.n8n.analysis import node_uses
from evalbot.n8n.pinned import is_pinned
from evalbot.n8n.replay.items import Flow, Item
from evalbot.n8n.steps import ModelNode, NodeStep, obstacle
from evalbot.n8n.workflow import N8nWorkflow
from evalbot.plan.fit import fixtures_of
from evalbot.replay.broker import Broker, needs_stub
from evalbot.replay.context import Replay, Services, Stale
from evalbot.replay.steps import run_steps
from evalbot.results.recorded import RecordedRun, RecordedStep
from evalbot.spec.evals import Eval, EvalFile, Fixture
from evalbot.spec.project import Project
from evalbot.values import Json


async def carried_to(
    key: str, run: RecordedRun, project: Project, services: Services, *, only_input: bool = False
) -> RecordedRun:
    """A pinned run, with the nodes replayed that lie between its pins and this step, and the step.

    Any other run comes back as it is. A model is paid for only on the way to a model's step.
    Raises `CannotEvaluate` if the pins lead towards the step and a node stands in the way.
    """
    workflow = project.workflows.get(run.workflow)
    if not isinstance(workflow, N8nWorkflow) or not is_pinned(run, project):
        return run
    if key not in workflow.steps:
        return run
    now = datetime.now(UTC).replace(microsecond=0)
    run = run.model_copy(update={"created": now, "steps": dict(run.steps)})
    if only_input:
        run.steps.setdefault(key, RecordedStep(inferred=True))
    cache: CacheMode = "use" if isinstance(workflow.steps[key], ModelNode) else "only"
    await _Carrier(run, workflow, project, services, cache).reach(key)
    return run


class _Carrier:
    def __init__(
        self,
        run: RecordedRun,
        workflow: N8nWorkflow,
        project: Project,
        services: Services,
        cache: CacheMode,
    ) -> None:
        self._run, self._workflow, self._project = run, workflow, project
        self._services, self._cache = services, cache
        self._lineage: dict[str, list[list[Item]]] = {}
        self._obstacles: list[str] = []

    async def reach(self, key: str) -> None:
        workflow, steps = self._workflow, self._run.steps
        needed = [key]
        for name in needed:
            step = workflow.steps[name]
            if isinstance(step, NodeStep) and (name == key or name not in steps):
                read = [*(wire.source for wire in step.node.wires), *node_uses(step).nodes]
                needed += [
                    n for n in dict.fromkeys(read) if n in workflow.steps and n not in needed
                ]
        for name, step in workflow.steps.items():
            if name in needed and isinstance(step, NodeStep) and (name == key or name not in steps):
                await self._take(step, is_goal=name == key)
        if key not in steps and self._obstacles:
            raise CannotEvaluate(f"the pinned data does not reach `{key}`: {self._obstacles[0]}")

    async def _take(self, step: NodeStep, *, is_goal: bool) -> None:
        node, steps = step.node, self._run.steps
        if node.role == "manualTrigger" and not any(
            not self._workflow.graph.nodes[n].wires for n in steps
        ):
            steps[node.name] = RecordedStep(output=[{}])
            return
        # A wire from which nothing is known to come is taken to have stayed idle.
        saw = {
            w.source: RecordedStep(status="skipped") for w in node.wires if w.source not in steps
        }
        replay = self._replay(node.name, steps | saw)
        flow = Flow.of(replay)
        if not (batches := flow.batches(node)):
            if node.wires and not saw:
                steps.setdefault(node.name, RecordedStep(status="skipped"))
            return
        uses, items = node_uses(step), batches[0].items
        for name in set(uses.nodes) - uses.whole_nodes - {wire.source for wire in node.wires}:
            origins, given = (
                flow.origins_in(name, node, items) if name in steps else [],
                flow.branches(name, node),
            )
            if origins and None not in origins and len(batches) == 1:
                saw[name] = RecordedStep(output=[given[o[0]][o[1]] for o in origins if o])
        if node.name in steps:
            steps[node.name] = steps[node.name].model_copy(update={"saw": saw})
            return
        try:
            if why := obstacle(step):
                raise CannotEvaluate(why)
            await run_steps(replay)
        except (CannotEvaluate, Stale) as error:
            why = (
                "it asks a model" if replay.asked_a_model and self._cache == "only" else str(error)
            )
            if is_goal and isinstance(error, CannotEvaluate) and not replay.asked_a_model:
                raise CannotEvaluate(f"`{node.name}` cannot be replayed: {why}") from None
            self._obstacles.append(f"pin the output of `{node.name}` too, since {why}")
            return
        if replay.failure:
            self._obstacles.append(f"`{node.name}` fails on it: {replay.failure}")
        steps[node.name] = RecordedStep(
            output=replay.output,
            status="failed" if replay.failure else "succeeded",
            error=str(replay.failure) if replay.failure else None,
            calls=replay.calls,
            usage=replay.session.usage,
            saw=saw,
        )

    def _replay(self, key: str, known: dict[str, RecordedStep]) -> Replay:
        models, workflow = self._services.models, self._workflow
        fixtures = {name: Fixture(output=s.output, status=s.status) for name, s in known.items()}
        spec = EvalFile.model_construct(
            step=key, steps=fixtures, now=self._run.created.isoformat(), expect=[]
        )
        checked = Eval(self._run.id, workflow.name, workflow.document, spec)
        session = models.session(models.account(), cache=self._cache)
        broker, variables = (
            Broker({}, self._project.settings, _no_live_tool),
            fixtures_of(checked, workflow),
        )
        return Replay(
            checked,
            self._project,
            self._services,
            session,
            broker,
            0,
            variables,
            lineage=self._lineage,
        )


async def _no_live_tool(tool: str, *_: object) -> Json:
    raise needs_stub(tool, f"it calls `{tool}`")

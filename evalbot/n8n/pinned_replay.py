"""Replays the nodes that lie between an n8n workflow's pinned data and one of its steps."""

from collections.abc import Iterator
from datetime import UTC, datetime

from evalbot.errors import CannotEvaluate, NeedsStub
from evalbot.models.client import CacheMode
from evalbot.n8n.analysis import node_uses
from evalbot.n8n.nodes import type_of
from evalbot.n8n.replay.items import Flow, Item, first_fed
from evalbot.n8n.steps import ModelNode, NodeStep, obstacle
from evalbot.n8n.workflow import N8nWorkflow
from evalbot.replay import runner
from evalbot.replay.broker import Broker
from evalbot.replay.context import Replay, Services
from evalbot.results.recorded import RecordedRun, RecordedStep
from evalbot.spec.project import Project
from evalbot.values import Json


async def replay_pinned(
    key: str,
    run: RecordedRun,
    workflow: N8nWorkflow,
    project: Project,
    services: Services,
    only_input: bool,
) -> RecordedRun:
    """A pinned run, with the nodes replayed that lie between its pins and this step, and the step.

    A model is paid for only on the way to a model's step.
    Raises `CannotEvaluate` if the pins lead towards the step and a node stands in the way.
    """
    now = datetime.now(UTC).replace(microsecond=0)
    run = run.model_copy(update={"created": now, "steps": dict(run.steps)})
    if only_input:
        run.steps.setdefault(key, RecordedStep(inferred=True))
    cache: CacheMode = "use" if isinstance(workflow.steps[key], ModelNode) else "only"
    await _PinnedReplay(run, workflow, project, services, cache).reach(key)
    return run


class _PinnedReplay:
    """Gives each node the run so far as its fixtures, and goes on past one that cannot run."""

    def __init__(
        self,
        run: RecordedRun,
        workflow: N8nWorkflow,
        project: Project,
        services: Services,
        cache: CacheMode,
    ) -> None:
        self._run, self._workflow, self._cache = run, workflow, cache
        self._obstacles: list[str] = []
        session = services.models.session(services.models.account(), cache=cache)
        broker = Broker({}, project.settings, _no_live_tool)
        given = list(workflow.steps), run.variables(workflow.inputs), run.created
        self._replay = Replay(project, services, session, broker, workflow, "recording", *given)

    async def reach(self, key: str) -> None:
        await runner.run(self._replay, self._schedule(key))
        if key not in self._run.steps and self._obstacles:
            raise CannotEvaluate(f"the pinned data does not reach `{key}`: {self._obstacles[0]}")

    def _schedule(self, key: str) -> Iterator[str]:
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
                yield from self._visit(step, is_goal=name == key)
                self._replay.start_afresh()

    def _visit(self, step: NodeStep, *, is_goal: bool) -> Iterator[str]:
        """Yields the node if it has to be replayed, and notes what came of that."""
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
        replay = self._replay
        replay.variables = self._run.variables(self._workflow.inputs)
        replay.variables["steps"] |= {name: idle.as_seen() for name, idle in saw.items()}
        flow = Flow.of(replay)
        if not (runs := flow.inputs_of(node)):
            if node.wires and not saw:
                steps.setdefault(node.name, RecordedStep(status="skipped"))
            return
        uses, items = node_uses(step), first_fed(runs[0]).items
        for name in set(uses.nodes) - uses.whole_nodes - {wire.source for wire in node.wires}:
            origins = flow.origins_in(name, node, items) if name in steps else []
            linked = [origin.json for origin in origins if isinstance(origin, Item)]
            if len(linked) == len(items) and len(runs) == 1:
                saw[name] = RecordedStep(output=linked)
        if node.name in steps:
            steps[node.name] = steps[node.name].model_copy(update={"saw": saw})
            return
        asked = False
        why = obstacle(step)
        if not (is_goal or type_of(node).passes_items_on) and step.traits.tool:
            why = why or "no replay knows what it answers"
        if why:
            replay.error = CannotEvaluate(why)
        else:
            # Each node has the budget of one eval.
            models = replay.services.models
            replay.session = models.session(models.account(), cache=self._cache)
            replay.session.mind(replay.given).report_to(replay.tracer, self._workflow.name)
            yield node.name
            asked = replay.asked_a_model
        if error := replay.error:
            why = "it asks a model" if asked and self._cache == "only" else str(error)
            if is_goal and isinstance(error, CannotEvaluate) and not asked:
                raise CannotEvaluate(f"`{node.name}` cannot be replayed: {why}")
            self._obstacles.append(f"pin the output of `{node.name}` too, since {why}")
            return
        if replay.failure:
            self._obstacles.append(f"`{node.name}` fails on it: {replay.failure}")
        steps[node.name] = RecordedStep(**dict(replay.runs[node.name]), saw=saw)


async def _no_live_tool(tool: str, *_: object) -> Json:
    raise NeedsStub(tool, f"it calls `{tool}`")

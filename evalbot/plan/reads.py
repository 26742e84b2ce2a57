"""What a step, its condition and an eval's rubrics read."""

import functools
import operator
from collections.abc import Iterable

from evalbot.n8n.analysis import node_reads
from evalbot.n8n.steps import NodeStep
from evalbot.plan import javascript_reads, python_reads
from evalbot.plan.paths import Reads
from evalbot.plan.template_reads import template_reads
from evalbot.spec.evals import Eval
from evalbot.spec.references import templates_of
from evalbot.spec.step import Step
from evalbot.spec.workflow import AgentStep, CodeStep, ToolStep, Workflow, is_own_code
from evalbot.templates import as_template

LANGUAGES = {"javascript": javascript_reads, "python": python_reads}


def step_reads(step: Step) -> Reads:
    """Without its `if`, which an eval of the step does not evaluate."""
    if isinstance(step, NodeStep):
        return node_reads(step)
    if is_own_code(step):
        anything = Reads(frozenset({("tools",), ("models",)}))
        return _union((template_reads(source) for _, source in templates_of(step)), anything)
    if isinstance(step, CodeStep):
        code: Reads = LANGUAGES[step.kind].reads(step.code or "")
        return code
    tools = step.tools if isinstance(step, AgentStep) else []
    tools = [step.tool] if isinstance(step, ToolStep) else tools
    return _reads_of(tuple(source for _, source in templates_of(step)), tuple(tools))


@functools.cache
def _reads_of(templates: tuple[str, ...], tools: tuple[str, ...]) -> Reads:
    called = Reads(frozenset(("tools", tool) for tool in tools))
    return _union(map(template_reads, templates), called)


def condition_reads(step: Step) -> Reads:
    if step.condition is None:
        return Reads()
    # A condition may test a field that is not there.
    return template_reads(as_template(f"1 if ({step.condition})"))


def rubric_reads(checked: Eval) -> Reads:
    rubrics = [text for check in checked.spec.expect for text in check.mentions.templates.values()]
    return _union(map(template_reads, rubrics), Reads())


def steps_under_test(checked: Eval, workflow: Workflow) -> list[str]:
    if checked.spec.step is not None:
        return [checked.spec.step]
    return [key for key in workflow.steps if key not in checked.spec.steps]


def readers_of(key: str, workflow: Workflow) -> list[str]:
    return [
        other
        for other, step in workflow.steps.items()
        if (step_reads(step) | condition_reads(step)).among("steps", [key])
        if key in workflow.upstream_of(other)
    ]


def dangling_reads(key: str, workflow: Workflow) -> list[str]:
    """The steps that it names although they do not run before it."""
    step, upstream = workflow.steps[key], workflow.upstream_of(key)
    named = (step_reads(step) | condition_reads(step)).named("steps")
    return [other for other in named if other not in upstream]


def _union(reads: Iterable[Reads], start: Reads) -> Reads:
    return functools.reduce(operator.or_, reads, start)

"""What a step, its condition and an eval's rubrics read."""

import functools
import operator
from collections.abc import Iterable

from evalbot.plan import javascript_reads, python_reads
from evalbot.plan.paths import Reads
from evalbot.plan.template_reads import template_reads
from evalbot.spec.evals import Case
from evalbot.spec.step import Step
from evalbot.spec.workflow import Workflow
from evalbot.templates import as_template
from evalbot.values import KeyPath

LANGUAGES = {"javascript": javascript_reads, "python": python_reads}


def reads_of_templates(sources: Iterable[str]) -> Reads:
    return functools.reduce(operator.or_, map(template_reads, sources), Reads())


def condition_reads(step: Step) -> Reads:
    if step.condition is None:
        return Reads()
    # A condition may test a field that is not there.
    return template_reads(as_template(f"1 if ({step.condition})"))


def rubric_reads(case: Case) -> Reads:
    rubrics = [text for check in case.spec.expect for text in check.mentions.templates.values()]
    return reads_of_templates(rubrics)


def code_check_reads(case: Case) -> Reads:
    """Only the steps that code names, since a `steps` may be a variable of its own."""
    paths: set[KeyPath] = set()
    for language, code in filter(None, (check.mentions.code for check in case.spec.expect)):
        if "steps" in code:
            reads = (python_reads if language == "python" else javascript_reads).reads(code)
            paths.update(("steps", key) for key in reads.named("steps"))
    return Reads(frozenset(paths))


def steps_under_test(case: Case, workflow: Workflow) -> list[str]:
    if case.spec.step is not None:
        return [case.spec.step]
    return [key for key in workflow.steps if key not in case.spec.steps]


def readers_of(key: str, workflow: Workflow) -> list[str]:
    return [
        other
        for other, step in workflow.steps.items()
        if (step.reads() | condition_reads(step)).among("steps", [key])
        if key in workflow.upstream_of(other)
    ]


def dangling_reads(key: str, workflow: Workflow) -> list[str]:
    """The steps that it names although they do not run before it."""
    step, upstream = workflow.steps[key], workflow.upstream_of(key)
    named = (step.reads() | condition_reads(step)).named("steps")
    return [other for other in named if other not in upstream]

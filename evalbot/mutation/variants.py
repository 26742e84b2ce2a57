"""A project in which one step has other code."""

from dataclasses import replace

from evalbot.spec.project import Project


def with_code(
    project: Project, workflow_name: str, step_key: str, code: str, timeout: float | None = None
) -> Project:
    """Nothing is parsed again: all else, the version's files included, is shared with `project`."""
    workflow = project.workflows[workflow_name]
    step = workflow.steps[step_key]
    changed = step.model_copy(update={"code": code, "timeout": timeout or step.timeout})
    variant = replace(workflow, steps=workflow.steps | {step_key: changed})
    return replace(project, workflows=project.workflows | {workflow_name: variant})

"""Follows a workflow that was renamed together with its evals."""

import dataclasses
from collections import Counter

from msgspec import structs

from evalbot.spec.evals import Case
from evalbot.spec.project import Project


def under_the_heads_names(base: Project, head: Project) -> Project:
    """The base as if it had been renamed too, so that only the rest of the change differs."""
    names = _new_names(base, head)
    if not names:
        return base
    workflows = {}
    for name, workflow in base.workflows.items():
        workflows[names.get(name, name)] = dataclasses.replace(workflow, name=names.get(name, name))
    evals = (_moved(case, names.get(case.workflow), head) for case in base.evals.values())
    return structs.replace(base, workflows=workflows, evals={case.key: case for case in evals})


def _new_names(base: Project, head: Project) -> dict[str, str]:
    gone, come = base.workflows.keys() - head.workflows, head.workflows.keys() - base.workflows
    if not (gone and come):
        return {}
    followed: Counter[tuple[str, str]] = Counter()
    for case in base.evals.values():
        if case.workflow in gone:
            for name in sorted(come):
                if _id_under(name, case) in head.eval_sources:
                    followed[case.workflow, name] += 1
    names: dict[str, str] = {}
    for (old, new), _ in followed.most_common():
        shares_a_step = base.workflows[old].steps.keys() & head.workflows[new].steps.keys()
        if shares_a_step and old not in names and new not in names.values():
            names[old] = new
    return names


def _moved(case: Case, name: str | None, head: Project) -> Case:
    if name is None:
        return case
    new_id = _id_under(name, case)
    return structs.replace(
        case, workflow=name, id=new_id if new_id in head.eval_sources else case.id
    )


def _id_under(name: str, case: Case) -> str:
    return name + case.id.removeprefix(case.workflow)

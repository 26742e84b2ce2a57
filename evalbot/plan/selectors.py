"""Picks evals by id, glob, workflow, `workflow:step`, `tag:name` or file."""

import fnmatch
import posixpath
from collections.abc import Sequence

from evalbot.errors import UsageError
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.wording import suggestion


def pick(project: Project, selectors: Sequence[str]) -> list[Case]:
    if not selectors:
        return list(project.evals.values())
    picked = {case.key for selector in selectors for case in _matches(project, selector)}
    return [case for case in project.evals.values() if case.key in picked]


def is_named(case: Case, selectors: Sequence[str]) -> bool:
    named = case.id in selectors or case.key in selectors
    return named or case.file in map(posixpath.normpath, selectors)


def split_address(address: str, project: Project) -> tuple[str, str]:
    """`workflow:step` as its two parts. In n8n, either may have a colon in its name."""
    names = (name for name in project.workflows if f"{address}:".startswith(f"{name}:"))
    name = max(names, key=len, default=address.partition(":")[0])
    return name, address[len(name) + 1 :]


def _matches(project: Project, selector: str) -> list[Case]:
    evals = project.evals.values()
    if selector in project.evals:
        return [project.evals[selector]]
    path = posixpath.normpath(selector)
    for workflow in project.workflows.values():
        if path in (workflow.name, workflow.file):
            return [case for case in evals if case.workflow == workflow.name]
    scope, name = split_address(selector, project)
    found = [
        case
        for case in evals
        if (scope == "tag" and name in case.spec.tags)
        or (scope, name) == (case.workflow, case.spec.step)
        or any(_covers(path, label) for label in (case.id, case.key, case.file))
    ]
    if found or (scope in project.workflows and name in project.workflows[scope].steps):
        return found
    known = [*project.eval_sources, *project.workflows]
    known += {f"tag:{tag}" for case in evals for tag in case.spec.tags}
    known += [f"{w.name}:{key}" for w in project.workflows.values() for key in w.steps]
    raise UsageError(f"no eval matches `{selector}`{suggestion(selector, known)}")


def _covers(pattern: str, label: str) -> bool:
    return f"{label}/".startswith(f"{pattern}/") or fnmatch.fnmatchcase(label, pattern)

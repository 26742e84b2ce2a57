"""Picks evals by id, glob, workflow, `workflow:step`, `tag:name` or file."""

import fnmatch
import posixpath
from collections.abc import Sequence

from evalbot.errors import UsageError
from evalbot.spec.evals import Eval
from evalbot.spec.project import Project
from evalbot.wording import suggestion


def pick(project: Project, selectors: Sequence[str]) -> list[Eval]:
    if not selectors:
        return list(project.evals.values())
    picked = {checked.key for selector in selectors for checked in _matches(project, selector)}
    return [checked for checked in project.evals.values() if checked.key in picked]


def is_named(checked: Eval, selectors: Sequence[str]) -> bool:
    named = checked.id in selectors or checked.key in selectors
    return named or checked.file in map(posixpath.normpath, selectors)


def split_address(address: str, project: Project) -> tuple[str, str]:
    """`workflow:step` as its two parts. In n8n, either may have a colon in its name."""
    names = (name for name in project.workflows if f"{address}:".startswith(f"{name}:"))
    name = max(names, key=len, default=address.partition(":")[0])
    return name, address[len(name) + 1 :]


def _matches(project: Project, selector: str) -> list[Eval]:
    evals = project.evals.values()
    if selector in project.evals:
        return [project.evals[selector]]
    path = posixpath.normpath(selector)
    for workflow in project.workflows.values():
        if path in (workflow.name, workflow.file):
            return [checked for checked in evals if checked.workflow == workflow.name]
    scope, name = split_address(selector, project)
    found = [
        checked
        for checked in evals
        if (scope == "tag" and name in checked.spec.tags)
        or (scope, name) == (checked.workflow, checked.spec.step)
        or any(_covers(path, label) for label in (checked.id, checked.key, checked.file))
    ]
    if found or (scope in project.workflows and name in project.workflows[scope].steps):
        return found
    known = [*project.eval_sources, *project.workflows]
    known += {f"tag:{tag}" for checked in evals for tag in checked.spec.tags}
    known += [f"{w.name}:{key}" for w in project.workflows.values() for key in w.steps]
    raise UsageError(f"no eval matches `{selector}`{suggestion(selector, known)}")


def _covers(pattern: str, label: str) -> bool:
    return f"{label}/".startswith(f"{pattern}/") or fnmatch.fnmatchcase(label, pattern)

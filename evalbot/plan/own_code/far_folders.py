"""The folders of a large repository that its apps probably never open."""

import posixpath
from collections import Counter, defaultdict

from evalbot.plan.own_code.imports import graph_of
from evalbot.plan.own_code.watched import imported_by
from evalbot.spec.project import Project, once_per_project
from evalbot.spec.targets import folders_around, joined

# Fewer files are copied as quickly as they are sorted out.
FEWEST_FILES = 2000
# Each name in a far folder is looked at after each replay, so it has to stand for several files.
_FILES_FOR_EACH_NAME = 5


@once_per_project
def far_folders(project: Project) -> frozenset[str]:
    """A guess, which costs time where it is wrong, and never changes a result."""
    if len(paths := project.app_files()) < FEWEST_FILES:
        return frozenset()
    sizes: Counter[str] = Counter()
    names = Counter(path.rpartition("/")[0] for path in paths)
    for folder, count in names.items():
        sizes.update(dict.fromkeys([folder, *folders_around(folder)], count))
    inner = defaultdict(list)
    for folder in filter(None, sizes):
        inner[posixpath.dirname(folder)].append(folder)
    near, homes = _used(project)
    far, pending = set(), list(inner[""])
    while pending:
        if (folder := pending.pop()) in homes:
            continue
        is_worth_it = sizes[folder] >= _FILES_FOR_EACH_NAME * (names[folder] + len(inner[folder]))
        if is_worth_it and folder not in near:
            far.add(folder)
        else:
            pending += inner[folder]
    return frozenset(far)


def _used(project: Project) -> tuple[set[str], set[str]]:
    """The folders that lead to a file that a step is seen to use, and those that steps run in."""
    paths, homes = set(), set()
    for workflow in project.workflows.values():
        for entry in filter(None, (step.traits.app for step in workflow.steps.values())):
            homes.add(joined(entry.cwd or ""))
            paths |= imported_by(entry, project)
            paths.update(*map(graph_of(project).app.glob, entry.watch or ()))
    return {folder for path in paths | homes for folder in folders_around(path)}, homes

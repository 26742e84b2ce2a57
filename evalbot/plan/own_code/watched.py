"""The files that one step's own code depends on."""

import posixpath
from dataclasses import dataclass

from evalbot.plan.own_code.app import AppFiles
from evalbot.plan.own_code.commands import ShellCommand
from evalbot.plan.own_code.imports import ImportGraph, Needs, graph_of
from evalbot.plan.own_code.locks import bumped, locks_around
from evalbot.plan.own_code.python_syntax import Import
from evalbot.spec.project import Project
from evalbot.spec.step import AppEntry
from evalbot.spec.targets import joined, parse_target, python_roots, target_paths
from evalbot.spec.workflow import Workflow


@dataclass(frozen=True)
class Watched:
    app: AppFiles
    files: frozenset[str]
    # The workflow's file, of which only the step's own definition counts.
    left_out: str | None
    # A glob in `watch`, or what the step starts, leads to no file, so any file may be meant.
    is_unresolved: bool = False
    # The locks and manifests of its dependencies.
    locks: frozenset[str] = frozenset()
    # Those that `watch` names.
    named: frozenset[str] = frozenset()

    def __contains__(self, path: str) -> bool:
        return path in self.files and path != self.left_out

    def ids(self) -> list[tuple[str, str]]:
        return sorted((path, self.app.ids[path]) for path in self.files if path in self)

    def files_that_differ(self, old: "Watched") -> set[str]:
        """The app may open any of its files. Only a footprint can rule one out."""
        return self.app.files_that_differ(old.app) - {self.left_out}

    def new_locks(self, old: "Watched") -> set[str]:
        return bumped(self.locks, old.app, self.app)


def watched_by(entry: AppEntry, workflow: Workflow, project: Project) -> Watched:
    graph = graph_of(project)
    app = graph.app
    own_file = app.behind(workflow.file)[-1]
    start, roots = _start_of(entry, graph)
    locks = locks_around([*start.files, joined(entry.cwd or "", "*")], entry.kind, app)
    if entry.watch is None:
        return Watched(app, app.files, own_file, locks=locks)
    # A command may start an installed program, whose sources are what `watch` names.
    is_found = start.files or start.doubts or (entry.kind == "command" and entry.watch)
    is_unresolved = not (is_found and all(map(app.glob, entry.watch)))
    # A variable may name a prompt's file, or a loader, as a command's words do.
    texts = (text for name, text in entry.env.items() if name not in ("PYTHONPATH", "NODE_PATH"))
    start.add(ShellCommand("\n".join(texts), joined(entry.cwd or ""), graph).needs)
    for service in project.settings.sandbox.services.values():
        if service.run_in == "app" and service.seed:
            seed = ShellCommand(service.seed, "", graph)
            start.files |= graph.closure(seed.needs, seed.roots)
    globbed = (path for pattern in entry.watch for path in app.glob(pattern))
    named = frozenset(file for path in globbed for file in app.behind(path))
    files = named.union(*map(app.behind, graph.closure(start, roots)))
    is_named = workflow.file in map(joined, entry.watch)
    return Watched(app, files, None if is_named else own_file, is_unresolved, locks, named)


def imported_by(entry: AppEntry, project: Project) -> set[str]:
    """The files that it starts, and those that they are seen to import, free of links."""
    graph = graph_of(project)
    return {graph.app.behind(path)[-1] for path in graph.followed(*_start_of(entry, graph)).files}


def _start_of(entry: AppEntry, graph: ImportGraph) -> tuple[Needs, tuple[str, ...]]:
    start, roots = _entry_points(entry, graph)
    return start, (*roots, *(joined(entry.cwd or "", path) for path in _python_path(entry)))


def _entry_points(entry: AppEntry, graph: ImportGraph) -> tuple[Needs, tuple[str, ...]]:
    """What is loaded first, and where Python looks for modules."""
    if entry.kind == "command":
        command = ShellCommand(entry.target, joined(entry.cwd or ""), graph)
        return command.needs, command.roots
    target = parse_target(entry.target, entry.kind)
    paths, roots = target_paths(target, entry.cwd), tuple(python_roots(entry.cwd))
    if entry.kind == "javascript":
        found = [path for path in paths if graph.javascript.files_of(f"./{path}", "")]
        return graph.javascript_needs([f"./{path}" for path in found or paths], ""), roots
    if not target.is_path:
        return graph.python_needs([Import(0, target.module)], "", roots), roots
    found = graph.app.existing(paths)
    packages = (package for path in found for package in graph.python.packages_around(path))
    return Needs({*found, *packages}), (*roots, *map(posixpath.dirname, found))


def _python_path(entry: AppEntry) -> list[str]:
    return entry.env["PYTHONPATH"].split(":") if "PYTHONPATH" in entry.env else []

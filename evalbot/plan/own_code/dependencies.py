"""What a footprint depends on, named so that any version of the app can be asked about it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from evalbot.plan.own_code.app import AppFiles
from evalbot.plan.own_code.imports import graph_of
from evalbot.plan.own_code.javascript_modules import SUFFIXES
from evalbot.plan.own_code.outline import Statement, is_code, outline_of
from evalbot.results.footprint import Footprint
from evalbot.spec.project import Project, once_per_project
from evalbot.values import digest

Kind = Literal["block", "file", "folder", "tree", "module", "scripts", "links", "data"]

_DEFINITION = re.compile(r"\b(?:def|function) (\w+)\(")


class Dependency(NamedTuple):
    """A `folder` is its names, and a `tree` all that is below it.

    A `module` is the files that an import of that name could find, and `scripts` are all those
    that Node could. `data` is every file that is not code.
    """

    kind: Kind
    name: str = ""
    # Of a block, in the file that `name` is.
    address: str = ""


class AppState:
    """Answers for one version what each dependency is."""

    def __init__(self, app: AppFiles) -> None:
        self.app = app
        self._values: dict[Dependency, dict[str, str]] = {}
        self._blocks: dict[str, dict[str, str]] = {}

    def digest(self, dependencies: Iterable[Dependency]) -> str:
        return digest([sorted(self.of(dependency).items()) for dependency in dependencies])

    def of(self, dependency: Dependency) -> dict[str, str]:
        """By each path that it is made of, a text that changes when it does."""
        if dependency not in self._values:
            self._values[dependency] = self._value(*dependency)
        return self._values[dependency]

    def blocks(self, path: str) -> dict[str, str]:
        """The digests of a file's blocks; of one that has no outline, its id."""
        if path not in self._blocks:
            outline, whole = outline_of(path, self.app), self.app.ids.get(path, "")
            blocks = {b.address: b.digest for b in outline.nested()} if outline else {"": ""}
            # The file's mode comes first in its id.
            blocks[""] += whole.partition(" ")[0] if outline else whole
            self._blocks[path] = blocks
        return self._blocks[path]

    def _value(self, kind: Kind, name: str, address: str) -> dict[str, str]:
        app, below = self.app, f"{name}/" if name else ""
        match kind:
            case "block":
                return {name: self.blocks(name).get(address, "")}
            case "file" if name in app.paths:
                return {path: app.ids[path] for path in app.behind(name)}
            case "file":
                return {name: "folder"} if name in app.folders else {}
            case "folder":
                paths = (path for path in app.paths | app.folders if path)
                return {path: "" for path in paths if posixpath.dirname(path) == name}
            case "tree":
                return {path: id_ for path, id_ in app.ids.items() if path.startswith(below)}
            case "module":
                return dict.fromkeys(self._modules.get(name, ()), "")
            case "scripts":
                return {path: "" for path in app.files if path.endswith((*SUFFIXES, ".json"))}
            case "links":
                return {path: app.ids[path] for path in app.links}
            case "data":
                return {path: id_ for path, id_ in app.ids.items() if not is_code(path)}

    @cached_property
    def _modules(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for path in (path for path in self.app.paths if path.endswith((".py", ".so"))):
            # Each folder above it is a package.
            while path:
                found[posixpath.basename(path).partition(".")[0]].add(path)
                path = posixpath.dirname(path)
        return found


@once_per_project
def state_of(project: Project) -> AppState:
    return AppState(graph_of(project).app)


def dependencies_of(
    footprint: Footprint, imported: Collection[str], app: AppFiles
) -> Iterator[Dependency]:
    """`imported` are the files that the code names in imports, whether or not those ran."""
    yield Dependency("links")
    if footprint.unobserved:
        yield Dependency("tree")
        return
    if footprint.native:
        yield Dependency("data")
    loaded = app.files & {*footprint.lines, *footprint.import_lines}
    # Source that a model is shown counts with its comments, and without having run.
    shown = {name for text in footprint.sent for name in _DEFINITION.findall(text)}
    for path in loaded:
        outline = outline_of(path, app)
        if outline is None or (shown and any(s.defines & shown for s in _statements(path, app))):
            yield Dependency("file", path)
        else:
            yield from (
                Dependency("block", path, b.address) for b in outline.nested(footprint.ran(path))
            )
    yield from (Dependency("file", path) for path in footprint.opened)
    yield from (Dependency("folder", path) for path in footprint.listed)
    yield from (Dependency("module", name) for name in footprint.sought)
    if any(path.endswith(SUFFIXES) for path in loaded):
        # Node finds modules, and reads JSON and its settings, where no script can watch.
        yield Dependency("scripts")
        yield from (Dependency("file", path) for path in imported if path.endswith(".json"))
    if footprint.offered:
        yield from _within_reach(footprint.offered, loaded.union(imported), app)


def _statements(path: str, app: AppFiles) -> list[Statement]:
    outline = outline_of(path, app)
    return [s for block in outline.nested() for s in block.statements] if outline else []


def _within_reach(
    tools: frozenset[str], paths: Collection[str], app: AppFiles
) -> Iterator[Dependency]:
    """What the tools could run and read: a model may call tomorrow what it only was offered.

    It starts from the statements that define or quote a tool's name, or else use it, and follows
    the names in them.
    """
    everything = [(path, statement) for path in paths for statement in _statements(path, app)]
    definitions = defaultdict(list)
    for path, statement in everything:
        for name in statement.defines:
            definitions[name].append((path, statement))
    pending = []
    for tool in tools:
        found = [(path, s) for path, s in everything if tool in s.defines or tool in s.strings]
        pending += found or [(path, s) for path, s in everything if tool in s.names]
    names: set[str] = set()
    words: set[str] = set()
    while pending:
        path, statement = pending.pop()
        yield Dependency("block", path)
        for block in statement.blocks:
            yield Dependency("block", path, block.address)
            pending += ((path, inner) for inner in block.statements)
        names |= statement.names
        words.update(word for text in statement.strings for word in text.split("/"))
        pending += (each for name in statement.names for each in definitions.pop(name, ()))
    for path in paths:
        module = posixpath.splitext(path)[0].removesuffix("/__init__").rpartition("/")[2]
        if module in names or module in words or posixpath.basename(path) in words:
            yield Dependency("block", path)
    for path in app.paths | app.folders:
        if path and posixpath.basename(path) in words:
            yield Dependency("file" if path in app.paths else "tree", path)
    # It may list a folder, or put a file's name together.
    if names & {"glob", "rglob", "iterdir", "listdir", "scandir", "walk", "readdir", "readdirSync"}:
        yield Dependency("data")
    elif endings := tuple(word for word in words if re.fullmatch(r"\.\w+", word)):
        yield from (Dependency("file", path) for path in app.paths if path.endswith(endings))

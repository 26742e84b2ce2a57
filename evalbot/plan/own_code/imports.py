"""Follows imports from file to file."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, field

from evalbot.plan.own_code import javascript_syntax, python_syntax
from evalbot.plan.own_code.app import AppFiles
from evalbot.plan.own_code.javascript_modules import SUFFIXES, JavascriptModules
from evalbot.plan.own_code.python_modules import PythonModules
from evalbot.plan.own_code.python_syntax import Import
from evalbot.spec.project import Project, once_per_project

# Languages whose imports are not read.
_UNFOLLOWED = {".rb", ".go", ".php", ".pl", ".rs", ".java", ".kt", ".cs", ".R", ".lua", ".exs"}
# By file id, so that a file is read and parsed once for all the versions that hold it.
_python_imports: dict[str, list[Import | None]] = {}
_javascript_imports: dict[tuple[str, str], list[str | None]] = {}


@dataclass
class Needs:
    files: set[str] = field(default_factory=set)
    # The languages, by name or suffix, in which an import could not be followed.
    doubts: set[str] = field(default_factory=set)

    def add(self, other: "Needs") -> None:
        self.files |= other.files
        self.doubts |= other.doubts


class ImportGraph:
    def __init__(self, app: AppFiles) -> None:
        self.app = app
        self.python = PythonModules(app)
        self.javascript = JavascriptModules(app)
        self._direct: dict[tuple[str, tuple[str, ...]], Needs] = {}

    def followed(self, start: Needs, roots: tuple[str, ...]) -> Needs:
        """The files and all that they are seen to import. `roots` is Python's search path."""
        found, pending = Needs(set(start.files), set(start.doubts)), list(start.files)
        while pending:
            key = pending.pop(), roots
            if key not in self._direct:
                self._direct[key] = self._needs_of(*key)
            pending += self._direct[key].files - found.files
            found.add(self._direct[key])
        return found

    def closure(self, start: Needs, roots: tuple[str, ...]) -> set[str]:
        """As `followed`, with every source of a language in which an import is in doubt."""
        found = self.followed(start, roots)
        if "python" in found.doubts:
            found.files |= self.python.sources
        if "javascript" in found.doubts:
            found.files |= self.javascript.sources
        for suffix in found.doubts & _UNFOLLOWED:
            found.files |= self.app.glob(f"**/*{suffix}")
        return found.files

    def python_needs(
        self, imports: Iterable[Import | None], importer: str, roots: tuple[str, ...]
    ) -> Needs:
        needs = Needs()
        for wanted in imports:
            if wanted is None:
                needs.doubts.add("python")
            else:
                needs.files.update(self.python.files_of(wanted, importer, roots))
        return needs

    def javascript_needs(self, imports: Iterable[str | None], folder: str) -> Needs:
        needs = Needs()
        for specifier in imports:
            files = None if specifier is None else self.javascript.files_of(specifier, folder)
            needs.add(Needs(doubts={"javascript"}) if files is None else Needs(set(files)))
        return needs

    def _needs_of(self, path: str, roots: tuple[str, ...]) -> Needs:
        app, needs = self.app, Needs()
        real, suffix = app.behind(path)[-1], suffix_of(path, app)
        content = app.ids[real]
        if suffix == ".py":
            if content not in _python_imports:
                _python_imports[content] = python_syntax.imports_in(app.read(real))
            needs = self.python_needs(_python_imports[content], path, roots)
        elif suffix in SUFFIXES:
            key = content, suffix
            if key not in _javascript_imports:
                _javascript_imports[key] = javascript_syntax.imports_in(app.read(real), suffix)
            # Node resolves from where a file really is.
            needs = self.javascript_needs(_javascript_imports[key], posixpath.dirname(real))
            needs.files.update(self.javascript.configuration_of(real))
        elif suffix in _UNFOLLOWED:
            needs.doubts.add(suffix)
        return needs


def suffix_of(path: str, app: AppFiles) -> str:
    """A script without one gets that of the interpreter on its first line."""
    if suffix := posixpath.splitext(path)[1]:
        return suffix
    first_line = app.read(path).partition(b"\n")[0]
    interpreters = {b"python": ".py", b"node": ".js", b"sh": ".sh"}
    named = (suffix for name, suffix in interpreters.items() if name in first_line)
    return next(named, "") if first_line.startswith(b"#!") else ""


@once_per_project
def graph_of(project: Project) -> ImportGraph:
    return ImportGraph(AppFiles(project))

"""The files that a shell line names. It is not interpreted: any word may be one."""

import contextlib
import itertools
import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from evalbot.plan.own_code import javascript_syntax, python_syntax
from evalbot.plan.own_code.imports import ImportGraph, Needs, suffix_of
from evalbot.plan.own_code.python_syntax import Import
from evalbot.plan.syntax_trees import python_ast
from evalbot.spec.targets import joined, python_roots
from evalbot.values import Json

_PROGRAMS: WeakKeyDictionary[ImportGraph, dict[str, list[tuple[str, str]]]] = WeakKeyDictionary()
_NODE = {"node", "tsx", "ts-node", "bun"}
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}
# These load code that the line does not name.
_FINDERS = {
    **dict.fromkeys(["pytest", "unittest", "flask", "langgraph", "django-admin"], "python"),
    **dict.fromkeys(["jest", "vitest", "mocha"], "javascript"),
}


class ShellCommand:
    """A shell line.

    `needs` holds what the line starts, and `roots` where its Python looks for modules.
    """

    def __init__(self, line: str, cwd: str, graph: ImportGraph) -> None:
        self.needs = Needs()
        self._graph, self._app = graph, graph.app
        self._folders = {cwd}
        self._script_folders: set[str] = set()
        self._scripts_read: set[str] = set()
        self._read(line)

    @property
    def roots(self) -> tuple[str, ...]:
        usual = (root for folder in self._folders for root in python_roots(folder))
        return tuple(sorted(self._script_folders.union(usual)))

    def _read(self, text: str) -> None:
        for words in _readings(text):
            for before, word in itertools.pairwise(["", *words]):
                if before in ("cd", "-C", "--prefix", "--directory"):
                    self._folders.update(self._app.folders.intersection(self._paths(word)))
                else:
                    self._note_files(word)
                    self._note_modules(posixpath.basename(before), word)
                    self._note_program(posixpath.basename(word))

    def _paths(self, word: str) -> list[str]:
        # What `$HERE/x` and `$(dirname "$0")/x` start with is one of the folders, at a guess.
        relative = re.sub(r"^(\$\{?\w+\}?)?/|^@", "", word)
        return [joined(folder, relative) for folder in self._folders] if relative else []

    def _note_files(self, word: str) -> None:
        for path in self._paths(word):
            if path in self._app.paths:
                self._note_file(path)
            # A bare `.` or `*` is more often an operator than the whole folder.
            elif word.strip(".*?/") and (path in self._app.folders or re.search(r"[*?{\[]", path)):
                self.needs.files |= self._app.glob(path)
        for folder in list(self._folders):
            if word == "make":
                self._read_script(joined(folder, "Makefile"))
            elif word in _PACKAGE_MANAGERS:
                self._read_script(joined(folder, "package.json"))

    def _note_file(self, path: str) -> None:
        self.needs.files.add(path)
        suffix = suffix_of(path, self._app)
        if suffix == ".py":
            self._script_folders.add(posixpath.dirname(path))
        elif suffix in (".sh", ".bash"):
            self._read_script(path)

    def _read_script(self, path: str) -> None:
        if path in self._scripts_read or path not in self._app.paths:
            return
        self._scripts_read.add(path)
        self._folders.add(posixpath.dirname(path))
        self.needs.files.add(path)
        if path.endswith(".json"):
            scripts = self._graph.javascript.manifest(path).get("scripts")
            self._read("\n".join(map(str, scripts.values())) if isinstance(scripts, dict) else "")
        else:
            self._read(self._app.read(path).decode(errors="replace"))

    def _note_program(self, name: str) -> None:
        """One that a package of the repository installs, or one that looks for its own files."""
        if name in _FINDERS:
            self.needs.doubts.add(_FINDERS[name])
        for manifest, entry in _programs(self._graph).get(name, ()):
            folder = posixpath.dirname(manifest)
            self.needs.files.add(manifest)
            if manifest.endswith(".json"):
                self.needs.add(self._graph.javascript_needs([f"./{entry}"], folder))
            else:
                module = Import(0, entry.partition(":")[0].strip())
                self.needs.add(self._graph.python_needs([module], "", tuple(python_roots(folder))))

    def _note_modules(self, before: str, word: str) -> None:
        python: list[Import | None] = []
        javascript: list[str | None] = []
        if before == "-m":
            python = [Import(0, f"{word}.__main__")]
        elif entry_point := re.fullmatch(r"([\w.]+):[\w.]+", word):
            python = [Import(0, entry_point[1])]
        elif before == "-c" and python_ast(code := word.encode()):
            python = python_syntax.imports_in(code)
        elif before in ("-e", "-p", "--eval") and re.search(r"\b(import|require)\b.", word):
            javascript = javascript_syntax.imports_in(word.encode(), ".js")
        elif before in _NODE and not word.startswith("-"):
            # Node adds the suffix, or finds a folder's entry point.
            for folder in self._folders:
                found = self._graph.javascript.files_of(f"./{word}", folder)
                if found or joined(folder, word) in self._app.folders:
                    self.needs.add(self._graph.javascript_needs([f"./{word}"], folder))
        self.needs.add(self._graph.python_needs(python, "", self.roots))
        for folder in self._folders:
            self.needs.add(self._graph.javascript_needs(javascript, folder))


def _programs(graph: ImportGraph) -> dict[str, list[tuple[str, str]]]:
    """For the name of each program that a package declares: its manifest and its entry point."""
    if graph in _PROGRAMS:
        return _PROGRAMS[graph]
    declared: list[tuple[str, Json]] = []
    for path in graph.app.glob("**/pyproject.toml"):
        with contextlib.suppress(ValueError, AttributeError):
            tables = tomllib.loads(graph.app.read(path).decode())
            for table in (tables.get("project", {}), tables.get("tool", {}).get("poetry", {})):
                declared.append((path, table.get("scripts")))
    for path in graph.app.glob("**/package.json"):
        manifest = graph.javascript.manifest(path)
        name, programs = posixpath.basename(str(manifest.get("name"))), manifest.get("bin")
        declared.append((path, {name: programs} if isinstance(programs, str) else programs))
    found = _PROGRAMS[graph] = {}
    for path, programs in declared:
        for name, entry in programs.items() if isinstance(programs, dict) else ():
            found.setdefault(name, []).append((path, str(entry)))
    return found


def _readings(text: str) -> Iterator[list[str]]:
    """The words as the shell splits them, and those inside quotes and `--option=value`."""
    lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    with contextlib.suppress(ValueError):  # A quote is left open.
        yield list(lexer)
    yield re.findall(r"""[^\s=;,&|<>()'"`]+""", re.sub(r"(?m)^\s*#.*", "", text))

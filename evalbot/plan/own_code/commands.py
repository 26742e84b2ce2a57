"""The files that a shell line names. It is not interpreted: any word may be one."""

import contextlib
import itertools
import posixpath
import re
import shlex
from collections.abc import Iterator

from evalbot.plan.own_code import javascript_syntax, python_syntax
from evalbot.plan.own_code.imports import ImportGraph, Needs, suffix_of
from evalbot.plan.own_code.python_syntax import Import
from evalbot.plan.syntax_trees import python_ast
from evalbot.spec.targets import joined, python_roots

_NODE = {"node", "tsx", "ts-node", "bun"}
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}


class Command:
    """`needs` holds what the line starts, and `roots` where its Python looks for modules."""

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


def _readings(text: str) -> Iterator[list[str]]:
    """The words as the shell splits them, and those inside quotes and `--option=value`."""
    lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    with contextlib.suppress(ValueError):  # A quote is left open.
        yield list(lexer)
    yield re.findall(r"""[^\s=;,&|<>()'"`]+""", re.sub(r"(?m)^\s*#.*", "", text))

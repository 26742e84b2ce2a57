"""A value of a promptfoo config, or of a file that it names, with the place that it came from."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from evalbot.commands.init.dependencies import Setup
from evalbot.documents.document import Document
from evalbot.errors import EvalbotError, InvalidFiles, Problem
from evalbot.plan.own_code.imports import ImportGraph, graph_of
from evalbot.repo.secret_files import is_secret_file
from evalbot.repo.version import BadFile, Version
from evalbot.spec.datasets.rows import Row, jsonl_rows
from evalbot.spec.project import Project
from evalbot.values import Json, JsonObject, KeyPath, to_text

FILE = "file://"
DATA_FILES = (".yaml", ".yml", ".json")
_SCRIPT = re.compile(r"(.+\.(?:py|[cm]?[jt]s|go|rb|sh))(?::([\w.]+))?")
_MOST_REFERENCES = 20


class Unconvertible(EvalbotError):
    def __init__(self, problem: Problem) -> None:
        super().__init__(str(problem))
        self.problem = problem


@dataclass
class Source:
    """The repository that holds a config, and what there is to say of the conversion."""

    project: Project
    config: str
    environ: Mapping[str, str]
    # The config's own `env`.
    env: JsonObject = field(default_factory=dict)
    unconverted: list[Problem] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)
    # What installs the dependencies of the programs that it names.
    setups: list[Setup] = field(default_factory=list)
    # Of those that lie where no sandbox gets them, by the copy's path.
    copies: dict[str, bytes] = field(default_factory=dict)

    @property
    def version(self) -> Version:
        return self.project.version

    @property
    def graph(self) -> ImportGraph:
        return graph_of(self.project)

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Goes on past what cannot be converted."""
        try:
            yield
        except Unconvertible as error:
            self.unconverted.append(error.problem)

    def read(self, path: str) -> "Entry":
        document = Document(path, self.version.text(path))
        content, problems, _ = document.read()
        if problems:
            raise InvalidFiles(problems)
        return Entry(self, document, content)


@dataclass(frozen=True)
class Entry:
    source: Source
    written_in: Document | Row
    value: Json
    place: KeyPath = ()

    def __getitem__(self, key: str) -> "Entry":
        """Its value is None where there is no such key."""
        return self._inner(key, self.value.get(key) if isinstance(self.value, dict) else None)

    def __bool__(self) -> bool:
        return bool(self.value)

    def items(self) -> dict[str, "Entry"]:
        if not isinstance(self.value, dict | None):
            raise self.refusal("must be a mapping")
        return {key: self[key] for key in self.value or ()}

    def each(self) -> list["Entry"]:
        """The items of a list. Anything else is its own one item."""
        if isinstance(self.value, list):
            return [self._inner(index, item) for index, item in enumerate(self.value)]
        return [] if self.value is None else [self]

    def holding(self, value: Json) -> "Entry":
        return replace(self, value=value)

    def _inner(self, key: str | int, value: Json) -> "Entry":
        inner = Entry(self.source, self.written_in, value, (*self.place, key))
        for _ in range(_MOST_REFERENCES):
            if not (isinstance(inner.value, dict) and isinstance(inner.value.get("$ref"), str)):
                return inner
            inner = inner._referred_to()
        raise inner.refusal("its `$ref`s form a loop")

    def _referred_to(self) -> "Entry":
        path, _, pointer = self.value["$ref"].partition("#")
        found = self.data_in(self.path_of(path) if path else self.file)
        for part in filter(None, pointer.split("/")):
            key = part.replace("~1", "/").replace("~0", "~")
            among = found.value
            if isinstance(among, list) and key.isdecimal() and int(key) < len(among):
                found = replace(found, value=among[int(key)], place=(*found.place, int(key)))
            elif isinstance(among, dict) and key in among:
                found = replace(found, value=among[key], place=(*found.place, key))
            else:
                raise self.refusal(f"`{self.value['$ref']}` leads to nothing")
        if isinstance(found.value, dict):
            beside = {key: value for key, value in self.value.items() if key != "$ref"}
            return found.holding(found.value | beside)
        return found

    # What is said of it.

    @property
    def file(self) -> str:
        where = self.written_in
        return where.path if isinstance(where, Document) else where.file

    def problem(self, message: str) -> Problem:
        return Problem(self.file, self.written_in.line(self.place), message)

    def refusal(self, message: str) -> Unconvertible:
        name = next((key for key in reversed(self.place) if isinstance(key, str)), None)
        is_predicate = name and message.startswith("must ")
        return Unconvertible(self.problem(f"`{name}` {message}" if is_predicate else message))

    def note(self, message: str) -> None:
        self.source.notes.append(self.problem(message))

    def note_copy(self, path: str | None, into: str = "the workflow") -> None:
        if path:
            self.note(f"`{path}` is copied into {into}; edits to the file are not tested")

    def note_unknown_keys(self, known: Collection[str]) -> None:
        for key, entry in self.items().items():
            if key not in known and entry.value is not None:
                entry.note(f"`{key}` is left out")

    def number(self) -> float | None:
        if self.value is None or type(self.value) is int:
            return self.value
        if not re.fullmatch(r"\d+(\.\d*)?(e-\d+)?|\.\d+", to_text(self.value)):
            raise self.refusal("must be a number")
        return float(self.value)

    # The files that it names.

    @property
    def names_a_file(self) -> bool:
        return isinstance(self.value, str) and self.value.startswith(FILE)

    @property
    def script(self) -> tuple[str, str | None] | None:
        """The program that it names, and the function in it."""
        found = isinstance(self.value, str) and _SCRIPT.fullmatch(self.value)
        return (self.path_of(found[1]), found[2]) if found else None

    def path_of(self, written: str) -> str:
        """promptfoo's paths start at the config's folder, and evalbot's at the root."""
        own = posixpath.normpath(written.removeprefix(FILE).replace("\\", "/"))
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self.source.config), own))
        files = self.source.version.modes()
        if "/" in own and path not in files and own in files:
            self.note(f"`{path}` does not exist, so this is taken for `{own}`")
            return own
        return path

    def paths(self) -> list[str]:
        """Of the file or the glob that it names."""
        if "://" in self.value.removeprefix(FILE):
            raise self.refusal(f"`{self.value}` is not in the repository; save it as a file")
        path = self.path_of(self.value)
        with self._reading():
            if self.source.version.exists(path):
                return [path]
            if found := self.source.version.glob([path]):
                return found
        raise self.refusal(f"`{path}` does not exist")

    def text_in(self, path: str) -> str:
        with self._reading(path):
            return self.source.version.text(path)

    def bytes_in(self, path: str) -> bytes:
        with self._reading(path):
            return self.source.version.read(path)

    def data_in(self, path: str) -> "Entry":
        with self._reading(path):
            return self.source.read(path)

    def lines_in(self, path: str) -> list["Entry"]:
        """The values of a JSONL file."""
        problems: list[Problem] = []
        rows = list(jsonl_rows(path, self.text_in(path), problems))
        if problems:
            raise Unconvertible(problems[0])
        return [Entry(self.source, row, row.data) for row in rows]

    def loaded(self) -> list["Entry"]:
        """As `each`, with the items of a YAML or JSON file in place of its name."""
        found = []
        for entry in self.each():
            if entry.names_a_file and entry.value.endswith(DATA_FILES):
                found += [item for path in entry.paths() for item in entry.data_in(path).each()]
            else:
                found += entry.each()
        return found

    @contextmanager
    def _reading(self, path: str | None = None) -> Iterator[None]:
        version = self.source.version
        try:
            if path and is_secret_file(version, version.resolve(path)):
                raise BadFile(f"`{path}` looks like a secret, and git does not track it")
            yield
        except BadFile as error:
            raise self.refusal(str(error)) from None
        except InvalidFiles as error:
            raise Unconvertible(error.problems[0]) from None


def slug(text: str, taken: Collection[str] = (), longest: int = 48) -> str:
    """A name for a file, a step or a case, which is not among those taken."""
    name = "-".join(re.findall(r"[^\W_]+", text.lower()))
    if len(name) > longest:
        name = name[: longest + 1].rpartition("-")[0] or name[:longest]
    unique, count = name, 1
    while unique in taken:
        unique = f"{name}-{(count := count + 1)}"
    return unique

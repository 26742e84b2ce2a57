"""The top-level names of an app's Python files, and what each refers to. Nothing is imported."""

import ast
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from evalbot.plan.own_code.imports import ImportGraph
from evalbot.plan.own_code.python_syntax import Import
from evalbot.plan.syntax_trees import python_ast
from evalbot.spec.targets import PYTHON_ENDINGS, folders_around, joined
from evalbot.steps.functions.python_signatures import bindings

Function = ast.FunctionDef | ast.AsyncFunctionDef

_DEEPEST = 6
# What a library's name looks like when calling it makes a model, a client or an agent.
_MAKES_A_MODEL = re.compile(
    r"""
    (openai|anthropic|groq|mistralai|cohere|together|ollama|litellm|instructor)\.(?!types\b).*
    | google\.(genai|generativeai)\.(Client|GenerativeModel)
    | (langchain|langgraph|deepagents)\w*\..*\b(\w*Chat(?!Prompt|Message)\w*|\w*LLM|OpenAI)
    | (langchain|langgraph|deepagents)\w*\..*\b(init_chat_model|create_\w*agent)
    | llama_index\.(llms\..*|.*(Agent|VectorStoreIndex).*)
    | (agents|pydantic_ai|strands|crewai|smolagents|agno|google\.adk|autogen\w*)\..*(Agent|Crew)
    | dspy\.(Predict|ChainOfThought|ReAct) | haystack.*Generator
    """,
    re.X,
)
# A client may be passed around, so these count on whatever object.
ASKS_A_MODEL = re.compile(
    r"\b(completions|responses)\.(create|parse|stream)\b|\bmessages\.stream\b|/chat/completions"
    r"|\b(generate_?[cC]ontent|converse|invoke_model)(_stream|_async|Stream)?\b|/v1/messages"
)


class Symbol(NamedTuple):
    path: str
    name: str


class _File:
    def __init__(self, source: bytes) -> None:
        self.tree = python_ast(source) or ast.Module([], [])
        self.imported: dict[str, Import] = {}
        self.bound: dict[str, ast.stmt] = {}
        # The statements that bind each name or change its object, as `builder.add_node(…)` does.
        self.statements: dict[str, list[ast.stmt]] = defaultdict(list)
        for name, node in bindings([s for s in self.tree.body if not _is_main_block(s)]):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                self.bound[name] = node
                self.statements[name].append(node)
        for statement in self.tree.body:
            for name in self.bound.keys() & _changed_by(statement):
                self.statements[name].append(statement)
        for inner in ast.walk(self.tree):
            self.imported |= _imported_by(inner)


class PythonCode:
    def __init__(self, graph: ImportGraph, paths: Iterable[str]) -> None:
        self.graph = graph
        self.paths = sorted(paths)
        self._files: dict[str, _File] = {}

    def _file(self, path: str) -> _File:
        if path not in self._files:
            self._files[path] = _File(self.graph.app.read(path))
        return self._files[path]

    @cached_property
    def symbols(self) -> list[Symbol]:
        return [Symbol(path, name) for path in self.paths for name in self._file(path).bound]

    def definition(self, symbol: Symbol) -> ast.stmt | None:
        return self._file(symbol.path).bound.get(symbol.name)

    def nodes(self, symbol: Symbol) -> Iterator[ast.AST]:
        """All that is in its definition, and in the statements that change it."""
        for statement in self._file(symbol.path).statements.get(symbol.name, ()):
            yield from ast.walk(statement)

    def resolve(self, path: str, node: ast.AST) -> Symbol | str | None:
        """What a name, dotted or not, stands for: one of the app's, or a library's in full."""
        if isinstance(node, ast.Subscript):
            node = node.value
        parts: list[str] = []
        while isinstance(node, ast.Attribute):
            parts, node = [node.attr, *parts], node.value
        return self.lookup(path, [node.id, *parts]) if isinstance(node, ast.Name) else None

    def lookup(self, path: str, parts: list[str], depth: int = 0) -> Symbol | str | None:
        file = self._file(path)
        if parts[0] in file.bound:
            return Symbol(path, parts[0])
        if parts[0] not in file.imported or depth > _DEEPEST:
            return None
        level, module = file.imported[parts[0]]
        parts = [*module.split("."), *parts[1:]]
        for length in reversed(range(len(parts))):
            own = self._module(path, level, parts[:length])
            found = own and self.lookup(own, parts[length:], depth + 1)
            if found:
                return found
        return None if level else ".".join(parts)

    def _module(self, importer: str, level: int, parts: list[str]) -> str | None:
        around = list(folders_around(importer))
        if level:
            roots = around[level - 1 : level]
        else:
            roots = [joined(f, below) for f in around for below in ("", "src")] if parts else []
        stems = (posixpath.join(root, *parts) for root in roots)
        paths = (f"{stem}{ending}".lstrip("/") for stem in stems for ending in PYTHON_ENDINGS)
        return next((p for p in self.graph.app.existing(paths) if p != importer), None)

    @cached_property
    def references(self) -> dict[Symbol, set[Symbol]]:
        found: dict[Symbol, set[Symbol]] = {}
        for symbol in self.symbols:
            named = (n for n in self.nodes(symbol) if isinstance(n, ast.Name | ast.Attribute))
            resolved = (self.resolve(symbol.path, node) for node in named)
            found[symbol] = {other for other in resolved if isinstance(other, Symbol)} - {symbol}
        return found

    @cached_property
    def using_a_model(self) -> set[Symbol]:
        """Those that make or ask a model, and those that refer to one of them in turn."""
        users = defaultdict(list)
        for symbol, others in self.references.items():
            for other in others:
                users[other].append(symbol)
        found: set[Symbol] = set()
        pending = [symbol for symbol in self.symbols if self._has_a_model(symbol)]
        while pending:
            if (symbol := pending.pop()) not in found:
                found.add(symbol)
                pending += users[symbol]
        return found

    def _has_a_model(self, symbol: Symbol) -> bool:
        for node in self.nodes(symbol):
            match node:
                case ast.Call(func=function):
                    called = self.resolve(symbol.path, function)
                    if isinstance(called, str) and _MAKES_A_MODEL.fullmatch(called):
                        return True
                    if ASKS_A_MODEL.search(_last_attributes(function)):
                        return True
                case ast.Constant(value=str(text)) if "/" in text and " " not in text:
                    if ASKS_A_MODEL.search(text):
                        return True
        return False

    def types_seen_from(self, path: str) -> dict[str, ast.stmt]:
        """The file's names, with the app's classes that it imports and those beside them."""
        found: dict[str, ast.stmt] = {}
        seen = [path]
        for current in seen:
            file = self._file(current)
            for name in (*file.bound, *file.imported):
                symbol = self.lookup(current, [name])
                if isinstance(symbol, Symbol) and (node := self.definition(symbol)):
                    found.setdefault(name, node)
                    if isinstance(node, ast.ClassDef) and symbol.path not in seen:
                        seen.append(symbol.path)
        return found

    def import_root(self, path: str, cwd: str) -> str:
        """The folder from which the file is meant to be imported."""
        app = self.graph.app
        tops = {i.name.partition(".")[0] for i in self._file(path).imported.values() if not i.level}

        def fit(folder: str) -> tuple[bool, int, bool, int]:
            module = posixpath.relpath(path, folder or ".").removesuffix(".py")
            here = (joined(folder, top) for top in tops)
            found = sum(p in app.folders or f"{p}.py" in app.paths for p in here)
            is_src = folder == joined(cwd, "src") and f"{folder}/__init__.py" not in app.paths
            return all(map(str.isidentifier, module.split("/"))), found, is_src, -len(folder)

        return max((f for f in folders_around(path) if len(f) >= len(cwd)), key=fit)


def module_name(path: str, root: str) -> str:
    stem = posixpath.relpath(path, root or ".").removesuffix(".py").removesuffix("/__init__")
    return stem.replace("/", ".")


def assigned_value(node: ast.AST | None) -> ast.expr | None:
    return node.value if isinstance(node, ast.Assign | ast.AnnAssign) else None


def keyword(call: ast.Call, *names: str) -> ast.expr | None:
    return next((given.value for given in call.keywords if given.arg in names), None)


def required_parameters(function: Function) -> list[str]:
    names = [argument.arg for argument in (*function.args.posonlyargs, *function.args.args)]
    return names[: len(names) - len(function.args.defaults)]


def _last_attributes(node: ast.expr) -> str:
    if not isinstance(node, ast.Attribute):
        return ""
    return f"{getattr(node.value, 'attr', '')}.{node.attr}"


def _is_main_block(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test).startswith("__name__")


def _changed_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, Function):
        declared = (node for node in ast.walk(statement) if isinstance(node, ast.Global))
        return {name for node in declared for name in node.names}
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Attribute() as changed)):
            pass
        case ast.Assign(targets=[ast.Attribute() as changed]):
            pass
        case _:
            return set()
    return {node.id for node in ast.walk(changed) if isinstance(node, ast.Name)}


def _imported_by(node: ast.AST) -> dict[str, Import]:
    if isinstance(node, ast.ImportFrom):
        start = f"{node.module}." if node.module else ""
        return {a.asname or a.name: Import(node.level, start + a.name) for a in node.names}
    found = {}
    for alias in node.names if isinstance(node, ast.Import) else ():
        name = alias.name if alias.asname else alias.name.partition(".")[0]
        found[alias.asname or name] = Import(0, name)
    return found

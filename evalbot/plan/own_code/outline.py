"""A file of code as nested blocks, so that a change can be held against the lines that ran.

A block's digest leaves out comments, layout, and the blocks inside it. So a replay that entered
only blocks which are unchanged would take the same path again.
"""

import ast
import hashlib
import posixpath
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from evalbot.plan.own_code.app import AppFiles
from evalbot.plan.own_code.javascript_modules import SUFFIXES
from evalbot.plan.own_code.javascript_syntax import GRAMMARS
from evalbot.plan.syntax_trees import field_of, parts_of, python_ast, text_of, tree_of

if TYPE_CHECKING:
    from tree_sitter import Node


@dataclass
class Statement:
    defines: set[str] = field(default_factory=set)
    # Those outside its blocks.
    names: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    blocks: list["Block"] = field(default_factory=list)


@dataclass
class Block:
    # Such as `/refund.0/.1`. The file's own is empty.
    address: str
    # None for a block that counts as entered whenever the one around it is.
    lines: range | None = None
    digest: str = ""
    statements: list[Statement] = field(default_factory=list)
    _taken: Counter[str] = field(default_factory=Counter)

    def nested(self, ran: frozenset[int] | None = None) -> Iterator["Block"]:
        """Itself and the blocks in it. With `ran`, only those that these lines entered."""
        yield self
        for block in (block for statement in self.statements for block in statement.blocks):
            if ran is None or block.lines is None or not ran.isdisjoint(block.lines):
                yield from block.nested(ran)

    def open(self, name: str, lines: range | None) -> "Block":
        """A new block in its latest statement."""
        self._taken[name] += 1
        self.statements[-1].blocks.append(
            Block(f"{self.address}/{name}.{self._taken[name]}", lines)
        )
        return self.statements[-1].blocks[-1]

    def close(self, content: object) -> None:
        self.digest = hashlib.sha256(ascii(content).encode()).hexdigest()[:16]


# By file id and suffix, so that a file is parsed once for all the versions that hold it.
_outlines: dict[tuple[str, str], Block | None] = {}


def outline_of(path: str, app: AppFiles) -> Block | None:
    """None for a file that is missing, in another language, or not valid."""
    suffix = posixpath.splitext(path)[1]
    if path not in app.files or not is_code(path):
        return None
    if (key := (app.ids[path], suffix)) not in _outlines:
        source = app.read(path)
        try:
            _outlines[key] = _of_python(source) if suffix == ".py" else _of_script(source, suffix)
        except (SyntaxError, RecursionError):
            _outlines[key] = None
    return _outlines[key]


def is_code(path: str) -> bool:
    return path.endswith((".py", *SUFFIXES))


_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef
_SILENT = ast.Global, ast.Nonlocal, ast.Pass, ast.Break, ast.Continue


def _of_python(source: bytes) -> Block | None:
    if (tree := python_ast(source)) is None:
        return None
    # The compiler refuses more than the parser does, also in code that never runs.
    with warnings.catch_warnings(action="ignore"):
        compile(tree, "", "exec", dont_inherit=True)
    return _python_block(Block(""), tree.body, ())


def _python_block(block: Block, body: list[ast.stmt], scopes: tuple[set[str], ...]) -> Block:
    """`scopes` has the names that each function around it binds, even where that never runs."""
    content = []
    for node in body:
        block.statements.append(statement := Statement())
        content.append(_python_shape(node, block, scopes))
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            statement.defines = {node.name}
            # A tool that is a class has its name in an attribute.
            for inner in statement.blocks[0].statements if isinstance(node, ast.ClassDef) else ():
                statement.strings |= set() if inner.blocks else inner.strings
        elif isinstance(node, ast.Import | ast.ImportFrom):
            # Any other name leads to its definition by itself, and not to its neighbours here.
            statement.defines = {alias.asname for alias in node.names if alias.asname}
        elif not scopes:
            statement.defines = set() if statement.blocks else _bound_by(node)
    names = {name for statement in block.statements for name in statement.names}
    block.close([content, [sorted(names & scope) for scope in scopes]])
    return block


def _python_shape(node: object, block: Block, scopes: tuple[set[str], ...]) -> object:
    statement = block.statements[-1]
    if isinstance(node, list):
        return [_python_shape(item, block, scopes) for item in node]
    if isinstance(node, ast.Constant):
        statement.strings.update([node.value] if isinstance(node.value, str) else [])
        return (node.value,)
    if not isinstance(node, ast.AST):
        statement.names.update(node.split(".") if isinstance(node, str) else ())
        return node
    shape: list[object] = [type(node).__name__]
    for _, value in ast.iter_fields(node):
        if not (isinstance(value, list) and value and isinstance(value[0], ast.stmt)):
            shape.append(_python_shape(value, block, scopes))
            continue
        inner = block.open(getattr(node, "name", None) or "", _python_lines(value))
        if not isinstance(node, _FUNCTIONS):
            _python_block(inner, value, scopes)
        else:
            own = [part for item in value for part in _in_scope(item)]
            _python_block(inner, value, (*scopes, {n for item in value for n in _bound_by(item)}))
            # Whoever has the function can read these, and a tool's description is its docstring.
            shape.append(ast.get_docstring(node))
            shape.append(any(isinstance(part, ast.Yield | ast.YieldFrom) for part in own))
            shape.append([ast.dump(p) for p in own if isinstance(p, ast.Global | ast.Nonlocal)])
        shape.append("block")
    return shape


def _python_lines(body: list[ast.stmt]) -> range | None:
    def is_silent(node: ast.stmt) -> bool:
        """The compiler may leave nothing of it that has a line."""
        is_constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        is_annotation = isinstance(node, ast.AnnAssign) and node.value is None
        return is_constant or is_annotation or isinstance(node, _SILENT)

    first = min(node.lineno for node in (body[0], *getattr(body[0], "decorator_list", ())))
    return None if all(map(is_silent, body)) else range(first, (body[-1].end_lineno or first) + 1)


def _in_scope(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, (*_FUNCTIONS, ast.ClassDef, ast.Lambda)):
        for child in ast.iter_child_nodes(node):
            yield from _in_scope(child)


def _bound_by(statement: ast.stmt) -> set[str]:
    found = set()
    for node in _in_scope(statement):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            found.add(node.id)
        elif isinstance(node, ast.alias):
            found.add(node.asname or node.name.partition(".")[0])
        elif name := getattr(node, "name", None) or getattr(node, "rest", None):
            found.add(name)
    return found


_SCRIPT_FUNCTIONS = ("function", "method_definition")
_LEXICAL = ("lexical_declaration", "class_declaration")


def _of_script(source: bytes, suffix: str) -> Block | None:
    root = tree_of(GRAMMARS.get(suffix, "javascript"), source)
    return None if root.has_error else _script_block(Block(""), root, may_await=True)


def _script_block(block: Block, node: "Node", may_await: bool) -> Block:
    content, declared = [], Counter[str]()
    for child in parts_of(node):
        block.statements.append(statement := Statement())
        content.append(_script_shape(child, block, may_await))
        declaration = field_of(child, "declaration") or child
        names = [name for part in (declaration, *parts_of(declaration)) for name in _declared(part)]
        is_function = "function" in declaration.type
        statement.defines.update(names if is_function or not block.address else ())
        declared.update(names if declaration.type in _LEXICAL else ())
    declared.update(
        name for part in parts_of(field_of(node.parent, "parameters")) for name in _bound(part)
    )
    if any(count > 1 for count in declared.values()):
        raise SyntaxError  # V8 refuses the whole file, which the grammar does not know.
    block.close(content)
    return block


def _declared(node: "Node") -> list[str]:
    is_declaration = node.type.endswith(("_declaration", "_declarator"))
    return _bound(name) if is_declaration and (name := field_of(node, "name")) else []


def _bound(pattern: "Node") -> list[str]:
    if pattern.type.endswith(("identifier", "identifier_pattern")):
        return [text_of(pattern)]
    side = next(filter(None, (field_of(pattern, n) for n in ("pattern", "left", "value"))), None)
    return [name for part in ([side] if side else parts_of(pattern)) for name in _bound(part)]


def _script_shape(node: "Node", block: Block, may_await: bool) -> object:
    statement, kind = block.statements[-1], node.type
    if kind == "await_expression" and not may_await:
        raise SyntaxError
    if any(word in kind for word in _SCRIPT_FUNCTIONS):
        may_await = any(child.type == "async" for child in node.children)
    if kind == "statement_block":
        inside, name = parts_of(node), _name_of(node.parent)
        statement.defines.update([name] if name else [])
        lines = range(inside[0].start_point[0] + 1, inside[-1].end_point[0] + 2) if inside else None
        # A block of declarations may compile to nothing.
        is_silent = all(part.type.endswith(("_declaration", "empty_statement")) for part in inside)
        _script_block(block.open(name, None if is_silent else lines), node, may_await)
        is_body = node.parent and any(word in node.parent.type for word in _SCRIPT_FUNCTIONS)
        return ["block", [] if is_body else _hoisted(node)]
    if kind == "string":
        statement.strings.add(text_of(node)[1:-1])
        return (text_of(node)[1:-1],)
    if not node.children or kind == "regex":
        (statement.strings if kind == "string_fragment" else statement.names).add(text_of(node))
        return text_of(node)
    # Commas and semicolons are layout, but for those that leave a gap in an array.
    has_gaps = sum(child.type == "," for child in node.children) > len(parts_of(node))
    skipped = ("comment",) if has_gaps or kind.startswith("for_") else ("comment", ",", ";")
    children = (child for child in node.children if child.type not in skipped)
    return [kind, *(_script_shape(child, block, may_await) for child in children)]


def _name_of(function: "Node | None") -> str:
    """Its own, or that of the variable or property which it is given to."""
    holder = function.parent if function and "function" in function.type else None
    names = field_of(function, "name"), *(field_of(holder, n) for n in ("name", "key", "left"))
    return text_of(next(filter(None, names), None)).rpartition(".")[2]


def _hoisted(node: "Node") -> list[str]:
    """The names that a block declares for its whole function, whether or not it is entered."""
    if node.type == "variable_declaration":
        return [name for part in parts_of(node) for name in _declared(part)]
    if any(word in node.type for word in _SCRIPT_FUNCTIONS):
        return _declared(node)
    return [name for part in parts_of(node) for name in _hoisted(part)]

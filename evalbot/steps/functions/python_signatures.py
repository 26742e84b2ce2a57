"""A Python function's parameters, with a sample value for each."""

import ast
import json
from collections.abc import Callable, Iterator, Sequence

from evalbot.plan.own_code.python_syntax import Import
from evalbot.plan.syntax_trees import python_ast
from evalbot.steps.functions.signatures import (
    NotFound,
    Parameter,
    Signature,
    sample_text,
    sample_value,
)
from evalbot.values import Json
from evalbot.wording import suggestion

_Function = ast.FunctionDef | ast.AsyncFunctionDef
# Given an import in a file: the path and source of the module that it names.
Importer = Callable[[Import, str], tuple[str, bytes] | None]

_DEEPEST = 5
_SCALARS: dict[str, Json] = {"int": 1, "float": 1.5, "bool": True, "None": None}
_LISTS = {"list", "set", "frozenset", "tuple", "sequence", "iterable", "collection"}
_MAPPINGS = {"dict", "mapping", "mutablemapping"}


def signature(
    path: str, source: bytes, name: str, importer: Importer, depth: int = 0
) -> Signature | None:
    """A function's signature.

    None if the name may be there, but only running the file would tell what it is.
    """
    tree = python_ast(source)
    if tree is None or depth > _DEEPEST:
        return None
    names = dict(bindings(tree.body))
    first, *attributes = name.split(".")
    if error := missing_name(path, source, first, names):
        raise error
    match node := names.get(first):
        case ast.ImportFrom(level=level, module=module):
            original = next(a.name for a in node.names if (a.asname or a.name) == first)
            found = importer(Import(level, module or ""), path)
            try:
                rest = ".".join([original, *attributes])
                return signature(*found, rest, importer, depth + 1) if found else None
            except NotFound:  # It may be a module of that package.
                return None
        case ast.FunctionDef() | ast.AsyncFunctionDef() if not attributes:
            return signature_of_function(node, names, bound=False)
        case (
            ast.Assign(value=ast.Call(func=ast.Name(id=owner)))
            | ast.AnnAssign(value=ast.Call(func=ast.Name(id=owner)))
        ):
            return _method(names.get(owner), attributes or ["__call__"], names, of_instance=True)
    return _method(node, attributes, names, of_instance=False)


def missing_name(
    path: str, source: bytes, name: str, names: dict[str, ast.stmt]
) -> NotFound | None:
    """The error for a module that cannot have the name, even once it has run."""
    if names.keys().isdisjoint({name, "*", "__getattr__"}) and b"global" not in source:
        return NotFound(f"`{path}` has no `{name}`{_hint(name, names)}")
    return None


def _hint(name: str, names: dict[str, ast.stmt]) -> str:
    functions = [f"`{n}`" for n, node in names.items() if isinstance(node, _Function)]
    listed = f"; its functions are {', '.join(functions[:10])}" if functions else ""
    return suggestion(name, names) or listed


def bindings(block: Sequence[ast.AST]) -> Iterator[tuple[str, ast.stmt]]:
    for node in block:
        if isinstance(node, _Function | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from ((a.asname or a.name.partition(".")[0], node) for a in node.names)
        else:
            children = list(ast.iter_child_nodes(node))
            if isinstance(node, ast.stmt):
                outside = (part for part in children if not isinstance(part, ast.stmt))
                for name in (inner for part in outside for inner in ast.walk(part)):
                    if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                        yield name.id, node
            yield from bindings([part for part in children if not isinstance(part, ast.expr)])


def _method(
    owner: ast.stmt | None, attributes: list[str], names: dict[str, ast.stmt], of_instance: bool
) -> Signature | None:
    if not isinstance(owner, ast.ClassDef) or len(attributes) != 1:
        return None
    method = dict(bindings(owner.body)).get(attributes[0])
    if not isinstance(method, _Function):
        return None
    decorators = set(map(ast.unparse, method.decorator_list))
    bound = "classmethod" in decorators or (of_instance and "staticmethod" not in decorators)
    return signature_of_function(method, names, bound)


def signature_of_function(
    function: _Function, names: dict[str, ast.stmt], bound: bool
) -> Signature:
    given = function.args
    in_order = [*given.posonlyargs, *given.args]
    defaults = [*[None] * (len(in_order) - len(given.defaults)), *given.defaults]
    pairs = zip([*in_order, *given.kwonlyargs], [*defaults, *given.kw_defaults], strict=True)
    parameters = []
    for argument, default in list(pairs)[bound:]:
        is_plain, sample = _literal(default)
        if not is_plain:
            sample = sample_of(argument.annotation, argument.arg, names)
        positional = argument in given.posonlyargs
        parameters.append(Parameter(argument.arg, sample, not default, is_plain, positional))
    return Signature(parameters)


def _literal(node: ast.expr | None) -> tuple[bool, Json]:
    """Whether it is a value that JSON holds exactly, and that value."""
    try:
        value = ast.literal_eval(node or "")
        return json.loads(json.dumps(value, allow_nan=False)) == value, value
    except (ValueError, TypeError, SyntaxError):
        return False, None


def sample_of(kind: ast.expr | None, name: str, names: dict[str, ast.stmt], depth: int = 0) -> Json:
    def inner(node: ast.expr | None, key: str = name) -> Json:
        return sample_of(node, key, names, depth + 1)

    if depth > _DEEPEST:
        return None
    arguments: list[ast.expr] = []
    match kind:
        case ast.Constant(value=None):
            return None
        case ast.Constant(value=str(quoted)) if tree := python_ast(quoted.encode()):
            return inner(getattr(next(iter(tree.body), None), "value", None))
        case ast.BinOp(left=left, right=right):
            return inner(right) if (first := inner(left)) is None else first
        case ast.Subscript(value=generic, slice=within):
            kind, arguments = generic, within.elts if isinstance(within, ast.Tuple) else [within]
    word = ast.unparse(kind).rpartition(".")[2] if kind else ""
    if word == "Literal" and arguments and (literal := _literal(arguments[0]))[0]:
        return literal[1]
    if word in ("Optional", "Union", "Annotated", "Required", "NotRequired") and arguments:
        return inner(arguments[0])
    if word.lower() in _LISTS:
        items = [inner(argument) for argument in arguments[:1]]
        has_fields = any(isinstance(item, dict) and item for item in items)
        return usual if isinstance(usual := sample_value(name), list) and not has_fields else items
    if word.lower() in _MAPPINGS:
        return {}
    match names.get(word):
        case ast.ClassDef(bases=bases, body=body) if "Enum" in "".join(map(ast.unparse, bases)):
            values = (_literal(member.value) for member in body if isinstance(member, ast.Assign))
            return next((value for is_plain, value in values if is_plain), sample_text(name))
        case ast.ClassDef(bases=bases, body=body):
            inherited = (found for base in bases if isinstance(found := inner(base), dict))
            fields = (f for f in body if isinstance(f, ast.AnnAssign) and _is_required(f.value))
            own = {(key := ast.unparse(f.target)): inner(f.annotation, key) for f in fields}
            return {key: value for found in (*inherited, own) for key, value in found.items()}
        case ast.Assign(value=alias):
            return inner(alias)
    return _SCALARS.get(word, sample_text(name) if word == "str" else sample_value(name))


def _is_required(default: ast.expr | None) -> bool:
    """Whether a class's field has to be given. `Field(...)` and `Field(min_length=1)` have to."""
    if isinstance(default, ast.Call) and ast.unparse(default.func).lower().endswith("field"):
        named = (k.value for k in default.keywords if k.arg in ("default", "default_factory"))
        default = next(iter([*default.args, *named]), None)
    return default is None or ast.unparse(default) == "..."

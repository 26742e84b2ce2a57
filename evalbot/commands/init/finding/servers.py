"""FastAPI and Flask apps, each with the route that is likeliest to ask a model."""

import ast
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from evalbot.commands.init.dependencies import project_folder
from evalbot.commands.init.finding.entry import Entry, from_trigger
from evalbot.commands.init.finding.python_code import (
    Function,
    PythonCode,
    Symbol,
    assigned_value,
    keyword,
    module_name,
    required_parameters,
)
from evalbot.steps.functions.python_signatures import signature_of_function
from evalbot.steps.functions.signatures import sample_value
from evalbot.values import JsonObject

_PORT = 8000
_SERVER = re.compile(r"(fastapi|flask|quart)\.(?:\w+\.)?(FastAPI|Flask|Quart)")
_IN_PATH = re.compile(r"\{(\w+)(?::\w+)?\}|<(?:\w+:)?(\w+)>")
_TALKS = re.compile(r"chat|ask|query|answer|message|complet|invoke|agent|generate")
_INJECTED = re.compile(r"Depends|Header|Cookie|Security|\b(Request|Response|BackgroundTasks)\b")
_STREAMS = re.compile(r"text/event-stream|EventSourceResponse|ndjson|application/json-?l")
_BODY = re.compile(r"\brequest\.(json|get_json)\b")


@dataclass(frozen=True)
class _Route:
    method: str
    path: str
    function: Function
    # The function itself, or the one in which it is defined.
    symbol: Symbol


def servers(code: PythonCode) -> Iterator[Entry]:
    for symbol in code.symbols:
        framework = _framework(symbol, code)
        routes = list(_routes(symbol, "", code, (symbol,))) if framework else []
        if framework and routes:
            entries = (_entry(symbol, framework, route, code) for route in routes)
            likeliest = max(entries, key=lambda entry: entry.likelihood)
            yield replace(likeliest, routes=[route.path for route in routes])


def _framework(symbol: Symbol, code: PythonCode) -> str | None:
    """For an app, or a function that makes one without arguments."""
    node = code.definition(symbol)
    is_factory = isinstance(node, ast.FunctionDef) and not required_parameters(node)
    made = ast.walk(node) if node and is_factory else [assigned_value(node)]
    for call in (inner for inner in made if isinstance(inner, ast.Call)):
        called = code.resolve(symbol.path, call.func)
        if isinstance(called, str) and (found := _SERVER.fullmatch(called)):
            return found[2]
    return None


def _routes(
    owner: Symbol, prefix: str, code: PythonCode, above: tuple[Symbol, ...]
) -> Iterator[_Route]:
    """Those of an app, a router or a blueprint, and of those that it includes."""
    for symbol in code.symbols:
        node = code.definition(symbol)
        is_inside = symbol == owner and isinstance(node, Function)
        for function in ast.walk(node) if node and is_inside else [node]:
            for call in getattr(function, "decorator_list", ()):
                is_its = (
                    is_inside or code.resolve(symbol.path, getattr(call, "func", call)) == owner
                )
                if is_its and isinstance(function, Function) and (found := _route_of(call)):
                    yield _Route(found[0], prefix + found[1], function, symbol)
    for mount in code.nodes(owner):
        match mount:
            case ast.Call(
                func=ast.Attribute(attr="include_router" | "register_blueprint"), args=[named, *_]
            ):
                for each in _unrolled(named, code.nodes(owner)):
                    part = code.resolve(owner.path, each)
                    if not isinstance(part, Symbol) or part in above:
                        continue
                    given, own = _prefix(mount), _prefix(assigned_value(code.definition(part)))
                    # FastAPI's two prefixes add up, and Flask's replace each other.
                    both = given + own if keyword(mount, "prefix") else given or own
                    yield from _routes(part, prefix + both, code, (*above, part))


def _unrolled(named: ast.expr, nodes: Iterable[ast.AST]) -> list[ast.expr]:
    """What `each` or `each.router` stands for in a loop over a written list."""
    for node in nodes:
        match node:
            case ast.For(
                target=ast.Name(id=each), iter=ast.List(elts=items) | ast.Tuple(elts=items)
            ):
                match named if named in ast.walk(node) else None:
                    case ast.Name(id=name) if name == each:
                        return items
                    case ast.Attribute(value=ast.Name(id=name), attr=attr) if name == each:
                        return [ast.Attribute(item, attr, ast.Load()) for item in items]
    return [named]


def _route_of(decorator: ast.expr) -> tuple[str, str] | None:
    match decorator:
        case ast.Call(func=ast.Attribute(attr=verb), args=[ast.Constant(value=str(path)), *_]):
            methods = keyword(decorator, "methods")
            if verb == "post" or (methods and "POST" in ast.unparse(methods).upper()):
                return "POST", path
            if verb == "get" or (verb in ("route", "api_route") and not methods):
                return "GET", path
    return None


def _prefix(call: ast.AST | None) -> str:
    given = keyword(call, "prefix", "url_prefix") if isinstance(call, ast.Call) else None
    return str(given.value).rstrip("/") if isinstance(given, ast.Constant) else ""


def _entry(symbol: Symbol, framework: str, route: _Route, code: PythonCode) -> Entry:
    cwd = project_folder(symbol.path, "python", code.graph.app)
    root = code.import_root(symbol.path, cwd)
    target = shlex.quote(f"{module_name(symbol.path, root)}:{symbol.name}")
    if framework == "FastAPI":
        factory = " --factory" if isinstance(code.definition(symbol), Function) else ""
        line = f"uvicorn {target}{factory} --port {_PORT}"
    else:
        line = f"{framework.lower()} --app {target} run --port {_PORT}"
    in_path = [first or second for first, second in _IN_PATH.findall(route.path)]
    trigger, body, query = _inputs(route, in_path, code)
    path = _IN_PATH.sub(lambda found: from_trigger(found[1] or found[2]), route.path) or "/"
    if query:
        pairs = (f"{key}={from_trigger(key).removesuffix('}}')}| urlencode }}}}" for key in query)
        path += "?" + "&".join(pairs)
    step: JsonObject = {"kind": "http", "run": f"python -m {line}", "port": _PORT}
    step |= {"method": route.method, "path": path}
    if body:
        step["with"] = {key: from_trigger(key) for key in body}
    # A stream's `data` has the answer in pieces, in which a check would miss a phrase.
    step["output"] = "text" if _STREAMS.search(ast.unparse(route.function)) else "data || text"
    is_unread = route.method == "POST" and not (body or query)
    words = re.findall(r"[A-Za-z]\w*", _IN_PATH.sub("", route.path))
    return Entry(
        f"a {framework} app, at {route.method} {route.path or '/'}",
        "python",
        *symbol,
        key=words[-1] if words else symbol.name,
        step=step,
        trigger=trigger,
        likelihood=(
            route.symbol in code.using_a_model,
            bool(body or query),
            bool(_TALKS.search(route.path)),
            route.method == "POST",
            -len(route.path),
        ),
        cwd=cwd,
        import_root=root,
        lacks=["`with`, the request's JSON body, which its code does not show"]
        if is_unread
        else [],
    )


def _inputs(
    route: _Route, in_path: list[str], code: PythonCode
) -> tuple[JsonObject, list[str], list[str]]:
    """A sample of each value that the route reads, and which are in the body and in the query."""
    function, types = route.function, code.types_seen_from(route.symbol.path)
    parameters = (*function.args.args, *function.args.kwonlyargs)
    written = {a.arg: _spelled_out(a.annotation, types) for a in parameters if a.annotation}
    trigger: JsonObject = {}
    body = _keys_read(function, _BODY) if route.method == "POST" else []
    query = _keys_read(function, re.compile(r"\brequest\.(args|query_params)\b"))
    for given in signature_of_function(function, types, bound=False).parameters:
        is_own = given.required and not _INJECTED.search(written.get(given.name, ""))
        if is_own and isinstance(given.sample, dict):
            trigger |= given.sample
            body += given.sample or _keys_read(function, re.compile(rf"{given.name}$"))
        elif is_own:
            trigger[given.name] = given.sample
            if given.name not in in_path:
                query.append(given.name)
    return {key: sample_value(key) for key in (*in_path, *body, *query)} | trigger, body, query


def _spelled_out(annotation: ast.expr, types: dict[str, ast.stmt]) -> str:
    """A dependency often has an alias, such as `Db = Annotated[Session, Depends(connect)]`."""
    alias = assigned_value(types.get(ast.unparse(annotation)))
    return ast.unparse(alias or annotation)


def _keys_read(function: Function, source: re.Pattern[str]) -> list[str]:
    """The keys that are taken from a mapping. Of those with a default, only the first."""
    nodes = sorted(ast.walk(function), key=lambda node: getattr(node, "lineno", 0))
    holders = {
        ast.unparse(node.targets[0])
        for node in nodes
        if isinstance(node, ast.Assign) and source.search(ast.unparse(node.value))
    }
    keys: list[str] = []
    for node in nodes:
        match node:
            case ast.Subscript(value=holder, slice=ast.Constant(value=str(key))):
                pass
            case ast.Call(
                func=ast.Attribute(value=holder, attr="get"),
                args=[ast.Constant(value=str(key)), *default],
            ) if not (default and keys):
                pass
            case _:
                continue
        if key not in keys and (source.search(text := ast.unparse(holder)) or text in holders):
            keys.append(key)
    return keys

"""The graphs and agents that a step can name itself."""

import ast
import dataclasses
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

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
from evalbot.encoding import searchable
from evalbot.json_text import parse_json
from evalbot.spec.targets import joined
from evalbot.steps.functions.python_signatures import sample_of
from evalbot.steps.functions.signatures import sample_text
from evalbot.values import Json, JsonObject, children, dig

_GRAPH = "a LangGraph graph"
_MAKERS = {
    _GRAPH: r"(langgraph|langchain|deepagents)\..*(StateGraph|create_(react_|deep_)?agent)",
    "an Agents SDK agent": r"agents(\.agent)?\.Agent",
    "a pydantic-ai agent": r"pydantic_ai(\.agent)?\.Agent",
}
_LEADS = re.compile(r"triage|main|root|orchestrat|supervis|manager|router")
_ADAPTER = '''\
"""Builds the agent that the workflow's step names."""

{imports}from {module} import {name}

agent = {call}
'''


def listed_graphs(manifest: str, code: PythonCode) -> Iterator[Entry]:
    """The graphs of a `langgraph.json`."""
    app, folder, listed = code.graph.app, posixpath.dirname(manifest), None
    with suppress(ValueError):
        listed = dig(parse_json(searchable(app.read(manifest))), "graphs")
    for key, value in children(listed):
        module, _, name = str(dig(value, "path") or value).rpartition(":")
        stem = module.replace(".", "/")
        paths = [joined(folder, path) for path in (module, f"{stem}.py", f"src/{stem}.py")]
        for path in app.existing(paths)[:1] if name.isidentifier() else ():
            if not path.endswith(".py"):
                messages = [{"role": "user", "content": from_trigger("message")}]
                name += ".invoke"
                call, trigger = f"{path}#{name}", {"message": sample_text("message")}
                step = {"kind": "javascript", "call": call, "with": {"messages": messages}}
                yield Entry(_GRAPH, "javascript", path, name, str(key), step, trigger, cwd=folder)
            elif isinstance(symbol := code.lookup(path, [name]), Symbol):
                entry = _entry(symbol, _origin(symbol, code) or (_GRAPH, path, None), code, folder)
                yield dataclasses.replace(entry, key=str(key), likelihood=())


def agents(code: PythonCode) -> Iterator[Entry]:
    """Those that a module holds, and those that a function without arguments builds."""
    origins = {s: origin for s in code.symbols if (origin := _origin(s, code))}
    held = [symbol for symbol in origins if not isinstance(code.definition(symbol), Function)]
    for symbol, origin in origins.items():
        # Each is found once: under the last name that it is given, or else by its builder.
        holders = [other for other in held if origins[other] == origin]
        if isinstance(node := code.definition(symbol), Function):
            if holders or required_parameters(node):
                continue
        elif any(symbol in code.references[other] for other in holders):
            continue
        entry = _entry(symbol, origin, code, project_folder(symbol.path, "python", code.graph.app))
        likelihood = (
            symbol in code.using_a_model,
            len(code.references[symbol] & origins.keys()),
            bool(_LEADS.search(symbol.name)),
            len(code.references[symbol]),
        )
        yield dataclasses.replace(entry, likelihood=likelihood)


# What it is, and the file and call that make it.
_Origin = tuple[str, str, ast.Call | None]


def _origin(symbol: Symbol, code: PythonCode, depth: int = 0) -> _Origin | None:
    """Follows names, methods such as `compile` and the app's own builders to a framework's call."""
    node = code.definition(symbol)
    local: dict[str, ast.expr | None] = {}
    value = assigned_value(node)
    if isinstance(node, Function):
        for inner in ast.walk(node):
            match inner:
                case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(ast.Name(id=name)):
                    local.setdefault(name, inner.value)
        value = next((s.value for s in node.body if isinstance(s, ast.Return)), None)
    while value is not None and depth < 8:
        match value:
            case ast.Name(id=name) if name in local:
                value = local.pop(name)
            case ast.Call(func=ast.Attribute(value=owner, attr=method)) if re.match(
                "compile|add_|set_|with_config", method
            ):
                value = owner
            case _:
                named = getattr(value, "func", value)
                if isinstance(found := code.resolve(symbol.path, named), Symbol):
                    # What `agent.run(…)` gives is no agent.
                    is_whole = getattr(named, "attr", found.name) == found.name
                    is_called = isinstance(code.definition(found), Function) == (named is not value)
                    return _origin(found, code, depth + 1) if is_whole and is_called else None
                kinds = (
                    what for what, maker in _MAKERS.items() if re.fullmatch(maker, found or "")
                )
                what = next(kinds, None)
                return (what, symbol.path, value) if what and isinstance(value, ast.Call) else None
    return None


def _entry(symbol: Symbol, origin: _Origin, code: PythonCode, cwd: str) -> Entry:
    what, path, call = origin
    types = code.types_seen_from(path)
    step: JsonObject = {"kind": "python", "call": f"{symbol.path}:{symbol.name}"}
    fields = _state_fields(call, types) if call and what == _GRAPH else []
    lacks = []
    if fields and "messages" not in fields:
        trigger = {fields[0]: sample_text(fields[0])}
        step["with"] = {"input": {fields[0]: from_trigger(fields[0])}}
    else:
        trigger = {"message": sample_text("message")}
        step["with"] = {"input": from_trigger("message")}
        if what == _GRAPH:
            step["output"] = "messages[-1].text"
    if kind := call and _context_type(call):
        context = _context(kind, types)
        if context or (context == {} and what != _GRAPH):
            step["with"]["context"] = context
        if context != {}:
            lacks.append(
                f"the `{ast.unparse(kind)}` that it needs in `with.context`, or an adapter"
            )
    entry = Entry(what, "python", *symbol, symbol.name, step, trigger, cwd=cwd, lacks=lacks)
    if not isinstance(builder := code.definition(symbol), Function):
        return entry
    # LangGraph's server gives a builder its configuration.
    built = symbol.name + ("({})" if required_parameters(builder) else "()")
    is_async = isinstance(builder, ast.AsyncFunctionDef)
    root = code.import_root(symbol.path, cwd)
    adapter = _ADAPTER.format(
        imports="import asyncio\n\n" if is_async else "",
        module=module_name(symbol.path, root),
        name=symbol.name,
        call=f"asyncio.run({built})" if is_async else built,
    )
    key = re.sub(r"^_*(get|create|build|make)_", "", symbol.name)
    return dataclasses.replace(entry, key=key, adapter=adapter, import_root=root)


def _state_fields(call: ast.Call, types: dict[str, ast.stmt]) -> list[str]:
    """Texts first. Empty where the class is not all the app's, as `MessagesState` is not."""
    if not ast.unparse(call.func).endswith("StateGraph"):
        return []
    named = keyword(call, "input_schema", "input") or keyword(call, "state_schema")
    state = types.get(ast.unparse(named or next(iter(call.args), ast.Constant(None))))
    if not isinstance(state, ast.ClassDef) or not _has_plain_bases(state):
        return []
    fields = [field for field in state.body if isinstance(field, ast.AnnAssign)]
    fields.sort(key=lambda field: ast.unparse(field.annotation) != "str")
    return [ast.unparse(field.target) for field in fields]


def _context_type(call: ast.Call) -> ast.expr | None:
    if named := keyword(call, "deps_type", "context_schema"):
        return named
    is_one = isinstance(call.func, ast.Subscript) and not isinstance(call.func.slice, ast.Tuple)
    return getattr(call.func, "slice", None) if is_one else None


def _context(kind: ast.expr, types: dict[str, ast.stmt]) -> Json:
    """None where the class may have fields that cannot be seen."""
    node = types.get(ast.unparse(kind))
    if isinstance(node, ast.ClassDef) and _has_plain_bases(node):
        return sample_of(kind, "context", types)
    return sample_of(kind, "context", {}) if ast.unparse(kind) in ("str", "int", "dict") else None


def _has_plain_bases(node: ast.ClassDef) -> bool:
    return all(ast.unparse(base).endswith(("BaseModel", "TypedDict")) for base in node.bases)

"""Functions as entries: the one that the user names, and those that are seen to call a model."""

import ast
import dataclasses
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from evalbot.commands.init.finding.entry import FUNCTION, Entry, from_trigger
from evalbot.commands.init.finding.python_code import (
    ASKS_A_MODEL,
    Function,
    PythonCode,
    Symbol,
    assigned_value,
)
from evalbot.encoding import searchable
from evalbot.errors import UsageError
from evalbot.plan.own_code.imports import ImportGraph
from evalbot.spec.project import stem_of
from evalbot.spec.step import Language
from evalbot.spec.targets import parse_target
from evalbot.steps.functions import javascript_signatures
from evalbot.steps.functions.lookup import file_of, signature_of
from evalbot.steps.functions.signatures import Parameter, Signature
from evalbot.values import Json, JsonObject

# These give a model or a client, and ask nothing.
_BUILDS = re.compile(
    r"_|init|setup|lifespan|startup"
    r"|(get|create|build|make|load).*(llm|model|client|agent|chain|graph|app|index|engine)$"
)
_ANSWERS = re.compile(r"(?i)answer|ask|chat|query|respon|reply|run|invoke|handle|generate")
# No eval can give one of these.
_OBJECTS = re.compile(r"(?i).*(client|llm|db|conn|session|ctx|state|runtime|agent|chain|callback)$")
# A framework calls these, and not the user.
_CALLED_BY_OTHERS = re.compile(r"tool|guardrail|\.(route|get|post|put|delete|on_\w+|websocket)\b")
_JAVASCRIPT_ASKS = re.compile(
    rf"{ASKS_A_MODEL.pattern}|\b(generate|stream)(Text|Object)\(|\bmessages\.create\("
    r"|\b(llm|model|chain|agent|graph)\.(invoke|stream|generate)\("
)


def named_function(call: str, language: Language, graph: ImportGraph) -> Entry:
    """Raises `UsageError` for one that is not there, or that no step can call."""
    target = parse_target(call, language)
    path = file_of(target, language, None, graph)
    signature = signature_of(target, language, None, graph)
    arguments, trigger = _arguments(call, language, signature or Signature([]))
    step: JsonObject = {"kind": language, "call": call} | ({"with": arguments} if arguments else {})
    key = stem_of(target.module) if target.name == "default" else target.name.rpartition(".")[2]
    lacks = [] if signature else [f"`with`: {path} does not show the parameters"]
    return Entry(FUNCTION, language, path, target.name, key, step, trigger, lacks=lacks)


def python_functions(code: PythonCode) -> Iterator[Entry]:
    named = {symbol: list(_callables(symbol, code)) for symbol in sorted(code.using_a_model)}
    inner = {other for symbol in named if named[symbol] for other in code.references[symbol]}
    for symbol, names in named.items():
        for name in names:
            yield from _ranked(f"{symbol.path}:{name}", "python", code.graph, symbol not in inner)


def _callables(symbol: Symbol, code: PythonCode) -> Iterator[str]:
    """The function, or the methods of an instance of one of the app's classes."""
    node = code.definition(symbol)
    if isinstance(node, Function) and _is_for_callers(node):
        yield symbol.name
    elif isinstance(value := assigned_value(node), ast.Call):
        made = code.resolve(symbol.path, value.func)
        owner = code.definition(made) if isinstance(made, Symbol) else None
        for method in owner.body if isinstance(owner, ast.ClassDef) else ():
            is_public = isinstance(method, Function) and _is_for_callers(method)
            if is_public and _ANSWERS.search(name := getattr(method, "name", "")):
                yield f"{symbol.name}.{name}"


def _is_for_callers(function: Function) -> bool:
    decorators = " ".join(ast.unparse(getattr(d, "func", d)) for d in function.decorator_list)
    return not (_BUILDS.match(function.name) or _CALLED_BY_OTHERS.search(decorators))


def javascript_functions(paths: Iterable[str], graph: ImportGraph) -> Iterator[Entry]:
    for path in sorted(paths):
        source = graph.app.read(path)
        if not _JAVASCRIPT_ASKS.search(searchable(source)):
            continue
        exported, declared = javascript_signatures.definitions(path, source)
        asking = {name for name, text in declared.items() if _JAVASCRIPT_ASKS.search(text)}
        for name, text in exported.items():
            asks = _JAVASCRIPT_ASKS.search(text) or asking & set(re.findall(r"[\w$]+", text))
            # A web framework's handler takes a request, which is no JSON.
            if asks and not name.isupper():
                yield from _ranked(f"{path}#{name}", "javascript", graph, is_outermost=True)


def _ranked(
    call: str, language: Language, graph: ImportGraph, is_outermost: bool
) -> Iterator[Entry]:
    with suppress(UsageError, ValueError):
        entry = named_function(call, language, graph)
        if not any(map(_OBJECTS.match, entry.trigger)):
            takes_input = bool(entry.trigger or entry.lacks)
            likelihood = takes_input, is_outermost, bool(_ANSWERS.search(entry.key))
            yield dataclasses.replace(entry, likelihood=likelihood)


def _arguments(call: str, language: str, signature: Signature) -> tuple[Json, JsonObject]:
    """The step's `with`, and the trigger that it reads."""
    parameters = signature.parameters
    if language == "python":
        _refuse_unreachable(call, parameters)
        named = (p for p in parameters if not p.positional and (p.required or p.is_plain))
        trigger = {parameter.name: parameter.sample for parameter in named}
    elif any(parameter.required for parameter in parameters[1:]):
        raise UsageError(
            f"`{call}` takes several arguments, and a step passes one; "
            "call a function that takes them as one object"
        )
    elif not parameters or not (parameters[0].required or parameters[0].is_plain):
        return None, {}
    elif isinstance(parameters[0].sample, dict) and parameters[0].sample:
        trigger = parameters[0].sample
    else:
        return from_trigger(parameters[0].name), {parameters[0].name: parameters[0].sample}
    return {key: from_trigger(key) for key in trigger}, trigger


def _refuse_unreachable(call: str, parameters: list[Parameter]) -> None:
    if parameters and parameters[0].name == "self":
        raise UsageError(f"`{call}` needs an instance; name one, as in `module:instance.method`")
    for parameter in parameters:
        if parameter.positional and parameter.required:
            raise UsageError(
                f"`{call}` takes `{parameter.name}` by position only, and a step passes keywords"
            )

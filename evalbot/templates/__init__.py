"""The template language: sandboxed Jinja that treats data as JSON."""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NoReturn
from urllib.parse import quote

import jinja2
from jinja2 import meta, nodes
from jinja2.filters import do_urlencode
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from evalbot.errors import EvalbotError, StepFailed
from evalbot.json_text import parse_json
from evalbot.limits import TooCostly, watched
from evalbot.templates import limits
from evalbot.templates.isolation import isolable
from evalbot.values import Json, JsonObject, as_spelt
from evalbot.wording import suggestion

STEP_NAMES = ("trigger", "inputs", "steps", "artifacts")
_SINGLE_BRACES = re.compile(r"\{ *(\w+(?:\.\w+)*) *\}")


class BadTemplate(EvalbotError):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


class MissingField(EvalbotError):
    """A template needed `key` of `holder`, which has none."""

    def __init__(self, holder: Json, key: Json) -> None:
        super().__init__(f"`{key}` is missing")
        self.holder = holder
        self.key = key


class _Missing(jinja2.StrictUndefined):
    """May be tested, also further down (`{% if a.b.c %}`), but never used."""

    __slots__ = ()

    def _raise(self, *_: Any, **__: Any) -> NoReturn:
        if self._undefined_hint:
            self._fail_with_undefined_error()
        raise MissingField(self._undefined_obj, self._undefined_name)

    def __bool__(self) -> bool:  # type: ignore[override]
        return False

    __str__ = __repr__ = __iter__ = __len__ = __contains__ = __hash__ = __call__ = _raise
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __int__ = __float__ = _raise
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __mod__ = __rmod__ = _raise
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __neg__ = __pow__ = _raise


MAPPING_METHODS = ("get", "items", "keys", "values")


class _MappingMethod(_Missing):
    """`x.items` where `x` has no such key: missing as a value, and the method when called."""

    __slots__ = ()


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["*", "**", "%"])

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        limits.check_operands(operator, left, right)
        return super().call_binop(context, operator, left, right)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, jinja2.Undefined):
            return obj
        if isinstance(argument, _Missing):
            argument._raise()
        if not isinstance(obj, dict):
            return super().getitem(obj, argument)
        key = argument if argument in obj or not isinstance(argument, int) else str(argument)
        if key in obj:
            return obj[key]
        return (_MappingMethod if key in MAPPING_METHODS else _Missing)(obj=obj, name=key)

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict | jinja2.Undefined):
            return self.getitem(obj, attribute)
        return super().getattr(obj, attribute)

    def call(self, context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(function, _MappingMethod):
            result = getattr(function._undefined_obj, str(function._undefined_name))(*args)
            return result if function._undefined_name == "get" else list(result)
        if isinstance(function, _Missing):
            function._raise()
        method = getattr(function, "__wrapped__", function)  # Jinja wraps `format`.
        if isinstance(text := getattr(method, "__self__", None), str):
            limits.check_method(method.__name__, text, [*args, *kwargs.values()])
        return super().call(context, function, *args, **kwargs)


def _plain(value: Any) -> Json:
    """What a filter returned, as JSON. Anything missing inside it is raised."""
    if isinstance(value, jinja2.Undefined):
        return str(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | Iterator):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"a {type(value).__name__} is not JSON")


def _text(value: Any) -> str:
    plain = _plain(value)
    return plain if isinstance(plain, str) else as_spelt(plain)


_jinja = _Environment(undefined=_Missing, finalize=_text)
_jinja.filters["tojson"] = lambda value, indent=None: as_spelt(_plain(value), indent)
_jinja.filters["fromjson"] = lambda text: parse_json(_plain(text))
_jinja.filters |= limits.FILTERS | limits.checked_filters(_jinja.filters)
_jinja.globals.pop("lipsum")
# No input is read by one of these alone.
TAKEN_NAMES = frozenset({*STEP_NAMES, "expected", "args", "env", *_jinja.globals})

# Text that `render_url` leaves as it is; the `safe` filter makes it.
Verbatim = Markup

_url_jinja = _jinja.overlay(
    finalize=lambda v: v if isinstance(v, Verbatim) else quote(_text(v), safe="")
)
_url_jinja.filters = _jinja.filters | {"urlencode": lambda v: Verbatim(do_urlencode(_plain(v)))}


@functools.cache
def parse(source: str) -> nodes.Template:
    """Parses a template.

    Line breaks at the end are dropped, so a prompt means the same inline and in a file.
    """
    return _jinja.parse(source.rstrip("\n"))


def step_names(inputs: Iterable[str]) -> tuple[str, ...]:
    """What a step's templates see. An input that its workflow declares needs no `inputs.`."""
    return *STEP_NAMES, *(name for name in inputs if name not in TAKEN_NAMES)


@functools.cache
def bare_inputs(source: str) -> frozenset[str]:
    """The inputs that a valid template reads by their names alone."""
    tree = parse(source)
    if all(name.name in TAKEN_NAMES for name in tree.find_all(nodes.Name)):
        return frozenset()
    try:
        return frozenset(watched(meta.find_undeclared_variables, tree) - TAKEN_NAMES)
    except (jinja2.TemplateSyntaxError, RecursionError, TooCostly, ValueError):
        return frozenset()  # `check` reports it.


def as_template(expression: str) -> str:
    return "{{ " + expression + " }}"


@isolable
def check(source: str, names: Collection[str] = STEP_NAMES) -> None:
    if "{" in source:
        _check(source, tuple(names))


@functools.cache
def _check(source: str, names: tuple[str, ...]) -> None:
    """Remembers the valid ones, since most are the same on both sides of a change."""
    try:
        tree = _jinja.parse(source)
        # Jinja counts a name that an `if` sets, which is missing only if that branch is not taken.
        unknown = watched(meta.find_undeclared_variables, tree) - {*names, *_set_by_an_if(tree)}
    except jinja2.TemplateSyntaxError as error:
        raise BadTemplate(f"not a valid template: {error.message}", error.lineno) from None
    except RecursionError:
        raise BadTemplate("the template is nested too deeply", 1) from None
    except (TooCostly, ValueError) as error:
        raise BadTemplate(f"not a valid template: {_cause(error)}", 1) from None
    for other in tree.find_all((nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)):
        raise BadTemplate("a template cannot include another; use an artifact", other.lineno)
    for name in tree.find_all(nodes.Name):
        if name.name in unknown:
            hint = suggestion(name.name, names) or f"; templates see {', '.join(names)}"
            if f"-{name.name}" in source:
                hint = '; read a key that has a hyphen as steps["a-b"]'
            raise BadTemplate(f"`{name.name}` is not defined{hint}", name.lineno)


def _set_by_an_if(tree: nodes.Template) -> Iterator[str]:
    for branching in tree.find_all(nodes.If):
        for assignment in branching.find_all((nodes.Assign, nodes.AssignBlock)):
            names = assignment.find_all(nodes.Name)
            yield from (name.name for name in names if name.ctx == "store")


def in_single_braces(source: str) -> Iterator[tuple[int, str]]:
    """Each `{name}`, with its line. To Jinja it is text, and to other template languages not."""
    is_raw = False
    # `check` reports a template that cannot be read.
    with contextlib.suppress(jinja2.TemplateSyntaxError):
        for line, kind, text in _jinja.lex(source) if _SINGLE_BRACES.search(source) else ():
            if kind in ("raw_begin", "raw_end"):
                is_raw = kind == "raw_begin"
            elif kind == "data" and not is_raw:
                for found in _SINGLE_BRACES.finditer(text):
                    yield line + text.count("\n", 0, found.start()), found[1]


@functools.cache
def tags_of(source: str) -> str:
    """The template without its text and comments, and then each bare input in full."""
    tags = "".join(text for _, kind, text in _jinja.lex(source) if kind not in ("data", "comment"))
    return tags + "".join(f" inputs.{name}" for name in sorted(bare_inputs(source)))


def normalised(source: str) -> str:
    """The template without its comments and the spacing inside its tags."""
    kept = []
    for _, kind, text in _jinja.lex(source.rstrip("\n")):
        if kind == "data":
            kept.append(text)
        elif kind != "whitespace" and not kind.startswith("comment"):
            kept.append(f"\0{kind if kind.endswith(('_begin', '_end')) else text}\0")
    return "".join(kept)


@isolable
def render(source: str, variables: JsonObject) -> str:
    if "{" not in source and "\r" not in source:
        return source.rstrip("\n")
    return str(_evaluate(lambda known: _renderer(source)(known), variables))


def render_url(source: str, variables: JsonObject) -> str:
    """Percent-encodes each value, so that a model's argument cannot change the path or query."""
    if _sole_expression(source):
        return render(source, variables)
    url = str(_evaluate(lambda known: _renderer(source, _url_jinja)(known), variables))
    if ".." in url.partition("?")[0].split("/"):
        raise StepFailed("a part of the URL's path is `..`")
    return url


@isolable
def render_value(value: Json, variables: JsonObject) -> Json:
    """Renders every string inside a value. One that is a single expression keeps its type."""
    if isinstance(value, dict):
        return {key: render_value(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [render_value(item, variables) for item in value]
    if not isinstance(value, str) or "{" not in value:
        return value
    if (expression := _sole_expression(value)) is None:
        return render(value, variables)
    return _evaluate(lambda known: _plain(expression(known)), variables)


@isolable
def is_true(expression: str, variables: JsonObject) -> bool:
    return bool(_evaluate(lambda known: _expression(expression)(known), variables))


@functools.cache
def _renderer(source: str, jinja: jinja2.Environment = _jinja) -> Callable[[JsonObject], str]:
    template = jinja.from_string(limits.with_limits(jinja.parse(source.rstrip("\n"))))
    # Each rendering copies these, which is slow from the ChainMap that they come in.
    template.globals = dict(template.globals)
    return lambda known: limits.joined(
        template.generate({**known, limits.TURNS: itertools.count()})
    )


@functools.cache
def _expression(source: str) -> Callable[[JsonObject], Any]:
    return _jinja.compile_expression(source, undefined_to_none=False)


@functools.cache
def _sole_expression(source: str) -> Callable[[JsonObject], Any] | None:
    match parse(source).body:
        case [nodes.Output(nodes=[part])] if not isinstance(part, nodes.TemplateData):
            tokens = _jinja.lex(source.rstrip("\n"))
            inside = (text for _, kind, text in tokens if not kind.startswith(("variable", "comm")))
            expression = "".join(inside)
            return lambda known: _expression(expression)(known)
    return None


def _evaluate(template: Callable[[JsonObject], Any], variables: JsonObject) -> Any:
    if isinstance(inputs := variables.get("inputs"), dict):
        variables = {name: inputs[name] for name in inputs.keys() - TAKEN_NAMES} | variables
    try:
        return watched(template, variables)
    except MissingField:
        raise
    except Exception as error:
        raise StepFailed(f"the template failed: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    if isinstance(error, TooCostly):
        return f"it {error}"
    if isinstance(error, SyntaxError):  # In the Python that Jinja writes.
        return f"it cannot be compiled: {error.msg}"
    return str(error) or type(error).__name__

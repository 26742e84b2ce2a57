"""Stops a template that would loop or grow without end."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from typing import Any, TypeVar

from jinja2 import nodes, pass_context
from jinja2.runtime import Context
from jinja2.visitor import NodeTransformer

T = TypeVar("T")

LONGEST_OUTPUT = 20_000_000
MOST_LOOP_TURNS = 1_000_000
MOST_BITS = 100_000

# Not a name that a template can spell.
TURNS = "loop turns"
_TOO_LONG = f"it makes a text or list of more than {LONGEST_OUTPUT:,} characters or items"
_PADDING = ("center", "ljust", "rjust", "zfill", "expandtabs", "indent", "batch", "slice")
_WIDTH = re.compile(r"(?:%|\{\w*:)[-+#<>^. ]*(\d{8,20})")


def joined(pieces: Iterable[str]) -> str:
    kept, length = [], 0
    for piece in pieces:
        if (length := length + len(piece)) > LONGEST_OUTPUT:
            raise OverflowError(_TOO_LONG)
        kept.append(piece)
    return "".join(kept)


def check_operands(operator: str, left: Any, right: Any) -> None:
    """Refuses a `*`, `**` or `%` whose result may not fit in memory."""
    if operator == "%":
        check_method("format", left, [])
        return
    if isinstance(left, int) and isinstance(right, int):
        bits = left.bit_length()
        if (bits * right if operator == "**" else bits + right.bit_length()) > MOST_BITS:
            raise OverflowError("it makes a number that is too large")
    for repeated, times in ((left, right), (right, left)):
        if isinstance(repeated, str | list | tuple) and isinstance(times, int):
            _check_length(len(repeated) * times)


def check_method(name: str, subject: Any, arguments: list[Any]) -> None:
    """Refuses a call whose result would be too large.

    It comes before a method or filter that makes its whole result at once, and cannot be
    interrupted.
    """
    texts = [argument for argument in arguments if isinstance(argument, str)]
    if name in _PADDING:
        _check_length(max((n for n in arguments if isinstance(n, int)), default=0))
    elif name == "format" and isinstance(subject, str):
        _check_length(max(map(int, _WIDTH.findall(subject)), default=0))
    elif name == "replace" and isinstance(subject, str) and texts[1:]:
        _check_length(subject.count(texts[0]) * (len(texts[1]) - len(texts[0])))
    elif name == "join" and arguments and all(isinstance(v, Sized) for v in (subject, *arguments)):
        _check_length(len(subject) * len(arguments[0]))


def checked_filters(filters: Mapping[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    def case(name: str) -> Callable[..., Any]:
        original = filters[name]
        first = int(hasattr(original, "jinja_pass_arg"))

        @functools.wraps(original)
        def call(*arguments: Any, **keywords: Any) -> Any:
            check_method(name, arguments[first], [*arguments[first + 1 :], *keywords.values()])
            return original(*arguments, **keywords)

        return call

    return {n: case(n) for n in (*_PADDING, "format", "replace", "join") if n in filters}


def with_limits(tree: nodes.Template) -> nodes.Template:
    """Passes what each loop runs over, and each value that may have grown, through `FILTERS`."""
    limited: nodes.Template = _Limiter().visit(tree)
    return limited


class _Limiter(NodeTransformer):
    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = _through("counted loop", node.iter)
        elif isinstance(node, nodes.Assign):
            node.node = _through("bounded value", node.node)
        return node


def _through(name: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(
        node, name, [], [], None, None, lineno=node.lineno, environment=node.environment
    )


@pass_context
def _counted(context: Context, items: Iterable[T]) -> Iterator[T]:
    turns = context[TURNS]
    for item in items:
        if next(turns) >= MOST_LOOP_TURNS:
            raise OverflowError(f"its loops take more than {MOST_LOOP_TURNS:,} turns")
        yield item


def _bounded(value: T) -> T:
    if isinstance(value, str | list):
        _check_length(len(value))
    return value


def _check_length(length: int) -> None:
    if length > LONGEST_OUTPUT:
        raise OverflowError(_TOO_LONG)


FILTERS = {"counted loop": _counted, "bounded value": _bounded}

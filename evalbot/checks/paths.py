"""Follows a check's `path` into an output."""

import jmespath
from jmespath.exceptions import JMESPathError

from evalbot.checks.observed import Observed
from evalbot.checks.shapes import mismatch
from evalbot.errors import CannotEvaluate
from evalbot.limits import TooCostly
from evalbot.matching.expressions import search
from evalbot.values import Json, dig

NOTHING = object()
_NULL = object()
_PROJECTIONS = ("projection", "filter_projection", "value_projection")


class Misfit(Exception):
    """The path was written for an output of another shape."""


def value_at(path: str, output: Json) -> Json:
    """The value at a path.

    `NOTHING` where the path finds nothing, which JMESPath alone does not tell from null.
    """
    try:
        value = search(path, output)
        if value is None and search(path, _marking_nulls(output)) is not _NULL:
            return NOTHING
    except (JMESPathError, TypeError, ValueError, OverflowError):
        raise Misfit(f"`{path}` cannot be applied to this output") from None
    except TooCostly as cost:
        raise CannotEvaluate(f"the path {cost}") from None
    return value


def _marking_nulls(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _marking_nulls(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_marking_nulls(item) for item in value]
    return _NULL if value is None else value


def follow(path: str, seen: Observed) -> Json:
    """The value at the path, or `NOTHING` where it might have been and is not."""
    if seen.reply and path.replace(" ", "") == "length(@)":
        raise Misfit("`length(@)` counts the fields around the reply; write `length(text)`")
    value = value_at(path, seen.output)
    if value is NOTHING:
        _require_way(path, seen)
    return value


def selects_items(path: str) -> bool:
    """Whether it gives a list even where it finds nothing, as `items[?failed]` does."""
    node = jmespath.compile(path).parsed
    while node["type"] in ("pipe", "subexpression"):
        node = node["children"][-1]
    return node["type"] in _PROJECTIONS


def _require_way(path: str, seen: Observed) -> None:
    keys, _ = _leading_keys(jmespath.compile(path).parsed)
    if seen.reply and keys and keys[0] not in seen.output:
        raise Misfit(f"`{path}` finds nothing; the reply is at `text`, and its JSON at `data`")
    if seen.reply and keys[:1] == ["data"] and keys[1:] and seen.output["data"] is None:
        raise Misfit(f"`{path}` finds nothing: the reply holds no JSON")
    value = seen.output
    for key in keys:
        wanted = dict if isinstance(key, str) else list
        if value is not None and not isinstance(value, wanted):
            shape = "object" if wanted is dict else "array"
            raise Misfit(f"`{path}` finds nothing: on its way, {mismatch(value, {shape})}")
        value = dig(value, key + len(value) if isinstance(key, int) and value and key < 0 else key)


def _leading_keys(node: Json) -> tuple[list[str | int], bool]:
    """The plain keys and indexes that a path starts with, and whether they are all of it."""
    kind, children = node["type"], node["children"]
    if kind in ("field", "index"):
        return [node["value"]], True
    if kind in ("subexpression", "index_expression", "pipe"):
        keys: list[str | int] = []
        for child in children:
            more, is_whole = _leading_keys(child)
            keys += more
            if not is_whole:
                return keys, False
        return keys, True
    if kind in (*_PROJECTIONS, "flatten"):
        keys, is_whole = _leading_keys(children[0])
        needs_list = is_whole and kind != "value_projection"
        return [*keys, 0] if needs_list else keys, False
    return [], kind in ("identity", "current")

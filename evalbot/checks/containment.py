"""Whether a value contains a part: yes, no, or not in a way that can be told."""

from evalbot.checks.finding import Finding, cannot_judge
from evalbot.checks.observed import ReplyOutput
from evalbot.checks.shapes import composed, has_text, mismatch, shape_of, texts_in
from evalbot.values import Json, includes, leaves, same, to_text, walk
from evalbot.wording import shorten


def contains(value: Json, part: Json) -> Finding:
    if isinstance(value, ReplyOutput):
        wants_json = isinstance(part, dict | list) and value.data is not None
        value = value.data if wants_json else value.text
    if isinstance(value, str):
        if isinstance(part, list):
            return cannot_judge(value, "it is text; for several parts, write `contains_all`")
        if isinstance(part, dict):
            return cannot_judge(value, mismatch(value, {"object"}))
        return Finding(has_text(value, to_text(part)), value)
    if isinstance(value, list):
        return _has_item(value, composed(part))
    if not isinstance(value, dict):
        return cannot_judge(value, mismatch(value, {"string", "array", "object"}))
    if not isinstance(part, dict):
        return cannot_judge(value, "a mapping contains keys with values; add a `path`")
    whole, part = composed(value), composed(part)
    if not includes(whole, part) and _lies_inside(whole, part):
        return cannot_judge(value, "those keys are further inside it; add a `path`")
    return Finding(includes(whole, part), value)


def _has_item(value: list[Json], part: Json) -> Finding:
    items = composed(value)
    if any(same(item, part) for item in items):
        return Finding(True, value)
    shown = shorten(to_text(part), 60)
    if _lies_inside(items, part):
        remedy = "add a `path` to the field, or `join('', @)` to search a list of texts"
        return cannot_judge(
            value, f"{shown} is inside the list, but is none of its items; {remedy}"
        )
    if items and part is not None and shape_of(part) not in map(shape_of, items):
        return cannot_judge(value, f"no item of the list is of the same type as {shown}")
    return Finding(False, value)


def _lies_inside(value: Json, part: Json) -> bool:
    if any(includes(inner, part) for _, inner in walk(value)):
        return True
    if part in (None, "") or isinstance(part, dict | list):
        return False
    is_spelt_alike = any(to_text(item) == to_text(part) for _, item in leaves(value))
    return is_spelt_alike or any(has_text(text, to_text(part)) for text in texts_in(value))

"""Reads the values of a template's placeholders back out of what it rendered to."""

import functools

from jinja2 import nodes

from evalbot import templates
from evalbot.plan.template_reads import path_of
from evalbot.records.importing.traces.span import parsed
from evalbot.values import Json, KeyPath, to_text


def values_in(template: Json, rendered: Json) -> dict[KeyPath, Json]:
    """The values that a template was rendered with.

    Nothing for a template that has more than text and plain placeholders, or does not fit.
    """
    if isinstance(template, dict) and isinstance(rendered, dict):
        parts = (values_in(template[key], rendered[key]) for key in template if key in rendered)
        return {path: value for part in parts for path, value in part.items()}
    if not isinstance(template, str) or (shape := _shape(template.strip())) is None:
        return {}
    texts, paths = shape
    if not isinstance(rendered, str):
        return {paths[0]: rendered} if texts == ["", ""] and rendered is not None else {}
    found: dict[KeyPath, Json] = {}
    for path, text in zip(paths, _between(texts, rendered.strip()), strict=False):
        value = parsed(text)
        value = value if isinstance(value, dict | list) and to_text(value) == text else text
        if found.setdefault(path, value) != value:
            return {}
    return found


@functools.cache
def _shape(template: str) -> tuple[list[str], list[KeyPath]] | None:
    """The placeholders, and the text before, between and after them."""
    texts, paths, bare = [""], [], templates.bare_inputs(template)
    for statement in templates.parse(template).body:
        if not isinstance(statement, nodes.Output):
            return None
        for node in statement.nodes:
            if isinstance(node, nodes.TemplateData):
                texts[-1] += node.data
            elif path := path_of(node):
                paths.append(("inputs", *path) if path[0] in bare else path)
                texts.append("")
            else:
                return None
    # Nothing tells where one ends and the next begins.
    return None if "" in texts[1:-1] or not paths else (texts, paths)


def _between(texts: list[str], rendered: str) -> list[str]:
    first, *middle, last = texts
    if not (rendered.startswith(first) and rendered.removeprefix(first).endswith(last)):
        return []
    values, rest = [], rendered.removeprefix(first).removesuffix(last)
    for text in middle:
        value, found, rest = rest.partition(text)
        if not found:
            return []
        values.append(value)
    return [*values, rest]

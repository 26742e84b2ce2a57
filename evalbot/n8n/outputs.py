"""The names of a node's outputs, and its items as a step's output.

A node with one output gives the list of its items' `json`. One that branches gives a mapping from
each output's name to such a list.
"""

from collections.abc import Iterable
from itertools import zip_longest
from typing import TypeVar

from evalbot.n8n.node import MOST_OUTPUTS, Node
from evalbot.n8n.nodes import type_of
from evalbot.values import Json, JsonObject

T = TypeVar("T")
Branches = list[list[JsonObject]]


def output_names(node: Node, wired: int) -> tuple[str, ...]:
    """`wired` is the count that the connections show, for a type whose outputs are not known."""
    has_error_output = node.conduct.on_error == "error output"
    wanted = type_of(node).outputs(node) or [None] * max(1, wired - has_error_output)
    if has_error_output:
        wanted = [*(wanted if wanted[1:] else ["success"]), "error"]
    return tuple(
        name if isinstance(name, str) and name and wanted.count(name) == 1 else f"output{index}"
        for index, name in enumerate(wanted)
    )


def is_branching(node: Node) -> bool:
    """An error output does not count, so that turning it on breaks no eval."""
    return type_of(node).always_branches or len(node.outputs) - (node.outputs[-1] == "error") > 1


def concatenated(runs: Iterable[list[list[T]]]) -> list[list[T]]:
    """The items of several runs, by output."""
    by_output = zip_longest(*runs, fillvalue=())
    return [[item for items in output for item in items] for output in by_output]


def as_output(node: Node, branches: Branches) -> Json:
    if not is_branching(node) and not any(branches[1:]):
        return branches[0] if branches else []
    padded = branches + [[]] * (len(node.outputs) - len(branches))
    names = node.outputs + tuple(f"output{i}" for i in range(len(node.outputs), len(padded)))
    return {name: list(items) for name, items in zip(names, padded, strict=True)}


def as_branches(node: Node, output: Json, listed: int = 0) -> Branches:
    """A plain list is what left by the output `listed`. Raises ValueError for another shape."""
    indexes = {f"output{index}": index for index in range(MOST_OUTPUTS)}
    indexes |= {name: index for index, name in enumerate(node.outputs)}
    given = {listed: [] if output is None else output}
    if isinstance(output, dict) and (len(node.outputs) > 1 or type_of(node).always_branches):
        if odd := next((name for name in output if name not in indexes), None):
            raise ValueError(f"has no output `{odd}`; its outputs are {', '.join(node.outputs)}")
        given = {indexes[name]: items for name, items in output.items()}
    for items in given.values():
        if not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
            raise ValueError("gives a list of items, each a mapping, such as `output: [{id: 1}]`")
    return [given.get(index, []) for index in range(max([len(node.outputs) - 1, *given]) + 1)]

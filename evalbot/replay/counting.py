"""Has inline JavaScript note its statements as they run, on Node and on QuickJS alike."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evalbot.plan.syntax_trees import parts_of, tree_of

if TYPE_CHECKING:
    from tree_sitter import Node

_LISTS = ("program", "statement_block", "switch_case", "switch_default")


@dataclass(frozen=True)
class Counted:
    # On the same lines as the source.
    code: str
    # For each number that the code may report, its statement's own lines.
    lines: tuple[frozenset[int], ...]

    def lines_of(self, numbers: Iterable[int]) -> frozenset[int]:
        return frozenset().union(*(self.lines[n] for n in numbers if 0 <= n < len(self.lines)))


@functools.lru_cache(maxsize=256)
def counted(source: str) -> Counted | None:
    """None for code that does not parse, whose error is the engine's to give."""
    data = source.encode(errors="surrogatepass")
    if (root := tree_of("javascript", data)).has_error:
        return None
    lines: list[frozenset[int]] = []
    # Where two meet, the end of one statement comes before the start of the next.
    insertions: list[tuple[int, bool, str]] = []
    for statement in _statements(root, deep=True):
        inner = {line for nested in _statements(statement, deep=False) for line in _lines(nested)}
        mark = f"__ran[{len(lines)}]=1;"
        lines.append(frozenset({*_lines(statement)} - inner | {_lines(statement)[0]}))
        if statement.parent and statement.parent.type not in _LISTS:
            insertions += (statement.start_byte, True, "{" + mark), (statement.end_byte, False, "}")
        # Anything in front of "use strict" would switch it off.
        elif [part.type for part in parts_of(statement)] == ["string"] and _is_bare(statement):
            lines[-1] = frozenset()
        else:
            insertions.append((statement.start_byte, True, mark))
    pieces: list[bytes] = []
    done = 0
    for place, _, text in sorted(insertions):
        pieces += data[done:place], text.encode()
        done = place
    return Counted(b"".join([*pieces, data[done:]]).decode(errors="surrogatepass"), tuple(lines))


def _is_bare(statement: "Node") -> bool:
    return statement.type == "expression_statement"


def _statements(root: "Node", *, deep: bool) -> Iterator["Node"]:
    pending = parts_of(root)
    while pending:
        node = pending.pop()
        if is_statement := _is_statement(node):
            yield node
        if deep or not is_statement:
            pending += parts_of(node)


def _is_statement(node: "Node") -> bool:
    parent = node.parent
    if parent is None or not node.type.endswith(("_statement", "_declaration")):
        return False
    if parent.type in ("for_statement", "for_in_statement"):
        return node == parent.child_by_field_name("body")
    # A label has to stay on its loop.
    return parent.type != "labeled_statement"


def _lines(node: "Node") -> range:
    return range(node.start_point[0] + 1, node.end_point[0] + 2)

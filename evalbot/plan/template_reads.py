"""What a template reads, from its syntax tree."""

import functools
from collections.abc import Iterable

from jinja2 import nodes

from evalbot import templates
from evalbot.plan.paths import Reads
from evalbot.values import KeyPath

# These use their operands, so a missing one fails. Elsewhere it may only be tested or passed on.
_USING = (nodes.Output, nodes.Filter, nodes.Compare, nodes.Operand, nodes.Concat, nodes.BinExpr)


@functools.cache
def template_reads(source: str) -> Reads:
    tree = templates.parse(source)
    rebound = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
    walker = _Walker(rebound, templates.bare_inputs(source))
    walker.visit(tree, reached=True, used=False)
    return Reads(frozenset(walker.paths), frozenset(walker.required))


class _Walker:
    def __init__(self, rebound: set[str], bare: frozenset[str]) -> None:
        self.bare = bare
        self.rebound = rebound
        self.paths: set[KeyPath] = set()
        self.required: set[KeyPath] = set()

    def visit(self, node: nodes.Node, *, reached: bool, used: bool) -> None:
        """`reached`: no condition stands before it. `used`: its value is needed, not tested."""
        if path := path_of(node):
            self._note(path, reached and used)
            return
        match node:
            case nodes.Call(node=nodes.Getattr(attr="get"), args=[nodes.Const() as key, *rest]) if (
                holder := path_of(node.node.node)  # type: ignore[attr-defined]
            ):
                self._note((*holder, key.value), False)
                self._visit_all(rest, False, False)
            case nodes.Call(node=nodes.Getattr(node=holder_node)):
                self.visit(holder_node, reached=reached, used=True)
                self._visit_all(node.iter_child_nodes(exclude=("node",)), False, False)
            case nodes.If(test=first) | nodes.CondExpr(test=first):
                self._branch(node, "test", first, reached, used=False)
            case nodes.And(left=first) | nodes.Or(left=first):
                self._branch(node, "left", first, reached, used=False)
            case nodes.For(iter=first):
                self._branch(node, "iter", first, reached, used=True)
            case nodes.Macro() | nodes.CallBlock() | nodes.Filter(name="default" | "d"):
                self._visit_all(node.iter_child_nodes(), False, False)
            case nodes.Getattr() | nodes.Getitem():
                self._visit_all(node.iter_child_nodes(), reached, used)
            case _:
                self._visit_all(node.iter_child_nodes(), reached, isinstance(node, _USING))

    def _branch(
        self, node: nodes.Node, field: str, first: nodes.Node, reached: bool, used: bool
    ) -> None:
        self.visit(first, reached=reached, used=used)
        self._visit_all(node.iter_child_nodes(exclude=(field,)), False, False)

    def _visit_all(self, children: Iterable[nodes.Node], reached: bool, used: bool) -> None:
        for child in children:
            self.visit(child, reached=reached, used=used)

    def _note(self, path: KeyPath, required: bool) -> None:
        if path[0] in self.bare:
            # It has a default, so it is never missing.
            self.paths.add(("inputs", path[0]))
        if path[0] not in templates.STEP_NAMES:
            return
        if path[0] in self.rebound:
            self.paths.add(path[:1])
            return
        self.paths.add(path)
        if required:
            self.required.add(path)


def path_of(node: nodes.Node) -> KeyPath | None:
    match node:
        case nodes.Name():
            return (node.name,)
        case nodes.Getattr(attr=key) | nodes.Getitem(arg=nodes.Const(value=str(key) | int(key))):
            holder = path_of(node.node)
            return holder and (*holder, key)
    return None

"""What the wires between nodes say about their order. Positions on the canvas play no part."""

from collections.abc import Callable, Iterable
from functools import cached_property

from evalbot.n8n.node import Node


class Graph:
    def __init__(self, nodes: dict[str, Node]) -> None:
        self.nodes = nodes
        self._upstream: dict[str, list[str]] = {}

    @cached_property
    def _targets(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {name: [] for name in self.nodes}
        wires = (
            (w.output, node.name, w.source) for node in self.nodes.values() for w in node.wires
        )
        for _, target, source in sorted(wires):
            found[source].append(target)
        return found

    def _sources(self, name: str) -> list[str]:
        return [wire.source for wire in self.nodes[name].wires]

    @cached_property
    def order(self) -> list[str]:
        """Each node after those that feed it, but for the wire that closes a loop."""
        starts = sorted(self.nodes, key=lambda name: (bool(self.nodes[name].wires), name))
        finished: list[str] = []
        seen: set[str] = set()
        for start in starts:
            trail = [] if start in seen else [(start, reversed(self._targets[start]))]
            seen.add(start)
            while trail:
                name, targets = trail[-1]
                if (target := next((t for t in targets if t not in seen), None)) is None:
                    finished.append(name)
                    trail.pop()
                else:
                    seen.add(target)
                    trail.append((target, reversed(self._targets[target])))
        return finished[::-1]

    def ancestors(self, name: str) -> list[str]:
        """The nearest first. A node in a loop is among its own."""
        return _reachable(self._sources(name), self._sources)

    def upstream(self, name: str) -> list[str]:
        """The nodes that may have run before it: all that a run can reach, but those after it."""
        if name not in self._upstream:
            before = {name, *self.ancestors(name)}
            after = set(_reachable(self._targets[name], self._targets.__getitem__)) - before
            related = set(_reachable(before, self._targets.__getitem__)) - after - {name}
            self._upstream[name] = [other for other in self.order if other in related]
        return self._upstream[name]

    def branch(self, source: str, towards: str) -> int:
        """The output of `source` that leads to `towards`, else its first."""
        way = (self.nodes[name] for name in (towards, *self.ancestors(towards)))
        return next((w.output for node in way for w in node.wires if w.source == source), 0)


def _reachable(starts: Iterable[str], following: Callable[[str], list[str]]) -> list[str]:
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for name in found:
        for other in following(name):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found

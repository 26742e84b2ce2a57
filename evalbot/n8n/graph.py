"""What the wires between nodes say about their order."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property

from evalbot.n8n.node import Node, Wire


class Graph:
    def __init__(self, nodes: dict[str, Node], is_v1: bool) -> None:
        """`is_v1` is n8n's execution order; a workflow that names none has the older v0."""
        self.nodes, self.is_v1 = nodes, is_v1
        self._ancestors: dict[str, list[str]] = {}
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
        if name not in self._ancestors:
            self._ancestors[name] = _reachable(self._sources(name), self._sources)
        return self._ancestors[name]

    def is_in_loop(self, name: str) -> bool:
        return name in self.ancestors(name)

    def starts_the_run(self, name: str, fixtures: Collection[str]) -> bool:
        """Whether no fixture comes before this one, but for those in a loop with it."""
        earlier = (other for other in self.ancestors(name) if other in fixtures)
        return all(name in self.ancestors(other) for other in earlier)

    def targets_in_order(self, name: str) -> list[tuple[Node, Wire]]:
        """Its branches as they run: in v1 from the top left of the canvas, else as in the file."""
        targets = self.nodes[name].targets
        if not self.is_v1:
            return targets
        # Of two in one place, n8n takes the later first.
        return sorted(targets, key=lambda target: target[0].position[::-1], reverse=True)[::-1]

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
